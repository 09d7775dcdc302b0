// The built bundles under aws-lambda-ric, the runtime that Lambda itself runs for Node 24.

import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { likeAws } from '../../sandbox/like-aws.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { eventually } from '../support/eventually.ts';
import { ensureRuntimeClient } from '../support/lambda-runtime-client.ts';
import { pod } from '../support/objects.ts';
import { probe } from '../support/profiled-pods.ts';
import { expectRaceHolds } from '../support/race.ts';
import { openRuntimeApi } from '../support/runtime-api.ts';
import { type TestCluster, withBuilders } from '../support/test-cluster.ts';
import { startTestSandbox } from '../support/test-sandbox.ts';

const BUILD_MS = 15 * 60_000;

// The runtime's native module builds only on Linux.
describe.runIf(process.platform === 'linux')("under AWS's own runtime", () => {
  let api: Awaited<ReturnType<typeof openRuntimeApi>>;
  let sandbox: Sandbox;
  let cluster: TestCluster;

  beforeAll(async () => {
    api = await openRuntimeApi(await ensureRuntimeClient());
    sandbox = await startTestSandbox('lambda-runtime', { likeAws: likeAws({ runtime: api.runtime }) });
    cluster = withBuilders(sandbox.clusters[0]);
  }, BUILD_MS);
  afterAll(async () => {
    await sandbox?.stop();
    await api?.close();
  });

  test('a pod gets its profile', async () => {
    expect(await (await probe(cluster))()).toBe('probe-profile');
  });

  test('the race admits exactly the limit, and a deleted pod gives its room back', async () => {
    const { name, namespace, namespaces } = await expectRaceHolds(cluster);
    await cluster.remove((await cluster.pods(...namespaces))[0]);
    await cluster.settled(name, { pods: '9' });
    await eventually(async () => expect(await cluster.attempt(pod(namespace))).toMatchObject({ status: 201 }));
  });

  test('every function has been called, and none has thrown', async () => {
    await sandbox.function('audit').run({ relist: true });
    await sandbox.function('offerings').run();
    expect(sandbox.functions.filter(({ invocations }) => !invocations().some(Boolean))).toEqual([]);
    expect(api.errors).toEqual([]);
  });

  // The runtime puts a prefix on what is written to the console, and CloudWatch reads only lines that are JSON.
  test.each([
    ['admission', 'AdmissionLatency'],
    ['events', 'Heartbeat'],
    ['audit', 'AuditRuns'],
    ['profiles', 'ProfileStamps'],
  ])('%s writes %s as a line that CloudWatch can read', async (name, metric) => {
    const { log } = sandbox.function(name);
    await eventually(() => expect(log.records().some((record) => record._aws && metric in record)).toBe(true));
    expect(log.lines().filter((line) => line !== '' && !line.startsWith('{'))).toEqual([]);
  });

  test("a handler's error reaches Lambda through the runtime", async () => {
    await expect(sandbox.function('events').run({})).rejects.toThrow('threw');
    expect(api.errors).toEqual([expect.stringContaining('errorType')]);
  });
});
