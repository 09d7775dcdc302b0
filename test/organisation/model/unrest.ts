import { type Cluster, isReady } from './cluster.ts';
import { hasFinished, isGated, nameOf, numberOf, RUN_SECONDS } from './pods.ts';
import type { Pod, Quota } from './recording.ts';
import { usageOf } from './room.ts';

/** No scheduler has this name, so a pod that names it stays as it is. */
export const NO_SCHEDULER = 'none';

function isMoving(cluster: Cluster, pod: Pod): boolean {
  const { metadata, spec, status } = pod;
  if (hasFinished(pod) || cluster.hasLostItsNode(pod) || spec.schedulerName === NO_SCHEDULER) return false;
  const namespace = cluster.namespaces.get(metadata.namespace ?? '');
  if (metadata.deletionTimestamp || namespace?.metadata.deletionTimestamp) return true;
  return !isGated(pod) && (status.phase !== 'Running' || metadata.annotations?.[RUN_SECONDS] !== undefined);
}

function disagreements(cluster: Cluster, quota: Quota): string[] {
  const { metadata, spec, status } = quota;
  if (!isReady(quota)) return [`${metadata.name} is not Ready`];
  return Object.keys(spec.hard).flatMap((key) => {
    const [used, reserved] = [numberOf(status?.used?.[key]), numberOf(status?.reserved?.[key])];
    const seen = usageOf(cluster, quota, key, cluster.charged());
    if (used === seen && reserved === 0) return [];
    return `${metadata.name} shows ${used} ${key} used and ${reserved} reserved, and its pods use ${seen}`;
  });
}

/** Why the cluster is not at rest: pods that will start or end by themselves, and statuses that have yet to catch up. */
export function unrestIn(cluster: Cluster): string[] {
  const moving = [...cluster.pods.values()].filter((pod) => isMoving(cluster, pod));
  return [
    ...moving.map((pod) => `${nameOf(pod)} is ${pod.status.phase}`),
    ...[...cluster.quotas.values()].flatMap((quota) => disagreements(cluster, quota)),
  ];
}
