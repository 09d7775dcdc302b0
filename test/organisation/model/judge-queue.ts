// A pod that fits is released, a group starts whole or not at all, and every job that can fit finishes.
//
// These judge a cluster at rest, where no pod that runs will end by itself. So keeping room can help nobody, though
// Bursar cannot know that of a job which is too large to be a group.

import type { Cluster } from './cluster.ts';
import type { Finding, Judgement } from './finding.ts';
import { hasFinished, isGated, isGroup, nameOf } from './pods.ts';
import type { Job, Pod } from './recording.ts';
import { areOwedRoom, type Demand, fullLimits, limitsNeeded, obstacles } from './room.ts';

/** Pods that are created moments apart can join the queue in either order. */
const MOMENTS_APART_MS = 10_000;

/** The groups that hold room while they lack some of their pods. */
export function partialGroups(cluster: Cluster): Job[] {
  return cluster.unfinishedJobs().filter((job) => {
    const started = cluster.podsOf(job).filter((pod) => !isGated(pod)).length;
    return isGroup(job) && started > 0 && started + (job.status.succeeded ?? 0) < job.spec.completions;
  });
}

/** A group asks for its room before any of its pods has a node, and so in every class that they could run on. */
function canNeverFit(cluster: Cluster, { metadata, spec }: Job): boolean {
  const wanted = Array.from({ length: spec.completions }, () => ({ metadata, spec: spec.template.spec }));
  return fullLimits(cluster, wanted, []).length > 0;
}

function judgePartialGroups(cluster: Cluster): Finding[] {
  const partial = partialGroups(cluster);
  const others = cluster.charged().filter((pod) => !partial.some((job) => cluster.jobOf(pod) === job));
  return partial.flatMap((job): Finding[] => {
    const pods = cluster.podsOf(job);
    const waiting = pods.filter(isGated);
    // Only the queue promises a whole group. One that can never fit starts singly, and a replacement may have to wait.
    const queued = waiting.length > 0 && pods.every(({ metadata }) => cluster.everGated.has(metadata.uid));
    const wentSingly = [cluster, ...cluster.atStartOf(job)].some((each) => canNeverFit(each, job));
    if (!queued || job.status.failed || wentSingly) return [];
    const lacking = obstacles(cluster, waiting);
    const isDeadlock =
      fullLimits(cluster, waiting, cluster.charged()).length > 0 && fullLimits(cluster, pods, others).length === 0;
    const started = `${nameOf(job)} has ${pods.length - waiting.length} of its ${job.spec.completions} pods`;
    const evidence = `${started}, and lacks ${lacking.join(' and ') || 'nothing'}`;
    return [{ kind: isDeadlock ? 'groups-deadlocked' : 'group-started-in-part', evidence }];
  });
}

/** The waiting pods in the units that are released: a group that has all its pods, or a single pod. */
function waitingUnits(cluster: Cluster, waiting: readonly Pod[]): [Pod, ...Pod[]][] {
  const groupOf = (pod: Pod): Job | undefined => [cluster.jobOf(pod)].find((job) => job && isGroup(job));
  return [...Map.groupBy(waiting, (pod) => groupOf(pod) ?? pod)]
    .filter(([unit]) => {
      return unit.kind === 'Pod' || cluster.podsOf(unit).length + (unit.status.succeeded ?? 0) >= unit.spec.completions;
    })
    .map(([, pods]) => pods as [Pod, ...Pod[]]);
}

/** The limits in which room is rightly kept for some of the `units`, until the pods of jobs that go singly have ended. */
function keptLimits(cluster: Cluster, units: readonly Pod[][]): string[] {
  const singly = partialGroups(cluster).flatMap((job) => (canNeverFit(cluster, job) ? cluster.podsOf(job) : []));
  const lasting = cluster.charged().filter((pod) => !singly.includes(pod));
  return [...units, ...singly.filter(isGated).map((pod) => [pod])]
    .filter((pods) => fullLimits(cluster, pods, lasting).length === 0)
    .flatMap((pods) => fullLimits(cluster, pods, cluster.charged()));
}

function whyItWaits(cluster: Cluster, pod: Pod, waiting: readonly Pod[]): Finding {
  if (cluster.covering(pod.metadata.namespace).length === 0)
    return { kind: 'gated-without-quota', evidence: `No quota covers ${nameOf(pod)}` };
  const needed = limitsNeeded(cluster, [pod]).map(({ id }) => id);
  const createdAt = ({ metadata }: Pod): number => Date.parse(metadata.creationTimestamp);
  const ahead = waiting
    .filter((other) => createdAt(other) <= createdAt(pod) + MOMENTS_APART_MS)
    .map((older) => ({ older, lacking: obstacles(cluster, [older]) }))
    .filter(({ lacking }) => lacking.some((id) => needed.includes(id)));
  const first = ahead.find(({ lacking }) => lacking.length === 1) ?? ahead[0];
  if (first === undefined) return { kind: 'waits-though-it-fits', evidence: `${nameOf(pod)} fits, and is gated` };
  return {
    kind: first.lacking.length === 1 ? 'room-kept-in-vain' : 'room-kept-for-blocked-pod',
    evidence: `${nameOf(pod)} fits, and waits behind ${nameOf(first.older)}, which lacks ${first.lacking.join(' and ')}`,
  };
}

/** A Job with pods that wait is judged by them. This finds one whose pods were denied, or never made. */
function judgeJobs(cluster: Cluster): Finding[] {
  return cluster.unfinishedJobs().flatMap((job): Finding[] => {
    const pods = cluster.podsOf(job);
    if (pods.some(isGated) || partialGroups(cluster).includes(job)) return [];
    const next: Demand = { metadata: job.metadata, spec: job.spec.template.spec };
    const wanted = Array.from({ length: isGroup(job) ? job.spec.completions : 1 }, () => next);
    if (pods.length === 0 && obstacles(cluster, wanted).length > 0) return [];
    const evidence = `${nameOf(job)} fits, and has done ${job.status.succeeded ?? 0} of ${job.spec.completions}`;
    return [{ kind: 'job-never-finished', evidence }];
  });
}

export function judgeQueue(cluster: Cluster, closing: boolean): Judgement {
  const waiting = [...cluster.pods.values()].filter((pod) => isGated(pod) && !hasFinished(pod));
  const units = waitingUnits(cluster, waiting);
  const kept = keptLimits(cluster, units);
  const fitting = units.filter(
    (pods) => obstacles(cluster, pods).length === 0 && !limitsNeeded(cluster, pods).some(({ id }) => kept.includes(id)),
  );
  return {
    findings: [
      ...fitting.map(([pod]) => whyItWaits(cluster, pod, waiting)),
      ...units
        .filter((pods) => areOwedRoom(cluster, pods))
        .map(
          ([pod]): Finding => ({ kind: 'loan-not-returned', evidence: `Borrowers have the room of ${nameOf(pod)}` }),
        ),
      ...judgePartialGroups(cluster),
      ...(closing ? judgeJobs(cluster) : []),
    ],
    cases: units.length + (closing ? cluster.jobs.size : 0),
  };
}
