// What runs in a cluster, and what each workload would ask for next. `suggest` and `check` must agree on both.

import * as z from 'zod';
import { PODS } from '../../shared/kubernetes/addresses.ts';
import type { Kube } from '../../shared/kubernetes/client.ts';
import type { Metadata } from '../../shared/kubernetes/metadata.ts';
import { WORKLOAD_KINDS, type WorkloadKind } from '../../shared/kubernetes/workload-kinds.ts';
import { readFields } from '../../shared/plumbing/field-error.ts';
import { sumByKey, type Usage } from '../../shared/quota/usage/footprint.ts';
import type { Requested } from '../../shared/quota/usage/kinds/counted-kind.ts';
import { type Pod, podFootprint, readPod, unspecifiedKeys } from '../../shared/quota/usage/kinds/pod.ts';
import { type ScopedUsage, scopedUsageAt } from '../../shared/quota/usage/scoped-usage.ts';
import { madeBy, type Rollout, rolloutOf } from '../../shared/quota/usage/workloads.ts';
import { withDefaultRequests } from '../../shared/quota/usage/written-resources.ts';
import { asNewPod, readContainerDefaults } from './limit-ranges.ts';
import { listAll } from './list.ts';

/** A pod that a workload could create. `replaces` is the running one whose place it would take. */
export type NextPod = Requested & { replaces?: ScopedUsage & { node?: string } };

type Identity = { namespace: string; kind: string; name: string };

export type Workload = Identity & {
  /** One for each running pod, which shows what webhooks add to it. With none running, the template's. */
  next: NextPod[];
  /** How many more pods it wants than it has. For a CronJob, the pods of one run. */
  missing: number;
  /** Only a Deployment has one. */
  rollout?: Rollout;
};

/** `charged` is what the pods of each namespace are charged now. */
export type Running = { workloads: Workload[]; charged: Map<string, Usage> };

/** On a pod that got some of its resources from a LimitRange. */
const DEFAULTED_ANNOTATION = 'kubernetes.io/limit-ranger';

const ownerSchema = z.object({ kind: z.string(), name: z.string(), controller: z.boolean().optional() });
const placeSchema = z.object({
  metadata: z.object({ ownerReferences: z.array(ownerSchema).default([]) }),
  spec: z.object({ nodeName: z.string().optional() }),
});

export function labelOfWorkload({ kind, namespace, name }: Identity): string {
  return `${kind} ${namespace}/${name}`;
}

/** A Deployment names its ReplicaSets after itself and the hash that it puts on their pods. */
export function workloadOf(
  { namespace, name, labels }: Pick<Metadata, 'namespace' | 'name' | 'labels'>,
  owners: z.output<typeof ownerSchema>[] = [],
): Identity {
  const owner = owners.find(({ controller }) => controller) ?? { kind: 'Pod', name };
  const suffix = `-${labels?.['pod-template-hash']}`;
  return owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix)
    ? { namespace, kind: 'Deployment', name: owner.name.slice(0, -suffix.length) }
    : { namespace, kind: owner.kind, name: owner.name };
}

/** Only the namespaces in `wanted` are kept. */
export async function readRunning(kube: Kube, wanted: ReadonlySet<string>, now: number): Promise<Running> {
  const defaults = await readContainerDefaults(kube);
  function requested(namespace: string, pod: Pod): Requested {
    const created = asNewPod(pod, defaults.get(namespace));
    return { footprint: podFootprint(created), unspecified: unspecifiedKeys(created) };
  }

  const readController = ({ kind, apiVersion, plural, resource }: WorkloadKind): Promise<Workload[]> =>
    listAll(kube, { apiVersion, plural }, (object, { namespace, name, deletionTimestamp }): Workload[] => {
      if (!wanted.has(namespace) || deletionTimestamp !== undefined) return [];
      // A DaemonSet has the pods that its nodes call for, so it lacks none.
      const pods = madeBy(resource, object, { nodes: 0 }).find((made) => made.resource === 'pods');
      if (pods === undefined) return [];
      const next = [requested(namespace, withDefaultRequests(readPod(pods.template)))];
      const rollout = kind === 'Deployment' ? rolloutOf(object) : undefined;
      return [{ namespace, kind, name, next, missing: pods.copies, rollout }];
    });

  const kinds = WORKLOAD_KINDS.filter(({ listed }) => listed);
  const controllers = (await Promise.all(kinds.map(readController))).flat();
  const pods = await listAll(kube, PODS, (object, metadata) => {
    if (!wanted.has(metadata.namespace)) return [];
    const [pod, place] = [readPod(object), readFields(placeSchema, object)];
    const current = { ...scopedUsageAt(podFootprint(pod), now), node: place.spec.nodeName };
    const hasEnded = pod.finished || metadata.deletionTimestamp !== undefined;
    const next = hasEnded ? undefined : { ...requested(metadata.namespace, pod), replaces: current };
    const wasDefaulted = metadata.annotations?.[DEFAULTED_ANNOTATION] !== undefined;
    return [{ owner: workloadOf(metadata, place.metadata.ownerReferences), current, next, wasDefaulted }];
  });

  const workloads = new Map(controllers.map((each) => [labelOfWorkload(each), each]));
  const charged = new Map<string, Usage>();
  for (const { owner, current, next, wasDefaulted } of pods) {
    charged.set(owner.namespace, sumByKey(charged.get(owner.namespace) ?? new Map(), current.usage));
    if (next === undefined) continue;
    const workload = workloads.get(labelOfWorkload(owner)) ?? { ...owner, next: [], missing: 0 };
    // A running pod tells more than the template does, unless a LimitRange that may have gone since has filled it in.
    if (workload.next.length === 1 && !workload.next[0]?.replaces && !wasDefaulted) workload.next = [];
    workload.next.push(next);
    workload.missing = Math.max(0, workload.missing - 1);
    workloads.set(labelOfWorkload(owner), workload);
  }
  return { workloads: [...workloads].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each), charged };
}
