import { toMilli } from '../../kubernetes/quantity.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Limit } from '../spec/limits.ts';
import { measure, type ScopedUsage, scopedUsageAt } from '../usage/scoped-usage.ts';
import type { Context } from './context.ts';
import { usagesIn } from './figures.ts';
import type { Hold } from './holds.ts';
import { heldAmounts, slotOf, smaller } from './settlement.ts';
import type { Subtotal } from './subtotal.ts';
import { prefixesOf, readParts } from './subtotal-parts.ts';

/**
 * The room that the holds need beyond the subtotals, for each limit. The holds on a contested name need only what they
 * would add to the object that has it (S3). With `thorough`, every name is looked at in that way, so that no object is
 * counted both in a subtotal and in a hold that is about to go.
 */
export async function heldBeyond(
  context: Context,
  limits: readonly Limit[],
  holds: readonly Hold[],
  subtotals: readonly Subtotal[],
  thorough: boolean,
): Promise<bigint[]> {
  const inFull = heldAmounts(limits, holds);
  const keyOf = ({ member, namespace }: Hold | Subtotal): string => `${member}#${namespace}`;
  const contested = Map.groupBy(
    holds.filter((hold) => thorough || hold.contested),
    keyOf,
  );
  if (contested.size === 0) return inFull;

  // A subtotal does not say which objects it counts. So the parts that these names fall in are summed again from the
  // observed objects, and an object is subtracted from the holds on its name only if that new sum includes it.
  const stored = subtotals.filter((subtotal) => contested.has(keyOf(subtotal)) && !subtotal.unlisted);
  const counted = new Map<string, ScopedUsage[]>();
  const readings = await mapConcurrently(stored, async (subtotal) => {
    const ownHolds = contested.get(keyOf(subtotal)) ?? [];
    const reading = await readParts(context, subtotal, subtotal, prefixesOf(ownHolds));
    for (const hold of ownHolds) counted.set(slotOf(hold), []);
    for (const { name = '', footprint, ...object } of reading.objects) {
      const slot = slotOf({ ...object, member: subtotal.member, name });
      if (footprint !== undefined) counted.get(slot)?.push(scopedUsageAt(footprint, reading.now));
    }
    return reading;
  });

  const shared = heldAmounts(limits, holds, counted);
  const [was, is] = [usagesIn(stored), usagesIn(readings)];
  return limits.map((limit, index) => {
    const grown = toMilli(measure(limit, is)) - toMilli(measure(limit, was));
    return smaller(
      inFull[index] ?? 0n,
      (shared[index] ?? 0n) + /* rule: object-with-its-sum */ (grown > 0n ? grown : 0n),
    );
  });
}
