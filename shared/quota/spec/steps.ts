// A limit that a grant raises changes with the clock. It carries all its values, so that admission needs no event.

import { type Quantity, toMilli } from '../../kubernetes/quantity.ts';

/** The limit is `hard` from the time `at` until the next step. The first step is at 0. */
export type Step = { at: number; hard: Quantity };
/** It has `steps` while a grant raises it, or is going to. */
export type Stepped = { hard: Quantity; steps?: readonly Step[] };

export function hardAt({ hard, steps }: Stepped, time: number): Quantity {
  return steps?.findLast(({ at }) => at <= time)?.hard ?? hard;
}

export function timesOf({ steps = [] }: Stepped): number[] {
  return steps.map(({ at }) => at);
}

/** A limit whose value can change at these times. Its `hard` is the last value, which no grant raises. */
export function stepped<Limit extends Stepped>(
  limit: Limit,
  times: readonly number[],
  valueAt: (time: number) => Quantity,
): Limit {
  const all = [...new Set([0, ...times])].sort((a, b) => a - b).map((at) => ({ at, hard: valueAt(at) }));
  const steps = all.filter(({ hard }, index) => hard.nanos !== all[index - 1]?.hard.nanos);
  const { steps: _, ...plain } = limit;
  return { ...plain, hard: (steps.at(-1) as Step).hard, ...(steps.length > 1 && { steps }) } as Limit;
}

/** The lower of two limits at every time. */
export function lowerOf<Limit extends Stepped>(one: Limit, other: Limit): Limit {
  return stepped(one, [...timesOf(one), ...timesOf(other)], (time) => {
    const [left, right] = [hardAt(one, time), hardAt(other, time)];
    return /* rule: lowest-limit-binds */ toMilli(right) < toMilli(left) ? right : left;
  });
}
