import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { HEARTBEAT } from '../../shared/quota/accounting/heartbeat.ts';
import { TASK } from '../../shared/quota/accounting/tasks.ts';
import { CHECKPOINT } from '../../shared/quota/watch/checkpoint.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { pod, tenantQuota, uniqueName } from '../support/objects.ts';

const mentions = (event, text) => JSON.stringify(event.detail).includes(text);

/** A tenant at its limit, with nothing on its way. */
async function fullTenant(cluster, count) {
  const tenant = await cluster.createTenant({ hard: { pods: count } });
  const pods = await Promise.all(Array.from({ length: count }, () => cluster.create(pod(tenant.namespace))));
  await cluster.settled(tenant.name, { pods: String(count) });
  return { ...tenant, pods };
}

test('forwarder runs that overlap, or leave a pause between them, lose no change', async ({ sandbox, cluster }) => {
  const ledger = probeLedger(sandbox);
  const { name, pods } = await fullTenant(cluster, 12);
  await ledger.closeGaps();
  await sandbox.function('audit').stop();
  const identity = await ledger.record(name);
  const position = async () => (await ledger.store.get(CHECKPOINT, identity)).positions.get('pods');
  const positions = [await position()];

  const forwarder = sandbox.function('forwarder');
  const { environment } = forwarder.spec;
  const { BURSAR_TIMING } = environment;
  forwarder.schedule.enable(false);
  try {
    environment.BURSAR_TIMING = JSON.stringify({ ...JSON.parse(BURSAR_TIMING), forwarderRunSeconds: 1 });
    await forwarder.stop();
    await forwarder.start();
    const runs = [];
    for (const [index, each] of pods.slice(0, 9).entries()) {
      if (index % 3 === 0) runs.push(forwarder.run());
      await cluster.remove(each);
      await sleep(200);
      positions.push(await position());
    }
    await Promise.all(runs);
    await cluster.remove(pods[9]);
    await eventually(async () => {
      await forwarder.run();
      expect((await cluster.status(name)).used).toEqual({ pods: '2' });
    });
    positions.push(await position());
  } finally {
    environment.BURSAR_TIMING = BURSAR_TIMING;
    await forwarder.stop();
  }

  const rvs = positions.map(({ rv }) => Number(rv));
  expect(rvs).toEqual(rvs.toSorted((a, b) => a - b));
  expect(rvs.at(-1)).toBeGreaterThan(rvs[0]);
  expect(positions.at(-1).since).toBe(positions[0].since);
});

test('an entry that fails inside an HTTP 200 is sent again, however often it fails', async ({ sandbox, cluster }) => {
  const { name, pods } = await fullTenant(cluster, 2);
  await probeLedger(sandbox).closeGaps();
  await sandbox.function('audit').stop();
  const fates = [];
  sandbox.bus.intercept((event) => {
    if (event.detail.cluster !== cluster.name) return 'deliver';
    // More than one call's retries.
    const fails = mentions(event, pods[0].metadata.uid) && fates.filter((each) => each === 'fail').length < 8;
    fates.push(fails ? 'fail' : event['detail-type']);
    return fails ? 'fail' : 'deliver';
  });

  await Promise.all(pods.map(cluster.remove));
  await cluster.settled(name, { pods: '0' });
  // A heartbeat that overtook them would hide the outage. One may have been on its way when it began.
  const failures = fates.flatMap((fate, index) => (fate === 'fail' ? index : []));
  expect(failures).toHaveLength(8);
  expect(fates.slice(failures[4], failures[7])).not.toContain('Heartbeat');
  expect(sandbox.function('forwarder').log.lines().join('\n')).toContain('InternalFailure');
});

test('the audit mends what dropped events left wrong, and counts it as Drift', async ({ sandbox, cluster }) => {
  const audit = sandbox.function('audit');
  audit.schedule.enable(false);
  const { name, namespace, pods } = await fullTenant(cluster, 3);
  await probeLedger(sandbox).closeGaps();
  const dropped = [];
  sandbox.bus.intercept((event) => (mentions(event, namespace) && dropped.push(event) ? 'drop' : 'deliver'));

  for (const each of pods.slice(1)) {
    await cluster.remove(each);
    await eventually(() => expect(dropped.some((event) => mentions(event, each.metadata.uid))).toBe(true));
  }
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 403 });
  expect(await audit.run({ relist: true })).toMatchObject({ drift: 2 });
  await eventually(() => expect(audit.log.records()).toContainEqual(expect.objectContaining({ Drift: 2 })));
  await cluster.settled(name, { pods: '1' });
  expect(await audit.run({ relist: true })).toMatchObject({ drift: 0 });
});

