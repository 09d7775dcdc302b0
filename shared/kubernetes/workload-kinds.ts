// The table of Kubernetes' own workloads: where the API serves each kind, and what its controller creates.

import * as z from 'zod';
import { readFields } from '../plumbing/field-error.ts';

/** Some identical objects that a workload makes. `path` leads from the workload to their `template`. */
export type Made = { resource: string; path: readonly PropertyKey[]; template: unknown; copies: number };

export type Scale = {
  /** How many nodes a DaemonSet runs on. */
  nodes?: number;
  /** Takes the place of `spec.replicas`, as an autoscaler or the `scale` subresource does. */
  replicas?: number;
};

type Row = {
  kind: string;
  group: string;
  plural: string;
  /** What its controller itself keeps in being while no rollout is under way. Throws a FieldError. */
  makes(object: unknown, scale: Scale): Made[];
  /**
   * How many more pods its controller would create now, by the object's own status. It is negative when there are too
   * many. Bursar wakes the kinds that have this, because their controllers back off when a pod is refused.
   */
  missingPods?(object: unknown): number;
  /** It has the `scale` subresource. */
  scales?: true;
  /** `checkWorkloads` warns when it will not fit. */
  checked?: true;
  /** `bursar suggest` and `bursar check` list it, and so plan for it even while it has no pod. */
  listed?: true;
};

/** `resource` is the plural with its group, such as `deployments.apps`. */
export type WorkloadKind = Row & { apiVersion: string; resource: string };

export const countSchema = z.int32().nonnegative().nullish();
const templateSchema = z.unknown().optional();

function pods(template: unknown, copies: number): Made {
  return { resource: 'pods', path: ['spec', 'template'], template, copies };
}

const replicatedSchema = z.object({
  spec: z.object({
    replicas: countSchema,
    template: templateSchema,
    volumeClaimTemplates: z.array(z.unknown()).nullish(),
  }),
});
const replicasStatusSchema = z.object({ status: z.object({ replicas: countSchema }).nullish() });

function replicaPods(object: unknown, scale: Scale = {}): Made {
  const { spec } = readFields(replicatedSchema, object);
  return pods(spec.template, scale.replicas ?? spec.replicas ?? 1);
}

function replicaPodsAndClaims(object: unknown, scale: Scale): Made[] {
  const replicas = replicaPods(object, scale);
  const claims = (readFields(replicatedSchema, object).spec.volumeClaimTemplates ?? []).map((template, index) => ({
    resource: 'persistentvolumeclaims',
    path: ['spec', 'volumeClaimTemplates', index],
    template,
    copies: replicas.copies,
  }));
  return [replicas, ...claims];
}

function missingReplicas(object: unknown): number {
  return replicaPods(object).copies - (readFields(replicasStatusSchema, object).status?.replicas ?? 0);
}

const daemonSetSchema = z.object({
  spec: z.object({ template: templateSchema, updateStrategy: z.object({ type: z.string().nullish() }).nullish() }),
  status: z
    .object({
      desiredNumberScheduled: countSchema,
      currentNumberScheduled: countSchema,
      updatedNumberScheduled: countSchema,
    })
    .nullish(),
});

function missingDaemons(object: unknown): number {
  const { spec, status } = readFields(daemonSetSchema, object);
  // A rollout that surges needs a new pod on a node that still has its old one.
  const rolling = spec.updateStrategy?.type !== 'OnDelete';
  const present = rolling ? status?.updatedNumberScheduled : status?.currentNumberScheduled;
  return (status?.desiredNumberScheduled ?? 0) - (present ?? 0);
}

const conditionsSchema = z.object({
  status: z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })) }),
});

/** Whether a condition of one of these types is true. */
export function hasCondition(object: unknown, types: readonly string[]): boolean {
  const conditions = conditionsSchema.safeParse(object).data?.status.conditions ?? [];
  return conditions.some(({ type, status }) => status === 'True' && types.includes(type));
}

/** The controller sets one of the first two as soon as the outcome is known, and from then on only deletes pods. */
const JOB_ENDINGS = ['SuccessCriteriaMet', 'FailureTarget', 'Complete', 'Failed'];

