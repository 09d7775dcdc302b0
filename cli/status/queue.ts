// A status lists the first few waiting pods. The rest of the queue is planned here, from the pods themselves.

import { PODS, pathOf } from '../../shared/kubernetes/addresses.ts';
import { hasStatus, type Kube, type Page } from '../../shared/kubernetes/client.ts';
import { parseQuantity, toMilli, ZERO } from '../../shared/kubernetes/quantity.ts';
import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { isReleasable, type Waiter, waiterOf } from '../../shared/quota/accounting/waiters.ts';
import type { Member } from '../../shared/quota/ledger/ledger.ts';
import type { ObservedObject } from '../../shared/quota/ledger/observed-objects.ts';
import { type Counter, ceilingOf } from '../../shared/quota/limits/available.ts';
import type { Limit, Scope } from '../../shared/quota/spec/limits.ts';
import type { QuotaStatus } from '../../shared/quota/spec/tenant-quota.ts';
import { timeText } from '../../shared/quota/status/figures.ts';
import { gatesOf } from '../../shared/quota/usage/kinds/pod-gate.ts';
import { describeGroup, groupIdOf } from '../../shared/quota/usage/kinds/pod-group.ts';
import { explainOtherGates, listedPodOf } from '../../shared/quota/waiting/explain.ts';
import { planReleases } from '../../shared/quota/waiting/plan.ts';
import type { Queue, QueueQuota } from '../../shared/quota/waiting/queue.ts';
import { readStoredObject } from '../../shared/quota/watch/object-state.ts';
import type { Figures, WaitingPod } from './report.ts';

const MAX_NAMESPACES = 200;

function gatedAmong({ items }: Page): ObservedObject[] {
  return items.flatMap((pod) => {
    const state = gatesOf(pod).length > 0 ? readStoredObject('pods', pod).state : undefined;
    return state?.footprint?.turn ? { ...state, cluster: '', at: Date.now() } : [];
  });
}

/** The gated pods of those namespaces that the status names and the caller may read. */
export async function readGatedPods(
  kube: Kube,
  status: QuotaStatus,
  own: string | undefined,
): Promise<ObservedObject[]> {
  const names = [
    ...(own === undefined ? [] : [own]),
    ...(status.waiting?.pods ?? []).map(({ namespace }) => namespace),
    ...(status.namespaces ?? []).map(({ name }) => name),
  ];
  const lists = await mapConcurrently([...new Set(names)].slice(0, MAX_NAMESPACES), (namespace) =>
    kube.snapshot(pathOf({ ...PODS, namespace }), gatedAmong, { query: { fieldSelector: 'spec.nodeName=' } }).then(
      ({ items }) => items,
      (fault: unknown) => (hasStatus(fault, 403) ? [] : Promise.reject(fault)),
    ),
  );
  return lists.flat();
}

/** A status does not show a parent's limits, so no pod is taken to be too large for one. */
const UNKNOWN_LIMIT = '1e20';

type Balance = { hard?: Figures | undefined; available?: Figures | undefined };

/** Counters that have as much `available()` as a status shows. */
function countersOf({ hard = {}, available = {} }: Balance, scope?: Scope): Counter[] {
  return Object.entries(available).map(([key, free]) => {
    const limit: Limit = {
      kind: 'resource',
      key,
      hard: parseQuantity(hard[key] ?? UNKNOWN_LIMIT),
      enforced: true,
      scope,
    };
    return { limit, charged: ceilingOf(limit) - toMilli(parseQuantity(free)), used: ZERO };
  });
}

function quotaOf(name: string, counters: Counter[]): QueueQuota {
  const member: Member = {
    id: name,
    quota: name,
    cluster: '',
    clusterName: '',
    mode: 'Enforce',
    uncounted: [],
    revision: 0,
  };
  const ledger = {
    id: name,
    generation: '',
    limitSetId: '',
    version: '',
    open: true,
    members: [member],
    counters,
    holds: 0n,
  };
  return { member, account: { ledger, holds: [], subtotals: [] } };
}

