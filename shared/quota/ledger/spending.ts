// Where each budget stands: the totals of what the meter has recorded, and the flows of the time since.

import * as z from 'zod';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { budgetsAmong } from '../limits/budget.ts';
import { DOLLARS, ESTIMATED, UNPRICED } from '../spec/budgets.ts';
import type { Budget } from '../spec/limits.ts';
import type { Window } from '../spec/periods.ts';
import { mapOf, signedCodec, text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { query } from '../table/store.ts';
import type { Context } from './context.ts';
import type { Spending } from './figures.ts';
import { amountIn, committedSeriesOf, type Flow, type Series, seriesFor, seriesOf } from './flows.ts';
import { fleetOf } from './ids.ts';
import type { Ledger } from './ledger.ts';
import type { QuotaName } from './quota-record.ts';
import { type Subtotal, windowOf } from './subtotal.ts';
import { readParts } from './subtotal-parts.ts';

/**
 * What the meter's records of one quota come to. It is kept under the names of the cluster and the quota, and outlives
 * both.
 */
const budgetTotalSchema = z.object({
  clusterName: text,
  quota: text,
  recordedUntil: time,
  /** The quota itself, or its fleet. */
  account: text,
  /** When the quota left the fleet, which keeps what it had spent by then. */
  leftAt: time.optional(),
  /** The member that it was added up for. It is absent while a deleted quota of that name has unrecorded time. */
  finalFor: text.optional(),
  /**
   * For each series, the amount in the period that begins at `start`. No flows are read of a quota that is out of the
   * ledger. So `ofDeleted` has the unrecorded time of deleted quotas of this name, which can be in a later period. One
   * that has left its fleet has what was `unrecorded` then.
   */
  totals: mapOf(
    z.object({
      start: time,
      amount: signedCodec,
      ofDeleted: z.object({ start: time, amount: signedCodec }).optional(),
      unrecorded: signedCodec.optional(),
    }),
  ),
});
export type BudgetTotal = z.output<typeof budgetTotalSchema>;

export const BUDGET_TOTAL = defineItem({
  prefix: 'total',
  key: ({ account, clusterName, quota }: Pick<BudgetTotal, 'account' | 'clusterName' | 'quota'>) => ({
    partition: account,
    sort: `${clusterName}#${quota}`,
  }),
  rank: ({ recordedUntil }: BudgetTotal) => BigInt(recordedUntil),
  schema: budgetTotalSchema,
});

/** Whose budgets a quota's spending counts against: its fleet's, or its own under a name that outlives it. */
export function accountOf(ledger: string, { clusterName, quota }: QuotaName): string {
  return fleetOf(ledger) === undefined ? `${clusterName}#${quota}` : ledger;
}

export function isSameQuota(one: QuotaName, other: QuotaName): boolean {
  return one.clusterName === other.clusterName && one.quota === other.quota;
}

/** A subtotal's flows. Those of a budget that came after its last recount are worked out from its pods. */
async function readFlows(
  context: Context,
  clusterName: string,
  subtotal: Subtotal,
  needed: readonly Series[],
): Promise<Flow[]> {
  const followed = subtotal.spending?.series.split(',') ?? [];
  const series = needed.filter(({ name }) => !followed.includes(name));
  const windows = subtotal.tenures?.map(windowOf) ?? [];
  const lacking = /* rule: new-budget-counts-at-once */ series.length > 0 && windows.length > 0;
  const fresh = lacking && (await readParts(context, subtotal, undefined, undefined, { clusterName, series, windows }));
  return [subtotal, ...(fresh ? [fresh] : [])].flatMap(({ spending }) => [...(spending?.parts.values() ?? [])].flat());
}

/** Where each of a ledger's budgets stands, by the index of its counter. It reads nothing for a ledger with none. */
export async function readSpending(
  context: Context,
  ledger: Ledger,
  subtotals: readonly Subtotal[],
  now: number,
): Promise<Map<number, Spending>> {
  const [first] = ledger.members;
  const needed = seriesFor(budgetsAmong(ledger.counters.map(({ limit }) => limit)));
  if (first === undefined || needed.length === 0) return new Map();
  const flows = await mapConcurrently(ledger.members, async ({ id, clusterName }) => {
    const own = subtotals.filter(({ member }) => member === id);
    return (await mapConcurrently(own, (subtotal) => readFlows(context, clusterName, subtotal, needed))).flat();
  });
  // The totals are read last, because each is written before the flows and the pods that it replaces are deleted.
  const totals = await query(context.store, BUDGET_TOTAL, accountOf(ledger.id, first));
  const members = ledger.members.map((member, index) => ({
    recordedUntil: totals.find((each) => isSameQuota(each, member))?.recordedUntil ?? 0,
    flows: flows[index] ?? [],
  }));
  const flowsIn = (series: string): Flow[] => flows.flat().filter((flow) => flow.series === series);
  const sumOf = (amounts: readonly bigint[]): bigint => amounts.reduce((sum, amount) => sum + amount, 0n);

  function recordedIn(series: string, period: Window): bigint[] {
    return totals.map((each) => {
      const { start, amount = 0n, ofDeleted, unrecorded = 0n } = each.totals.get(series) ?? {};
      const inherited =
        ofDeleted?.start === period.start ? /* rule: namesake-inherits-spending */ ofDeleted.amount : 0n;
      if (start !== period.start) return inherited;
      const hasLeft = !ledger.members.some((member) => isSameQuota(each, member));
      const kept = /* rule: recorded-stays-spent */ amount + inherited;
      return kept + (hasLeft ? /* rule: fleet-keeps-spending */ unrecorded : 0n);
    });
  }

  function spendingOf(limit: Budget, period: Window): Spending {
    if (limit.later) {
      const committed = sumOf(flowsIn(committedSeriesOf(limit)).map(({ moment }) => moment)) / 1000n;
      return { spent: 0n, rate: 0n, committed, unpriced: 0n, estimated: 0n };
    }
    const upTo = (end: number, flowing: string, totalled = flowing): bigint => {
      const recent = members.map(({ recordedUntil, flows }) =>
        amountIn(
          flows,
          flowing,
          { /* rule: recorded-counts-once */ start: Math.max(recordedUntil, period.start), end },
          period.end,
        ),
      );
      return sumOf([...recordedIn(totalled, period), ...recent]);
    };
    const series = seriesOf(limit, limit.key);
    const spent = upTo(Math.max(now, period.start), series);
    const atMost = limit.enforcement === 'Reserve' ? upTo(period.end, committedSeriesOf(limit), series) : 0n;
    const timeOf = (key: string): bigint => (limit.key === DOLLARS ? upTo(now, seriesOf(limit, key)) : 0n);
    return {
      spent,
      rate: sumOf(flowsIn(series).map(({ rate }) => rate)),
      committed: atMost > spent ? atMost - spent : 0n,
      unpriced: timeOf(UNPRICED),
      estimated: timeOf(ESTIMATED),
    };
  }

  return new Map(
    ledger.counters.flatMap(({ limit }, index) =>
      limit.kind === 'budget' && limit.window ? [[index, spendingOf(limit, limit.window)] as const] : [],
    ),
  );
}
