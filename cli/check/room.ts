// The figures come from each quota's status, which already includes its fleet, its grants and its children.

import { parseQuantity, type Quantity, remainder, ZERO } from '../../shared/kubernetes/quantity.ts';
import { atRest, availableTo, type Counter } from '../../shared/quota/limits/available.ts';
import { divideUsage, withGuarantees } from '../../shared/quota/limits/guarantee.ts';
import { canonicalKey } from '../../shared/quota/spec/keys.ts';
import { type Limit, limitsOf } from '../../shared/quota/spec/limits.ts';
import type { TenantQuota } from '../../shared/quota/spec/tenant-quota.ts';
import { isCounted } from './read-cluster.ts';

type Figures = Readonly<Record<string, string>> | undefined;

/** `availableAfter` gives the room that a namespace would have once it had freed this much of its usage. */
export type Room = { limit: Limit; used: Quantity; availableAfter(freed: Quantity): Quantity };

/** The amount under either spelling of a key. */
export function figureOf(figures: Figures, key: string): Quantity {
  const [, text] = Object.entries(figures ?? {}).find(([each]) => canonicalKey(each) === canonicalKey(key)) ?? [];
  return text === undefined ? ZERO : parseQuantity(text);
}

/** The limits and budgets that would be in force in Enforce mode. */
export function limitsInForce(quota: TenantQuota): Limit[] {
  const { spec } = quota;
  const status = isCounted(quota) ? quota.status : undefined;
  const scoped = spec.scoped.map((entry) => ({
    ...entry,
    hard: status?.scoped?.find(({ name }) => name === entry.name)?.hard ?? entry.hard,
  }));
  const hard = status?.hard ?? spec.hard;
  return limitsOf({ hard, scoped, budgets: spec.budgets, mode: 'Enforce', allocations: 'Report' });
}

/**
 * The room under each limit, for a namespace that counts through `child`. None is known until the quota is counted. A
 * parent in Warn mode keeps no guarantees, so the counters that it would have in Enforce mode are worked out here.
 */
export function roomIn(quota: TenantQuota, child?: string): Room[] {
  if (!isCounted(quota) || quota.status?.used === undefined) return [];
  const { status } = quota;
  const children = new Map(status.children?.map((each) => [each.name, { ...each, branch: each.name }]));
  return limitsInForce(quota)
    .filter(({ kind }) => kind === 'resource')
    .map((limit) => {
      const figures = limit.scope ? status.scoped?.find(({ name }) => name === limit.scope?.name) : status;
      const used = figureOf(figures?.used, limit.key);
      const parts = withGuarantees([limit], [...children.values()]);
      const usedAfter = (part: Limit, freed: Quantity): Quantity =>
        part.kind === 'guarantee'
          ? remainder(figureOf(children.get(part.branch)?.used, limit.key), part.branch === child ? freed : ZERO)
          : remainder(used, freed);
      const availableAfter = (freed: Quantity): Quantity => {
        const counters = divideUsage(parts.map((part) => ({ limit: part, used: usedAfter(part, freed) }))).map(atRest);
        return availableTo(counters, counters[0] as Counter, child);
      };
      return { limit, used, availableAfter };
    });
}

export function isOver({ limit, used }: Room): boolean {
  return used.nanos > limit.hard.nanos;
}
