import { expect } from 'vitest';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { namespace as namespaceObject, pod } from '../support/objects.ts';

const ON_A_NODE = { spec: { nodeName: 'node' } };

/** A tenant, with the audit off so that only events can change what is charged. */
async function tenantOnEvents(sandbox, cluster, hard = { pods: 5 }) {
  const tenant = await cluster.createTenant({ hard });
  const probe = probeLedger(sandbox);
  sandbox.function('audit').schedule.enable(false);
  await probe.closeGaps();
  const events: string[] = [];
  sandbox.bus.intercept((event) => {
    events.push(JSON.stringify(event));
    return 'deliver';
  });
  const eventsOf = ({ metadata }) => events.filter((event) => event.includes(metadata.uid)).length;
  /** The second heartbeat was begun after this call, and so follows every change that was ready to be sent. */
  const quiet = () => probe.nextHeartbeat().then(probe.nextHeartbeat);
  const remove = async (object, gracePeriodSeconds: number) =>
    cluster.kube.call('DELETE', await cluster.pathOf(object), { body: { gracePeriodSeconds } });
  return { ...tenant, probe, eventsOf, quiet, remove };
}

test('a pod that goes within its grace costs two events, and one that no quota selects costs none', async ({
  sandbox,
  cluster,
}) => {
  // Until its turn ends, a forwarder follows the namespaces of the quotas that earlier tests have deleted.
  await sandbox.function('forwarder').kill();
  const elsewhere = await cluster.createNamespace();
  const { name, namespace, eventsOf, quiet, remove } = await tenantOnEvents(sandbox, cluster);
  const pods = await Promise.all([namespace, elsewhere].map((each) => cluster.create(pod(each, ON_A_NODE))));
  await cluster.settled(name, { pods: '1' });
  for (const each of pods) await remove(each, 30);
  await quiet();
  for (const each of pods) await remove(each, 0);
  await cluster.settled(name, { pods: '0' });
  await quiet();
  expect(pods.map(eventsOf)).toEqual([2, 0]);
});

test('a forwarder that dies while it holds back a deletion loses nothing, and a relist sees no drift', async ({
  sandbox,
  cluster,
}) => {
  const { name, namespace, eventsOf, quiet, remove } = await tenantOnEvents(sandbox, cluster);
  const [stuck, slow] = await Promise.all([1, 2].map(() => cluster.create(pod(namespace, ON_A_NODE))));
  await cluster.settled(name, { pods: '2' });
  await remove(stuck, 4);
  await remove(slow, 30);
  await quiet();
  await sandbox.function('forwarder').kill();
  await cluster.settled(name, { pods: '1' });
  expect(eventsOf(stuck)).toBe(2);

  const audit = sandbox.function('audit');
  await audit.run({ relist: true });
  await eventually(() => expect(audit.log.records().findLast((record) => 'Drift' in record).Drift).toBe(0));
});

test('pods whose events were dropped are counted once a label or a selector brings them in', async ({
  sandbox,
  cluster,
}) => {
  const [relabelled, named] = await Promise.all([cluster.createNamespace(), cluster.createNamespace()]);
  const { name, quiet } = await tenantOnEvents(sandbox, cluster);
  const pods = await Promise.all([relabelled, named].map((each) => cluster.create(pod(each))));
  await quiet();
  await cluster.patch(namespaceObject(relabelled), { metadata: { labels: { tenant: name } } });
  await cluster.settled(name, { pods: '1' });
  await cluster.remove(pods[0]);
  await cluster.settled(name, { pods: '0' });

  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': named } };
  await cluster.applyQuota(name, { namespaceSelector, hard: { pods: 5 } });
  await cluster.settled(name, { pods: '1' });
  await cluster.ready(name);
  await cluster.remove(pods[1]);
  await cluster.settled(name, { pods: '0' });
});
