// What really happened, written down from the cluster's own state while it was true.

import type { ApiServer } from '../api-server.ts';
import { type Ending, specOf, type TenantQuota, type Thing } from '../model.ts';
import { must } from '../must.ts';
import { tenantsUnder } from '../tree.ts';
import { isRunning } from './day.ts';

/** A pause of the event path, with the namespaces that changed and the nodes that were deleted in it. */
type Pause = { from: number; namespaces: Set<string>; lostNodes: Set<string> };

/** A time in which a pod ran, and nothing about it changed. */
export type Stretch = {
  pod: Thing;
  from: number;
  until: number;
  /** The model of its node. */
  model: string | undefined;
  /** The quotas that selected its namespace, by themselves or through a child. */
  countedBy: TenantQuota[];
  /** An edit was not yet Ready, so the specs before it and after it may both be in force. */
  inTransition: boolean;
  /** Its namespace had been created or relabelled, and the event had yet to arrive. */
  unheardOf: boolean;
  /** The pause of the event path that it falls in. */
  pause?: Pause;
  /** The pod did not run at all. It had ended, and the event had yet to arrive. */
  afterItsEnd?: true;
};

export class History {
  readonly stretches: Stretch[] = [];
  /** Every quota that there has been. */
  readonly quotas = new Set<TenantQuota>();
  /** By the pod's uid. */
  readonly endings = new Map<string, Ending>();
  /** By node, when it was last relabelled. */
  readonly relabelledAt = new Map<string, number>();
  /** By namespace, when it was last created, relabelled or deleted. */
  readonly labelledAt = new Map<string, number>();
  readonly pauses = new Set<Pause>();
  inTransition = false;
  /** It lasts until Bursar has caught up again. */
  pause?: Pause;
  /** By the pod's uid. */
  private readonly latest = new Map<string, Stretch>();
  private writtenUntil = 0;
  private readonly server: ApiServer;

  constructor(server: ApiServer) {
    this.server = server;
  }

  /** Must be called before anything changes that a stretch records. */
  catchUp(): void {
    const { world, things, namespaces, nodes, quotas } = this.server;
    const [from, until] = [this.writtenUntil, world.scheduler.now];
    for (const quota of quotas.values()) this.quotas.add(quota);
    this.writtenUntil = until;
    if (from === until) return;
    const { inTransition, pause } = this;
    const running = [...things.values()].filter(isRunning);
    for (const pod of running) {
      const { tenant } = must(namespaces.get(pod.namespace));
      const model = nodes.get(must(pod.state.node))?.model;
      const countedBy = [...quotas.values()].filter((quota) => tenantsUnder(world, quota).includes(tenant));
      const unheardOf = pause?.namespaces.has(pod.namespace) ?? false;
      const stretch = { pod, from, until, model, countedBy, inTransition, unheardOf, pause };
      this.stretches.push(stretch);
      this.latest.set(pod.uid, stretch);
    }
    for (const [uid, stretch] of this.latest) {
      if (running.some((pod) => pod.uid === uid)) continue;
      if (pause === undefined) this.latest.delete(uid);
      else this.stretches.push({ ...stretch, from, until, pause, afterItsEnd: true });
    }
  }

  notePause(): void {
    this.catchUp();
    this.pause ??= { from: this.writtenUntil, namespaces: new Set(), lostNodes: new Set() };
    this.pauses.add(this.pause);
  }

  /** Bursar has heard of everything, and every edit is Ready. */
  noteRest(): void {
    this.catchUp();
    this.inTransition = false;
    this.pause = undefined;
  }
}

/** The quota whose own selector takes in a namespace. On a workday there is at most one. */
export function teamOf({ quotas, namespaces }: ApiServer, namespace: string): TenantQuota | undefined {
  const tenant = namespaces.get(namespace)?.tenant;
  return [...quotas.values()].find((quota) => specOf(quota).tenants.some((each) => each === tenant));
}
