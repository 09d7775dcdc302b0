// How much cpu each quota of a tree has given away, from the specs and the pods alone.

import type { ApiServer } from '../api-server.ts';
import { amountOf, specOf, type TenantQuota, type Thing } from '../model.ts';
import { must } from '../must.ts';
import { ancestorsBySpec } from '../tree.ts';
import { teamOf } from './history.ts';

export const hardOf = (quota: TenantQuota): number => must(specOf(quota).hard.cpu);
export const guaranteeOf = (quota: TenantQuota): number => specOf(quota).guaranteed?.cpu ?? 0;

/** The quotas that a namespace's pods count against, from its team upwards. */
export function chainOf(server: ApiServer, namespace: string): TenantQuota[] {
  const team = teamOf(server, namespace);
  return team === undefined ? [] : [team, ...ancestorsBySpec(server.world, team)];
}

/** The room in a cluster as it would be with just these pods. */
export class Room {
  private readonly server: ApiServer;
  private readonly byTeam = new Map<TenantQuota | undefined, number>();

  constructor(server: ApiServer, pods: Iterable<Thing>) {
    this.server = server;
    for (const pod of pods) {
      const team = teamOf(server, pod.namespace);
      this.byTeam.set(team, (this.byTeam.get(team) ?? 0) + amountOf('cpu', pod, server.world.clock()));
    }
  }

  used(quota: TenantQuota): number {
    return this.taken(quota, 0);
  }

  /**
   * A quota's own usage, and for each child the larger of its guarantee and what it takes. Only the guarantees that are
   * at most `levels` below the quota are heeded. `more` is what one team is about to add.
   */
  taken(quota: TenantQuota, levels = Number.POSITIVE_INFINITY, more?: { team?: TenantQuota; cpu: number }): number {
    const children = [...this.server.quotas.values()].filter((child) => specOf(child).parent === quota.name);
    const own = (this.byTeam.get(quota) ?? 0) + (more?.team === quota ? more.cpu : 0);
    return children.reduce(
      (sum, child) => sum + Math.max(levels > 0 ? guaranteeOf(child) : 0, this.taken(child, levels - 1, more)),
      own,
    );
  }

  /** The quotas that have no room for this much more in a namespace. */
  lacking(namespace: string, cpu: number): TenantQuota[] {
    const chain = chainOf(this.server, namespace);
    return chain.filter((quota) => this.taken(quota, undefined, { team: chain[0], cpu }) > hardOf(quota));
  }
}
