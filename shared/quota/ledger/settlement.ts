import { toMilli } from '../../kubernetes/quantity.ts';
import { growthOf } from '../limits/growth.ts';
import type { Limit } from '../spec/limits.ts';
import { type Change, measure, type ScopedUsage } from '../usage/scoped-usage.ts';

/** A request that may yet be stored. */
type PendingRequest = Change & {
  member: string;
  namespace: string;
  resource: string;
  name: string;
  baseRv: bigint;
};

/** How a settle changes one counter. */
export type Correction =
  | { kind: 'keep' }
  /** Applies only while the counter is still below `to`, or with `from` only while it is exactly that. */
  | { kind: 'raise'; to: bigint; from?: bigint }
  | { kind: 'lower'; by: bigint };

/** Equal for the requests, and the object, that compete for one name. */
export function slotOf({ member, namespace, resource, name }: Omit<PendingRequest, keyof Change | 'baseRv'>): string {
  return JSON.stringify([/* rule: slot-per-quota */ member, namespace, resource, name]);
}

function largest(amounts: readonly bigint[]): bigint {
  return amounts.reduce((most, amount) => (amount > most ? amount : most), 0n);
}

export function smaller(one: bigint, other: bigint): bigint {
  return one < other ? one : other;
}

/**
 * The room that the holds need for each limit, in thousandths (S2). `counted` gives, for some names, the usage of the
 * objects that have that name and that the caller counts apart from the holds.
 */
export function heldAmounts(
  limits: readonly Limit[],
  holds: readonly PendingRequest[],
  counted?: ReadonlyMap<string, readonly ScopedUsage[]>,
): bigint[] {
  const slots = [...Map.groupBy(holds, slotOf)].map(([slot, requests]) => ({
    requests,
    // Of the requests that start from the same state of one name, only one can be stored, so they count once.
    steps: [...Map.groupBy(requests, /* rule: merge-same-base */ ({ baseRv }) => baseRv).values()],
    objects: counted?.get(slot),
  }));
  return limits.map((limit) => {
    const amountOf = (usage: ScopedUsage): bigint => toMilli(measure(limit, [usage]));
    let sum = 0n;
    for (const { requests, steps, objects } of slots) {
      let growth = 0n;
      for (const step of steps) growth += largest(step.map((hold) => toMilli(growthOf(limit, hold))));
      if (objects !== undefined && limit.kind !== 'budget') {
        // Whichever of them are stored, the name ends up with one object, no larger than the largest that was asked
        // for.
        const excess = largest(requests.map(({ after }) => amountOf(after))) - largest(objects.map(amountOf));
        growth = smaller(growth, /* rule: only-own-size-shared */ largest([excess]));
      }
      sum += growth;
    }
    return sum;
  });
}

/** How one counter must change, given what is charged, held and used (S4). */
export function correctionOf(charged: bigint, held: bigint, used: bigint): Correction {
  // Raising by `held` too would charge twice a request that has put its hold and is about to add its own delta.
  if (used > charged) return /* rule: raise-to-used */ { kind: 'raise', to: used };
  // The counter is lowered by a difference and not set, so that it keeps whatever was charged since the counter was
  // read.
  return held + used < charged
    ? /* rule: lower-by-difference */ { kind: 'lower', by: charged - held - used }
    : { kind: 'keep' };
}

export function corrected(charged: bigint, correction: Correction): bigint {
  if (correction.kind === 'raise') return correction.to;
  return correction.kind === 'lower' ? /* rule: lowered-counter */ charged - correction.by : charged;
}
