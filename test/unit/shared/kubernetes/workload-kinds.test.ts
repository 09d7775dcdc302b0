import { expect, test } from 'vitest';
import { WAKEABLE_KINDS } from '../../../../shared/kubernetes/workload-kinds.ts';
import { madeBy } from '../../../../shared/quota/usage/workloads.ts';

test.each([
  ['ReplicaSet', { replicas: 5 }, { replicas: 2 }, 3],
  ['StatefulSet', {}, undefined, 1],
  ['DaemonSet', {}, { desiredNumberScheduled: 3, currentNumberScheduled: 3, updatedNumberScheduled: 1 }, 2],
  ['DaemonSet', { updateStrategy: { type: 'OnDelete' } }, { desiredNumberScheduled: 3, currentNumberScheduled: 3 }, 0],
])('a %s with spec %j and status %j misses %i pods', (kind, spec, status, pods) => {
  expect(WAKEABLE_KINDS.get(kind).missingPods({ spec, status })).toBe(pods);
});

const TEN = { parallelism: 4, completions: 10 };
const WORK_QUEUE = { parallelism: 4 };
const condition = (type: string, status = 'True') => ({ conditions: [{ type, status }] });

// The expected values follow `syncJob` and `manageJob` in Kubernetes' pkg/controller/job/job_controller.go.
test.each([
  ['is new', 4, 4, TEN, undefined],
  ['is suspended', 0, 0, { ...TEN, suspend: true }, {}],
  ['has two completions left', 2, 1, TEN, { active: 1, succeeded: 8 }],
  ['has a success that is not counted yet', 2, 2, TEN, { succeeded: 7, uncountedTerminatedPods: { succeeded: ['u'] } }],
  ['is a work queue', 4, 3, WORK_QUEUE, { active: 1 }],
  ['is a work queue with a success', 2, 0, WORK_QUEUE, { active: 2, succeeded: 1 }],
  ['is Complete', 0, 0, TEN, condition('Complete')],
  ['has Failed', 0, 0, TEN, condition('Failed')],
  ['has met its success policy', 0, 0, TEN, condition('SuccessCriteriaMet')],
  ['is about to fail', 0, 0, TEN, condition('FailureTarget')],
  ['is not Complete', 4, 4, TEN, condition('Complete', 'False')],
  ["has another kind's final condition", 4, 4, TEN, condition('Succeeded')],
])('a Job that %s runs %i pods and misses %i', (_, runs, misses, spec, status) => {
  expect(madeBy('jobs.batch', { spec, status })).toMatchObject([{ resource: 'pods', copies: runs }]);
  expect(WAKEABLE_KINDS.get('Job').missingPods({ spec, status })).toBe(misses);
});

test("a CronJob that is running, whose status lists its active Jobs, makes one run's pods", () => {
  const cronJob = { spec: { jobTemplate: { spec: TEN } }, status: { active: [{ kind: 'Job', name: 'nightly-1' }] } };
  expect(madeBy('cronjobs.batch', cronJob).map(({ copies }) => copies)).toEqual([1, 4]);
});
