import { isDeepStrictEqual } from 'node:util';
import type { V1Container, V1Pod, V1ResourceRequirements } from '@kubernetes/client-node';
import { type Script, scriptOf } from './pod-script.ts';

/** Times are in milliseconds. `unknown` is a container that was removed before the kubelet could read how it ended. */
export type State =
  | { is: 'waiting' }
  | { is: 'running'; startedAt: number }
  | { is: 'exited'; startedAt: number; finishedAt: number; exitCode: number }
  | { is: 'unknown'; ran: boolean };

export type Container = {
  name: string;
  image: string;
  role: 'init' | 'sidecar' | 'main';
  /** What it has now, which is behind the spec during a resize. */
  resources: V1ResourceRequirements;
  state: State;
};

/** What the kubelet knows of a pod. It keeps this in memory, because a status has its times only to the second. */
export type Life = {
  startTime: number;
  /** In the order in which they start. */
  containers: Container[];
  /** Why and when the kubelet began to stop the pod. */
  stop?: { cause: 'deletion' | 'deadline' | 'eviction'; at: number };
  /** Why no container can start. */
  fault?: string;
};

export type Moment = { now: number; resizes: boolean; evict: boolean };

export const EXIT_BY_SIGKILL = 137;
const EXIT_BY_SIGTERM = 143;

function specsOf({ spec }: V1Pod): V1Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}

const timeOf = (time: Date | string): number => new Date(time).getTime();
const isIn = (role: Container['role'], ...states: State['is'][]) => {
  return (container: Container): boolean => container.role === role && states.includes(container.state.is);
};

/** Takes a pod on from where its status says that it is, so that pods outlive a restart of the sandbox. */
export function adopt(pod: V1Pod, now: number): Life {
  const { spec, status } = pod;
  const reported = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];

  function toContainer(container: V1Container): Container {
    const { name, image = '', restartPolicy } = container;
    const { state: last, resources = container.resources ?? {} } = reported.find((each) => each.name === name) ?? {};
    const role = spec?.containers.includes(container) ? 'main' : restartPolicy === 'Always' ? 'sidecar' : 'init';
    let state: State = { is: 'waiting' };
    if (last?.running) state = { is: 'running', startedAt: timeOf(last.running.startedAt ?? new Date(now)) };
    if (last?.terminated) {
      const { startedAt = new Date(now), finishedAt = new Date(now), exitCode } = last.terminated;
      state = { is: 'exited', startedAt: timeOf(startedAt), finishedAt: timeOf(finishedAt), exitCode };
    }
    return { name, image, role, resources, state };
  }

  return { startTime: status?.startTime ? timeOf(status.startTime) : now, containers: specsOf(pod).map(toContainer) };
}

export function hasSucceeded({ state }: Container): boolean {
  return state.is === 'exited' && state.exitCode === 0;
}

/** Whether the main containers may start: every init container has succeeded, and every sidecar has started. */
export function isInitialized({ containers }: Life): boolean {
  const inits = containers.filter(({ role }) => role === 'init');
  return inits.every(hasSucceeded) && !containers.some(isIn('sidecar', 'waiting'));
}

export function hasEnded({ containers, stop }: Life): boolean {
  if (containers.some(({ state }) => state.is === 'running')) return false;
  return stop !== undefined || !containers.some(isIn('main', 'waiting'));
}

function causeToStop({ metadata, spec }: V1Pod, life: Life, evict: boolean, now: number): Life['stop'] {
  if (evict) return life.stop?.cause === 'eviction' ? life.stop : { cause: 'eviction', at: now };
  if (life.stop !== undefined) return life.stop;
  if (metadata?.deletionTimestamp !== undefined) return { cause: 'deletion', at: now };
  const deadline = life.startTime + 1000 * (spec?.activeDeadlineSeconds ?? Number.POSITIVE_INFINITY);
  return now >= deadline ? { cause: 'deadline', at: now } : undefined;
}

/** The exit code of a running container whose time has come. */
function exitCodeOf(
  pod: V1Pod,
  script: Script,
  life: Life,
  { role, state }: Container,
  now: number,
): number | undefined {
  if (state.is !== 'running') return undefined;
  const ranSeconds = (now - state.startedAt) / 1000;
  if (role === 'init' && ranSeconds >= script.initSeconds) return 0;
  if (role === 'main' && ranSeconds >= script.runSeconds) return script.exitCode;
  if (role === 'sidecar' && !life.containers.some(isIn('main', 'waiting', 'running'))) return 0;
  if (life.stop === undefined) return undefined;

  const graceSeconds = pod.metadata?.deletionGracePeriodSeconds ?? pod.spec?.terminationGracePeriodSeconds ?? 0;
  if (now < life.stop.at + 1000 * Math.min(script.stopSeconds, graceSeconds)) return undefined;
  if (script.stopSeconds > graceSeconds) return EXIT_BY_SIGKILL;
  // A server shuts down cleanly. Work that is cut short must fail, or a Job would count it as done.
  const isServer = role === 'sidecar' || (role === 'main' && script.runSeconds === Number.POSITIVE_INFINITY);
  return isServer ? 0 : EXIT_BY_SIGTERM;
}

/** Starts what waits, up to and including the next init container that has to finish first. */
function startNext(containers: Container[], now: number): Container[] {
  const blocking = containers.findIndex(isIn('init', 'waiting', 'running'));
  return containers.map((container, index) =>
    container.state.is === 'waiting' && (blocking < 0 || index <= blocking)
      ? { ...container, state: { is: 'running', startedAt: now } }
      : container,
  );
}

/** Once a pod is initialized and then stopped, a kubelet reports the containers that never started as lost. */
function abandonWaiting(life: Life): Container[] {
  if (!isInitialized(life)) return life.containers;
  return life.containers.map((container) =>
    container.state.is === 'waiting' ? { ...container, state: { is: 'unknown', ran: false } } : container,
  );
}

/** Takes a pod's containers on to this moment. None is ever restarted. */
export function advance(pod: V1Pod, before: Life, { now, resizes, evict }: Moment): Life {
  if (hasEnded(before)) return before;
  const script = scriptOf(pod);
  const stop = causeToStop(pod, before, evict || script.evict, now);
  const specs = specsOf(pod);

  function advanceContainer(container: Container, index: number): Container {
    const { state } = container;
    const resources = resizes ? (specs[index]?.resources ?? {}) : container.resources;
    if (state.is === 'waiting') return { ...container, resources };
    if (state.is !== 'running') return container;
    if (stop?.cause === 'eviction') return { ...container, state: { is: 'unknown', ran: true } };
    const exitCode = exitCodeOf(pod, script, { ...before, stop }, container, now);
    if (exitCode === undefined) return { ...container, resources };
    return { ...container, state: { is: 'exited', startedAt: state.startedAt, finishedAt: now, exitCode } };
  }

  const life: Life = { startTime: before.startTime, containers: before.containers.map(advanceContainer), stop };
  if (stop !== undefined) life.containers = abandonWaiting(life);
  else if (script.fault === undefined) life.containers = startNext(life.containers, now);
  else life.fault = script.fault;
  return isDeepStrictEqual(life, before) ? before : life;
}
