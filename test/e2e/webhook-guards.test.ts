import { expect } from 'vitest';
import { test } from '../support/e2e.ts';
import { pod } from '../support/objects.ts';
import { podReview, postTo, webhookConfiguration, webhookUrl } from '../support/webhook-call.ts';

test("a wrong token, another quota's token and a malformed review are refused without a call to the table", async ({
  sandbox,
  cluster,
}) => {
  const [mine, theirs] = await Promise.all([1, 2].map(() => cluster.createTenant({ hard: { pods: 5 } })));
  const [url, otherUrl] = await Promise.all([mine, theirs].map(({ name }) => webhookUrl(cluster, name)));
  const base = url.slice(0, url.lastIndexOf('/'));
  const review = JSON.stringify(podReview(pod(mine.namespace)));
  const tableCalls = async () =>
    (await sandbox.calls.read()).filter((call) => call.function === 'admission' && call.action.startsWith('dynamodb:'));

  await sandbox.calls.start();
  const lastAltered = url.slice(0, -1) + (url.endsWith('A') ? 'B' : 'A');
  for (const wrong of [
    lastAltered,
    url.slice(0, -1),
    `${url}A`,
    `${base}/${otherUrl.split('/').at(-1)}`,
    `${base}/%F0%9F%94%91`,
  ]) {
    expect((await postTo(sandbox, wrong, review)).status, wrong).toBe(401);
  }
  for (const malformed of ['', '{', '[]', '{"kind":"AdmissionReview"}', review.replace('"CREATE"', '"UPDATE"')]) {
    expect((await postTo(sandbox, url, malformed)).status, malformed).toBe(400);
  }
  expect(await tableCalls()).toEqual([]);

  expect(JSON.parse((await postTo(sandbox, url, review)).body).response).toEqual({ uid: 'review', allowed: true });
  expect(await tableCalls()).not.toEqual([]);
});

test('a pod near the largest size that etcd stores is reviewed like any other', async ({ cluster }) => {
  const { namespace } = await cluster.createTenant({ hard: { pods: 1 } });
  const large = () =>
    pod(namespace, { spec: { containers: [{ name: 'main', image: 'pause', args: ['x'.repeat(1_400_000)] }] } });
  expect((await cluster.attempt(large())).status).toBe(201);
  expect((await cluster.attempt(large())).message).toContain('exceeded quota');
});

test('the webhook names only what the quota limits, and leaves out the system namespaces', async ({ cluster }) => {
  const { name } = await cluster.createTenant({ hard: { pods: 1, 'count/deployments.apps': 1 } });
  const { metadata, webhooks } = await cluster.read(webhookConfiguration(name));
  expect(metadata.ownerReferences).toMatchObject([{ kind: 'TenantQuota', name }]);
  expect(webhooks).toMatchObject([
    {
      sideEffects: 'NoneOnDryRun',
      failurePolicy: 'Fail',
      rules: [
        { apiGroups: ['apps'], resources: ['deployments'], operations: ['CREATE'] },
        { apiGroups: [''], resources: ['pods'], operations: ['CREATE'] },
      ],
      namespaceSelector: {
        matchExpressions: [
          { key: 'tenant', operator: 'In', values: [name] },
          { operator: 'NotIn', values: ['kube-node-lease', 'kube-public', 'kube-system'] },
        ],
      },
    },
    // A match condition narrows this to the removal of Bursar's gate.
    {
      rules: [{ apiGroups: [''], resources: ['pods'], operations: ['UPDATE'] }],
      matchConditions: [{ name: 'can-grow' }],
    },
  ]);
  expect(webhooks[0].matchConditions).toBeUndefined();
});
