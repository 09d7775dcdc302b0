import { expect } from 'vitest';
import { WOKEN_ANNOTATION } from '../../shared/deployment/kubernetes-names.ts';
import { query } from '../../shared/quota/table/store.ts';
import { REFUSAL } from '../../shared/quota/waking/refusal.ts';
import { asGroup } from '../support/as-group.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { pod, tenantQuota, uniqueName } from '../support/objects.ts';
import { bursar } from '../support/test-sandbox.ts';
import { daemonSet, exhaustRetries, job, replicaSet, statefulSet } from '../support/workloads.ts';

const wasWoken = async (cluster, workload) =>
  WOKEN_ANNOTATION in ((await cluster.read(workload)).metadata.annotations ?? {});
const expectPods = (cluster, namespace, count) =>
  eventually(async () => expect(await cluster.pods(namespace)).toHaveLength(count));

function expectBlocked(cluster, quota, workloads) {
  return eventually(async () => {
    const { blocked = [], blockedCount = 0 } = await cluster.status(quota);
    const wanted = workloads.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    expect(blocked.map(({ kind, name }) => `${kind}/${name}`).sort()).toEqual(wanted.sort());
    expect(blockedCount).toBe(workloads.length);
    return blocked;
  });
}

test.concurrent('refused workloads of each kind are named, and a raised limit wakes them', async ({
  cluster,
  sandbox,
}) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 0 } });
  await cluster.create({ apiVersion: 'v1', kind: 'Node', metadata: { name, labels: { tenant: name } } });
  const workloads = [
    replicaSet(namespace, 2),
    statefulSet(namespace, 2),
    daemonSet(namespace, { spec: { nodeSelector: { tenant: name }, tolerations: [{ operator: 'Exists' }] } }),
    job(namespace),
  ];
  await Promise.all(workloads.map(cluster.create));
  await Promise.all(workloads.map((each) => exhaustRetries(cluster, each)));

  for (const entry of await expectBlocked(cluster, name, workloads)) {
    expect(entry).toMatchObject({ namespace, shortOf: { pods: '1' }, since: expect.stringMatching(/Z$/) });
  }
  await eventually(async () => {
    const { stdout } = await bursar(sandbox, ['status', '-n', namespace]);
    expect(stdout).toContain('4 workloads are waiting for room');
    expect(stdout).toMatch(new RegExp(`^Job/${workloads[3].metadata.name} +${namespace} +\\S+Z +pods=1$`, 'm'));
  });
  for (const each of workloads) expect(await wasWoken(cluster, each)).toBe(false);

  await cluster.applyQuota(name, { hard: { pods: 6 } });
  await expectPods(cluster, namespace, 6);
  for (const each of workloads.slice(0, 3)) expect((await cluster.read(each)).metadata.generation).toBe(1);
  await expectBlocked(cluster, name, []);
  const { store, record } = probeLedger(sandbox);
  await eventually(async () => expect(await query(store, REFUSAL, (await record(name)).member)).toEqual([]));
});

test.concurrent('a delete wakes only what fits, and a workload that is gone leaves the list', async ({ cluster }) => {
  const { name, namespace } = await cluster.createTenant({ hard: { 'requests.cpu': '2' } });
  const cpu = (amount) => ({ requests: { cpu: amount } });
  const [running] = await Promise.all([1, 2].map(() => cluster.create(pod(namespace, cpu('1')))));
  const [large, first, second] = ['2', '1', '1'].map((amount) => replicaSet(namespace, 1, cpu(amount)));
  const created = [];
  for (const each of [large, first, second]) {
    created.push(await cluster.create(each));
    await expectBlocked(cluster, name, created);
  }
  await Promise.all(created.map((each) => exhaustRetries(cluster, each)));

  await cluster.remove(running);
  await eventually(async () => expect((await cluster.read(first)).status.replicas).toBe(1));
  await expectBlocked(cluster, name, [large, second]);
  expect([await wasWoken(cluster, large), await wasWoken(cluster, second)]).toEqual([false, false]);

  await cluster.remove(large);
  await expectBlocked(cluster, name, [second]);
  await cluster.remove(tenantQuota(name, {}));
  await expectPods(cluster, namespace, 3);
});

test.concurrent('a workload is woken when its namespace leaves the quota', async ({ cluster }) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 0 } });
  const waiting = await cluster.create(replicaSet(namespace, 1));
  await exhaustRetries(cluster, waiting);
  await expectBlocked(cluster, name, [waiting]);
  const relabel = { metadata: { labels: { tenant: null } } };
  await cluster.patch({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, relabel);
  await expectPods(cluster, namespace, 1);
});

test.concurrent('a delete in one cluster of a fleet wakes a workload in another', async ({
  cluster,
  secondCluster,
}) => {
  const spec = { hard: { pods: 1 }, fleet: uniqueName('fleet') };
  const [here, there] = await Promise.all([cluster.createTenant(spec), secondCluster.createTenant(spec)]);
  const running = await cluster.create(pod(here.namespace));
  const waiting = await secondCluster.create(replicaSet(there.namespace, 1));
  await exhaustRetries(secondCluster, waiting);
  await expectBlocked(secondCluster, there.name, [waiting]);

  await cluster.remove(running);
  await expectPods(secondCluster, there.namespace, 1);
  await expectBlocked(secondCluster, there.name, []);
});

test.concurrent('Bursar can change nothing in a workload but its own annotation', async ({ cluster }) => {
  const namespace = await cluster.createNamespace();
  const { patch, patchStatus } = asGroup(cluster, 'bursar:events');
  const woken = { metadata: { annotations: { [WOKEN_ANNOTATION]: 'now' } } };
  const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'other', uid: 'other' };
  const suspended = job(namespace);
  suspended.spec.suspend = true;
  const nowhere = { spec: { nodeSelector: { no: 'node' } } };
  for (const workload of [
    replicaSet(namespace, 0),
    statefulSet(namespace, 0),
    daemonSet(namespace, nowhere),
    suspended,
  ]) {
    workload.metadata.annotations = { team: 'oil' };
    await cluster.create(workload);
    expect(await patchStatus(workload, woken)).toMatchObject({ status: 200 });
    expect(await patch(workload, woken)).toMatchObject({ status: 403 });
    for (const change of [
      { metadata: { annotations: { other: 'text' } } },
      { metadata: { annotations: { team: 'gas' } } },
      { metadata: { annotations: { team: null } } },
      { metadata: { labels: { other: 'text' } } },
      { metadata: { finalizers: ['example.com/other'] } },
      { metadata: { ownerReferences: [owner] } },
      { status: { conditions: [{ type: 'Other', status: 'True' }] } },
    ]) {
      expect(await patchStatus(workload, change), `${workload.kind} ${JSON.stringify(change)}`).toMatchObject({
        status: 403,
        message: expect.stringContaining('nothing in a workload but the annotation'),
      });
    }
  }
});
