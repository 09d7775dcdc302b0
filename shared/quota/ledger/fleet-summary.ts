// A settle reads every member of a fleet. If each member then settled to learn the figures, one event would cost the
// square of their number. So the first leaves a summary for the rest. No grant depends on it.

import { hasBudget } from '../limits/budget.ts';
import { estimateBytes, narrowedSum } from '../usage/narrowing.ts';
import { type ScopedUsage, sumByScope } from '../usage/scoped-usage.ts';
import type { Context } from './context.ts';
import { type Figures, usagesIn } from './figures.ts';
import { fleetOf } from './ids.ts';
import type { FleetSummary, QuotaRecord, Subtotal } from './items.ts';
import { placeOf, readAt } from './places.ts';
import { readLedger } from './read-ledger.ts';

/** Far below the size of an item. */
const MAX_SUMMARY_BYTES = 200_000;

export async function saveFleetSummary({ store }: Context, { ledger, subtotals }: Figures): Promise<void> {
  const limits = ledger.counters.map(({ limit }) => limit);
  const byMember = Map.groupBy(subtotals, ({ member }) => member);
  const sums = (sum: (usages: ScopedUsage[]) => ScopedUsage[]): FleetSummary['usage'] =>
    new Map([...byMember].map(([member, own]) => [member, sum(usagesIn(own))]));
  const whole = sums(sumByScope);
  const fits = estimateBytes([...whole.values()].flat()) <= MAX_SUMMARY_BYTES;
  const usage = fits ? whole : sums((usages) => narrowedSum(limits, usages));
  await store.put('fleetSummary', { ledger: ledger.id, settled: ledger.version, usage });
}

/**
 * A fleet's figures, with one subtotal in all for each other member. `undefined` for a quota in no fleet, and when the
 * ledger has been settled since the summary was saved.
 */
export async function readFleetFigures(context: Context, record: QuotaRecord): Promise<Figures | undefined> {
  const { store } = context;
  const id = record.applied?.ledger;
  if (id === undefined || fleetOf(id) === undefined) return undefined;
  const [ledger, summary] = await Promise.all([readLedger(context, id), store.get('fleetSummary', { ledger: id })]);
  const own = ledger?.members.find((member) => member.id === record.member);
  if (ledger === undefined || own === undefined) return undefined;
  // Spending rises with time, so only a settle can tell it.
  if (summary?.settled !== ledger.version || hasBudget(ledger.counters)) return undefined;
  const others = ledger.members
    .filter((member) => member !== own)
    .map((member): Subtotal => {
      const parts = new Map([['', summary.usage.get(member.id) ?? []]]);
      return { ...placeOf(member), namespace: '', version: '', parts };
    });
  return { ledger, subtotals: [...(await readAt(store, 'subtotal', placeOf(own))), ...others], outcome: 'same' };
}
