// A status lists the first few waiting pods. The rest of the queue is worked out here, from the pods themselves.

import { QUOTA_GATE } from '../../shared/deployment/kubernetes-names.ts';
import { PODS, pathOf } from '../../shared/kubernetes/addresses.ts';
import { hasStatus, type Kube, type Page } from '../../shared/kubernetes/client.ts';
import { readMetadata } from '../../shared/kubernetes/metadata.ts';
import { formatQuantity, parseQuantity } from '../../shared/kubernetes/quantity.ts';
import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { canonicalKey } from '../../shared/quota/spec/keys.ts';
import { covers, type Limit, POD_COUNT } from '../../shared/quota/spec/limits.ts';
import type { QuotaStatus } from '../../shared/quota/spec/tenant-quota.ts';
import { timeText } from '../../shared/quota/status/figures.ts';
import { readFootprint } from '../../shared/quota/usage/counted-kinds.ts';
import type { Footprint, Turn } from '../../shared/quota/usage/footprint.ts';
import { gatesOf } from '../../shared/quota/usage/kinds/pod-gate.ts';
import { inReleaseOrder } from '../../shared/quota/waiting/plan.ts';
import { MAX_LISTED_PODS } from '../../shared/quota/waiting/report.ts';
import type { Figures, WaitingPod } from './report.ts';

export type GatedPod = Turn & { namespace: string; name: string; uid: string; gates: string[]; footprint: Footprint };

const MAX_NAMESPACES = 200;

function gatedAmong({ items }: Page): GatedPod[] {
  return items.flatMap((pod) => {
    const gates = gatesOf(pod);
    const footprint = gates.includes(QUOTA_GATE) ? readFootprint('pods', pod) : undefined;
    if (footprint?.turn === undefined) return [];
    const { namespace, name, uid } = readMetadata(pod);
    return { ...footprint.turn, namespace, name, uid, gates, footprint };
  });
}

/** The gated pods of those namespaces that the status names and the caller may read. */
export async function readGatedPods(kube: Kube, status: QuotaStatus, own: string | undefined): Promise<GatedPod[]> {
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

/** What a pod needs of each limit that has less than that free. Budgets and overlapping quotas are not looked at. */
function shortOf({ usage, traits }: Footprint, status: QuotaStatus, limits: readonly Limit[]): Figures {
  const scoped = (status.scoped ?? []).filter(({ name }) =>
    limits.some((limit) => limit.kind === 'resource' && limit.scope?.name === name && covers(limit, traits)),
  );
  const rooms = [
    ...[status, ...(status.parents ?? [])].map(({ available }) => ({ prefix: '', available })),
    ...scoped.map(({ name, available }) => ({ prefix: `${name}/`, available })),
  ];
  return Object.fromEntries(
    rooms.flatMap(({ prefix, available = {} }) =>
      Object.entries(available).flatMap(([key, free]) => {
        // A gated pod is already in `count/pods`.
        const needed = key === POD_COUNT ? undefined : usage.get(canonicalKey(key));
        return needed && needed.nanos > parseQuantity(free).nanos ? [[prefix + key, formatQuantity(needed)]] : [];
      }),
    ),
  );
}

function whyPassedOver({ gates }: GatedPod): string {
  const others = gates.filter((gate) => gate !== QUOTA_GATE);
  return others.length > 0
    ? `Passed over while it has the gates ${others.join(', ')}.`
    : 'It has ended or is being deleted.';
}

/** The waiting pods in the order of their release. A pod has a place only if every pod before it is known. */
export function queueOf(
  status: QuotaStatus,
  gated: readonly GatedPod[] = [],
  limits: readonly Limit[] = [],
): WaitingPod[] {
  const { count = 0, pods: listed = [] } = status.waiting ?? {};
  const idOf = ({ namespace, name }: Pick<WaitingPod, 'namespace' | 'name'>): string => `${namespace}/${name}`;
  const explained = new Map(listed.map((pod) => [idOf(pod), pod]));
  const describe = (pod: GatedPod): WaitingPod => {
    const { namespace, name, since, releasable, footprint } = pod;
    const known = { namespace, name, since: timeText(since) };
    if (!releasable) return { ...known, shortOf: {}, message: whyPassedOver(pod) };
    return explained.get(idOf(pod)) ?? { ...known, shortOf: shortOf(footprint, status, limits) };
  };
  const numbered = (pod: WaitingPod, index: number): WaitingPod => ({ place: index + 1, ...pod });
  const inLine = gated.filter(({ releasable }) => releasable).sort(inReleaseOrder);
  const passedOver = gated.filter(({ releasable }) => !releasable).map(describe);
  if (gated.length >= count) return [...inLine.map(describe).map(numbered), ...passedOver];

  // A large view may have had entries taken out of the middle of its list.
  const isWhole = listed.length >= Math.min(count - passedOver.length, MAX_LISTED_PODS);
  const rest = inLine.filter((pod) => !explained.has(idOf(pod))).map(describe);
  return [...(isWhole ? listed.map(numbered) : listed), ...rest, ...passedOver];
}
