// Requests that are refused, or that exclude each other, must leave a tenant the room that it has.
import { expect } from 'vitest';
import { sandboxIsBefore } from '../../scripts/kubernetes-versions.mjs';
import { MISSING_OBJECTS } from '../../shared/quota/accounting/missing-objects.ts';
import { query } from '../../shared/quota/table/store.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { deployment, pod, uniqueName } from '../support/objects.ts';
import { refusePods } from '../support/refused-elsewhere.ts';

const many = (length, make) => Promise.all(Array.from({ length }, (_, index) => make(index)));
const statuses = (attempts) => attempts.map(({ status }) => status);

const hasFailure = (cluster, namespace: string, text: string) =>
  eventually(async () => {
    const { items } = await cluster.kube.call('GET', `/api/v1/namespaces/${namespace}/events`);
    expect(items.map(({ message }) => message).join('\n')).toContain(text);
  });

test.concurrent('a Deployment that a native quota stops holds two pods of room, and a sibling gets the rest', async ({
  sandbox,
  cluster,
}) => {
  const { name, namespaces } = await cluster.createTenant({ hard: { pods: 12 } }, { namespaces: 2 });
  const [dev, prod] = namespaces;
  await cluster.create(pod(dev));
  await refusePods(cluster, dev, 1);
  await cluster.settled(name, { pods: '1' });
  await cluster.create(deployment(dev, 1));

  await hasFailure(cluster, dev, `paused by quota ${name}: it allowed 2 earlier requests for pods`);
  expect((await probeLedger(sandbox).charged(name)).pods).toBeLessThanOrEqual(3000);
  expect(statuses(await many(9, () => cluster.attempt(pod(prod))))).toEqual(Array(9).fill(201));
});

test.concurrent('a pause refuses even when the failure policy is Ignore, and Warn mode never pauses', async ({
  cluster,
}) => {
  const owner = { apiVersion: 'example.com/v1', kind: 'Runner', name: 'ci', uid: uniqueName('uid'), controller: true };
  async function thirdAttempt(spec) {
    const { namespace } = await cluster.createTenant({ hard: { pods: 5 }, ...spec });
    await refusePods(cluster, namespace);
    const attempt = (object = pod(namespace)) =>
      cluster.attempt({ ...object, metadata: { ...object.metadata, ownerReferences: [owner] } });
    await attempt();
    await attempt();
    return attempt();
  }
  const [ignoring, warning] = await Promise.all([
    thirdAttempt({ failurePolicy: 'Ignore' }),
    thirdAttempt({ mode: 'Warn' }),
  ]);
  expect(ignoring).toMatchObject({ status: 429, message: expect.stringContaining('paused by quota') });
  expect(ignoring.message).not.toMatch(/exceeded quota|cannot check/);
  expect(warning).toMatchObject({ status: 403, message: expect.stringContaining('exceeded quota: no-pods') });
});

test.concurrent("a team with one replica too many leaves the other team all of its department's room", async ({
  sandbox,
  cluster,
}) => {
  const [department, a, b] = ['department', 'a', 'b'].map(uniqueName);
  const [here, there] = await Promise.all([a, b].map((tenant) => cluster.createNamespace({ department, tenant })));
  await Promise.all([
    cluster.applyQuota(department, { namespaceSelector: { matchLabels: { department } }, hard: { pods: 20 } }),
    ...[a, b].map((team) => cluster.applyQuota(team, { hard: { pods: 10 } })),
  ]);
  await cluster.create(deployment(here, 11));
  await eventually(async () => expect(await cluster.pods(here)).toHaveLength(10));
  await hasFailure(cluster, here, `is forbidden: exceeded quota: ${a}`);

  const attempt = (namespace) => cluster.attempt(pod(namespace));
  // No hold has been checked against the cluster by now, so this room was never kept.
  expect(statuses(await many(20, () => attempt(here)))).toEqual(Array(20).fill(403));
  expect((await probeLedger(sandbox).charged(department)).pods).toBe(10_000);
  expect(statuses(await many(10, () => attempt(there)))).toEqual(Array(10).fill(201));
});

test.concurrent('a restore of pods that exist takes no room from a new one', async ({ cluster }) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 8 } });
  const pods = Array.from({ length: 5 }, () => pod(namespace));
  for (const each of pods) await cluster.create(each);
  await cluster.settled(name, { pods: '5' });
  for (const each of [...pods, ...pods]) expect(await cluster.attempt(each)).toMatchObject({ status: 409 });
  expect(statuses(await many(4, () => cluster.attempt(pod(namespace)))).sort()).toEqual([201, 201, 201, 403]);
});

