import type { Context } from '../ledger/context.ts';
import { seriesFor } from '../ledger/flows.ts';
import { countedLimitsOf, type QuotaRecord } from '../ledger/quota-record.ts';
import { accountOf, BUDGET_TOTAL, type BudgetTotal } from '../ledger/spending.ts';
import { budgetsAmong } from '../limits/budget.ts';
import { periodAt } from '../spec/periods.ts';
import { METER, readMeterDays } from './records.ts';

function identityFor(record: QuotaRecord): Pick<BudgetTotal, 'account' | 'clusterName' | 'quota'> {
  const { clusterName, quota, applied } = record;
  return { account: accountOf(applied?.ledger ?? '', record), clusterName, quota };
}

/** How far a quota's totals go. The flows of its subtotals need cover only the time after that. */
export async function readTotalledUntil({ store }: Context, record: QuotaRecord): Promise<number> {
  if (budgetsAmong(countedLimitsOf(record)).length === 0) return 0;
  return (await store.get(BUDGET_TOTAL, identityFor(record)))?.recordedUntil ?? 0;
}

/**
 * Adds up the quota's records for the period in which they end. With `ifMissing`, only if a budget has no total yet.
 */
export async function updateTotals({ store, now }: Context, record: QuotaRecord, ifMissing = false): Promise<void> {
  const all = seriesFor(budgetsAmong(countedLimitsOf(record))).filter(({ committed }) => !committed);
  if (all.length === 0) return;
  const identity = identityFor(record);
  const [old, meter] = await Promise.all([store.get(BUDGET_TOTAL, identity), store.get(METER, record)]);
  const recordedUntil = meter?.recordedUntil ?? 0;
  const complete = all.every(({ name }) => old?.totals.has(name));
  if (complete && (ifMissing || old?.recordedUntil === recordedUntil)) return;

  const starts = all.map(({ limit }) => periodAt(limit, recordedUntil).start);
  const days = meter
    ? await readMeterDays(store, record, { start: Math.min(...starts), end: Math.max(recordedUntil, now()) })
    : [];
  // Another worker may have written days and not yet moved the meter. The total must cover that time too, or its flows
  // would be counted again.
  const until = days.reduce((latest, day) => Math.max(latest, day.recordedUntil), recordedUntil);
  const entries = days.flatMap((day) => day.entries);
  const totals = all.map(({ name, limit: budget, key }) => {
    const { start } = periodAt(budget, until);
    const own = entries.filter(
      ({ from, scoped }) => from >= start && (!budget.scope || scoped.includes(budget.scope.name)),
    );
    return [name, { start, amount: own.reduce((sum, { amounts }) => sum + (amounts.get(key) ?? 0n), 0n) }] as const;
  });
  await store.put(BUDGET_TOTAL, { ...identity, recordedUntil: until, totals: new Map(totals) }, 'current');
}
