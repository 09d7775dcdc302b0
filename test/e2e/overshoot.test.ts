import pMap from 'p-map';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { HOLD } from '../../shared/quota/ledger/holds.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { fromRow } from '../../shared/quota/table/rows.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { deployment, namespace, pod, uniqueName } from '../support/objects.ts';

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

function tally(attempts) {
  const counts = {};
  for (const { status } of attempts) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

async function expectTenPodsAndARefusal(cluster, quota, deployments) {
  const namespaces = deployments.map(({ metadata }) => metadata.namespace);
  await cluster.settled(quota, { pods: '10' });
  await eventually(async () => {
    const stored = await Promise.all(deployments.map(cluster.read));
    const failures = stored.flatMap(({ status }) => status.conditions.filter(({ type }) => type === 'ReplicaFailure'));
    expect(failures[0]?.message).toContain(`exceeded quota: ${quota}`);
  });
  // Nothing deletes a pod here, so there were never more than there are now.
  expect(await cluster.pods(...namespaces)).toHaveLength(10);
}

test('100 concurrent creates over 4 just-created namespaces admit exactly 10, in each of 20 rounds', async ({
  sandbox,
  cluster,
}) => {
  const admission = sandbox.function('admission');
  const before = admission.invocations();
  const quotas = Array.from({ length: 20 }, () => uniqueName('round'));
  await Promise.all(quotas.map((name) => cluster.applyQuota(name, { hard: { pods: 10 } })));
  await cluster.untilTidy();

  const created = [];
  for (const name of quotas) {
    const namespaces = await times(4, () => cluster.createNamespace({ tenant: name }));
    created.push(...namespaces);
    const attempts = await times(100, (index) => cluster.attempt(pod(namespaces[index % 4])));
    expect(tally(attempts)).toEqual({ 201: 10, 403: 90 });
    expect(await cluster.pods(...namespaces)).toHaveLength(10);
  }

  const served = admission.invocations().map((count, index) => count - before[index]);
  expect(served.filter((count) => count >= 100).length).toBeGreaterThanOrEqual(2);
  for (const name of quotas) await cluster.settled(name, { pods: '10' });
  for (const each of created) await cluster.discard(each);
});

test('two Deployments scaled to 6 at once get 10 pods, and the refusal shows as ReplicaFailure', async ({
  cluster,
}) => {
  const { name, namespaces } = await cluster.createTenant({ hard: { pods: 10 } }, { namespaces: 2 });
  const deployments = await Promise.all(namespaces.map((each) => cluster.create(deployment(each, 0))));
  await Promise.all(deployments.map((each) => cluster.patch(each, { spec: { replicas: 6 } })));
  await expectTenPodsAndARefusal(cluster, name, deployments);
});

test('the limit holds when one kubectl apply creates the namespaces and the Deployments', async ({ cluster }) => {
  const name = uniqueName('tenant');
  await cluster.applyQuota(name, { hard: { pods: 10 } });
  const namespaces = ['a', 'b'].map((each) => cluster.track(namespace(`${name}-${each}`, { tenant: name })));
  const deployments = namespaces.map(({ metadata }) => deployment(metadata.name, 6));
  const manifests = [...namespaces, ...deployments].map((each) => stringify(each)).join('---\n');
  expect(await cluster.kubectl(['apply', '-f', '-'], manifests)).toMatchObject({ code: 0 });
  await expectTenPodsAndARefusal(cluster, name, deployments);
});

test('200 parallel creates that fit exactly all pass, and number 201 is refused', async ({ cluster }) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 200 } });
  await cluster.untilTidy();
  expect(tally(await times(200, () => cluster.attempt(pod(namespace))))).toEqual({ 201: 200 });
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 403 });
  await cluster.settled(name, { pods: '200' });
});

test("a denial is 403 Forbidden, in the words of Kubernetes' own", async ({ cluster }) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 1 } });
  await cluster.create(pod(namespace));
  await cluster.settled(name, { pods: '1' });
  const { code, stderr } = await cluster.kubectl(['create', '-f', '-'], JSON.stringify(pod(namespace)));
  expect(code).toBe(1);
  // kubectl prints the Status object's reason in brackets.
  expect(stderr).toContain('Error from server (Forbidden)');
  expect(stderr).toContain(`exceeded quota: ${name}, requested: pods=1, used: pods=1, limited: pods=1`);
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 403 });
});

test('1,000 creates against a full quota leave no hold, charge nothing and spare another tenant', async ({
  sandbox,
  cluster,
}) => {
  const [full, other] = await Promise.all([2, 20].map((pods) => cluster.createTenant({ hard: { pods } })));
  await times(2, () => cluster.create(pod(full.namespace)));
  await cluster.settled(full.name, { pods: '2' });
  const stored = async (kind) => {
    const rows = (await sandbox.dynamodb.items()).filter(({ pk }) => pk.S.startsWith(`${kind.prefix}#`));
    return rows.map((row) => fromRow(kind, row));
  };
  const charged = async () => {
    const ledger = (await stored(LEDGER)).find(({ members }) => members.some(({ quota }) => quota === full.name));
    return ledger.counters.map((counter) => counter.charged);
  };
  const before = await charged();

  const [refused, admitted] = await Promise.all([
    pMap(Array(1000).fill(full.namespace), (each) => cluster.attempt(pod(each)), { concurrency: 32 }),
    pMap(Array(20).fill(other.namespace), (each) => cluster.attempt(pod(each)), { concurrency: 1 }),
  ]);
  expect(tally(refused)).toEqual({ 403: 1000 });
  expect(tally(admitted)).toEqual({ 201: 20 });
  expect((await stored(HOLD)).filter((hold) => hold.namespace === full.namespace)).toEqual([]);
  expect(before).toEqual([expect.any(BigInt)]);
  expect(await charged()).toEqual(before);
});

test('a dry run gets the real answer and takes no room', async ({ cluster }) => {
  const { namespace } = await cluster.createTenant({ hard: { pods: 1 } });
  const dryRun = () =>
    cluster.kube.call('POST', `/api/v1/namespaces/${namespace}/pods`, {
      body: pod(namespace),
      query: { dryRun: 'All' },
    });
  await times(3, dryRun);
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 201 });
  await expect(dryRun()).rejects.toThrow('exceeded quota');
});

test('a quota over namespaces that already have pods has counted them when it turns Ready', async ({ cluster }) => {
  const name = uniqueName('tenant');
  const namespaces = await times(2, () => cluster.createNamespace({ tenant: name }));
  await times(5, (index) => cluster.create(pod(namespaces[index % 2], { requests: { cpu: '100m' } })));

  const firstReady = await cluster.applyQuota(name, { hard: { pods: 6, 'requests.cpu': '1' } });
  expect(firstReady.used).toEqual({ pods: '5', 'requests.cpu': '500m' });
  const attempts = await times(4, () => cluster.attempt(pod(namespaces[0], { requests: { cpu: '100m' } })));
  expect(tally(attempts)).toEqual({ 201: 1, 403: 3 });
});

test('deleting a pod frees its room with no audit, and the status follows', async ({ sandbox, cluster }) => {
  await sandbox.function('audit').stop();
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 2 } });
  const [first, second] = await times(2, () => cluster.create(pod(namespace)));
  await cluster.settled(name, { pods: '2' });
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 403 });

  await cluster.remove(first);
  await eventually(async () => expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 201 }));
  await cluster.remove(second);
  expect((await cluster.settled(name, { pods: '1' })).available).toEqual({ pods: '1' });
});