const jobSchema = z.object({
  spec: z.object({
    template: templateSchema,
    parallelism: countSchema,
    completions: countSchema,
    suspend: z.boolean().nullish(),
  }),
  status: z
    .object({
      active: countSchema,
      succeeded: countSchema,
      uncountedTerminatedPods: z.object({ succeeded: z.array(z.unknown()).nullish() }).nullish(),
    })
    .nullish(),
});

/** How many pods a Job's controller wants to be active, and how many are. */
function readJob(object: unknown): { template: unknown; wanted: number; active: number } {
  const { spec, status } = readFields(jobSchema, object);
  const active = status?.active ?? 0;
  const succeeded = (status?.succeeded ?? 0) + (status?.uncountedTerminatedPods?.succeeded?.length ?? 0);
  // Once a pod has succeeded, a Job without `completions` lets the others finish and starts no more.
  const workQueueLeft = succeeded > 0 ? active : Number.POSITIVE_INFINITY;
  const left = typeof spec.completions === 'number' ? Math.max(0, spec.completions - succeeded) : workQueueLeft;
  const isStopped = spec.suspend || hasCondition(object, JOB_ENDINGS);
  return { template: spec.template, wanted: isStopped ? 0 : Math.min(spec.parallelism ?? 1, left), active };
}

function jobPods(object: unknown): Made[] {
  const { template, wanted } = readJob(object);
  return [pods(template, wanted)];
}

function missingJobPods(object: unknown): number {
  const { wanted, active } = readJob(object);
  return wanted - active;
}

const cronJobSchema = z.object({ spec: z.object({ jobTemplate: templateSchema, suspend: z.boolean().nullish() }) });

function scheduledJob(object: unknown): Made[] {
  const { jobTemplate, suspend } = readFields(cronJobSchema, object).spec;
  return [{ resource: 'jobs.batch', path: ['spec', 'jobTemplate'], template: jobTemplate, copies: suspend ? 0 : 1 }];
}

const ROWS: readonly Row[] = [
  {
    kind: 'Deployment',
    group: 'apps',
    plural: 'deployments',
    makes: (template) => [{ resource: 'replicasets.apps', path: [], template, copies: 1 }],
    scales: true,
    checked: true,
    listed: true,
  },
  {
    kind: 'ReplicaSet',
    group: 'apps',
    plural: 'replicasets',
    makes: (object, scale) => [replicaPods(object, scale)],
    missingPods: missingReplicas,
    scales: true,
  },
  {
    kind: 'ReplicationController',
    group: '',
    plural: 'replicationcontrollers',
    makes: (object, scale) => [replicaPods(object, scale)],
    scales: true,
  },
  {
    kind: 'StatefulSet',
    group: 'apps',
    plural: 'statefulsets',
    makes: replicaPodsAndClaims,
    missingPods: missingReplicas,
    scales: true,
    checked: true,
    listed: true,
  },
  {
    kind: 'DaemonSet',
    group: 'apps',
    plural: 'daemonsets',
    makes: (object, { nodes = 1 }) => [pods(readFields(daemonSetSchema, object).spec.template, nodes)],
    missingPods: missingDaemons,
    listed: true,
  },
  { kind: 'Job', group: 'batch', plural: 'jobs', makes: jobPods, missingPods: missingJobPods, checked: true },
  { kind: 'CronJob', group: 'batch', plural: 'cronjobs', makes: scheduledJob, checked: true, listed: true },
];

export const WORKLOAD_KINDS: readonly WorkloadKind[] = ROWS.map((row) => ({
  ...row,
  apiVersion: row.group ? `${row.group}/v1` : 'v1',
  resource: row.group ? `${row.plural}.${row.group}` : row.plural,
}));

/** The kinds that Bursar wakes, by the `kind` of an owner reference. */
export const WAKEABLE_KINDS: ReadonlyMap<string, WorkloadKind> = new Map(
  WORKLOAD_KINDS.filter(({ missingPods }) => missingPods).map((each) => [each.kind, each]),
);
