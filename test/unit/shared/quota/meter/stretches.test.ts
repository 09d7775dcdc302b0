import { expect, test } from 'vitest';
import { ONE } from '../../../../../shared/kubernetes/quantity.ts';
import { writeObjects } from '../../../../../shared/quota/accounting/observe.ts';
import { observeNamespace } from '../../../../../shared/quota/accounting/observe-namespace.ts';
import { recount } from '../../../../../shared/quota/accounting/recount.ts';
import { FORMER_MEMBER } from '../../../../../shared/quota/ledger/former-member.ts';
import { LABEL_SET } from '../../../../../shared/quota/ledger/label-sets.ts';
import { QUOTA_RECORD } from '../../../../../shared/quota/ledger/quota-record.ts';
import { systemContext } from '../../../../../shared/quota/ledger/system-context.ts';
import { recordSpending } from '../../../../../shared/quota/meter/meter.ts';
import { endedTimeline, withFactsNoted } from '../../../../../shared/quota/meter/quota-facts.ts';
import { METER_DAY, METER_HOUR } from '../../../../../shared/quota/meter/records.ts';
import { storedSources } from '../../../../../shared/quota/meter/stretches.ts';
import { VOLUME_CLAIMS } from '../../../../../shared/quota/spec/keys.ts';
import { withVolumeRun } from '../../../../../shared/quota/usage/kinds/volume-run.ts';
import { salvageFootprint } from '../../../../../shared/quota/usage/salvage.ts';
import { createMemoryStore, MemoryTable } from '../../../../simulation/memory-store.ts';

const START = Date.parse('2027-01-05T00:00:00Z');
const HOUR = 3600_000;
const PLACE = { cluster: 'id', namespace: 'web' };
const EXACT = { cpu: 2, memory: 0, gpu: 0, factor: 0.5, currency: 'EUR' };

/** One pod of one cpu that has run since `START` in a namespace of the quota `team`. */
async function runningPod(node) {
  const table = new MemoryTable(100);
  const clock = { now: START };
  const nodes = {
    labelsOf: async () => node.labels,
    ratesOf: async () => node.rates,
    ratesOfStorage: () => node.storage,
  };
  const context = {
    ...systemContext(createMemoryStore(table)),
    now: () => clock.now,
    nodes,
    cluster: { name: 'prod' },
  };
  const rv = () => BigInt(clock.now);
  function quota(name: string, matchLabels: object, more = {}) {
    const names = { clusterName: 'prod', cluster: 'id', quota: name, member: name, version: 'v' };
    const record = {
      ...names,
      selector: { matchLabels },
      counted: ['pods'],
      leaving: [],
      applied: { ledger: name, limits: [] },
    };
    const noted = withFactsNoted({ ...record, ...more }, clock.now);
    table.put(QUOTA_RECORD, noted);
    return noted;
  }
  const team = quota('team', { team: 'a' }, { lineage: { ancestors: [{ quota: 'research' }] } });
  const label = (labels: object) =>
    observeNamespace(context, { ...PLACE, rv: rv(), at: clock.now, labels: { team: 'a', ...labels } });
  function see() {
    const usage = new Map([['requests.cpu', ONE]]);
    const run = { from: START, node: 'n', sizes: [{ rv: 1n, at: clock.now, requests: usage }] };
    const pod = { ...PLACE, uid: 'u', name: 'p', resource: 'pods', rv: 1n, usageVersion: 1, at: clock.now };
    return writeObjects(context, [{ ...pod, footprint: { traits: { kind: 'pod' }, usage, run } }], [team]);
  }
  function seeClaim(phase: string, storage: string) {
    const claim = { spec: { storageClassName: 'gp3', resources: { requests: { storage } } }, status: { phase } };
    const footprint = withVolumeRun(salvageFootprint(VOLUME_CLAIMS, claim).footprint, claim, rv(), clock.now);
    const identity = { ...PLACE, uid: 'c', name: 'data', resource: VOLUME_CLAIMS };
    return writeObjects(context, [{ ...identity, rv: rv(), usageVersion: 1, at: clock.now, footprint }], [team]);
  }
  await label({ centre: '1' });
  await see();
  return {
    ...{ table, quota, label, see, seeClaim },
    pass: (hours: number) => (clock.now += hours * HOUR),
    labelsOf: (digest: string) => table.get(LABEL_SET, { clusterName: 'prod', digest })?.labels,
    async recorded() {
      await recount(context, team, 'web');
      await recordSpending(context, { ...team, record: team, deleted: [] }, clock.now, storedSources(context.store));
      const { entries } = table.all(METER_DAY)[0];
      return entries.map((entry) => ({ ...entry, hours: Number(entry.amounts.get('pods')) / HOUR }));
    },
  };
}