test('a resize that just fits is admitted although it collides with a status write', async ({
  sandbox,
  cluster,
  skip,
}) => {
  skip(sandboxIsBefore('1.33'), 'Pods can be resized from Kubernetes 1.33');
  const { name, namespace } = await cluster.createTenant({ hard: { 'requests.cpu': 9 } });
  const running = await cluster.create(pod(namespace, { requests: { cpu: 1 } }));
  await cluster.settled(name, { 'requests.cpu': '1' });
  const path = `/api/v1/namespaces/${namespace}/pods/${running.metadata.name}`;
  const patch = (subresource, body) =>
    cluster.kube.call('PATCH', `${path}/${subresource}`, {
      body,
      contentType: 'application/strategic-merge-patch+json',
    });

  const admission = sandbox.function('admission');
  const reviews = () => admission.invocations().reduce((sum, count) => sum + count);
  const before = reviews();
  admission.pause();
  const resizing = patch('resize', { spec: { containers: [{ name: 'main', resources: { requests: { cpu: 9 } } }] } });
  await eventually(async () => expect(reviews()).toBeGreaterThan(before));
  await patch('status', { status: { message: 'written meanwhile' } });
  admission.resume();

  await resizing;
  expect(reviews() - before).toBeGreaterThanOrEqual(2);
  await cluster.settled(name, { 'requests.cpu': '9' });
});

test('with the event path stopped, a healthy Deployment still gets the room that was free', async ({
  sandbox,
  cluster,
}) => {
  const { namespace } = await cluster.createTenant({ hard: { pods: 10 } });
  await Promise.all(['events', 'audit'].map((name) => sandbox.function(name).stop()));
  await cluster.create(deployment(namespace, 10));
  await eventually(async () => expect(await cluster.pods(namespace)).toHaveLength(10));
});

test.concurrent('a client that is refused elsewhere is paused, and another with the same service account is not', async ({
  sandbox,
  cluster,
}) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 40 } });
  const metadata = { name: 'no-gpus', namespace };
  const native = await cluster.create({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata,
    spec: { hard: { 'requests.nvidia.com/gpu': 0 } },
  });
  await eventually(async () => expect((await cluster.read(native)).status.used).toBeDefined());
  const gpu = { 'nvidia.com/gpu': 1 };
  const training = () => pod(namespace, { requests: gpu, limits: gpu });
  await cluster.untilDryRunGets(403, training());

  expect(statuses(await many(5, () => cluster.attempt(training())))).toEqual(Array(5).fill(403));
  // A heartbeat has to find that the cluster lacks the last of them.
  const { store, holds } = probeLedger(sandbox);
  const [{ member, at }] = (await holds(name)).sort((a, b) => b.at - a.at);
  await eventually(async () => expect(await query(store, MISSING_OBJECTS, member)).toMatchObject([{ until: at }]));
  expect(await cluster.attempt(training())).toMatchObject({
    status: 429,
    message: expect.stringContaining('paused by quota'),
  });
  expect(statuses(await many(12, () => cluster.attempt(pod(namespace))))).toEqual(Array(12).fill(201));
});

test.concurrent("a restore that sends the mirror again leaves the allocation to the team's own ResourceQuota", async ({
  cluster,
}) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 10 }, mirror: true, allocations: 'Enforce' });
  const nativeQuota = (name, pods) => ({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name, namespace },
    spec: { hard: { pods } },
  });
  const mirror = nativeQuota(`bursar-${name}`, 10);
  await eventually(async () => expect(await cluster.read(mirror)).toBeDefined());
  expect((await cluster.attempt(mirror)).status).toBe(409);
  expect((await cluster.attempt(nativeQuota('own', 4))).status).toBe(201);
});

test('a Deployment fills its quota with no failed create although events are 3 s late', async ({
  sandbox,
  cluster,
}) => {
  const { namespace } = await cluster.createTenant({ hard: { pods: 12 } });
  sandbox.bus.delay(3000);
  await cluster.create(deployment(namespace, 12));
  await eventually(async () => expect(await cluster.pods(namespace)).toHaveLength(12), 60);
  const { items } = await cluster.kube.call('GET', `/api/v1/namespaces/${namespace}/events`);
  expect(items.filter(({ reason }) => reason === 'FailedCreate')).toEqual([]);
});
