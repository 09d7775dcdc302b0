import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished, test } from 'vitest';
import { buildReport } from '../../cli/report/rows.ts';
import { ONE, ZERO } from '../../shared/kubernetes/quantity.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { TOMBSTONE } from '../../shared/quota/ledger/observed-objects.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { settle } from '../../shared/quota/ledger/settle.ts';
import { SUBTOTAL } from '../../shared/quota/ledger/subtotal.ts';
import { systemContext } from '../../shared/quota/ledger/system-context.ts';
import { listClustersSince } from '../../shared/quota/meter/clusters.ts';
import { recordSpending } from '../../shared/quota/meter/meter.ts';
import { METER, METER_DAY } from '../../shared/quota/meter/records.ts';
import { storedSources } from '../../shared/quota/meter/stretches.ts';
import { limitsOf } from '../../shared/quota/spec/limits.ts';
import { toRow } from '../../shared/quota/table/rows.ts';
import { DEPARTURE } from '../../shared/quota/upgrade/earlier-meter.ts';
import { openTable } from '../../shared/quota/upgrade/open-table.ts';
import { upgrading } from '../../shared/quota/upgrade/upgrade.ts';
import { startLocalTable } from '../support/local-table.ts';
import { SAMPLES } from './samples.ts';

const HOUR = 3600_000;
const MIDNIGHT = Date.parse('2027-01-05T00:00:00Z');
const NOW = MIDNIGHT + 20 * HOUR;
const { cluster, clusterName, member, quota } = SAMPLES.quota;
const LIMITS = limitsOf({
  hard: {},
  scoped: [{ name: 'h100', hard: { pods: 9 }, nodeSelector: { matchLabels: { gpu: 'h100' } } }],
  budgets: [{ name: 'b', period: 'Month', timeZone: 'UTC', enforcement: 'Stop', scoped: 'h100', hours: { pods: 99 } }],
  mode: 'Enforce',
  allocations: 'Report',
});

/** A row of format 2, with the parts of its data that today's schema would not write. */
function earlier(kind, item, edit = (data) => data) {
  const row = { ...toRow(kind, item), f: { N: '2' } };
  return row.d.S ? { ...row, d: { S: JSON.stringify(edit(JSON.parse(row.d.S))) } } : row;
}

/** A pod of one cpu at a dollar an hour, which has gone and has yet to be recorded. */
function gone(namespace: string, hours: number, outside?: string[]) {
  const [from, usage] = [MIDNIGHT + 2 * HOUR, new Map([['requests.cpu', ONE]])];
  const run = { from, until: from + hours * HOUR, sizes: [{ rv: 1n, at: from, requests: usage }] };
  const pod = {
    cluster,
    namespace,
    uid: `u${hours}`,
    name: `p${hours}`,
    resource: 'pods',
    rv: 2n,
    usageVersion: 2,
    at: NOW,
  };
  return earlier(TOMBSTONE, { ...pod, last: { traits: { kind: 'pod', outside }, usage, run } }, (data) => {
    data.at(-1).run.rates = { cpu: 1, memory: 0, gpu: 0 };
    return data;
  });
}

test("what format 2 had recorded, and what it had not, opens whole with each pod's class and price", async () => {
  const table = await startLocalTable();
  onTestFinished(table.stop);
  const recorded = { clusterName, quota, recordedUntil: MIDNIGHT + HOUR };
  const entry = { from: MIDNIGHT, day: '2027-01-05', namespace: 'kept', scoped: ['h100'], classes: ['h100'] };
  const amounts = new Map([
    ['pods', BigInt(HOUR)],
    ['dollars', BigInt(HOUR * 1e6)],
  ]);
  const applied = { ...SAMPLES.quota.applied, ledger: member, limits: LIMITS };
  const ledger = {
    ...SAMPLES.ledger,
    id: member,
    members: [{ ...SAMPLES.ledger.members[0], id: member, cluster, clusterName, quota }],
  };
  const rows = [
    earlier(QUOTA_RECORD, { ...SAMPLES.quota, applied, leaving: [] }, (data) => ({ ...data, layout: 'spread' })),
    toRow(LEDGER, { ...ledger, counters: LIMITS.map((limit) => ({ limit, charged: 0n, used: ZERO })) }),
    earlier(METER, recorded),
    earlier(METER_DAY, { ...recorded, date: entry.day, version: 'v', entries: [{ ...entry, amounts }] }),
    {
      ...earlier(SUBTOTAL, { cluster, member, namespace: 'kept', version: 'v', parts: new Map() }),
      t: { N: String(MIDNIGHT) },
    },
    earlier(DEPARTURE, { member, namespace: 'left', since: MIDNIGHT, until: NOW - HOUR }),
    gone('kept', 2),
    gone('left', 4),
    gone('kept', 8, [LIMITS[0].scope.nodeClass.id]),
  ];
  for (const Item of rows) await table.client.send(new PutItemCommand({ TableName: table.name, Item }));
  const plain = { ...systemContext(openTable(table.name, { client: table.access })), now: () => NOW };
  const worker = upgrading(plain, (fault) => expect.unreachable(fault));
  const record = await worker.store.get(QUOTA_RECORD, SAMPLES.quota);

  async function expectWhole() {
    const [{ spent }] = (await settle(worker, member)).spending.values();
    expect(Number(spent) / HOUR).toBe(7);
    const { rows } = await buildReport(plain, {
      clusters: [clusterName],
      from: entry.day,
      to: entry.day,
      by: ['class'],
    });
    expect(rows).toMatchObject([
      { class: '', dollars: '8', hours: { pods: '8' } },
      { class: 'h100', dollars: '7', hours: { pods: '7' } },
    ]);
  }
  await expectWhole();
  await recordSpending(worker, { ...record, record, deleted: [] }, NOW, storedSources(worker.store));
  await expectWhole();

  // A cluster that had gone before the upgrade can only be found by a scan.
  expect(await listClustersSince(plain.store, NOW - 1)).toBeUndefined();
  expect(await listClustersSince(plain.store, NOW)).toEqual([clusterName]);
});
