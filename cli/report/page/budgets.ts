// What each budget has spent day by day. The budgets are those that the quotas have today, since no earlier limit is kept.

import { toMilli } from '../../../shared/kubernetes/quantity.ts';
import { mapConcurrently } from '../../../shared/plumbing/concurrency.ts';
import { DAY_MS } from '../../../shared/plumbing/durations.ts';
import type { Context } from '../../../shared/quota/ledger/context.ts';
import { readSpendingNow } from '../../../shared/quota/ledger/settle.ts';
import { budgetsAmong } from '../../../shared/quota/limits/budget.ts';
import { METER_DAY } from '../../../shared/quota/meter/records.ts';
import { formatSpending } from '../../../shared/quota/spec/budgets.ts';
import { type Budget, usageKeyOf } from '../../../shared/quota/spec/limits.ts';
import { dayAt, periodAt } from '../../../shared/quota/spec/periods.ts';
import { forecastOf, type Standing, standingsOf } from '../../../shared/quota/status/budgets.ts';
import { unitOfHours } from '../../hours.ts';
import { type Collector, isOfPods } from '../charges.ts';
import { type Days, eachDay, isWithin } from '../days.ts';

/** One amount of a budget, in dollars, hours or GiB-hours. */
export type BudgetFigures = {
  quota: string;
  clusters: string[];
  budget: Budget;
  limit: number;
  /** For each day of the report, what had been spent by its end in that day's period. Days to come have a forecast. */
  days: { spent?: number; forecast?: number }[];
  /** In the present period if the report includes today, and otherwise in the period that cost most. */
  spent: number;
  /** For the end of the present period, as in the quota's status. */
  forecast?: number;
};

/** The quotas of a fleet share a ledger, and so an account. */
type Account = { ledger: string; quota: string; clusters: Set<string>; budget: Budget; byDay: Map<string, bigint> };

function firstDayOf({ period }: Budget, day: string): string {
  return METER_DAY.dateOf(periodAt({ period, timeZone: 'UTC' }, Date.parse(day)).start);
}

function figuresOf(account: Account, days: Days, now: number, standing: Standing | undefined): BudgetFigures {
  const { quota, byDay } = account;
  const budget = standing?.limit ?? account.budget;
  const numberOf = (milli: bigint): number => Number(formatSpending(budget.key, milli)) / unitOfHours(budget.key).size;
  const today = dayAt(budget.timeZone, now);
  const outlook = standing && { spent: numberOf(standing.spent), forecast: numberOf(forecastOf(standing, now)) };
  const lastDay = standing ? dayAt(budget.timeZone, standing.window.end - 1) : '';
  let sum = 0n;
  const all = eachDay({ from: firstDayOf(budget, days.from), to: days.to }).map((day): BudgetFigures['days'][0] => {
    sum = (firstDayOf(budget, day) === day ? 0n : sum) + (byDay.get(day) ?? 0n);
    const spent = day > today ? undefined : day === today && outlook ? outlook.spent : numberOf(sum);
    if (!standing || !outlook || day < today || day > lastDay) return { spent };
    const toCome = (Date.parse(lastDay) - Date.parse(day)) / Math.max(1, standing.window.end - now);
    return { spent, forecast: outlook.forecast - (outlook.forecast - outlook.spent) * Math.min(1, toCome) };
  });
  const shown = all.slice(-eachDay(days).length);
  return {
    ...{ quota, clusters: [...account.clusters].sort(), budget, limit: numberOf(toMilli(budget.hard)), days: shown },
    ...(outlook ?? { spent: Math.max(0, ...shown.map(({ spent = 0 }) => spent)) }),
  };
}

export type BudgetCollector = Collector & {
  /** The figures of those quotas that `matter`. */
  read(context: Context, matter: (quota: string) => boolean): Promise<BudgetFigures[]>;
};

export function collectBudgets(days: Days): BudgetCollector {
  const accounts = new Map<string, Account>();
  // A week or a month can have begun before the report does.
  const [since] = [`${days.from.slice(0, 8)}01`, METER_DAY.dateOf(Date.parse(days.from) - 6 * DAY_MS)].sort();
  return {
    needs: { since },
    recorded({ clusterName, quota, record }, entries) {
      const { ledger = '', limits = [] } = record?.applied ?? {};
      for (const budget of budgetsAmong(limits)) {
        const [id, key, scope] = [`${ledger} ${budget.name} ${budget.key}`, usageKeyOf(budget), budget.scope?.name];
        const account = accounts.get(id) ?? { ledger, quota, clusters: new Set(), budget, byDay: new Map() };
        accounts.set(id, account);
        account.clusters.add(clusterName);
        for (const { day, scoped, amounts } of entries.filter(isOfPods))
          if (scope === undefined || scoped.includes(scope))
            account.byDay.set(day, (account.byDay.get(day) ?? 0n) + (amounts.get(key) ?? 0n));
      }
    },
    async read(context, matter) {
      const now = context.now();
      const chosen = [...accounts.values()].filter(({ quota }) => matter(quota));
      const isCurrent = ({ budget }: Account): boolean => isWithin(days, dayAt(budget.timeZone, now));
      const byLedger = Map.groupBy(chosen, ({ ledger }) => ledger);
      const all = await mapConcurrently(byLedger, async ([ledger, own]) => {
        const figures = own.some(isCurrent) ? await readSpendingNow(context, ledger) : undefined;
        // In Warn mode a quota is measured against every budget of its ledger.
        const standings = figures ? standingsOf(figures, 'Warn') : [];
        return own.map((account) => {
          const { name, key } = account.budget;
          const standing = standings.find(({ limit }) => limit.name === name && limit.key === key);
          return figuresOf(account, days, now, isCurrent(account) ? standing : undefined);
        });
      });
      return all.flat();
    },
  };
}
