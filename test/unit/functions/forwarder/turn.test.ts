import { afterAll, expect, test } from 'vitest';
import { takeTurn } from '../../../../functions/forwarder/turn.ts';
import { timingSchema } from '../../../../shared/deployment/environment.ts';
import { FUNCTIONS } from '../../../../shared/deployment/function-table.ts';
import { createDynamoStore } from '../../../../shared/quota/ledger/dynamo-store.ts';
import { systemContext } from '../../../../shared/quota/ledger/system-context.ts';
import { eventually } from '../../../support/eventually.ts';
import { startLocalTable } from '../../../support/local-table.ts';
import { uniqueName } from '../../../support/objects.ts';

const table = await startLocalTable();
afterAll(table.stop);
const RUN_MS = 690_000;

/** A cluster whose clock stands still until `skip` moves it. */
function clusterWith(heartbeatSeconds: number, tableName = table.name) {
  let now = 1_000_000;
  const context = { ...systemContext(createDynamoStore(tableName, { client: table.access })), now: () => now };
  const forwarder = {
    context,
    settings: { name: uniqueName('cluster') },
    timing: { heartbeatSeconds },
    telemetry: { fault() {} },
  };
  return { start: (force = false, runMs = RUN_MS) => takeTurn(forwarder, runMs, force), skip: (ms) => (now += ms) };
}

test('by default a forwarder that has died is replaced within 2 minutes', async () => {
  const { start, skip } = clusterWith(timingSchema.parse({}).heartbeatSeconds);
  expect(await start()).toBeDefined();
  skip(14_999);
  expect(await start()).toBeUndefined();
  skip(1);
  expect(await start()).toBeDefined();
  expect(FUNCTIONS.forwarder.triggers).toEqual([{ kind: 'schedule', everyMinutes: 1 }]);
});

test('of runs that start together, one forwards', async () => {
  const { start } = clusterWith(3);
  expect((await Promise.all([start(), start(), start()])).filter(Boolean)).toHaveLength(1);
});

test.each([
  ['an operator starts another', true, RUN_MS],
  ['it is near its end and the next one starts', false, 100_000],
])('a run stops once %s', async (_when, force, runMs) => {
  const { start } = clusterWith(0.05);
  const first = await start(false, runMs);
  expect(first.aborted).toBe(false);
  const second = await start(force);
  await eventually(() => expect(first.aborted).toBe(true));
  expect(second.aborted).toBe(false);
  await start(true, 0);
});

test('forwarding goes on when the table cannot be read', async () => {
  expect((await clusterWith(3, 'absent').start()).aborted).toBe(false);
});