test("a record has the labels that a pod's namespace and node had at the time, and the quota's parents", async () => {
  const node = { labels: { gpu: 'a10', 'kubernetes.io/hostname': 'n' } };
  const { pass, label, see, recorded, labelsOf } = await runningPod(node);
  pass(1);
  await label({ centre: '2' });
  pass(2);
  node.labels = { gpu: 'h100' };
  await see();
  pass(4);
  const entries = await recorded();
  expect(entries.map(({ hours, labels, node }) => [hours, labelsOf(labels).centre, labelsOf(node)])).toEqual([
    [1, '1', { gpu: 'a10', 'kubernetes.io/hostname': '*' }],
    [2, '2', { gpu: 'a10', 'kubernetes.io/hostname': '*' }],
    [4, '2', { gpu: 'h100' }],
  ]);
  expect(entries[0].parents).toEqual(['research']);
});

test('unpriced, estimated and exact time stay apart, and an exact price outlasts its node', async () => {
  const node = { labels: {} };
  const { pass, see, recorded } = await runningPod(node);
  const estimate = (cpu: number) => ({ ...EXACT, cpu, estimated: true });
  for (const rates of [estimate(4), estimate(6), EXACT, estimate(8), undefined]) {
    pass(1);
    node.rates = rates;
    await see();
  }
  pass(1);
  const priceOf = (amounts, key: string) => Number(amounts.get(key) ?? 0n) / HOUR / 1e6;
  const rows = (await recorded()).map(({ hours, currency, estimated, amounts }) => [
    ...[hours, currency, estimated, amounts.has('unpriced'), priceOf(amounts, 'list'), priceOf(amounts, 'dollars')],
  ]);
  expect(rows).toEqual([
    [1, undefined, undefined, true, 0, 0],
    [2, 'EUR', true, false, 8, 4],
    [3, 'EUR', undefined, false, 6, 3],
  ]);
});

test('a record names the other quotas that counted the same time, deleted ones too, but not a parent', async () => {
  const { table, pass, quota, recorded } = await runningPod({ labels: {} });
  quota('research', {});
  pass(1);
  const other = quota('everything', {});
  const at = pass(2);
  table.put(FORMER_MEMBER, { ...other, at, timeline: endedTimeline(other, at) });
  table.remove(QUOTA_RECORD, other);
  pass(4);
  expect((await recorded()).map(({ hours, sharedWith }) => [hours, sharedWith])).toEqual([
    [5, undefined],
    [2, ['everything']],
  ]);
});

test('a volume claim is recorded from its binding, at the size and price of the time, and not for budgets', async () => {
  const prices = { storage: undefined };
  const { table, pass, seeClaim, recorded } = await runningPod(prices);
  await seeClaim('Pending', '1Gi');
  pass(1);
  await seeClaim('Bound', '1Gi');
  pass(2);
  prices.storage = { storage: 0.073 };
  await seeClaim('Bound', '1Gi');
  pass(3);
  await seeClaim('Bound', '5Gi');
  pass(4);
  const volumes = (await recorded()).filter(({ storageClass }) => storageClass === 'gp3');
  expect(
    volumes.map(({ amounts }) => [
      Number(amounts.get('requests.storage')) / HOUR / 2 ** 30,
      amounts.has('dollars') ? Number(amounts.get('dollars')) / HOUR / 1e6 : 'unpriced',
    ]),
  ).toEqual([
    [2, 'unpriced'],
    [23, 0.0023],
  ]);
  const forBudgets = table
    .all(METER_HOUR)
    .flatMap(({ entries }) => entries.flatMap(({ amounts }) => [...amounts.keys()]));
  expect(new Set(forBudgets)).toEqual(new Set(['pods', 'requests.cpu', 'unpriced']));
});
