// The upgrade on DynamoDB, from the rows that the releases stored.

import { PutItemCommand, ScanCommand } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished, test } from 'vitest';
import { recount } from '../../shared/quota/accounting/recount.ts';
import { usagesIn } from '../../shared/quota/ledger/figures.ts';
import { HOLD } from '../../shared/quota/ledger/holds.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { MIRROR_RV, OBSERVED_OBJECT, readObject } from '../../shared/quota/ledger/observed-objects.ts';
import { readAt } from '../../shared/quota/ledger/places.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { settle } from '../../shared/quota/ledger/settle.ts';
import { SUBTOTAL } from '../../shared/quota/ledger/subtotal.ts';
import { systemContext } from '../../shared/quota/ledger/system-context.ts';
import { METER } from '../../shared/quota/meter/records.ts';
import type { AnyKind } from '../../shared/quota/table/item-kind.ts';
import { queryReadable } from '../../shared/quota/table/store.ts';
import { fencing } from '../../shared/quota/upgrade/fence.ts';
import { deleteLeftovers } from '../../shared/quota/upgrade/leftovers.ts';
import { openTable } from '../../shared/quota/upgrade/open-table.ts';
import { upgrading } from '../../shared/quota/upgrade/upgrade.ts';
import { totalUsage } from '../../shared/quota/usage/scoped-usage.ts';
import { startLocalTable } from '../support/local-table.ts';
import { SAMPLES } from './samples.ts';
import { kindOf, storedRows } from './stored-rows.ts';

const { cluster, clusterName, member } = SAMPLES.quota;
const { namespace } = SAMPLES.hold;
const FIRST = storedRows('format-1.json');
const SECOND = storedRows('format-2.json');

const rowOf = (rows, kind: AnyKind) => rows.find((row) => kindOf(row) === kind);
const edited = (row, changes: object) => ({ ...row, d: { S: JSON.stringify({ ...JSON.parse(row.d.S), ...changes }) } });
const sharedObject = (uid: string, changes: object) => ({
  ...edited(rowOf(FIRST, OBSERVED_OBJECT), { uid, ...changes }),
  sk: { S: `${namespace}#${uid}` },
});

const MID_MOVE = [
  ...FIRST,
  rowOf(SECOND, LEDGER),
  edited(rowOf(SECOND, QUOTA_RECORD), { layout: 'moving' }),
  rowOf(SECOND, SUBTOTAL),
];

async function tableWith(rows) {
  const table = await startLocalTable();
  onTestFinished(table.stop);
  for (const Item of rows) await table.client.send(new PutItemCommand({ TableName: table.name, Item }));
  const plain = systemContext(openTable(table.name, { client: table.access }));
  const faults = [];
  const worker = {
    ...upgrading(plain, (fault) => faults.push(fault.message)),
    cluster: { id: cluster, name: clusterName },
  };
  const scan = async () => (await table.client.send(new ScanCommand({ TableName: table.name }))).Items;
  const pods = async () => {
    const subtotals = await readAt(plain.store, SUBTOTAL, { cluster, member });
    return Number(totalUsage(usagesIn(subtotals)).get('pods')?.nanos ?? 0n) / 1e9;
  };
  const deleteShared = () => deleteLeftovers(worker, table.name, table.access);
  return { plain, worker, review: fencing(plain), faults, scan, pods, deleteShared };
}

test.each([
  ['format 1', FIRST, 1],
  ['a quota in mid-move', MID_MOVE, 2],
  ['format 2', [...FIRST, ...SECOND.slice(0, 6)], 1],
])('two workers at once upgrade %s, and keep its counters, holds and usage', async (_, rows, used) => {
  const { plain, worker, scan, pods } = await tableWith(rows);
  const [ledger] = await Promise.all([1, 2].map(() => worker.store.get(LEDGER, SAMPLES.ledger)));
  expect(ledger).toEqual({ ...SAMPLES.ledger, generation: expect.any(String), version: expect.any(String) });
  expect(await readAt(plain.store, HOLD, { cluster, member })).toEqual([SAMPLES.hold]);
  expect(await pods()).toBe(used);
  expect(await plain.store.get(QUOTA_RECORD, SAMPLES.quota)).not.toHaveProperty('upgradingFrom');
  const stored = await scan();
  const fenced = stored.filter(
    ({ pk, sk }) => pk.S === 'ledger#fleet/oil' || (pk.S.startsWith('policy') && sk.S === 'oil'),
  );
  expect(fenced.map(({ f }) => f.N)).toEqual(['3', '3']);
});

