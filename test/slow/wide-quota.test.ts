import { expect } from 'vitest';
import { LEASE } from '../../shared/quota/accounting/lease.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { pod } from '../support/objects.ts';

test("beside one worker's long turn, the others write none of the quota's views and still raise its mirrors", async ({
  cluster,
  sandbox,
}) => {
  await sandbox.function('audit').stop();
  const { name, namespace, namespaces } = await cluster.createTenant(
    { hard: { pods: 1 }, mirror: true },
    { namespaces: 24 },
  );
  const others = namespaces.slice(1);
  async function distinct(apiVersion, kind, objectName, pick) {
    const read = (where) => cluster.read({ apiVersion, kind, metadata: { name: objectName, namespace: where } });
    return [...new Set((await Promise.all(others.map(read))).map(({ status }) => pick(status)))];
  }
  const shown = () => distinct('bursar.dev/v1alpha1', 'AppliedTenantQuota', name, ({ used }) => used.pods);
  const offered = () => distinct('v1', 'ResourceQuota', `bursar-${name}`, ({ hard }) => hard.pods);
  await eventually(async () => expect([await shown(), await offered()]).toEqual([['0'], ['1']]));
  const only = await cluster.create(pod(namespace));
  await eventually(async () => expect([await shown(), await offered()]).toEqual([['1'], ['0']]));

  const { store } = probeLedger(sandbox);
  const job = { clusterName: cluster.name, job: `copies#${name}` };
  const lease = { ...job, version: 'another', expiresAt: Date.now() + 600_000 };
  await eventually(async () => expect(await store.put(LEASE, lease, { version: undefined })).toBe(true));
  await cluster.remove(only);
  await cluster.settled(name, { pods: '0' });
  await eventually(async () => expect(await offered()).toEqual(['1']));
  const heartbeats = sandbox.queue().consumed('Heartbeat');
  await eventually(() => expect(sandbox.queue().consumed('Heartbeat')).toBeGreaterThan(heartbeats + 2));
  expect(await shown()).toEqual(['1']);

  await store.remove(LEASE, lease);
  await eventually(async () => expect(await shown()).toEqual(['0']));
});
