import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { OBSERVED_OBJECT } from '../../shared/quota/ledger/observed-objects.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { pod } from '../support/objects.ts';

// These disturb a whole control plane, so they use the second cluster, and the last of them leaves it new.

const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

async function fill(cluster, { name, namespace }, count) {
  const pods = await Promise.all(Array.from({ length: count }, () => cluster.create(pod(namespace))));
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 403 });
  await cluster.settled(name, { pods: String((await cluster.pods(namespace)).length) });
  return pods;
}

test('with the AWS side gone, the documented removal needs only kubectl and leaves no webhook', async ({
  sandbox,
  secondCluster: cluster,
}) => {
  const { namespace } = await cluster.createTenant({ hard: { pods: 5 }, mirror: true });
  const gone = sandbox.functions.filter((each) => (each.cluster ?? cluster.name) === cluster.name);
  await Promise.all(gone.map((each) => each.stop()));
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 500 });

  const guide = readFileSync(new URL('../../docs/install.md', import.meta.url), 'utf8');
  const [, command] = /### With kubectl alone[^`]*```sh\nkubectl (.+)\n/.exec(guide);
  try {
    expect(await cluster.kubectl(command.split(' '))).toMatchObject({ code: 0 });
    const kinds = [WEBHOOKS, WEBHOOKS.replace('validating', 'mutating'), '/api/v1/resourcequotas'];
    for (const kind of kinds) await eventually(async () => expect(await cluster.kube.list(kind), kind).toEqual([]), 60);
    await eventually(() => cluster.create(pod(namespace)));
  } finally {
    await cluster.start();
  }
});

test('a new epoch on kube-system has the cluster counted afresh', async ({ sandbox, secondCluster: cluster }) => {
  const ledger = probeLedger(sandbox, cluster.name);
  const tenant = await cluster.createTenant({ hard: { pods: 2 } });
  const [kept, lost] = await fill(cluster, tenant, 2);
  await ledger.closeGaps();
  const before = await ledger.record(tenant.name);
  // As after a restore: the table knows of the pod at an `rv` that the cluster has yet to reach.
  const object = await ledger.store.get(OBSERVED_OBJECT, { ...before, ...lost.metadata, resource: 'pods' });
  await ledger.store.put(OBSERVED_OBJECT, { ...object, rv: 10n ** 12n });
  await cluster.remove(lost);
  await sandbox.function('audit', cluster.name).run({ relist: true });
  expect((await cluster.status(tenant.name)).used).toEqual({ pods: '2' });

  await cluster.kubectl(['annotate', 'namespace', 'kube-system', `bursar.dev/epoch=${Date.now()}`, '--overwrite']);
  await cluster.settled(tenant.name, { pods: '1' });
  await cluster.remove(kept);
  await cluster.settled(tenant.name, { pods: '0' });
  await fill(cluster, tenant, 2);
  await ledger.ageDeletedQuotas();
  await sandbox.function('audit', cluster.name).run({ relist: true });
  expect(await ledger.keysWith(before.cluster)).toEqual([]);
});

test('a stopped forwarder shows as Stale, and a relist makes up for its expired checkpoint', async ({
  sandbox,
  secondCluster: cluster,
}) => {
  const [forwarder, audit] = ['forwarder', 'audit'].map((name) => sandbox.function(name, cluster.name));
  audit.schedule.enable(false);
  const tenant = await cluster.createTenant({ hard: { pods: 3 } });
  const pods = await fill(cluster, tenant, 3);
  await probeLedger(sandbox, cluster.name).closeGaps();
  const stale = async () => (await cluster.status(tenant.name)).condition('Stale');
  expect(await stale()).toMatchObject({ status: 'False' });

  await forwarder.stop();
  await eventually(async () => {
    await audit.run();
    expect(await stale()).toMatchObject({ status: 'True', reason: 'NoHeartbeat' });
  });
  await Promise.all(pods.slice(1).map(cluster.remove));
  // An API server that has just started can replay nothing from before.
  await cluster.apiServer.kill();
  await cluster.apiServer.start();
  expect((await cluster.status(tenant.name)).used).toEqual({ pods: '3' });

  sandbox.bus.clear();
  await forwarder.start();
  await cluster.settled(tenant.name, { pods: '1' });
  await eventually(async () => expect(await stale()).toMatchObject({ status: 'False' }));
  const gaps = sandbox.bus.events().filter((event) => event['detail-type'] === 'Gap');
  expect(gaps.flatMap(({ detail }) => detail.resources)).toContain('pods');
});

test("a cluster rebuilt under the same name starts from nothing, and the old one's items go", async ({
  sandbox,
  secondCluster: cluster,
}) => {
  const ledger = probeLedger(sandbox, cluster.name);
  const [old, forgotten] = await Promise.all([1, 2].map(() => cluster.createTenant({ hard: { pods: 2 } })));
  await Promise.all([old, forgotten].map((tenant) => fill(cluster, tenant, 2)));
  const { cluster: oldId } = await ledger.record(old.name);
  expect(await ledger.keysWith(oldId)).not.toEqual([]);

  await cluster.rebuild();
  await cluster.createNamespace(old.labels, old.namespace);
  expect((await cluster.applyQuota(old.name, { hard: { pods: 2 } })).used).toEqual({ pods: '0' });
  const [first] = await fill(cluster, old, 2);
  await cluster.remove(first);
  await cluster.settled(old.name, { pods: '1' });

  await eventually(async () => expect(await ledger.record(forgotten.name)).toBeUndefined());
  await ledger.ageDeletedQuotas();
  await sandbox.function('audit', cluster.name).run({ relist: true });
  expect(await ledger.keysWith(oldId)).toEqual([]);
});
