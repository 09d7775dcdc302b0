// "Once a quota is Ready, nothing that it admits takes it past a limit, its own or a parent's."
//
// During an edit either spec may be in force, and pods that move in with a namespace, a child or a node can put a quota
// over its limit. So this judge counts only what has been certain since the last rest. It reads no arrival times.

import { isDeepStrictEqual } from 'node:util';
import { Cluster } from './cluster.ts';
import type { Finding, Judgement } from './finding.ts';
import { amountOf, hasFinished, isGated, matches, nameOf, sum } from './pods.ts';
import type { Change, Pod, QuotaSpec, Round } from './recording.ts';
import { isInClass, type Limit, limitsOf } from './room.ts';

type SinceRest = {
  /** Every spec of each quota that has existed all the while. */
  specs: Map<string, QuotaSpec[]>;
  /** Namespaces and nodes, as `KIND/NAME`. */
  relabelled: Set<string>;
};

function noteEdit(cluster: Cluster, { specs, relabelled }: SinceRest, { type, object }: Change): void {
  const { name, labels, deletionTimestamp } = object.metadata;
  if (object.kind === 'TenantQuota') {
    const known = specs.get(name);
    if (type === 'DELETED' || deletionTimestamp) specs.delete(name);
    else if (!isDeepStrictEqual(known?.at(-1), object.spec)) known?.push(object.spec);
  } else if (object.kind === 'Namespace' || object.kind === 'Node') {
    const before = (object.kind === 'Node' ? cluster.nodes : cluster.namespaces).get(name);
    if (before && !isDeepStrictEqual(before.metadata.labels, labels)) relabelled.add(`${object.kind}/${name}`);
  }
}

function quotasOver(cluster: Cluster, { specs, relabelled }: SinceRest, { metadata }: Pod): Set<string> {
  if (relabelled.has(`Namespace/${metadata.namespace}`)) return new Set();
  const labels = cluster.namespaces.get(metadata.namespace ?? '')?.metadata.labels;
  const selecting = [...specs].filter(([, all]) => all.every((spec) => matches(spec.namespaceSelector, labels)));
  const found = new Set(selecting.map(([name]) => name));
  for (const name of found) {
    const [parent, ...others] = new Set(specs.get(name)?.map((spec) => spec.parent));
    if (parent !== undefined && others.length === 0 && specs.has(parent)) found.add(parent);
  }
  return found;
}

/** The limits that all these specs have, each at its highest. */
function commonLimits(quota: string, specs: readonly QuotaSpec[]): Limit[] {
  const all = specs.flatMap((spec) => limitsOf(quota, spec));
  return [...Map.groupBy(all, ({ id, nodeSelector }) => JSON.stringify([id, nodeSelector])).values()]
    .filter((versions) => versions.length === specs.length)
    .map((versions) => versions.reduce((a, b) => (a.hard > b.hard ? a : b)));
}

function checkAdmission(cluster: Cluster, since: SinceRest, admitted: Pod): Judgement {
  const charged = cluster.charged().map((pod) => ({ pod, quotas: quotasOver(cluster, since, pod) }));
  const counts = (pod: Pod, { nodeSelector }: Limit): boolean => {
    const unsure = cluster.hasLostItsNode(pod) || since.relabelled.has(`Node/${pod.spec.nodeName}`);
    // A pod that is being deleted stops counting at a time that the watch does not show.
    if (pod.metadata.deletionTimestamp !== undefined) return false;
    return nodeSelector === undefined || (!unsure && isInClass(cluster, pod, nodeSelector));
  };
  const checks = [...quotasOver(cluster, since, admitted)].flatMap((quota) =>
    commonLimits(quota, since.specs.get(quota) ?? [])
      .filter((limit) => counts(admitted, limit) && amountOf(admitted.spec, limit.key) > 0)
      .map((limit) => {
        const pods = charged.filter(({ pod, quotas }) => quotas.has(quota) && counts(pod, limit));
        return { ...limit, used: sum(pods.map(({ pod }) => amountOf(pod.spec, limit.key))) };
      }),
  );
  const findings = checks
    .filter(({ used, hard }) => used > hard)
    .map(({ id, used, hard }): Finding => {
      return { kind: 'overshoot', evidence: `${nameOf(admitted)} took ${id} to ${used}, past its limit of ${hard}` };
    });
  return { findings, cases: checks.length };
}

export function judgeLimits(rounds: readonly Round[]): Judgement[] {
  const cluster = new Cluster();
  return rounds.flatMap(({ changes }) => {
    const specs = new Map([...cluster.quotas].map(([name, { spec }]) => [name, [spec]]));
    const since = { specs, relabelled: new Set<string>() };
    return changes.flatMap((change) => {
      const { type, object } = change;
      const before = cluster.pods.get(object.metadata.uid);
      noteEdit(cluster, since, change);
      cluster.apply(change);
      if (object.kind !== 'Pod' || type === 'DELETED' || isGated(object) || hasFinished(object)) return [];
      return before === undefined || isGated(before) ? checkAdmission(cluster, since, object) : [];
    });
  });
}
