import { afterAll, expect, test } from 'vitest';
import { saveCheckpoint } from '../../../../functions/forwarder/checkpoint.ts';
import { createDynamoStore } from '../../../../shared/quota/ledger/dynamo-store.ts';
import { systemContext } from '../../../../shared/quota/ledger/system-context.ts';
import { CHECKPOINT } from '../../../../shared/quota/watch/checkpoint.ts';
import { startLocalTable } from '../../../support/local-table.ts';

const table = await startLocalTable();
afterAll(table.stop);
const context = systemContext(createDynamoStore(table.name, { client: table.access }));

const at = (rv, since = 1) => ({ rv: BigInt(rv), since: BigInt(since) });
const save = (cluster, positions) => saveCheckpoint(context, cluster, new Map(Object.entries(positions)));
const read = (cluster) => context.store.get(CHECKPOINT, { cluster });
const positions = async (cluster) => Object.fromEntries((await read(cluster)).positions);

test('a run that is behind moves no position back, and its gap is still recorded', async () => {
  await save('behind', { pods: at(100), services: at(9) });
  await save('behind', { pods: at(99, 50), services: at(10) });
  await save('behind', { pods: at(101), services: at(10) });
  expect(await positions('behind')).toEqual({ pods: at(101, 50), services: at(10) });
});

test('of runs that save at once, the furthest stands', async () => {
  await Promise.all([3, 8, 1, 5, 7, 2].map((rv) => save('race', { pods: at(rv), services: at(10 - rv) })));
  expect(await positions('race')).toEqual({ pods: at(8), services: at(9) });
});

test('a kind that is no longer watched is dropped', async () => {
  await save('dropped', { pods: at(1), services: at(1) });
  await save('dropped', { pods: at(1) });
  expect(await positions('dropped')).toEqual({ pods: at(1) });
});

test('a quiet cluster costs no write', async () => {
  await save('quiet', { pods: at(5) });
  const { version } = await read('quiet');
  await save('quiet', { pods: at(5) });
  expect((await read('quiet')).version).toBe(version);
});

test('a save says when the table had no checkpoint', async () => {
  const outcomes = [await save('lost', { pods: at(1) }), await save('lost', { pods: at(2) })];
  await context.store.remove(CHECKPOINT, await read('lost'));
  expect([...outcomes, await save('lost', { pods: at(2) })]).toEqual(['created', 'kept', 'created']);
});
