// Quotas that share a namespace share one call of the webhook, and each of them keeps its own policy and off switch.
import { expect } from 'vitest';
import { checkMissingWebhooks } from '../../cli/doctor/missing-webhooks.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { pod, uniqueName } from '../support/objects.ts';
import { bursar } from '../support/test-sandbox.ts';
import { webhookConfiguration } from '../support/webhook-call.ts';

const CONFIGURATIONS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
const service = (namespace) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { namespace, name: uniqueName('s') },
  spec: { clusterIP: 'None' },
});
const statusesOf = async (cluster, count, make) =>
  (await Promise.all(Array.from({ length: count }, () => cluster.attempt(make())))).map(({ status }) => status).sort();

/** The quotas that each joint configuration names, of those that name this one. */
async function jointsOf(cluster, quota) {
  const { items } = await cluster.kube.call('GET', CONFIGURATIONS, { query: { labelSelector: 'bursar.dev/joint' } });
  const named = items.map(({ webhooks }) => webhooks[0].clientConfig.url.split('/').at(-2).split('~'));
  return named.filter((names) => names.includes(quota));
}

/** One namespace, and a quota for each spec that selects it by a label of its own. */
async function overlapping(cluster, ...specs) {
  const names = specs.map((_, index) => uniqueName(`q${index}`));
  const namespace = await cluster.createNamespace(
    Object.fromEntries(names.map((name, index) => [`key${index}`, name])),
  );
  const selectorOf = (index) => ({ matchLabels: { [`key${index}`]: names[index] } });
  await Promise.all(
    specs.map((spec, index) => cluster.applyQuota(names[index], { namespaceSelector: selectorOf(index), ...spec })),
  );
  await eventually(async () => expect(await jointsOf(cluster, names[0])).toEqual([names]));
  return { names, namespace };
}

/** By the API server's own count. */
async function webhookCalls(cluster) {
  const { stdout } = await cluster.kubectl(['get', '--raw', '/metrics']);
  const lines =
    stdout.match(/^apiserver_admission_webhook_request_total\{.*name="quota[-\d]*\.bursar\.dev".*$/gm) ?? [];
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

test('the API server makes one call for a create under three quotas, and each is charged once', async ({
  sandbox,
  cluster,
}) => {
  const { names, namespace } = await overlapping(cluster, ...[30, 5, 20].map((pods) => ({ hard: { pods } })));
  const before = await webhookCalls(cluster);
  expect(await statusesOf(cluster, 12, () => pod(namespace))).toEqual([...Array(5).fill(201), ...Array(7).fill(403)]);
  expect((await webhookCalls(cluster)) - before).toBe(12);
  for (const name of names) await cluster.settled(name, { pods: '5' });
  for (const name of names) expect((await probeLedger(sandbox).charged(name)).pods).toBe(5000);
});

test('a namespace that comes to be shared gets one entry, and one that no longer is loses it', async ({ cluster }) => {
  const [team, prod] = ['team', 'prod'].map(uniqueName);
  const namespace = await cluster.createNamespace({ tenant: team });
  await Promise.all([
    cluster.applyQuota(team, { hard: { pods: 5 } }),
    cluster.applyQuota(prod, { namespaceSelector: { matchLabels: { env: prod } }, hard: { pods: 0 } }),
  ]);
  const label = (env) =>
    cluster.patch(
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      { metadata: { labels: { env } } },
    );
  expect(await jointsOf(cluster, team)).toEqual([]);
  await label(prod);
  await eventually(async () => expect(await jointsOf(cluster, team)).toEqual([[prod, team]]));
  await cluster.untilDryRunGets(403, pod(namespace));
  await label(null);
  await eventually(async () => expect(await jointsOf(cluster, team)).toEqual([]));
  await cluster.untilDryRunGets(201, pod(namespace));
});

test('deleting one of two quotas while the event path is paused leaves the other enforced', async ({
  sandbox,
  cluster,
}) => {
  const {
    names: [kept, deleted],
    namespace,
  } = await overlapping(cluster, { hard: { pods: 2 } }, { hard: { pods: 9, services: 0 } });
  await Promise.all(['events', 'audit'].map((name) => sandbox.function(name).stop()));
  await cluster.kubectl(['delete', 'tenantquota', deleted]);
  await eventually(() => expect(cluster.read(webhookConfiguration(deleted))).resolves.toBeUndefined());
  expect(await statusesOf(cluster, 4, () => pod(namespace))).toEqual([201, 201, 403, 403]);

  await Promise.all(['events', 'audit'].map((name) => sandbox.function(name).start()));
  await cluster.untilDryRunGets(201, service(namespace));
  expect(await cluster.attempt(pod(namespace))).toMatchObject({
    status: 403,
    message: expect.stringContaining(`quota: ${kept}`),
  });
});

test('the off switch frees a namespace from one quota of two with a kubeconfig alone', async ({ sandbox, cluster }) => {
  const {
    names: [off, kept],
    namespace,
  } = await overlapping(cluster, { hard: { pods: 0 } }, { hard: { pods: 1 } });
  await Promise.all(['events', 'audit'].map((name) => sandbox.function(name).stop()));
  expect(
    await bursar(sandbox, ['off', off], { env: { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' } }),
  ).toMatchObject({ code: 0 });
  await cluster.untilDryRunGets(201, pod(namespace));
  expect(await statusesOf(cluster, 2, () => pod(namespace))).toEqual([201, 403]);

  // These are the runbook's two commands, with nothing of Bursar running.
  await sandbox.function('admission').stop();
  await cluster.kubectl(['annotate', 'tq', kept, 'bursar.dev/enforcement=off']);
  await cluster.kubectl(['delete', 'validatingwebhookconfiguration', `bursar-${kept}`]);
  await cluster.untilDryRunGets(201, pod(namespace));
});

test('each quota of a shared call keeps its own failure policy', async ({ sandbox, cluster }) => {
  const {
    names: [, open],
    namespace,
  } = await overlapping(cluster, { hard: { pods: 2 } }, { hard: { pods: 9, services: 0 }, failurePolicy: 'Ignore' });
  expect((await cluster.attempt(service(namespace))).status).toBe(403);

  const { applied } = await probeLedger(sandbox).record(open);
  await sandbox.dynamodb.throttlePartitions({ read: 3000, write: 0, keysWith: `ledger#${applied.ledger}` });
  expect(await statusesOf(cluster, 3, () => pod(namespace))).toEqual([201, 201, 403]);

  await sandbox.function('admission').stop();
  expect([(await cluster.attempt(service(namespace))).status, (await cluster.attempt(pod(namespace))).status]).toEqual([
    201, 500,
  ]);
});

test('a joint configuration that someone deletes comes back, and what got in meanwhile is counted', async ({
  sandbox,
  cluster,
}) => {
  const { names, namespace } = await overlapping(cluster, { hard: { pods: 0 } }, { hard: { pods: 9 } });
  await Promise.all(['events', 'audit'].map((name) => sandbox.function(name).stop()));
  await cluster.kubectl(['delete', 'validatingwebhookconfiguration', '-l', 'bursar.dev/joint']);
  await cluster.untilDryRunGets(201, pod(namespace));
  await cluster.create(pod(namespace));
  expect(await checkMissingWebhooks(cluster.kube)).toMatchObject([{ message: expect.stringContaining(names[0]) }]);
  await sandbox.function('events').start();
  await eventually(async () => expect(await jointsOf(cluster, names[0])).toEqual([names]));
  await cluster.untilDryRunGets(403, pod(namespace));
  await cluster.settled(names[1], { pods: '1' });
});
