// The reasons and messages are those of a real kubelet: see pkg/kubelet/kubelet_pods.go and pkg/kubelet/status.
import type { V1ContainerState, V1ContainerStatus, V1Pod, V1PodCondition, V1PodStatus } from '@kubernetes/client-node';
import { type Container, EXIT_BY_SIGKILL, hasEnded, hasSucceeded, isInitialized, type Life } from './pod-life.ts';

const FAILURES = {
  deadline: { reason: 'DeadlineExceeded', message: 'Pod was active on the node longer than the specified deadline' },
  eviction: { reason: 'Evicted', message: 'The node was low on resource: ephemeral-storage. ' },
  deletion: undefined,
};

/** It has no `startedAt` and no `finishedAt`. */
function unknownState(when: string): V1ContainerState {
  const message = `The container could not be located when the pod was ${when}`;
  return { terminated: { reason: 'ContainerStatusUnknown', message, exitCode: EXIT_BY_SIGKILL } };
}

function stateOf({ state }: Container, { containers, fault }: Life): V1ContainerState {
  switch (state.is) {
    case 'waiting':
      if (fault !== undefined) return { waiting: { reason: 'CreateContainerConfigError', message: fault } };
      return { waiting: { reason: containers[0]?.role === 'main' ? 'ContainerCreating' : 'PodInitializing' } };
    case 'running':
      return { running: { startedAt: new Date(state.startedAt) } };
    case 'exited': {
      const times = { startedAt: new Date(state.startedAt), finishedAt: new Date(state.finishedAt) };
      return {
        terminated: { ...times, exitCode: state.exitCode, reason: state.exitCode === 0 ? 'Completed' : 'Error' },
      };
    }
    case 'unknown':
      return unknownState('terminated');
  }
}

const isReady = (container: Container): boolean =>
  container.role === 'init' ? hasSucceeded(container) : container.state.is === 'running';

function containerStatusOf(container: Container, life: Life): V1ContainerStatus {
  const { name, image, resources, state } = container;
  const wasLost = state.is === 'unknown' && state.ran;
  const hasRun = state.is === 'running' || state.is === 'exited';
  return {
    name,
    image,
    imageID: hasRun ? image : '',
    ready: isReady(container),
    started: state.is === 'running',
    restartCount: wasLost ? 1 : 0,
    state: stateOf(container, life),
    ...(wasLost && { lastState: unknownState('deleted.  The container used to be Running') }),
    ...(hasRun && { resources, allocatedResources: resources.requests }),
  };
}

function phaseOf(life: Life): string {
  const main = life.containers.filter(({ role }) => role === 'main');
  if (!hasEnded(life)) return main.some(({ state }) => state.is === 'waiting') ? 'Pending' : 'Running';
  return main.every(hasSucceeded) && !(life.stop && FAILURES[life.stop.cause]) ? 'Succeeded' : 'Failed';
}

function conditionsOf(life: Life, phase: string): V1PodCondition[] {
  const condition = (type: string, unmetBecause?: string): V1PodCondition => ({
    type,
    status: unmetBecause === undefined ? 'True' : 'False',
    reason: unmetBecause,
  });
  let unready: string | undefined;
  if (!life.containers.every(isReady)) unready = 'ContainersNotReady';
  if (phase === 'Succeeded') unready = 'PodCompleted';
  // A pod that is past its deadline stops being ready at once, although its phase waits for its containers.
  if (phase === 'Failed' || life.stop?.cause === 'deadline') unready = 'PodFailed';
  const disruption = { ...condition('DisruptionTarget'), ...FAILURES.eviction, reason: 'TerminationByKubelet' };
  return [
    ...(life.stop?.cause === 'eviction' ? [disruption] : []),
    { type: 'PodReadyToStartContainers', status: hasEnded(life) ? 'False' : 'True' },
    condition('Initialized', isInitialized(life) ? undefined : 'ContainersNotInitialized'),
    condition('Ready', unready),
    condition('ContainersReady', unready),
    condition('PodScheduled'),
  ];
}

/** Keeps the conditions that others have set, and the time of each one whose status has not changed. */
function mergeConditions(stored: V1PodCondition[], own: V1PodCondition[], now: number): V1PodCondition[] {
  const timed = own.map((condition) => {
    const unchanged = stored.find(({ type, status }) => type === condition.type && status === condition.status);
    return { ...condition, lastTransitionTime: unchanged?.lastTransitionTime ?? new Date(now) };
  });
  return [...stored.filter(({ type }) => !own.some((each) => each.type === type)), ...timed];
}

export function statusOf({ metadata, status }: V1Pod, life: Life, now: number): V1PodStatus {
  const phase = phaseOf(life);
  const statuses = (main: boolean): V1ContainerStatus[] =>
    life.containers.filter(({ role }) => (role === 'main') === main).map((each) => containerStatusOf(each, life));
  return {
    ...status,
    phase,
    ...(phase === 'Failed' && life.stop && FAILURES[life.stop.cause]),
    observedGeneration: metadata?.generation,
    startTime: new Date(life.startTime),
    conditions: mergeConditions(status?.conditions ?? [], conditionsOf(life, phase), now),
    initContainerStatuses: statuses(false),
    containerStatuses: statuses(true),
  };
}
