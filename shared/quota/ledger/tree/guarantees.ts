// A parent's ledger has a counter for each guarantee, and a `shared` one for the rest of that limit. A request is
// charged to its guarantee while that has room, and to the shared counter beyond it, in the write that charges the limit.

import {
  addQuantities,
  fromMilli,
  parseLimit,
  type Quantity,
  remainder,
  toMilli,
  ZERO,
} from '../../../kubernetes/quantity.ts';
import { canonicalKey } from '../../spec/keys.ts';
import { type Limit, lowestLimits, MAX_LIMITS, usageKeyOf } from '../../spec/limits.ts';
import { hardAt, lowerOf, stepped, timesOf } from '../../spec/steps.ts';
import { type Change, growthOf } from '../../usage/scoped-usage.ts';
import type { Counter, Descendant, Hold, Ledger } from '../items.ts';
import { slotOf, smaller } from '../settlement.ts';

export function isDerivedFromGuarantees({ role }: Limit): boolean {
  return role === 'guarantee' || role === 'shared';
}

function canGuarantee({ set, role, allocation, enforced }: Limit): boolean {
  return set === '' && role === undefined && !allocation && enforced;
}

/** The limits, followed by those that keep the children's guarantees, as far as a ledger has room for them. */
export function withGuarantees(limits: readonly Limit[], descendants: readonly Descendant[]): Limit[] {
  // Of two spellings of one key, the lower limit is the one that binds.
  const byKey = new Map<string, Limit>();
  for (const limit of limits.filter(canGuarantee)) {
    byKey.set(usageKeyOf(limit), lowerOf(byKey.get(usageKeyOf(limit)) ?? limit, limit));
  }
  const wanted = lowestLimits(
    descendants.flatMap(({ branch, guaranteed = {} }) =>
      Object.entries(guaranteed).flatMap(([key, amount]): Limit[] => {
        const { steps: _, ...limit } = byKey.get(canonicalKey(key)) ?? {};
        return 'key' in limit ? [{ ...limit, role: 'guarantee', set: branch, hard: parseLimit(amount) }] : [];
      }),
    ),
  );
  const kept = wanted.slice(0, Math.max(0, MAX_LIMITS - limits.length - new Set(wanted.map(usageKeyOf)).size));
  const shared = [...Map.groupBy(kept, usageKeyOf)].map(([key, guarantees]): Limit => {
    const limit = byKey.get(key) as Limit;
    const amounts = guarantees.map(({ hard }) => hard);
    return stepped({ ...limit, role: 'shared' }, timesOf(limit), (time) =>
      // rule: siblings-share-rest
      remainder(hardAt(limit, time), ...amounts),
    );
  });
  return [...limits, ...shared, ...kept];
}

export function guaranteeOf(
  counters: readonly Counter[],
  branch: string | undefined,
  key: string,
): Counter | undefined {
  return counters.find(({ limit }) => limit.role === 'guarantee' && limit.set === branch && limit.key === key);
}

export function sharedOf(counters: readonly Counter[], key: string): Counter | undefined {
  return counters.find(({ limit }) => limit.role === 'shared' && canonicalKey(limit.key) === canonicalKey(key));
}

function freeOf({ limit, charged }: Counter): Quantity {
  return remainder(limit.hard, fromMilli(charged, limit.hard.format));
}

/** What is free of a limit for one child, or for the quota's own namespaces. Others' guarantees are not. */
export function roomIn(counters: readonly Counter[], counter: Counter, branch: string | undefined): Quantity {
  const shared = counter.limit.set === '' ? sharedOf(counters, counter.limit.key) : undefined;
  const own = shared && guaranteeOf(counters, branch, shared.limit.key);
  const left = shared && addQuantities(freeOf(shared), own ? freeOf(own) : ZERO);
  return left && left.nanos < freeOf(counter).nanos ? left : freeOf(counter);
}

/** What a request adds to a counter, given how much of its guarantee is still free. */
export function growthIn(
  counters: readonly Counter[],
  { limit }: Counter,
  request: Change & { branch?: string },
): Quantity {
  const growth = growthOf(limit, request);
  if (!isDerivedFromGuarantees(limit)) return growth;
  const own = guaranteeOf(counters, request.branch, limit.key);
  const beyond = own ? remainder(growth, remainder(own.limit.hard, fromMilli(own.charged, growth.format))) : growth;
  if (limit.role === 'shared') return /* rule: own-room-not-shared */ beyond;
  return limit === own?.limit ? remainder(growth, beyond) : ZERO;
}

/** The holds by branch. Where several reviews have charged one name, all go with the branch that its namespace does. */
export function holdsByBranch(holds: readonly Hold[]): Map<string | undefined, Hold[]> {
  const slots = [...Map.groupBy(holds, slotOf).values()];
  const byBranch = Map.groupBy(slots, (rivals) => rivals.flatMap(({ branch }) => branch ?? []).sort()[0]);
  return new Map([...byBranch].map(([branch, own]) => [branch, own.flat()]));
}

/** What a settle found for one counter. `held` is in thousandths. */
export type Finding = { used: Quantity; held: bigint };

/** Divides what was found against the whole of each limit among its guarantees and its shared counter. */
export function divideAmongGuarantees(
  ledger: Ledger,
  whole: readonly Finding[],
  inBranch: (branch: string, index: number) => Finding,
): Finding[] {
  const guarantees = ledger.counters.map(({ limit, charged }, index) => {
    if (limit.role !== 'guarantee') return undefined;
    const found = inBranch(limit.set, index);
    const used = found.used.nanos < limit.hard.nanos ? found.used : limit.hard;
    const needed = smaller(toMilli(found.used) + found.held, toMilli(limit.hard));
    // A hold that was charged to the shared counter stays there until its object has been seen.
    const covered =
      ledger.open && toMilli(used) <= charged
        ? /* rule: covered-only-if-charged */ smaller(charged, needed)
        : ledger.open
          ? toMilli(used)
          : needed;
    return { key: limit.key, used, held: needed - toMilli(used), covered };
  });
  return ledger.counters.map(({ limit }, index) => {
    const all = whole[index] as Finding;
    if (limit.role !== 'shared') return guarantees[index] ?? all;
    const own = guarantees.flatMap((each) => (each?.key === limit.key ? each : []));
    const used = remainder(all.used, ...own.map((each) => each.used));
    const needed = own.reduce((left, { covered }) => left - covered, toMilli(all.used) + all.held);
    return { used, held: needed - toMilli(used) };
  });
}
