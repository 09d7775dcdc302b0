import { expect, test } from 'vitest';
import type { Spec } from './model.ts';
import { type Cost, type Organisation, reorganise } from './reorganisation.ts';

const DEPARTMENTS = 5;

function teams(count: number, place: (name: string, index: number) => Partial<Spec> = () => ({})): Organisation {
  const names = Array.from({ length: count }, (_, index) => `team-${index}`);
  return Object.fromEntries(
    names.map((name, index) => [name, { tenants: [name], hard: { pods: 500 }, ...place(name, index) }]),
  );
}

/** Every quota is also in a fleet with its namesake in the other cluster. */
function joinTree(count: number): Promise<Cost> {
  const parentOf = (name: string, parent?: string): [string, Spec] => [
    name,
    { tenants: [], hard: { pods: 1000 }, fleet: name, parent },
  ];
  const departments = Array.from({ length: DEPARTMENTS }, (_, index) => parentOf(`department-${index}`, 'root'));
  return reorganise(teams(count), {
    ...Object.fromEntries([parentOf('root'), ...departments]),
    ...teams(count, (name, index) => ({ fleet: name, parent: `department-${index % DEPARTMENTS}` })),
  });
}

function joinFleet(count: number): Promise<Cost> {
  return reorganise(
    teams(count),
    teams(count, () => ({ fleet: 'all' })),
  );
}

test('60 live teams in 2 clusters join departments, a root and fleets together, and no invocation fails', async () => {
  const [half, whole] = [await joinTree(30), await joinTree(60)];
  expect(whole.failedInvocations).toBe(0);
  expect(whole.readyMs).toBeLessThan(20_000);
  expect(whole.conflicts).toBeLessThan(2 * 132);
  expect(whole.closings.get('fleet/root')).toBeLessThan(30);
  expect(whole.requests).toBeLessThan(2.2 * half.requests);
});

test('30 live teams in each of 2 clusters join one fleet together, and no invocation fails', async () => {
  const cost = await joinFleet(30);
  expect(cost.failedInvocations).toBe(0);
  expect(cost.readyMs).toBeLessThan(20_000);
  expect(cost.closings.get('fleet/all')).toBeLessThan(30);
});
