// Whether pods fit, as docs/organisations.md and docs/budgets.md define it. In doubt, they do not.

import type { Cluster } from './cluster.ts';
import { amountOf, couldRunOn, matches, numberOf, sum } from './pods.ts';
import type { Pod, PodSpec, Quota, QuotaSpec, Selector } from './recording.ts';

export type Limit = { id: string; key: string; hard: number; nodeSelector?: Selector };
/** A pod that exists, or one that a Job would make. */
export type Demand = { metadata: { namespace?: string }; spec: PodSpec };

export function limitsOf(quota: string, { hard, scoped = [] }: QuotaSpec): Limit[] {
  const sets = [{ name: undefined, hard, nodeSelector: undefined }, ...scoped];
  return sets.flatMap(({ name, hard, nodeSelector }) =>
    Object.entries(hard).map(([key, amount]) => ({
      id: `${key} of ${quota}${name ? ` in class ${name}` : ''}`,
      key,
      hard: numberOf(amount),
      nodeSelector,
    })),
  );
}

/** Until a pod has a node, it is in every class that it could run on. */
export function isInClass(cluster: Cluster, { spec }: Demand, selector: Selector | undefined): boolean {
  if (selector === undefined) return true;
  const node = cluster.nodes.get(spec.nodeName ?? '');
  return node ? matches(selector, node.metadata.labels) : couldRunOn(spec, selector);
}

export function usageOf(cluster: Cluster, quota: Quota, key: string, pods: readonly Demand[]): number {
  const covered = pods.filter(({ metadata }) => cluster.covering(metadata.namespace).includes(quota));
  return sum(covered.map(({ spec }) => amountOf(spec, key)));
}

/** What a quota's own pods use, and what its children use or are guaranteed, at every level below it. */
function spokenFor(cluster: Cluster, quota: Quota, key: string, pods: readonly Demand[]): number {
  const own = pods.filter(({ metadata }) => cluster.selecting(metadata.namespace).includes(quota));
  const children = cluster
    .childrenOf(quota)
    .map((child) => Math.max(numberOf(child.spec.guaranteed?.[key]), spokenFor(cluster, child, key, pods)));
  return usageOf(cluster, quota, key, own) + sum(children);
}

/** The limits in which some pods of one namespace need room. */
export function limitsNeeded(cluster: Cluster, wanted: readonly Demand[]): (Limit & { quota: Quota })[] {
  return cluster
    .covering(wanted[0]?.metadata.namespace)
    .flatMap((quota) => limitsOf(quota.metadata.name, quota.spec).map((limit) => ({ ...limit, quota })))
    .filter(({ key, nodeSelector }) =>
      wanted.some((pod) => amountOf(pod.spec, key) > 0 && isInClass(cluster, pod, nodeSelector)),
    );
}

/** The limits in which some pods of one namespace have no room beside the `others`. */
export function fullLimits(cluster: Cluster, wanted: readonly Demand[], others: readonly Pod[]): string[] {
  const pods = [...others, ...wanted];
  const full = limitsNeeded(cluster, wanted).filter(({ quota, key, hard, nodeSelector }) => {
    if (nodeSelector === undefined) return spokenFor(cluster, quota, key, pods) > hard;
    const inClass = pods.filter((pod) => isInClass(cluster, pod, nodeSelector));
    return usageOf(cluster, quota, key, inClass) > hard;
  });
  return full.map(({ id }) => id);
}

/** The limits and budgets that keep some pods of one namespace from starting now. */
export function obstacles(cluster: Cluster, wanted: readonly Demand[]): string[] {
  // The judge of hours checks what is spent, so a wrong figure is reported once, there.
  const spent = cluster
    .covering(wanted[0]?.metadata.namespace)
    .filter(({ status }) => status?.budgets?.some(({ percent }) => percent >= 100));
  return [
    ...fullLimits(cluster, wanted, cluster.charged()),
    ...spent.map(({ metadata }) => `a budget of ${metadata.name}`),
  ];
}