/** The room that a status shows. It has no budgets or overlapping quotas, and a view does not say what a scope takes in. */
function quotasIn(name: string, status: QuotaStatus, limits: readonly Limit[]): QueueQuota[] {
  const scoped = (status.scoped ?? []).flatMap((entry) => {
    const scope = limits.find((limit) => limit.scope?.name === entry.name)?.scope;
    return scope ? countersOf(entry, scope) : [];
  });
  const parents = (status.parents ?? []).map((parent) => quotaOf(parent.name, countersOf(parent)));
  return [quotaOf(name, [...countersOf(status), ...scoped]), ...parents];
}

/** The pods of a group whose size neither they nor the status state are planned singly. */
function queuesOf(waiters: readonly Waiter[], quotas: readonly QueueQuota[], listed: readonly WaitingPod[]): Queue[] {
  return [...Map.groupBy(waiters, ({ namespace }) => namespace)].map(([namespace, own]) => {
    const groups = [...Map.groupBy(own, ({ group }) => group && groupIdOf(group))].flatMap(([id, [first]]) => {
      if (id === undefined || first?.group === undefined) return [];
      const name = describeGroup(first.group);
      const size = listed.find((each) => each.namespace === namespace && each.group?.name === name)?.group?.size;
      return [[id, { size: size ?? first.group.size ?? 1, running: [], succeeded: 0 }] as const];
    });
    return { cluster: '', namespace, quotas, heads: [{ waiters: own, unread: 0 }], groups: new Map(groups) };
  });
}

function notInLine({ namespace, name = '', footprint }: ObservedObject): WaitingPod {
  const { since = 0, otherGates } = footprint?.turn ?? {};
  const message = otherGates ? explainOtherGates(otherGates) : 'It has ended or is being deleted.';
  return { namespace, name, since: timeText(since), shortOf: {}, message };
}

/** The waiting pods and groups in the order of their release. One has a place only if every pod before it is known. */
export function queueOf(
  quota: string,
  status: QuotaStatus,
  gated: readonly ObservedObject[] = [],
  limits: readonly Limit[] = [],
): WaitingPod[] {
  const { count = 0, pods: listed = [] } = status.waiting ?? {};
  const idOf = ({ namespace, name }: Pick<WaitingPod, 'namespace' | 'name'>): string => `${namespace}/${name}`;
  const waiters = gated.filter(isReleasable).flatMap((pod) => waiterOf(pod) ?? []);
  const queues = queuesOf(waiters, quotasIn(quota, status, limits), listed);
  const plan = planReleases(queues, { now: Date.now(), passingMs: Number.POSITIVE_INFINITY });
  const planned = new Map(plan.map((verdict) => [idOf(verdict.pods[0]), verdict]));

  const isAllRead = gated.length >= count;
  const first = listed.filter((pod) => !isAllRead || planned.has(idOf(pod)));
  // Only Bursar sees the pods of siblings and of other clusters.
  const isAlone = !status.parents?.length && !status.clusters;
  const agrees = first.every((pod) => {
    const verdict = planned.get(idOf(pod));
    return pod.place === undefined || (verdict && listedPodOf(verdict).place === pod.place);
  });
  const rest = plan
    .filter(({ pods }) => !first.some((pod) => idOf(pod) === idOf(pods[0])))
    .map((verdict) => {
      const { place, message, ...pod } = listedPodOf(verdict);
      const isPlaced = isAllRead && isAlone && agrees && place !== undefined;
      return { ...(isPlaced && { place }), ...pod, ...(verdict.kind === 'incomplete' && { message }) };
    });
  const withCount = (pod: WaitingPod): WaitingPod =>
    pod.group ? { ...pod, pods: planned.get(idOf(pod))?.pods.length ?? pod.group.existing } : pod;
  return [...[...first, ...rest].map(withCount), ...gated.filter((pod) => !isReleasable(pod)).map(notInLine)];
}
