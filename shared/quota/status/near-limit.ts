import type { Kube } from '../../kubernetes/client.ts';
import { formatQuantity } from '../../kubernetes/quantity.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Figures } from '../ledger/figures.ts';
import { tagOf } from '../ledger/ids.ts';
import { labelOf } from '../limits/labels.ts';
import type { Quota } from '../spec/quota.ts';
import type { QuotaCondition, QuotaStatus } from '../spec/tenant-quota.ts';
import { percentOf } from './balances.ts';
import { condition, type NewCondition } from './conditions.ts';
import { timeText, usageBalances } from './figures.ts';
import { viewIn, writeEvent } from './write-event.ts';

/** Usage must fall this many points below the threshold before another crossing is reported. */
const HYSTERESIS_POINTS = 5;
const MAX_TOLD_NAMESPACES = 100;

function nearLimitIn(status: QuotaStatus | undefined): QuotaCondition | undefined {
  return status?.conditions?.find(({ type }) => type === 'NearLimit');
}

/** The limits that a true condition names. Its message is the only record of which have been crossed. */
function crossedIn(near: NewCondition | undefined): string[] {
  return near?.status === 'True' ? (near.message.match(/[^ =]+(?==)/g) ?? []) : [];
}

/** `NearLimit`. A limit joins it at `nearLimitPercent`, and leaves it again only well below that. */
export function nearLimit({ object, mode }: Quota, figures: Figures): NewCondition {
  const { nearLimitPercent: percent } = object.spec;
  const crossed = crossedIn(nearLimitIn(object.status));
  const lowered = Math.max(percent - HYSTERESIS_POINTS, percent / 2);
  const near = usageBalances(figures, mode).filter(
    (balance) => percentOf(balance) >= (crossed.includes(labelOf(balance.limit)) ? lowered : percent),
  );
  if (near.length === 0)
    return condition('NearLimit', false, 'BelowThreshold', `Usage is below ${percent}% of every limit.`);
  // It names no amounts in use, or every pod would rewrite the condition.
  const limits = near.map(({ limit }) => `${labelOf(limit)}=${formatQuantity(limit.hard)}`);
  return condition('NearLimit', true, 'ThresholdReached', `Usage has reached ${percent}% of ${limits.join(', ')}.`);
}

/** Tells the tenant's namespaces of each threshold that a new status has crossed. */
export async function reportThresholds(
  kube: Kube,
  { name, object }: Quota,
  namespaces: readonly string[],
  status: QuotaStatus,
  now: number,
): Promise<void> {
  const [old, is] = [object.status, status].map(nearLimitIn);
  const known = crossedIn(old);
  const added = crossedIn(is).filter((label) => !known.includes(label));
  // Two workers that start from the same status give an Event the same name, and so write it once.
  const crossing = `${object.metadata.uid} ${old?.lastTransitionTime} ${known.length > 0 ? added : ''}`;
  const news = is && added.length > 0 ? [{ id: crossing, reason: 'NearLimit', message: is.message }] : [];
  for (const { name: budget, periodStart, periodEnd, percent } of status.budgets ?? []) {
    const before =
      object.status?.budgets?.find((each) => each.name === budget && each.periodStart === periodStart)?.percent ?? 0;
    const crossed = [100, object.spec.nearLimitPercent].find((threshold) => before < threshold && percent >= threshold);
    if (crossed === undefined) continue;
    const message = `${crossed}% of the budget ${budget} is spent or committed. Its period ends at ${periodEnd}.`;
    news.push({
      id: `${budget} ${periodStart} ${crossed} ${object.metadata.generation}`,
      reason: crossed === 100 ? 'BudgetSpent' : 'NearBudget',
      message,
    });
  }
  for (const { id, ...event } of news) {
    await mapConcurrently(namespaces.slice(0, MAX_TOLD_NAMESPACES), (namespace) =>
      writeEvent(kube, {
        ...event,
        name: `${name}.${event.reason.toLowerCase()}.${tagOf(id)}`,
        about: viewIn(namespace, name),
        type: 'Warning',
        time: timeText(now),
      }),
    );
  }
}