test('poison events reach the dead letters, and the rest of their batch goes through', async ({ sandbox, cluster }) => {
  const ledger = probeLedger(sandbox);
  const { name, namespace, pods } = await fullTenant(cluster, 2);
  await ledger.closeGaps();
  await sandbox.function('audit').stop();
  const withheld = [];
  sandbox.bus.intercept((event) => (mentions(event, namespace) && withheld.push(event) ? 'drop' : 'deliver'));
  await cluster.remove(pods[0]);
  const sound = await eventually(
    () => withheld.find((event) => mentions(event, pods[0].metadata.uid)) ?? expect.fail(),
  );

  const [change] = sound.detail.namespaces.find((each) => each.name === namespace).objects;
  // It reads well, in the same namespace as the sound one, but the table takes no number this long.
  const unstorable = { name: namespace, objects: [{ ...change, uid: 'poison', rv: '9'.repeat(38) }] };
  const poisons = [
    { ...sound, id: 'unreadable', detail: { ...sound.detail, format: 999 } },
    { ...sound, id: 'unstorable', detail: { ...sound.detail, namespaces: [unstorable] } },
  ];
  // Were its time believed, every later heartbeat would be ignored as old.
  const detail = { ...sound.detail, sentAt: Date.now() + 3600_000, unwatched: [] };
  const early = { ...sound, id: 'early', 'detail-type': 'Heartbeat', detail };
  const batch = [poisons[0], sound, poisons[1], early];
  const Records = batch.map((event) => ({ messageId: event.id, body: JSON.stringify(event) }));
  expect(await sandbox.function('events').run({ Records })).toEqual({
    batchItemFailures: [{ itemIdentifier: 'unreadable' }, { itemIdentifier: 'unstorable' }],
  });
  await cluster.settled(name, { pods: '1' });

  for (const event of batch) sandbox.bus.put(event);
  const deadIds = () =>
    sandbox
      .queue()
      .deadLetters()
      .map(({ body }) => JSON.parse(body).id);
  await eventually(() => expect(deadIds().sort()).toEqual(['unreadable', 'unstorable']));
  expect((await ledger.store.get(HEARTBEAT, { clusterName: cluster.name })).sentAt).toBeLessThanOrEqual(Date.now());
});

test('an emptied table admits nothing past a limit, and is rebuilt with no human step', async ({
  sandbox,
  cluster,
}) => {
  const audit = sandbox.function('audit');
  audit.schedule.enable(false);
  const { name, namespace, pods } = await fullTenant(cluster, 3);
  const ledger = probeLedger(sandbox);
  await ledger.closeGaps();
  const writers = ['forwarder', 'events', 'audit'].map((each) => sandbox.function(each));
  for (const writer of writers) writer.pause();
  await sandbox.dynamodb.emptyTable();

  await cluster.remove(pods[0]);
  expect(await cluster.attempt(pod(namespace))).toMatchObject({
    status: 429,
    message: expect.stringContaining(`Bursar cannot check the quota ${name}`),
  });
  for (const writer of writers) writer.resume();
  await cluster.settled(name, { pods: '2' });
  await eventually(() => cluster.create(pod(namespace)));
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 403 });

  // Other files expect the offerings, and the second cluster's items, to be there.
  const others = sandbox.functions.filter((each) => ['offerings', 'audit'].includes(each.name) && each !== audit);
  await Promise.all(others.map((each) => each.run()));
});

test("a deleted quota's webhook and items are removed, and so is a meter that recorded nothing", async ({
  sandbox,
  cluster,
}) => {
  const ledger = probeLedger(sandbox);
  const name = uniqueName('gone');
  const { namespace } = await cluster.createTenant({ hard: { pods: 1 }, mode: 'Warn' }, { name });
  await Promise.all([pod(namespace), pod(namespace)].map(cluster.create));
  await cluster.settled(name, { pods: '2' });
  const { member } = await ledger.record(name);
  const kindsLeft = async () => (await ledger.keysWith(member)).map((key) => key.split('#')[0]).sort();
  expect(await kindsLeft()).toEqual(['ledger', 'subtotal', 'warning']);

  // With no garbage collector to take the webhook, Bursar must.
  expect(await cluster.kubectl(['delete', 'tq', name, '--cascade=orphan'])).toMatchObject({ code: 0 });
  await eventually(async () => expect(await ledger.record(name)).toBeUndefined());
  await sandbox.function('audit').run({ relist: true });
  const webhook = `/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/bursar-${name}`;
  expect(await cluster.kube.get(webhook)).toBeUndefined();
  expect(await cluster.read(tenantQuota(name, {}))).toBeUndefined();
  expect(await kindsLeft()).toEqual(['former', 'ledger', 'subtotal', 'task']);

  // The empty ledger is kept for 15 minutes, and the rest until the meter has recorded it, so bring their ends forward.
  await ledger.ageDeletedQuotas();
  await sandbox.function('audit').run({ relist: true });
  const task = await ledger.store.get(TASK, { clusterName: cluster.name, work: { kind: 'ledger', ledger: member } });
  await ledger.store.put(TASK, { ...task, dueAt: 0 });
  await eventually(async () => expect(await kindsLeft()).toEqual([]));
  // Its pods never had a node, so there is no spending to keep.
  expect(await ledger.keysWith(name)).toEqual([]);
});
