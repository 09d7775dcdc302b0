import { fromMilli, type Quantity, toMilli, ZERO } from '../../kubernetes/quantity.ts';
import { DOLLARS } from '../spec/budgets.ts';
import type { Budget, Limit } from '../spec/limits.ts';
import { periodAt } from '../spec/periods.ts';
import type { Traits } from '../spec/scopes.ts';
import type { Change } from '../usage/scoped-usage.ts';
import { usageGrowthOf } from './resource.ts';

export function budgetsAmong(limits: readonly Limit[]): Budget[] {
  return limits.filter((limit) => limit.kind === 'budget');
}

export function hasBudget(counters: readonly { limit: Limit }[]): boolean {
  return counters.some(({ limit }) => limit.kind === 'budget');
}

/** The budget in the period that contains this time. */
export function budgetAt(budget: Budget, time: number): Budget {
  const { window } = budget;
  return window && window.start <= time && time < window.end ? budget : { ...budget, window: periodAt(budget, time) };
}

/** Whether a limit can refuse an object with these traits. A budget counts its exempt pods, and never refuses them. */
export function canRefuse(limit: Limit, { priorityClass = '' }: Traits): boolean {
  return limit.kind !== 'budget' || (limit.enforcement !== 'Warn' && !limit.exempt.includes(priorityClass));
}

/**
 * With `Reserve` a pod commits all that it may use in this period. With `Stop` it needs only that something is left.
 */
export function budgetGrowthOf(budget: Budget, change: Change): Quantity {
  const { enforcement, window, key } = budget;
  if (window === undefined || enforcement === 'Warn') return ZERO;
  const rate = toMilli(usageGrowthOf({ ...budget, key: key === DOLLARS ? 'pods' : key }, change));
  if (enforcement === 'Stop') return fromMilli(/* rule: spent-budget-stops */ rate > 0n ? 1n : 0n, 'decimal');
  const left = Math.ceil((window.end - Math.max(change.at ?? 0, window.start)) / 1000);
  const seconds = /* rule: pod-commits-time */ Math.min(left, change.deadline ?? /* rule: rest-of-period */ left);
  return fromMilli(rate * BigInt(Math.max(0, seconds)), 'decimal');
}
