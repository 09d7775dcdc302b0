// What a settle reads to learn where each budget stands. meter/ writes these items.

import * as z from 'zod';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { hasBudget } from '../limits/budget.ts';
import { DOLLARS, UNPRICED } from '../spec/budgets.ts';
import type { Budget } from '../spec/limits.ts';
import type { Window } from '../spec/periods.ts';
import { mapOf, signedCodec, text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { query, type StoreReader } from '../table/store.ts';
import type { Context } from './context.ts';
import type { Spending } from './figures.ts';
import { amountIn, committedSeriesOf, flowsSchema, seriesOf } from './flows.ts';
import { fleetOf } from './ids.ts';
import type { Ledger } from './ledger.ts';
import type { QuotaName } from './quota-record.ts';
import type { Subtotal } from './subtotal.ts';

/** A namespace that a quota has stopped counting, whose last minutes there have yet to be recorded. */
const departureSchema = z.object({
  member: text,
  namespace: text,
  branch: text.optional(),
  since: time,
  until: time,
  flows: flowsSchema,
});
export type Departure = z.output<typeof departureSchema>;

export const DEPARTURE = defineItem({
  prefix: 'departure',
  key: ({ member, namespace, since }: Pick<Departure, 'member' | 'namespace' | 'since'>) => ({
    partition: member,
    sort: `${namespace}#${since}`,
  }),
  schema: departureSchema,
});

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
  /** For each series, the amount in the period that begins at `start`. */
  totals: mapOf(z.object({ start: time, amount: signedCodec })),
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

/**
 * The departures that are valid. One whose subtotal is still there was written by a recount that then had to start
 * again.
 */
export async function readDepartures(
  store: StoreReader,
  member: string,
  subtotals: readonly Subtotal[],
): Promise<Departure[]> {
  const present = new Set(subtotals.map((each) => `${each.member} ${each.namespace} ${each.since}`));
  return (await query(store, DEPARTURE, member)).filter(
    ({ namespace, since }) => !present.has(`${member} ${namespace} ${since}`),
  );
}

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
  const totals = await query(store, BUDGET_TOTAL, accountOf(ledger.id, first));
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
