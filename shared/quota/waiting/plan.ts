import { addQuantities, type Quantity, toMilli } from '../../kubernetes/quantity.ts';
import type { Waiter } from '../accounting/waiters.ts';
import type { Ledger, Member } from '../ledger/ledger.ts';
import { type Counter, fits } from '../limits/available.ts';
import { canRefuse } from '../limits/budget.ts';
import { growthIn } from '../limits/growth.ts';
import { onceReleased } from '../usage/scoped-usage.ts';
import { type Head, isPassedOver } from './heads.ts';

/** A quota whose limits a namespace's pods must fit. Quotas of one ledger have the same `ledger` object. */
export type QuotaLedger = { member: Member; ledger: Ledger; branch?: string };

/** The gated pods of one namespace. */
export type Queue = { quotas: readonly QuotaLedger[]; heads: readonly Head[] };

/** One limit that a pod needs room in. */
export type Need = { quota: string; counter: Counter; amount: Quantity };

export type Verdict = { waiter: Waiter } & (
  | { kind: 'fits' | 'passed-over' }
  | { kind: 'short'; needs: Need[] }
  /** There is room, but it is kept for a pod that has waited too long. */
  | { kind: 'behind'; needs: Need[] }
  /** The plan has no more pods of a shape that fits, so it cannot tell whose turn it is. */
  | { kind: 'unknown' }
);

export type Releases = {
  /** The pods of this cluster that were read and still wait, in the order of their release. */
  waiting: Verdict[];
  /** The pods that had room, whether or not they could be released. */
  hadRoom: Waiter[];
  /** Some pods should be tried again without waiting for an event. */
  unfinished: boolean;
};

/** By priority, and then oldest first. */
export function inReleaseOrder(a: Pick<Waiter, 'priority' | 'since' | 'uid'>, b: typeof a): number {
  return (
    // rule: priority-first
    b.priority - a.priority ||
    // rule: oldest-next
    a.since - b.since ||
    (a.uid < b.uid ? -1 : 1)
  );
}

function afterTaking(taken: ReadonlyMap<Counter, bigint>, counter: Counter): Counter {
  return { ...counter, charged: counter.charged + (taken.get(counter) ?? 0n) };
}

/** What a pod needs, once the pods before it have `taken` their room. That decides how much of a guarantee is left. */
function needsOf(
  quotas: readonly QuotaLedger[],
  { gated, deadline }: Waiter,
  taken: ReadonlyMap<Counter, bigint>,
  at: number,
): Need[] {
  const change = { before: gated, after: onceReleased([gated])[0] ?? gated, deadline, at };
  const asked = quotas.filter(({ member }) => !member.off);
  // A quota that only warns still charges its fleet's ledger, where another quota may then find no room.
  const enforced = new Set(asked.filter(({ member }) => member.mode === 'Enforce').map(({ ledger }) => ledger));
  const needs = asked
    .filter(/* rule: enforced-by-any-member */ ({ ledger }) => enforced.has(ledger))
    .flatMap(({ member: { quota }, ledger, branch }) => {
      const current = ledger.counters.map((counter) => afterTaking(taken, counter));
      return ledger.counters.map((counter) => ({
        quota,
        counter,
        amount: growthIn(current, counter.limit, { ...change, branch }),
      }));
    })
    .filter(
      ({ counter, amount }) => counter.limit.enforced && canRefuse(counter.limit, gated.traits) && amount.nanos > 0n,
    );
  // Two quotas of one fleet that both select the namespace each charge their one ledger.
  return [...Map.groupBy(needs, ({ counter }) => counter).values()].map((same) => ({
    ...(same[0] as Need),
    amount: same.map(({ amount }) => amount).reduce(addQuantities),
  }));
}

/**
 * Shares out the free room among the pods, in order. Smaller pods pass one that does not fit until it has waited for
 * `passingMs`. After that, nothing passes it that needs what it lacks.
 */
export function planReleases(queues: readonly Queue[], now: number, passingMs: number): Verdict[] {
  const all = queues
    .flatMap(({ quotas, heads }) =>
      heads.flatMap(({ waiters, more }) =>
        waiters.map((waiter) => ({ waiter, quotas, lastKnown: more && waiter === waiters.at(-1) })),
      ),
    )
    .sort((a, b) => inReleaseOrder(a.waiter, b.waiter));

  const taken = new Map<Counter, bigint>();
  const kept = new Set<Counter>();
  let unknown = false;

  return all.map(({ waiter, quotas, lastKnown }): Verdict => {
    // rule: refused-pod-passed-over
    if (isPassedOver(waiter, now)) return { waiter, kind: 'passed-over' };
    const needs = needsOf(quotas, waiter, taken, now);
    const short = needs.filter(({ counter, amount }) => !fits(amount, afterTaking(taken, counter)));
    if (short.length > 0) {
      // A pod that has become larger than a limit would hold up the others for ever.
      const couldFit = needs.every(({ counter, amount }) => fits(amount, { ...counter, charged: 0n }));
      if (couldFit && /* rule: passing-ends */ now - waiter.since >= passingMs)
        for (const { counter } of short) kept.add(counter);
      return { waiter, kind: 'short', needs: short };
    }
    // No other child can use a guarantee, so a pod that fits in its own does not wait behind older pods in that quota.
    const guaranteed = ({ quota, counter }: Need): boolean => {
      const kinds = needs.flatMap((need) =>
        need.quota === quota && need.counter.limit.key === counter.limit.key ? [need.counter.limit.kind] : [],
      );
      return kinds.includes('guarantee') && !kinds.includes('shared');
    };
    const behind = needs.filter((need) => kept.has(need.counter) && !guaranteed(need));
    if (behind.length > 0) return { waiter, kind: 'behind', needs: behind };
    if (unknown) return { waiter, kind: 'unknown' };
    for (const { counter, amount } of needs) taken.set(counter, (taken.get(counter) ?? 0n) + toMilli(amount));
    unknown = lastKnown;
    return { waiter, kind: 'fits' };
  });
}
