import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { sandboxIsBefore } from '../../scripts/kubernetes-versions.mjs';
import { eventually } from '../support/eventually.ts';
import { GPU } from '../support/nodes.ts';
import { type PodOptions, pod } from '../support/objects.ts';
import { type TestCluster, withBuilders } from '../support/test-cluster.ts';
import { bursar, startTestSandbox } from '../support/test-sandbox.ts';
import { job } from '../support/workloads.ts';

let sandbox: Sandbox;
let cluster: TestCluster;
let namespace: string;
let orphans: object[];

beforeAll(async () => {
  sandbox = await startTestSandbox('nodes', { nodes: true });
  cluster = withBuilders(sandbox.clusters[0]);
  namespace = await cluster.createNamespace();
  // The pod collector takes about a minute, which passes while the other tests run.
  orphans = await loseTwoNodes();
});
afterAll(() => sandbox?.stop());

type Script = Record<string, string | number>;
const annotationsOf = (script: Script) =>
  Object.fromEntries(Object.entries(script).map(([key, value]) => [`sandbox.bursar.dev/${key}`, String(value)]));

/** Its finalizer keeps the pod's last status readable after a deletion. */
function createPod(script: Script, options: PodOptions = {}, where = namespace) {
  const { metadata, ...rest } = pod(where, { ...options, spec: { restartPolicy: 'Never', ...options.spec } });
  const finalizers = ['example.com/keep'];
  return cluster.create({ ...rest, metadata: { ...metadata, finalizers, annotations: annotationsOf(script) } });
}

const untilStatus = (created, status: object, seconds?: number) =>
  eventually(async () => {
    const current = await cluster.read(created);
    expect(current.status).toMatchObject(status);
    return current;
  }, seconds);
const runningPod = async (script: Script, options?: PodOptions) =>
  untilStatus(await createPod(script, options), { phase: 'Running' });
const exited = (exitCode: number) => ({ state: { terminated: { exitCode, finishedAt: expect.any(String) } } });
const RUNNING = { state: { running: { startedAt: expect.any(String) } } };
const condition = (fields: object) => expect.arrayContaining([expect.objectContaining(fields)]);
const secondsBetween = (from: string, to: string) => (Date.parse(to) - Date.parse(from)) / 1000;
const endOf = ({ status }) => status.containerStatuses[0].state.terminated;
const kubectl = async (...args: string[]) =>
  expect(await cluster.kubectl(['-n', namespace, ...args])).toMatchObject({ code: 0 });
const INIT = { name: 'init', image: 'pause' };

/** One is lost as a test does it, and one as a person does. Gives the pods that ran on them. */
async function loseTwoNodes() {
  const names = ['lost', 'deleted'];
  for (const name of names) await cluster.nodes.add({ name, like: 'managed-group' });
  const pods = await Promise.all(names.map((nodeName) => runningPod({}, { spec: { nodeName } })));
  await kubectl('delete', 'node', 'deleted');
  await cluster.nodes.lose('lost');
  return pods;
}

test('a Job of 6 pods under a quota of 2 that waits runs to its end, and is metered', async () => {
  const tenant = await cluster.createTenant({ hard: { pods: 2 }, whenFull: 'Wait' });
  const { spec, ...rest } = job(tenant.namespace, { requests: { cpu: 6 } });
  spec.template.metadata.annotations = annotationsOf({ 'run-seconds': 2 });
  const created = await cluster.create({ ...rest, spec: { ...spec, parallelism: 6, completions: 6 } });
  const { status } = await untilStatus(created, { succeeded: 6, conditions: condition({ type: 'Complete' }) }, 90);
  expect(status.failed).toBeUndefined();

  const pods = await cluster.pods(tenant.namespace);
  const runs = pods.map(endOf);
  const runningAt = (time: string) =>
    runs.filter(({ startedAt, finishedAt }) => startedAt <= time && time < finishedAt);
  expect(Math.max(...runs.map(({ startedAt }) => runningAt(startedAt).length))).toBeLessThanOrEqual(2);

  // The meter runs from a pod's binding. A status gives that and the end to the second, so each pod may be a second out.
  const boundAt = ({ status }) => status.conditions.find(({ type }) => type === 'PodScheduled').lastTransitionTime;
  const seconds = pods.reduce((sum, each) => sum + secondsBetween(boundAt(each), endOf(each).finishedAt), 0);
  expect(seconds).toBeGreaterThanOrEqual(12);
  await cluster.settled(tenant.name, { pods: '0' });
  const { rows } = JSON.parse((await bursar(sandbox, ['report', tenant.name, '-o', 'json'])).stdout);
  expect(rows).toHaveLength(1);
  expect(Math.abs((Number(rows[0].hours['requests.cpu']) * 3600) / 6 - seconds)).toBeLessThan(6.1);
  expect(Number(rows[0].dollars)).toBeGreaterThan(0);
  expect(Number(rows[0].unpricedPodHours)).toBe(0);
});

