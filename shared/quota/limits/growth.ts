import { type Quantity, remainder, ZERO } from '../../kubernetes/quantity.ts';
import type { Limit } from '../spec/limits.ts';
import type { Change } from '../usage/scoped-usage.ts';
import { available, type Counter } from './available.ts';
import { budgetGrowthOf } from './budget.ts';
import { guaranteeOf } from './guarantee.ts';
import { usageGrowthOf } from './resource.ts';

/** What a change adds against a limit, before it is divided between a guarantee and the shared part. */
export function growthOf(limit: Limit, change: Change): Quantity {
  return limit.kind === 'budget' ? budgetGrowthOf(limit, change) : usageGrowthOf(limit, change);
}

/** What a request adds to the counter of one limit, given how much of its guarantee is still available. */
export function growthIn(counters: readonly Counter[], limit: Limit, request: Change & { branch?: string }): Quantity {
  if (limit.kind === 'guarantee' && limit.branch !== request.branch) return ZERO;
  const growth = growthOf(limit, request);
  if (limit.kind !== 'guarantee' && limit.kind !== 'shared') return growth;
  const own = guaranteeOf(counters, limit, request.branch);
  const beyond = own ? remainder(growth, available(own)) : growth;
  return limit.kind === 'shared' ? /* rule: own-room-not-shared */ beyond : remainder(growth, beyond);
}
