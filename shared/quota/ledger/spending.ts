import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { hasBudget } from '../limits/budget.ts';
import { readDepartures } from '../meter/meter.ts';
import { accountOf } from '../meter/totals.ts';
import { DOLLARS, UNPRICED } from '../spec/budgets.ts';
import type { Budget } from '../spec/limits.ts';
import type { Window } from '../spec/periods.ts';
import { query } from '../table/store.ts';
import type { Context } from './context.ts';
import type { Spending } from './figures.ts';
import { amountIn, committedSeriesOf, seriesOf } from './flows.ts';
import type { Ledger, Subtotal } from './items.ts';

/** Where each of a ledger's budgets stands, by the index of its counter. It reads nothing for a ledger with none. */
export async function readSpending(
  { store }: Context,
  ledger: Ledger,
  subtotals: readonly Subtotal[],
  now: number,
): Promise<Map<number, Spending>> {
  const [first] = ledger.members;
  if (first === undefined || !hasBudget(ledger.counters)) return new Map();
  // These are read after the subtotals, and the totals last. Each is written before what it replaces is deleted.
  const departures = await mapConcurrently(ledger.members, ({ id }) => readDepartures(store, id, subtotals));
  const totals = await query(store, 'budgetTotal', accountOf(ledger.id, first));
  const members = ledger.members.map(({ id, clusterName, quota }, index) => ({
    recordedUntil: totals.find((each) => each.clusterName === clusterName && each.quota === quota)?.recordedUntil ?? 0,
    flows: [
      ...subtotals.flatMap(({ member, spending }) =>
        member === id && spending ? [...spending.parts.values()].flat() : [],
      ),
      ...(departures[index] ?? []).flatMap(({ flows }) => flows),
    ],
  }));

  function spendingOf(limit: Budget, period: Window): Spending {
    const upTo = (end: number, flowing: string, totalled = flowing): bigint => {
      const recorded = totals
        .map((each) => each.totals.get(totalled))
        .map((total) => (total?.start === period.start ? /* rule: recorded-stays-spent */ total.amount : 0n));
      const recent = members.map(({ recordedUntil, flows }) =>
        amountIn(
          flows,
          flowing,
          { /* rule: recorded-counts-once */ start: Math.max(recordedUntil, period.start), end },
          period.end,
        ),
      );
      return [...recorded, ...recent].reduce((sum, amount) => sum + amount, 0n);
    };
    const series = seriesOf(limit, limit.key);
    const spent = upTo(Math.max(now, period.start), series);
    const atMost = limit.enforcement === 'Reserve' ? upTo(period.end, committedSeriesOf(limit), series) : 0n;
    const changes = members.flatMap(({ flows }) => flows.filter((flow) => flow.series === series));
    return {
      spent,
      rate: changes.reduce((sum, { rate }) => sum + rate, 0n),
      committed: atMost > spent ? atMost - spent : 0n,
      unpriced: limit.key === DOLLARS ? upTo(now, seriesOf(limit, UNPRICED)) : 0n,
    };
  }

  return new Map(
    ledger.counters.flatMap(({ limit }, index) =>
      limit.kind === 'budget' && limit.window ? [[index, spendingOf(limit, limit.window)] as const] : [],
    ),
  );
}