test('the scheduler finds each kind of node by its EKS labels, and each has a price', async () => {
  const tenant = await cluster.createTenant({ hard: { pods: 9 } });
  const onGpu = (model: string) => ({
    limits: { [GPU]: 1 },
    spec: { nodeSelector: { 'karpenter.k8s.aws/instance-gpu-name': model } },
  });
  const on = (nodeSelector: object) => ({ requests: { cpu: 1 }, spec: { nodeSelector } });
  const wanted = {
    'auto-mode': on({ 'eks.amazonaws.com/compute-type': 'auto', 'eks.amazonaws.com/instance-family': 'c5' }),
    karpenter: on({ 'karpenter.sh/capacity-type': 'on-demand', 'node.kubernetes.io/instance-type': 'm5.4xlarge' }),
    'karpenter-a10g': onGpu('a10g'),
    'karpenter-h100': onGpu('h100'),
    'karpenter-spot': on({ 'karpenter.sh/capacity-type': 'spot' }),
    'managed-group': on({ 'eks.amazonaws.com/capacityType': 'ON_DEMAND' }),
  };
  expect(cluster.nodes.list().map(({ name }) => name)).toEqual(Object.keys(wanted));
  for (const [name, options] of Object.entries(wanted)) {
    const { spec } = await untilStatus(await createPod({}, options, tenant.namespace), { phase: 'Running' });
    expect(spec.nodeName).toBe(name);
  }
  await cluster.settled(tenant.name, { pods: '6' });
  await eventually(async () => {
    const { showback } = await cluster.status(tenant.name);
    // An H100 is $1.28 of its node's price, an A10G $0.51, and the four vCPUs $0.11.
    expect(Number(showback.estimatedDollarsPerHour)).toBeCloseTo(1.91, 1);
    expect(showback.unpricedPods ?? 0).toBe(0);
  });
});

test('a pod that fits no node waits until one is added', async () => {
  const created = await createPod({}, { limits: { [GPU]: 8 }, spec: { nodeSelector: { pool: 'new' } } });
  await untilStatus(created, { conditions: condition({ reason: 'Unschedulable' }) });
  await expect(cluster.nodes.add({ name: 'new', like: 'h200' })).rejects.toThrow('There are: karpenter, ');
  const added = await cluster.nodes.add({ name: 'new', like: 'karpenter-h100', labels: { pool: 'new' } });
  expect(added.allocatable[GPU]).toBe('8');
  await untilStatus(created, { phase: 'Running' });
});

test('init containers run first, and a sidecar runs until the main container has succeeded', async () => {
  const initContainers = [{ name: 'sidecar', image: 'pause', restartPolicy: 'Always' }, INIT];
  const created = await createPod({ 'init-seconds': 900, 'run-seconds': 900 }, { spec: { initContainers } });
  const annotate = (script: Script) => cluster.patch(created, { metadata: { annotations: annotationsOf(script) } });
  await untilStatus(created, {
    phase: 'Pending',
    conditions: condition({ type: 'Initialized', status: 'False' }),
    initContainerStatuses: [RUNNING, RUNNING],
    containerStatuses: [{ state: { waiting: { reason: 'PodInitializing' } } }],
  });
  await annotate({ 'init-seconds': 0 });
  await untilStatus(created, {
    phase: 'Running',
    conditions: condition({ type: 'Ready', status: 'True' }),
    initContainerStatuses: [RUNNING, exited(0)],
    containerStatuses: [RUNNING],
  });
  await annotate({ 'run-seconds': 0 });
  await untilStatus(created, {
    phase: 'Succeeded',
    conditions: condition({ type: 'Ready', status: 'False', reason: 'PodCompleted' }),
    initContainerStatuses: [exited(0), exited(0)],
    containerStatuses: [exited(0)],
  });
});

test('a pod that is deleted during an init container fails, and its main container never starts', async () => {
  const created = await createPod({ 'init-seconds': 900 }, { spec: { initContainers: [INIT] } });
  await untilStatus(created, { initContainerStatuses: [RUNNING] });
  await kubectl('delete', 'pod', created.metadata.name, '--wait=false');
  await untilStatus(created, {
    phase: 'Failed',
    conditions: condition({ type: 'Initialized', status: 'False' }),
    initContainerStatuses: [exited(143)],
    containerStatuses: [{ state: { waiting: { reason: 'PodInitializing' } } }],
  });
});

