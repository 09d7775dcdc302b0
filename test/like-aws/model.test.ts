// The sandbox itself: each way in which it is like AWS must really bite.

import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient, GetItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { expect, onTestFinished } from 'vitest';
import { likeAws } from '../../sandbox/like-aws.ts';
import { createEnvironmentPool } from '../../sandbox/processes/environment-pool.ts';
import { openLog } from '../../sandbox/processes/log.ts';
import { scratchFolder } from '../support/commands.ts';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { pod } from '../support/objects.ts';
import { heal } from '../support/test-sandbox.ts';
import { postTo } from '../support/webhook-call.ts';

/** It takes `ms`, and then goes on until the file `gate` exists. */
const HANDLER = `import { existsSync } from 'node:fs';
let running = 0;
export async function handler({ ms, gate }) {
  const atOnce = ++running;
  do await new Promise((resolve) => setTimeout(resolve, ms));
  while (gate && !existsSync(gate));
  running--;
  return { atOnce, pid: process.pid };
}`;

async function startPool(size: number, timeoutSeconds: number) {
  const dir = scratchFolder();
  const bundle = join(dir, 'index.mjs');
  writeFileSync(bundle, HANDLER);
  const spec = { lambdaName: 'test', arn: 'arn', node: process.execPath, bundle, timeoutSeconds, environment: {} };
  const pool = createEnvironmentPool({ ...spec, log: openLog(dir, 'test'), onPidChange() {} }, size);
  onTestFinished(pool.stop);
  await pool.start();
  return pool;
}

const stateOf = (pid) => execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).trim()[0];

test('a pool starts empty, grows to its bound, gives each environment one call at a time and then freezes it', async () => {
  const pool = await startPool(3, 60);
  expect(pool.pids()).toEqual([]);
  for (const _ of [1, 2]) await pool.invoke({ ms: 0 });
  expect(pool.pids()).toHaveLength(1);

  const gate = join(scratchFolder(), 'open');
  const calls = Array.from({ length: 9 }, () => pool.invoke({ ms: 20, gate }));
  expect(pool.pids(), 'the warm one, and one that is loading').toHaveLength(2);
  await eventually(() => expect(pool.pids()).toHaveLength(3));
  writeFileSync(gate, '');
  const results = await Promise.all(calls);
  expect(new Set(results.map(({ atOnce }) => atOnce))).toEqual(new Set([1]));
  expect(new Set(results.map(({ pid }) => pid)).size).toBe(3);
  await eventually(() => expect(pool.pids().map(stateOf)).toEqual(['T', 'T', 'T']));
});

test('a call that times out kills its environment, and the next call gets a new one', async () => {
  const pool = await startPool(1, 2);
  const { pid } = await pool.invoke({ ms: 0 });
  await expect(pool.invoke({ ms: 60_000 })).rejects.toThrow('timed out');
  expect((await pool.invoke({ ms: 0 })).pid).not.toBe(pid);
  await eventually(() => expect(() => process.kill(pid, 0)).toThrow('ESRCH'));
});

function accessOf(sandbox, name: string) {
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
  } = sandbox.function(name).spec.environment;
  return { ...sandbox.aws, credentials: { accessKeyId, secretAccessKey, sessionToken } };
}

function tableAs(sandbox, access) {
  const client = new DynamoDBClient({ ...access, endpoint: sandbox.dynamodb.endpoint, maxAttempts: 1 });
  const TableName = sandbox.installation.table;
  const key = (pk) => ({ pk: { S: pk }, sk: { S: '-' } });
  const outcome = (command) =>
    client.send(command).then(
      () => 'ok',
      ({ name }) => name,
    );
  return {
    get: (pk) => outcome(new GetItemCommand({ TableName, Key: key(pk) })),
    put: (pk, bytes = 0) =>
      outcome(new PutItemCommand({ TableName, Item: { ...key(pk), d: { S: 'x'.repeat(bytes) } } })),
  };
}

test('a function is held to the policy that the stack gives its role', async ({ sandbox }) => {
  const table = tableAs(sandbox, accessOf(sandbox, 'admission'));
  expect([await table.get('ledger#any'), await table.get('task#any'), await table.put('ledger#any')]).toEqual([
    'ok',
    'AccessDeniedException',
    'AccessDeniedException',
  ]);
  const readSecret = (name) =>
    new SecretsManagerClient(accessOf(sandbox, name)).send(
      new GetSecretValueCommand({ SecretId: sandbox.installation.secret }),
    );
  expect((await readSecret('admission')).SecretString).toBe(sandbox.secret.current());
  await expect(readSecret('forwarder')).rejects.toMatchObject({ name: 'AccessDeniedException' });
});

test('a partition key is throttled by the size of its writes, and its reads and other keys are not', async ({
  sandbox,
}) => {
  const table = tableAs(sandbox, sandbox.aws);
  await sandbox.dynamodb.throttlePartitions({ read: 1, write: 1, keysWith: 'test#' });
  expect(await table.put('test#hot', 300_000)).toBe('ok');
  expect([await table.put('test#hot'), await table.get('test#hot'), await table.put('test#other')]).toEqual([
    'ThrottlingException',
    'ok',
    'ok',
  ]);
});

test('the gateway, the table, the bus and the queue each have their delay', async ({ sandbox }) => {
  const { delays } = likeAws();
  const table = tableAs(sandbox, sandbox.aws);
  async function crossBus(): Promise<void> {
    const id = crypto.randomUUID();
    await new Promise((resolve) => {
      sandbox.bus.addRule('default', { id: [id] }, resolve);
      sandbox.bus.put({ id, source: 'test', 'detail-type': 'Test', detail: {} }, 'default');
    });
  }
  const hops = {
    gateway: () => postTo(sandbox, `${sandbox.gateway.url}/nowhere`, ''),
    table: () => table.get('test#any'),
    bus: crossBus,
  };
  const CROSSINGS = 30;
  for (const [hop, cross] of Object.entries(hops)) {
    const start = performance.now();
    for (let left = CROSSINGS; left > 0; left--) await cross();
    // The mean of so many draws is far above this, and a slow machine can only add to it.
    expect((performance.now() - start) / CROSSINGS, hop).toBeGreaterThan(0.7 * delays[hop].medianMs);
  }
  expect(sandbox.queue().spec.delay).toEqual(delays.queue);
});

test('room does not come back while events are late, and does once the sandbox is healed', async ({
  sandbox,
  cluster,
}) => {
  const { name, namespace } = await cluster.createTenant({ hard: { pods: 1 } });
  const created = await cluster.create(pod(namespace));
  await cluster.settled(name, { pods: '1' });
  // The audit would find the deletion without any event.
  await sandbox.function('audit').stop();
  sandbox.bus.delay(3_600_000);
  let heartbeats = 0;
  let isDeletionSent = false;
  sandbox.bus.intercept((event) => {
    isDeletionSent ||= JSON.stringify(event).includes(created.metadata.uid);
    if (isDeletionSent && event['detail-type'] === 'Heartbeat') heartbeats++;
    return 'deliver';
  });
  await cluster.remove(created);
  await eventually(() => expect(heartbeats).toBeGreaterThan(3));
  expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 403 });

  await heal(sandbox);
  await cluster.settled(name, { pods: '0' });
  await cluster.create(pod(namespace));
});
