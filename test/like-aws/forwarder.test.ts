import { expect } from 'vitest';
import { LEASE } from '../../shared/quota/accounting/lease.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { pod } from '../support/objects.ts';

test('a dead forwarder is replaced by its schedule, whose other runs end at once', async ({ sandbox, cluster }) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 1 } });
  const created = await cluster.create(pod(namespace));
  await cluster.settled(name, { pods: '1' });
  const forwarder = sandbox.function('forwarder');
  const holder = async () =>
    (await probeLedger(sandbox).store.get(LEASE, { clusterName: cluster.name, job: 'forwarder' })).version;
  const before = await holder();
  await forwarder.run();
  expect(await holder()).toBe(before);

  await forwarder.kill();
  await cluster.remove(created);
  await cluster.settled(name, { pods: '0' });
  await eventually(async () => expect(await holder()).not.toBe(before));
});
