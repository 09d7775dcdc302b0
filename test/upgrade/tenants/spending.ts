import { expect } from 'vitest';
import type { Manifest } from '../../../sandbox/kubernetes/client.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import { eventually } from '../../support/eventually.ts';
import { bind, C5_LARGE, GPU, node, removeAtOnce } from '../../support/nodes.ts';
import { pod } from '../../support/objects.ts';
import { FAR_FROM_MIDNIGHT } from '../../support/organisation.ts';
import type { TestCluster } from '../../support/test-cluster.ts';
import { bursar } from '../../support/test-sandbox.ts';
import { createPods, type Installation, relistEverywhere, restart, type Tenants } from '../installation.ts';

type Spent = { dollars: string; hours: Record<string, string> };

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const CPU = 'requests.cpu';
const GPUS = `requests.${GPU}`;
const NAME = 'metered';

/** With this timing the meter records only what is over two hours old, whenever in a quarter of an hour the test runs. */
export const SLOW_METER = { relistSeconds: 2 * 3600 };

const PAST_MS = 3 * HOUR;
const CLOCK_BACK = `const now = Date.now; Date.now = () => now() - ${PAST_MS};`;
const IN_THE_PAST = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(CLOCK_BACK)}` };
/**
 * The meter counts from when a quota selected a namespace, and records only whole quarters of an hour. So the release
 * starts with these functions' clocks set back, and `meteredTenant` puts them right once there is a past to record.
 */
export const CLOCKS_BACK = { forwarder: IN_THE_PAST, events: IN_THE_PAST, audit: IN_THE_PAST };

/** Writes the status of a pod that got its node at `from`, and that finished at `until` if that is given. */
function setRun(cluster: TestCluster, { metadata }: Manifest, from: number, until?: number): Promise<unknown> {
  const conditions = [{ type: 'PodScheduled', status: 'True', lastTransitionTime: new Date(from) }];
  const state = until ? { terminated: { exitCode: 0, finishedAt: new Date(until) } } : { running: {} };
  const container = { name: 'main', image: 'pause', imageID: '', ready: false, restartCount: 0, state };
  const status = { phase: until ? 'Succeeded' : 'Running', conditions, containerStatuses: [container] };
  const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/status`;
  return cluster.kube.call('PUT', path, {
    body: { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, resourceVersion: undefined }, status },
  });
}

/** The keys of the release's items, which show that the test has set up what it means to. */
async function keysOf(sandbox: Sandbox, { metadata }: Manifest): Promise<string[]> {
  const items = (await sandbox.dynamodb.items()).filter(({ sk }) => sk.S.endsWith(metadata.uid));
  return items.map(({ pk }) => pk.S);
}

/** What the budget's status and `bursar report` each say has been spent. */
async function readSpent({ sandbox, one }: Installation): Promise<Spent[]> {
  const from = new Date(Date.now() - 48 * HOUR).toISOString().slice(0, 10);
  const { stdout, stderr } = await bursar(sandbox, ['report', NAME, '--from', from, '-o', 'json']);
  expect(stderr).toBe('');
  return [(await one.status(NAME)).budgets[0].spent, JSON.parse(stdout).total];
}

/**
 * A tenant that has spent 3 hours of cpu, by two pods that are gone. One hour is left only in the meter's records, and
 * two are not yet recorded. Neither part alone would use up its budget. A pod with a GPU has been running all along.
 */
export async function meteredTenant({ sandbox, one }: Installation): Promise<Tenants> {
  const start = Date.now() - PAST_MS;
  const gpuSince = start + 10 * MINUTE;
  const gpuHoursAtStart = (Date.now() - gpuSince) / HOUR;
  const specWith = (cpuHours: string): object => {
    const hours = { [CPU]: cpuHours, [GPUS]: 100 };
    return {
      hard: { pods: 10 },
      budgets: [{ name: 'daily', period: 'Day', timeZone: FAR_FROM_MIDNIGHT, dollars: 100, hours }],
    };
  };
  await sandbox.function('offerings').run();
  const spec = { nodeName: (await one.create(node(C5_LARGE))).metadata.name };

  const { namespace } = await one.createTenant(specWith('2.5'), { name: NAME });
  async function runAndDelete(cpu: number, from: number): Promise<Manifest> {
    const created = await one.create(pod(namespace, { requests: { cpu }, spec }));
    await one.settled(NAME, { pods: '2' });
    await setRun(one, created, from, from + 10 * MINUTE);
    await removeAtOnce(one, created);
    await eventually(async () =>
      expect(await keysOf(sandbox, created)).toEqual([expect.stringMatching(/^tombstone#/)]),
    );
    await one.settled(NAME, { pods: '1' });
    return created;
  }
  // A budget of cpu demands that every pod has a request for it.
  const running = await one.create(pod(namespace, { requests: { cpu: 0, [GPU]: 1 }, limits: { [GPU]: 1 } }));
  // Bursar takes a pod's start from its first sighting on a node, so the time is written before the pod is bound.
  await setRun(one, running, gpuSince);
  await bind(one, running, spec.nodeName);
  const recorded = await runAndDelete(6, start + 10 * MINUTE);

  await restart(sandbox, Object.keys(CLOCKS_BACK), { NODE_OPTIONS: '' });
  // The meter records nothing until a heartbeat has come with the right time.
  await eventually(async () => {
    await sandbox.function('audit').run({ relist: true });
    expect(await keysOf(sandbox, recorded), 'what is left of the recorded pod').toEqual([]);
  });
  await runAndDelete(12, start + 2 * HOUR);
  const { dollars } = await eventually(async () => {
    const { spent } = (await one.status(NAME)).budgets[0];
    expect(Number(spent.hours[CPU])).toBeCloseTo(3, 1);
    expect(Number(spent.hours[GPUS])).toBeGreaterThan(gpuHoursAtStart);
    return spent;
  });
  expect(Number(dollars)).toBeGreaterThan(0);

  function expectCpuSpent(spent: Spent): void {
    expect(Number(spent.hours[CPU])).toBeCloseTo(3, 1);
    expect(Number(spent.dollars)).toBeCloseTo(Number(dollars), 3);
  }
  const create = (cluster: TestCluster): Promise<number> => createPods(cluster, namespace, 1, { requests: { cpu: 1 } });

  return {
    create: ({ one }) => create(one),

    async expectWhole(installation) {
      expect(await installation.one.pods(namespace)).toHaveLength(1);
      for (const spent of await readSpent(installation)) {
        expectCpuSpent(spent);
        expect(Number(spent.hours[GPUS])).toBeGreaterThan(gpuHoursAtStart);
      }
    },

    // With the usual timing, a relist records the second pod and more of the GPU's time, on top of the release's records.
    async expectWorking(installation) {
      const { sandbox, one } = installation;
      const end = Date.now();
      await setRun(one, running, gpuSince, end);
      await one.settled(NAME, { pods: '0' });
      await relistEverywhere(sandbox);
      expect((await one.attempt(pod(namespace, { requests: { cpu: 1 } }))).message).toContain('budget "daily"');
      await one.applyQuota(NAME, specWith('4'));
      for (const spent of await readSpent(installation)) {
        expectCpuSpent(spent);
        expect(Number(spent.hours[GPUS])).toBeCloseTo((end - gpuSince) / HOUR, 2);
      }
      expect(await create(one)).toBe(1);
    },
  };
}
