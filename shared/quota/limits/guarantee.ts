// A parent's limit is divided into parts: a guarantee for each child that has one, and a shared part for the rest. A
// request is charged to its guarantee while that has room, and to the shared part beyond it. The same write charges
// the limit itself.

import { parseLimit, type Quantity, remainder } from '../../kubernetes/quantity.ts';
import { canonicalKey } from '../spec/keys.ts';
import { isInHard, type Limit, lowestLimits, MAX_LIMITS, usageKeyOf } from '../spec/limits.ts';
import { hardAt, lowerOf, stepped, timesOf } from '../spec/steps.ts';

type Child = { branch: string; guaranteed?: Readonly<Record<string, string>> };

/** Whether both are the same resource limit, or parts of it. */
function isSameResource(one: Limit, other: Limit): boolean {
  return canonicalKey(one.key) === canonicalKey(other.key) && one.scope?.name === other.scope?.name;
}

/** Whether `part` is some child's guarantee within the same resource limit as `limit`. */
export function isGuaranteeIn(part: Limit, limit: Limit): boolean {
  return part.kind === 'guarantee' && isSameResource(part, limit);
}

export function guaranteeOf<Counter extends { limit: Limit }>(
  counters: readonly Counter[],
  of: Limit,
  branch: string | undefined,
): Counter | undefined {
  return counters.find(
    ({ limit }) => limit.kind === 'guarantee' && limit.branch === branch && isSameResource(limit, of),
  );
}

export function sharedOf<Counter extends { limit: Limit }>(
  counters: readonly Counter[],
  of: Limit,
): Counter | undefined {
  return counters.find(({ limit }) => limit.kind === 'shared' && isSameResource(limit, of));
}

export function canGuarantee(limit: Limit): boolean {
  return isInHard(limit) && limit.enforced;
}

/** The limits, followed by the parts that keep the children's guarantees, as far as a ledger has room for them. */
export function withGuarantees(limits: readonly Limit[], children: readonly Child[]): Limit[] {
  // Of two spellings of one key, the lower limit is the one that binds.
  const byKey = new Map<string, Limit>();
  for (const limit of limits.filter(canGuarantee)) {
    byKey.set(usageKeyOf(limit), lowerOf(byKey.get(usageKeyOf(limit)) ?? limit, limit));
  }
  const wanted = lowestLimits(
    children.flatMap(({ branch, guaranteed = {} }) =>
      Object.entries(guaranteed).flatMap(([key, amount]): Limit[] => {
        const whole = byKey.get(canonicalKey(key));
        return whole ? [{ kind: 'guarantee', branch, key: whole.key, hard: parseLimit(amount), enforced: true }] : [];
      }),
    ),
  );
  const kept = wanted.slice(0, Math.max(0, MAX_LIMITS - limits.length - new Set(wanted.map(usageKeyOf)).size));
  const shared = [...new Set(kept.map(usageKeyOf))].map((key) => {
    const limit = byKey.get(key) as Limit;
    const amounts = kept.filter((each) => isGuaranteeIn(each, limit)).map(({ hard }) => hard);
    return stepped<Limit>({ ...limit, kind: 'shared' }, timesOf(limit), (time) =>
      // rule: siblings-share-rest
      remainder(hardAt(limit, time), ...amounts),
    );
  });
  return [...limits, ...shared, ...kept];
}

/**
 * Divides usage among the parts of each limit. It is given a child's whole usage for its guarantee, and everybody's for
 * any other limit. A child fills its guarantee first, and what is beyond the guarantees is in the shared part.
 */
export function divideUsage<Usage extends { limit: Limit; used: Quantity }>(usages: readonly Usage[]): Usage[] {
  const capped = usages.map((each) =>
    each.limit.kind === 'guarantee' && each.used.nanos >= each.limit.hard.nanos
      ? { ...each, used: each.limit.hard }
      : each,
  );
  return capped.map((each) => {
    if (each.limit.kind !== 'shared') return each;
    const guaranteed = capped.filter(({ limit }) => isGuaranteeIn(limit, each.limit)).map(({ used }) => used);
    return { ...each, used: remainder(each.used, ...guaranteed) };
  });
}
