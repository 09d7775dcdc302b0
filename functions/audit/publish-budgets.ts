import { toMilli } from '../../shared/kubernetes/quantity.ts';
import type { AuditOutcome } from '../../shared/quota/reconcile/audit.ts';
import type { Connections } from '../../shared/quota/reconcile/connect.ts';
import { formatSpending, formatUnpriced } from '../../shared/quota/spec/budgets.ts';
import { forecastOf, percentSpent, standingsOf } from '../../shared/quota/status/budgets.ts';

/** The metric and rows about budgets. A cluster that has none publishes nothing, and pays for no series. */
export function publishBudgets({ telemetry, settings }: Connections, { enrolments }: AuditOutcome, now: number): void {
  const all = enrolments.flatMap(({ quota, figures }) =>
    figures ? standingsOf(figures, quota.mode).map((standing) => ({ quota, standing })) : [],
  );
  if (all.length === 0) return;
  for (const { quota, standing } of all) {
    const { limit, spent, committed, unpriced } = standing;
    const amount = (milli: bigint): number => Number(formatSpending(limit.key, milli));
    telemetry.row('budget', {
      cluster: settings.name,
      quota: quota.name,
      budget: limit.name,
      resource: limit.key,
      allowed: amount(toMilli(limit.hard)),
      spent: amount(spent),
      committed: amount(committed),
      forecast: amount(forecastOf(standing, now)),
      percent: percentSpent(standing),
      unpricedPodHours: Number(formatUnpriced(unpriced)),
    });
  }
  const spent = all.flatMap(({ quota, standing }) =>
    percentSpent(standing) >= 100 ? `${quota.name}/${standing.limit.name}` : [],
  );
  telemetry.metric('BudgetsSpent', new Set(spent).size, { Cluster: settings.name });
}
