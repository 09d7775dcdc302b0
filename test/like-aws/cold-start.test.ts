import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { pod } from '../support/objects.ts';
import { PROFILED } from '../support/test-sandbox.ts';

const callsOf = async (sandbox, name) => (await sandbox.calls.read()).filter((call) => call.function === name);

test('a burst of 100 from cold admits exactly the limit, with no answer but 201, 403 or a 429 to repeat', async ({
  sandbox,
  cluster,
}) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 10 } });
  await sandbox.function('admission').kill();
  const create = async () => {
    const object = pod(namespace);
    const { status } = await cluster.attempt(object);
    if (status !== 429) return status;
    await sleep(1000);
    return (await cluster.attempt(object)).status;
  };
  const answers = await Promise.all(Array.from({ length: 100 }, create));
  expect(answers.toSorted()).toEqual([...Array(10).fill(201), ...Array(90).fill(403)]);
  expect(sandbox.function('admission').pids().length).toBeGreaterThan(1);
  await cluster.settled(name, { pods: '10' });
});

test("a new environment's first review far from a limit makes four calls, since the secret is read while it loads", async ({
  sandbox,
  cluster,
}) => {
  const { namespace } = await cluster.createTenant({ hard: { pods: 1000 } });
  const admission = sandbox.function('admission');
  await sandbox.function('audit').stop();
  await admission.kill();
  await sandbox.calls.start();
  await cluster.create(pod(namespace));

  const calls = await callsOf(sandbox, 'admission');
  const firstOfReview = calls.findIndex(({ partitionKeys }) => partitionKeys?.[0].startsWith('policy#'));
  expect(calls.slice(firstOfReview).map(({ action }) => action.split(':')[1])).toEqual([
    'GetItem',
    'GetItem',
    'PutItem',
    'UpdateItem',
  ]);
  expect(calls.slice(0, firstOfReview).map(({ action }) => action)).toContain('dynamodb:GetItem');
});

test('new environments of profiles find the cluster without asking EKS', async ({ sandbox, cluster }) => {
  const namespace = await cluster.createNamespace(PROFILED);
  await sandbox.function('audit').kill();
  await sandbox.function('audit').run();
  await sandbox.function('profiles').kill();
  await sandbox.calls.start();
  await Promise.all([1, 2, 3].map(() => cluster.create(pod(namespace))));
  const actions = (await callsOf(sandbox, 'profiles')).map(({ action }) => action);
  expect(actions).toContain('dynamodb:GetItem');
  expect(actions).not.toContain('eks:DescribeCluster');
  await eventually(() =>
    expect(sandbox.function('profiles').log.records()).toContainEqual(expect.objectContaining({ ProfileErrors: 0 })),
  );
});
