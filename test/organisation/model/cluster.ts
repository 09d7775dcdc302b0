import { isDeepStrictEqual } from 'node:util';
import { hasFinished, isGated, isTrue, matches } from './pods.ts';
import type { Change, Job, Namespace, Node, Pod, Quota, Watched } from './recording.ts';

/** A cluster at one moment, as its watch has shown it. Pods and Jobs are kept by uid, and the others by name. */
export class Cluster {
  readonly pods = new Map<string, Pod>();
  readonly jobs = new Map<string, Job>();
  readonly quotas = new Map<string, Quota>();
  readonly namespaces = new Map<string, Namespace>();
  readonly nodes = new Map<string, Node>();
  /** The uids of the pods that have had Bursar's gate. */
  readonly everGated = new Set<string>();
  /** The earlier sets of quotas since the last rest. An edit takes a while, so Bursar may have acted on any of them. */
  private earlierQuotas: Map<string, Quota>[] = [];
  /** By the uid of a Job, the quotas that Bursar may have had in force when it released the Job's first pod. */
  private readonly quotasAtStart = new Map<string, Map<string, Quota>[]>();

  apply({ type, object }: Change): void {
    const { pods, jobs, quotas, namespaces, nodes } = this;
    const byKind = { Pod: pods, Job: jobs, TenantQuota: quotas, Namespace: namespaces, Node: nodes };
    const objects: Map<string, Watched> = byKind[object.kind];
    const { namespace, uid, name } = object.metadata;
    if (
      object.kind === 'TenantQuota' &&
      (type === 'DELETED' || !isDeepStrictEqual(quotas.get(name)?.spec, object.spec))
    )
      this.earlierQuotas.push(new Map(quotas));
    if (type === 'DELETED') objects.delete(namespace ? uid : name);
    else objects.set(namespace ? uid : name, object);
    if (object.kind === 'Pod' && isGated(object)) this.everGated.add(uid);
    const job = object.kind === 'Pod' && !isGated(object) ? this.jobOf(object)?.metadata.uid : undefined;
    if (job && !this.quotasAtStart.has(job)) this.quotasAtStart.set(job, [...this.earlierQuotas, new Map(quotas)]);
  }

  /** Every edit so far is in force. */
  noteRest(): void {
    this.earlierQuotas = [];
  }

  /** This cluster with each set of quotas under which a Job may have started. */
  atStartOf({ metadata }: Job): Cluster[] {
    return (this.quotasAtStart.get(metadata.uid) ?? []).map((quotas) => Object.assign(new Cluster(), this, { quotas }));
  }

  /** The quotas that select a namespace themselves. */
  selecting(namespace = ''): Quota[] {
    const labels = this.namespaces.get(namespace)?.metadata.labels;
    return [...this.quotas.values()].filter(({ spec }) => matches(spec.namespaceSelector, labels));
  }

  /** Those, and their parents at every level. */
  covering(namespace = ''): Quota[] {
    const found = new Set(this.selecting(namespace));
    for (const { spec } of found) {
      const parent = this.quotas.get(spec.parent ?? '');
      if (parent) found.add(parent);
    }
    return [...found];
  }

  /** Nearest first. */
  parentsOf({ spec }: Quota): Quota[] {
    const parent = this.quotas.get(spec.parent ?? '');
    return parent ? [parent, ...this.parentsOf(parent)] : [];
  }

  childrenOf({ metadata }: Quota): Quota[] {
    return [...this.quotas.values()].filter(({ spec }) => spec.parent === metadata.name);
  }

  hasLostItsNode({ spec }: Pod): boolean {
    return spec.nodeName !== undefined && !this.nodes.has(spec.nodeName);
  }

  /** The pods that hold room at rest. One that is deleted on a lost node has outstayed its grace by then. */
  charged(): Pod[] {
    const lingers = (pod: Pod): boolean => pod.metadata.deletionTimestamp !== undefined && this.hasLostItsNode(pod);
    return [...this.pods.values()].filter((pod) => !isGated(pod) && !hasFinished(pod) && !lingers(pod));
  }

  jobOf({ metadata }: Pod): Job | undefined {
    return this.jobs.get(metadata.ownerReferences?.[0]?.uid ?? '');
  }

  /** Those that have not finished. */
  podsOf(job: Job): Pod[] {
    return [...this.pods.values()].filter((pod) => this.jobOf(pod) === job && !hasFinished(pod));
  }

  unfinishedJobs(): Job[] {
    return [...this.jobs.values()].filter(({ status }) => !isTrue(status.conditions, 'Complete'));
  }
}

export function isReady({ metadata, status }: Quota): boolean {
  return status?.observedGeneration === metadata.generation && isTrue(status?.conditions, 'Ready');
}
