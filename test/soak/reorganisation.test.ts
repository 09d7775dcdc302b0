import { expect, onTestFinished, test } from 'vitest';
import { API_VERSION } from '../../shared/deployment/kubernetes-names.ts';
import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { pod, tenantQuota } from '../support/objects.ts';
import { type TestCluster, withBuilders } from '../support/test-cluster.ts';
import { startTestSandbox } from '../support/test-sandbox.ts';
import { DEFAULT_TIMINGS } from './settings.ts';

const TEAMS = Array.from({ length: 60 }, (_, index) => `team-${index}`);
const DEPARTMENTS = Array.from({ length: 5 }, (_, index) => `department-${index}`);
const PATIENCE = { timeout: 10 * 60_000, interval: 2000 };

/** The quotas that are not Ready at their current generation. */
async function unready(cluster: TestCluster): Promise<string[]> {
  const quotas = await cluster.kube.list(`/apis/${API_VERSION}/tenantquotas`);
  return quotas.flatMap(({ metadata, status }) => {
    const ready = status?.conditions?.find(({ type }) => type === 'Ready');
    const isReady = ready?.status === 'True' && ready.observedGeneration === metadata.generation;
    return isReady ? [] : `${cluster.name}/${metadata.name}`;
  });
}

async function createTeams(cluster: TestCluster): Promise<void> {
  await mapConcurrently(TEAMS, async (name) => {
    await cluster.create(pod(await cluster.createNamespace({ tenant: name }, name)));
    await cluster.apply(tenantQuota(name, { hard: { pods: 10 } }));
  });
}

/** Every quota also joins a fleet with its namesake in the other cluster. */
async function reorganise(cluster: TestCluster): Promise<void> {
  const parentOf = (name: string, pods: number, parent?: string) =>
    tenantQuota(name, { namespaceSelector: undefined, hard: { pods }, fleet: name, parent });
  const quotas = [
    parentOf('root', 2 * TEAMS.length + 1),
    ...DEPARTMENTS.map((name) => parentOf(name, 100, 'root')),
    ...TEAMS.map((name, index) =>
      tenantQuota(name, { hard: { pods: 10 }, fleet: name, parent: DEPARTMENTS[index % DEPARTMENTS.length] }),
    ),
  ];
  await mapConcurrently(quotas, (quota) => cluster.apply(quota));
}

test('60 live teams in 2 clusters join departments, a root and fleets at once, with no dead letter', async () => {
  const sandbox = await startTestSandbox('soak-reorganisation', { ...DEFAULT_TIMINGS, clusters: 2 });
  onTestFinished(() => sandbox.stop());
  const clusters = sandbox.clusters.map(withBuilders);
  async function untilReady(what: string, apply: (cluster: TestCluster) => Promise<void>): Promise<void> {
    const start = Date.now();
    await Promise.all(clusters.map(apply));
    await expect.poll(async () => (await Promise.all(clusters.map(unready))).flat(), PATIENCE).toEqual([]);
    console.log(`${what}: all Ready after ${Math.round((Date.now() - start) / 1000)} s`);
  }

  await untilReady('The teams', createTeams);
  await untilReady('The reorganisation', reorganise);

  // The root has counted one pod of every team in both clusters, and so has room for one more.
  const [east, west] = clusters;
  expect(await east.attempt(pod(TEAMS[0]))).toMatchObject({ status: 201 });
  expect((await west.attempt(pod(TEAMS[1]))).message).toContain('exceeded quota: root');

  for (const { name } of clusters) expect(sandbox.queue(name).deadLetters()).toEqual([]);
  // An event that failed would still be hidden in its queue, minutes away from the dead letters.
  const logs = sandbox.functions.flatMap(({ log }) => log.lines());
  expect(logs.filter((line) => /was not updated|was not recounted|changed under/.test(line))).toEqual([]);
});
