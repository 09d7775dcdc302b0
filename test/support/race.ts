import { expect } from 'vitest';
import { pod } from './objects.ts';
import type { TestCluster } from './test-cluster.ts';

/** Asks for 100 pods in 4 namespaces of a new quota of 10, and expects exactly 10 to be admitted. */
export async function expectRaceHolds(cluster: TestCluster) {
  const tenant = await cluster.createTenant({ hard: { pods: 10 } }, { namespaces: 4 });
  const create = (_, index) => cluster.attempt(pod(tenant.namespaces[index % 4]));
  const attempts = await Promise.all(Array.from({ length: 100 }, create));
  const refused = attempts.filter(({ status }) => status !== 201);
  expect(refused.filter(({ message }) => !message.includes(`exceeded quota: ${tenant.name}`))).toEqual([]);
  expect(await cluster.pods(...tenant.namespaces)).toHaveLength(10);
  await cluster.settled(tenant.name, { pods: '10' });
  return tenant;
}
