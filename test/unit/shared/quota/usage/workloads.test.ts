import { expect, test } from 'vitest';
import { madeBy, rolloutOf } from '../../../../../shared/quota/usage/workloads.ts';

const counts = (resource, object, scale?) =>
  madeBy(resource, object, scale).map((each) => [each.resource, each.copies]);

test('a new scale takes the place of the replicas', () => {
  expect(counts('deployments.apps', { spec: { replicas: 2 } }, { replicas: 7 })).toEqual([
    ['replicasets.apps', 1],
    ['pods', 7],
  ]);
});

test('a fault in a nested template has its whole path', () => {
  expect(() => madeBy('cronjobs.batch', { spec: { jobTemplate: { spec: { parallelism: -1 } } } })).toThrow(
    /^spec.jobTemplate.spec.parallelism: /,
  );
});

test.each([
  [3, undefined, 1, 0],
  [10, undefined, 3, 2],
  [0, undefined, 0, 0],
  [4, { type: 'Recreate' }, 0, 4],
  [2, { rollingUpdate: { maxSurge: 9, maxUnavailable: 0 } }, 2, 0],
  [2, { rollingUpdate: { maxSurge: 0, maxUnavailable: '10%' } }, 0, 1],
])('%i replicas with the strategy %j surge by %i and lose %i', (replicas, strategy, surge, unavailable) => {
  expect(rolloutOf({ spec: { replicas, strategy } })).toEqual({ surge, unavailable });
});
