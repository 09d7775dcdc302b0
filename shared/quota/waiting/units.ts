// Divides a namespace's gated pods into units, each of which is released whole: one pod, or the pods of a group.

import { releaseOf, type Waiter } from '../accounting/waiters.ts';
import { type Group, groupIdOf, kindOfGroup } from '../usage/kinds/pod-group.ts';
import type { Change } from '../usage/scoped-usage.ts';
import { bindingQuotas, type GroupProgress, type Queue } from './queue.ts';
import { type Need, Room } from './room.ts';

export type Pods = readonly [Waiter, ...Waiter[]];

/** A group as people are told of it. */
export type GroupState = Group & { existing: number };

export type Unit = {
  queue: Queue;
  /** Oldest first. */
  pods: Pods;
  group?: GroupState;
  /** Other pods of its group run, and wait for these. */
  joinsRunning?: true;
  /** Its pod has a group, which is not released whole. */
  singly?: true;
  /** It stands for up to this many pods that were not read, which are like its own pod and come after it. */
  unread?: number;
};

/** Why a unit is not in line. */
export type Obstacle =
  | { kind: 'incomplete'; group: GroupState }
  | { kind: 'too-large'; needs: Need[] }
  | { kind: 'passed-over'; message: string };

export type Units = { inLine: Unit[]; aside: (Unit & Obstacle)[] };

/** `passingMs` is how long anything waits before the rules that prevent starvation apply to it. */
export type Clock = { now: number; passingMs: number };

export function oldestFirst(a: Pick<Waiter, 'since' | 'uid'>, b: typeof a): number {
  return a.since - b.since || (a.uid < b.uid ? -1 : Number(a.uid > b.uid));
}

export function isPassedOver({ refused }: Waiter, now: number): boolean {
  return refused !== undefined && refused.until > now;
}

/** The limits that are too small for a whole group, even with nothing else in them. */
function tooSmallFor(queue: Queue, pods: Pods, { running, size = 0 }: GroupProgress, now: number): Need[] {
  const isAlike = pods[0].group && kindOfGroup(pods[0].group)?.alike;
  const waiting = isAlike ? Array.from({ length: Math.max(0, size - running.length) }, () => pods[0]) : pods;
  const changes = [
    ...running.map((after): Change => ({ after, at: now })),
    ...waiting.flatMap((pod) => [{ after: pod.gated }, releaseOf(pod, now)]),
  ];
  return Room.empty().lacks(bindingQuotas(queue).map((quota) => ({ quota, changes })));
}

/** The pods of a group that is `dissolved` go singly for good, and those of one that is `loose` only in this plan. */
function unitOfGroup(
  queue: Queue,
  all: Pods,
  progress: GroupProgress,
  { now, passingMs }: Clock,
): Unit | (Unit & Obstacle) | 'loose' | 'dissolved' {
  const { size, running } = progress;
  if (size !== undefined && size <= 1) return 'dissolved';
  const named = all[0].group as Group;
  const { declared, reusesName } = kindOfGroup(named) ?? {};
  const succeeded = reusesName && size ? progress.succeeded % size : progress.succeeded;
  const missing = (size ?? Number.POSITIVE_INFINITY) - running.length - succeeded;
  if (missing <= 0) return 'loose';
  // The pods beyond its size go singly once it has started.
  const pods = all.slice(0, missing) as readonly Waiter[] as Pods;
  const group = { ...named, size, existing: all.length + running.length + succeeded };
  const unit = { queue, pods, group, ...(running.length > 0 && { joinsRunning: true as const }) };

  const needs = tooSmallFor(queue, pods, progress, now);
  // rule: oversized-group-goes-singly
  if (needs.length > 0) {
    if (declared && running.length === 0) return { ...unit, kind: 'too-large', needs };
    // Until one of its pods has started, a higher limit can still let it start whole.
    return running.length + succeeded > 0 ? 'dissolved' : 'loose';
  }

  const isReplacement = running.some(({ role }) => role === named.role);
  // rule: group-waits-for-all-pods
  if (pods.length < missing && !isReplacement) {
    // The other pods may never come: something can refuse them, or they have succeeded and been deleted since.
    const isOverdue = all.every(({ seenAt }) => now - seenAt >= passingMs);
    return isOverdue && (!declared || progress.succeeded > 0) ? 'dissolved' : { ...unit, kind: 'incomplete' };
  }
  const ready = pods.filter((pod) => !isPassedOver(pod, now)) as readonly Waiter[] as Pods;
  const refused = pods.find((pod) => isPassedOver(pod, now))?.refused;
  if (refused && !(isReplacement && ready.length > 0))
    return { ...unit, kind: 'passed-over', message: refused.message };
  return { ...unit, pods: ready };
}

export function unitsOf(queue: Queue, clock: Clock): Units {
  const units: Units = { inLine: [], aside: [] };
  const add = (unit: Unit | (Unit & Obstacle)): unknown =>
    'kind' in unit ? units.aside.push(unit) : units.inLine.push(unit);
  // A pod that has been edited can have a second entry for a while.
  const entries = queue.heads.flatMap(({ waiters }) => waiters).sort((a, b) => Number(a.rv - b.rv));
  const waiters = [...new Map(entries.map((waiter) => [waiter.uid, waiter])).values()].sort(oldestFirst);

  const singles = new Set<Waiter>();
  for (const [id, pods] of Map.groupBy(waiters, ({ group }) => group && groupIdOf(group))) {
    const progress = /* rule: group-is-one-unit */ id === undefined ? undefined : queue.groups.get(id);
    const found = progress && unitOfGroup(queue, pods as readonly Waiter[] as Pods, progress, clock);
    if (typeof found === 'object') add(found);
    for (const pod of typeof found === 'object' ? [] : pods) {
      singles.add(pod);
      const unit: Unit = { queue, pods: [pod], ...(found === 'dissolved' && { singly: true }) };
      const isRefused = /* rule: refused-pod-passed-over */ isPassedOver(pod, clock.now);
      add(isRefused ? { ...unit, kind: 'passed-over', message: pod.refused?.message ?? '' } : unit);
    }
  }
  for (const { waiters, unread } of queue.heads) {
    const last = waiters.at(-1);
    if (last && unread > 0 && singles.has(last)) add({ queue, pods: [{ ...last, uid: `${last.uid}+` }], unread });
  }
  return units;
}