test('a pod fails with the exit code that it names', async () => {
  const created = await createPod({ 'run-seconds': 1, 'exit-code': 3 });
  const ended = await untilStatus(created, { phase: 'Failed', containerStatuses: [exited(3)] });
  expect(secondsBetween(endOf(ended).startedAt, endOf(ended).finishedAt)).toBeGreaterThanOrEqual(1);
});

test('a pod past its deadline runs on for its grace, and is then killed', async () => {
  const spec = { activeDeadlineSeconds: 1, terminationGracePeriodSeconds: 2 };
  const created = await createPod({ 'stop-seconds': 900 }, { spec });
  const ended = await untilStatus(created, { phase: 'Failed' });
  expect(ended.status).toMatchObject({ reason: 'DeadlineExceeded', containerStatuses: [exited(137)] });
  expect(secondsBetween(ended.status.startTime, endOf(ended).finishedAt)).toBeGreaterThanOrEqual(3);
});

test.each([
  ['a server stops cleanly', { 'stop-seconds': 1 }, 900, 'Succeeded', 0],
  ['unfinished work fails', { 'stop-seconds': 1, 'run-seconds': 900 }, 900, 'Failed', 143],
  ['a slow container is killed when the grace ends', { 'stop-seconds': 900 }, 1, 'Failed', 137],
])('when a pod is deleted, %s', async (_, script, gracePeriodSeconds, phase, exitCode) => {
  const created = await runningPod(script);
  const { metadata } = await cluster.kube.call('DELETE', await cluster.pathOf(created), {
    body: { gracePeriodSeconds },
  });
  const ended = await untilStatus(created, { phase, containerStatuses: [exited(exitCode)] });
  const tookSeconds = secondsBetween(metadata.deletionTimestamp, endOf(ended).finishedAt) + gracePeriodSeconds;
  expect(tookSeconds).toBeGreaterThanOrEqual(1);
  await cluster.patch(created, { metadata: { finalizers: null } });
  await eventually(async () => expect(await cluster.read(created)).toBeUndefined());
});

test('an evicted pod has a container whose status is unknown, with no time of its end', async () => {
  const pods = await Promise.all([1, 2].map(() => runningPod({}, { spec: { initContainers: [INIT] } })));
  const [first, second] = pods.map(({ metadata }) => metadata.name);
  expect(await cluster.nodes.evict(namespace, first)).toBe(true);
  await kubectl('annotate', 'pod', second, 'sandbox.bursar.dev/evict=true');
  for (const each of pods) {
    const evicted = await untilStatus(each, {
      phase: 'Failed',
      reason: 'Evicted',
      conditions: condition({ type: 'DisruptionTarget', reason: 'TerminationByKubelet' }),
      initContainerStatuses: [exited(0)],
    });
    expect(endOf(evicted)).toMatchObject({ reason: 'ContainerStatusUnknown', exitCode: 137, finishedAt: null });
    expect(evicted.metadata.deletionTimestamp).toBeUndefined();
  }
  expect(await cluster.nodes.evict(namespace, first)).toBe(false);
});

test('a resize shows in the status, and restarts nothing', async ({ skip }) => {
  skip(sandboxIsBefore('1.33'), 'Pods can be resized from Kubernetes 1.33');
  const created = await runningPod({}, { requests: { cpu: 1 } });
  const resources = { requests: { cpu: '2' } };
  await cluster.patch(created, { spec: { containers: [{ name: 'main', resources }] } }, 'resize');
  const [{ state }] = created.status.containerStatuses;
  await untilStatus(created, { containerStatuses: [{ resources, allocatedResources: resources.requests, state }] });
});

test('a pod with an annotation that cannot be read does not start, and says why', async () => {
  const waiting = { reason: 'CreateContainerConfigError', message: expect.stringContaining('run-seconds must be') };
  const created = await createPod({ 'run-seconds': '5m' });
  await untilStatus(created, { phase: 'Pending', containerStatuses: [{ state: { waiting } }] });
});

test('the pod collector fails and deletes the pods of a lost node, whose containers still say running', async () => {
  const conditions = condition({ type: 'DisruptionTarget', reason: 'DeletionByPodGC' });
  for (const each of orphans) {
    await untilStatus(each, { phase: 'Failed', conditions }, 120);
    await eventually(async () =>
      expect(await cluster.read(each)).toMatchObject({
        metadata: { deletionGracePeriodSeconds: 0 },
        status: { containerStatuses: [RUNNING] },
      }),
    );
  }
});
