// The arithmetic of room. Admission, the queue, waking, status and the CLI all ask here whether something fits.

import { addQuantities, fromMilli, type Quantity, toMilli, ZERO } from '../../kubernetes/quantity.ts';
import type { Limit } from '../spec/limits.ts';
import { MAX_AMOUNT } from '../usage/bounded.ts';
import { guaranteeOf, sharedOf } from './guarantee.ts';

/** A limit with its figures: `charged` in thousandths, and `used` as of the last settle. */
export type Counter = { limit: Limit; charged: bigint; used: Quantity };

/** The most that may be charged, in thousandths. An amount that was cut to `MAX_AMOUNT` fits no limit. */
export function ceilingOf(limit: Limit): bigint {
  const hard = toMilli(limit.hard);
  return hard < MAX_AMOUNT ? hard : MAX_AMOUNT - 1n;
}

/** How much more one counter can be charged. It is zero for a counter that is over its limit. */
export function available({ limit, charged }: Counter): Quantity {
  const free = ceilingOf(limit) - charged;
  return free > 0n ? fromMilli(free, limit.hard.format) : ZERO;
}

export function fits(amount: Quantity, counter: Counter): boolean {
  return amount.nanos <= available(counter).nanos;
}

/** What a child's own guarantee and the shared part have left together. It is undefined for a limit with no parts. */
export function availableInParts(
  counters: readonly Counter[],
  limit: Limit,
  branch: string | undefined,
): Quantity | undefined {
  const shared = sharedOf(counters, limit);
  const own = shared && guaranteeOf(counters, limit, branch);
  return shared && addQuantities(available(shared), own ? available(own) : ZERO);
}

/**
 * How much of a resource limit one child can still have, or with no `branch` the quota's own namespaces. The room that
 * is guaranteed to others is not part of it.
 */
export function availableTo(counters: readonly Counter[], counter: Counter, branch: string | undefined): Quantity {
  const [whole, inParts] = [available(counter), availableInParts(counters, counter.limit, branch)];
  return inParts && inParts.nanos < whole.nanos ? inParts : whole;
}

/** What is charged for requests that have not been seen in the cluster yet. */
export function reservedOf({ limit, charged, used }: Counter): Quantity {
  const reserved = charged - toMilli(used);
  return fromMilli(reserved > 0n ? reserved : 0n, (used.nanos > 0n ? used : limit.hard).format);
}

/** The counter as it would be if nothing were reserved. */
export function atRest({ limit, used }: Pick<Counter, 'limit' | 'used'>): Counter {
  return { limit, used, charged: toMilli(used) };
}

/** The counter with nothing in it, and its limit at the highest that a grant makes it. */
export function atEmptiest({ limit }: Counter): Counter {
  const hard = (limit.steps ?? []).reduce(
    (most, step) => (step.hard.nanos > most.nanos ? step.hard : most),
    limit.hard,
  );
  return { limit: { ...limit, hard }, charged: 0n, used: ZERO };
}
