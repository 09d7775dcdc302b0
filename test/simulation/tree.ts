// The tree of quotas, from the specs alone.

import type { TenantQuota } from './model.ts';
import { specOf } from './model.ts';
import type { World } from './world.ts';

/** The quotas that this one must count against, nearest first. */
export function ancestorsBySpec(world: World, quota: TenantQuota): TenantQuota[] {
  const { quotas } = world.liveServer(quota.cluster);
  const chain = [quota];
  const parentOf = (child: TenantQuota): TenantQuota | undefined => quotas.get(specOf(child).parent ?? '');
  for (let next = parentOf(quota); next !== undefined; next = parentOf(next)) {
    // The quotas in a circle have no parents.
    if (chain.includes(next)) return chain.slice(1, chain.indexOf(next) + 1);
    chain.push(next);
  }
  return chain.slice(1);
}

/** The tenants of the quotas below this one. */
export function tenantsBelow(world: World, quota: TenantQuota): string[] {
  const below = [...world.liveServer(quota.cluster).quotas.values()].filter((each) =>
    ancestorsBySpec(world, each).includes(quota),
  );
  return below.flatMap((each) => specOf(each).tenants);
}

/** The tenants whose namespaces count against a quota. */
export function tenantsUnder(world: World, quota: TenantQuota): string[] {
  return [...specOf(quota).tenants, ...tenantsBelow(world, quota)];
}
