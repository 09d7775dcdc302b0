// A settle cannot read a month of records, so each quota keeps what its records come to for its budgets.

import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { countedLimitsOf } from '../accounting/locate-pods.ts';
import type { QuotaName } from '../enrolment/publish.ts';
import type { Context } from '../ledger/context.ts';
import { seriesFor } from '../ledger/flows.ts';
import { fleetOf } from '../ledger/ids.ts';
import type { MeterDay, QuotaRecord } from '../ledger/items.ts';
import { type Identity, keyOf } from '../ledger/keys.ts';
import { budgetsAmong } from '../limits/budget.ts';
import { dayAt, periodAt, type Window } from '../spec/periods.ts';
import { query, type StoreReader } from '../table/store.ts';

/** Whose budgets a quota's spending counts against: its fleet's, or its own under a name that outlives it. */
export function accountOf(ledger: string, { clusterName, quota }: QuotaName): string {
  return fleetOf(ledger) === undefined ? `${clusterName}#${quota}` : ledger;
}

function identityFor(record: QuotaRecord): Identity['budgetTotal'] {
  const { clusterName, quota, applied } = record;
  return { account: accountOf(applied?.ledger ?? '', record), clusterName, quota };
}

/** How far a quota's totals go. The flows of its subtotals need cover only the time after that. */
export async function readTotalledUntil({ store }: Context, record: QuotaRecord): Promise<number> {
  if (budgetsAmong(countedLimitsOf(record)).length === 0) return 0;
  return (await store.get('budgetTotal', identityFor(record)))?.recordedUntil ?? 0;
}

/** A quota's records for every month that a window touches. */
export async function readMeterDays(
  store: StoreReader,
  { clusterName, quota }: QuotaName,
  { start, end }: Window,
): Promise<MeterDay[]> {
  const months: string[] = [];
  for (let at = start; at <= end; at = periodAt({ period: 'Month', timeZone: 'UTC' }, at).end)
    months.push(dayAt('UTC', at).slice(0, 7));
  const { partition } = keyOf('meterDay', { clusterName, quota, date: '' });
  return (await mapConcurrently(months, (month) => query(store, 'meterDay', partition, month))).flat();
}

/** Adds up the quota's records for the period in which they end. With `ifMissing`, only if a budget has no total yet. */
export async function updateTotals({ store, now }: Context, record: QuotaRecord, ifMissing = false): Promise<void> {
  const all = seriesFor(budgetsAmong(countedLimitsOf(record))).filter(({ committed }) => !committed);
  if (all.length === 0) return;
  const identity = identityFor(record);
  const [old, meter] = await Promise.all([store.get('budgetTotal', identity), store.get('meter', record)]);
  const recordedUntil = meter?.recordedUntil ?? 0;
  const complete = all.every(({ name }) => old?.totals.has(name));
  if (complete && (ifMissing || old?.recordedUntil === recordedUntil)) return;

  const starts = all.map(({ limit }) => periodAt(limit, recordedUntil).start);
  const days = meter
    ? await readMeterDays(store, record, { start: Math.min(...starts), end: Math.max(recordedUntil, now()) })
    : [];
  // Another worker has recorded more than the meter says yet. Its days must not be counted along with the same flows.
  const until = days.reduce((latest, day) => Math.max(latest, day.recordedUntil), recordedUntil);
  const entries = days.flatMap((day) => day.entries);
  const totals = all.map(({ name, limit: budget, key }) => {
    const { start } = periodAt(budget, until);
    const own = entries.filter(
      ({ from, scoped }) => from >= start && (!budget.scope || scoped.includes(budget.scope.name)),
    );
    return [name, { start, amount: own.reduce((sum, { amounts }) => sum + (amounts.get(key) ?? 0n), 0n) }] as const;
  });
  await store.put('budgetTotal', { ...identity, recordedUntil: until, totals: new Map(totals) }, 'current');
}