test("a review fences the earlier release's charges and settles, and itself gives no room back", async () => {
  const { plain, review } = await tableWith(FIRST);
  const ledger = await review.store.get(LEDGER, SAMPLES.ledger);
  const charge = [[{ index: 0, add: 1000n }], 10n, 1];
  expect(await plain.store.charge(SAMPLES.ledger, ...charge)).toBeUndefined();
  expect(await plain.store.amend(SAMPLES.ledger, SAMPLES.ledger)).toBe(false);
  expect(await review.store.charge(ledger, ...charge)).toBeDefined();
  await settle(review, ledger.id);
  const { counters } = await review.store.get(LEDGER, ledger);
  expect(counters.slice(0, 2).map(({ charged }) => charged)).toEqual([1000n, 2000n]);
});

test('the meter keeps its place, and the earlier release can no longer read it', async () => {
  const meter = rowOf(storedRows('format-1-additions.json'), METER);
  const { worker, scan } = await tableWith([meter, rowOf(SECOND, QUOTA_RECORD)]);
  await worker.store.get(QUOTA_RECORD, SAMPLES.quota);
  expect(rowOf(await scan(), METER)).toEqual({ ...meter, f: { N: '3' } });
});

test('mirror marks and waiting pods outlast the shared partitions', async () => {
  const turn = { priority: 0, since: 1, releasable: true };
  const mirror = { resource: 'resourcequotas', rv: String(MIRROR_RV), footprint: undefined };
  const gated = { name: 'gated', footprint: { traits: { kind: 'pod', gated: true }, usage: {}, turn } };
  const { plain, scan, deleteShared } = await tableWith([
    ...FIRST,
    sharedObject('m', mirror),
    sharedObject('g', gated),
  ]);
  await deleteShared();
  expect((await scan()).filter(({ pk }) => /^(hold|subtotal|claim)#[^#]+$/.test(pk.S))).toEqual([]);
  const read = (uid: string, resource: string, name: string) =>
    readObject(plain.store, { cluster, namespace, uid, resource, name });
  expect(await read('m', 'resourcequotas', 'bursar-oil')).toMatchObject({ rv: MIRROR_RV });
  expect(await read('g', 'pods', 'gated')).toMatchObject({ footprint: { turn } });
});

test('a namespace keeps its usage until its objects can be listed', async () => {
  const { worker, pods } = await tableWith(FIRST);
  const record = await worker.store.get(QUOTA_RECORD, SAMPLES.quota);
  const recountWith = (listing) =>
    recount({ ...worker, cluster: { ...worker.cluster, listObjects: async () => listing } }, record, namespace);
  await expect(recountWith('forbidden')).rejects.toThrow(`Cannot list pods in ${namespace}`);
  expect(await pods()).toBe(1);
  await recountWith({ objects: [], rv: 50n });
  expect(await pods()).toBe(0);
});

test('a quota with a damaged row holds up no other, and nothing is deleted meanwhile', async () => {
  const damaged = { ...rowOf(FIRST, HOLD), d: { S: '{}' } };
  const other = {
    ...edited(rowOf(FIRST, QUOTA_RECORD), { quota: 'gas', member: 'g', terms: undefined }),
    sk: { S: 'gas' },
  };
  const { worker, faults, scan, deleteShared } = await tableWith([...FIRST, damaged, other]);
  expect(await queryReadable(worker.store, QUOTA_RECORD, clusterName)).toMatchObject({
    items: [{ quota: 'gas' }],
    complete: false,
  });
  expect(faults).toEqual(['The quota oil cannot be upgraded']);
  await deleteShared();
  expect(await scan()).toContainEqual(rowOf(FIRST, SUBTOTAL));
});
