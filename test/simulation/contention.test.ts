import { expect, test } from 'vitest';
import { TASK } from '../../shared/quota/accounting/tasks.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { SUBTOTAL } from '../../shared/quota/ledger/subtotal.ts';
import type { AnyKind } from '../../shared/quota/table/item-kind.ts';
import type { ApiServer, Change } from './api-server.ts';
import { beatEverywhere, expectExact } from './convergence.ts';
import { createDice } from './dice.ts';
import { runEvents } from './functions.ts';
import { addCluster } from './story.ts';
import { World } from './world.ts';

const raiseLimit = (server: ApiServer): void => server.apply('x', { tenants: ['oil'], hard: { pods: 9 } });
const deletePod = (server: ApiServer): void => server.remove(server.get('p'));

test.each<[string, AnyKind | 'settlement', (server: ApiServer) => void]>([
  ['quota', QUOTA_RECORD, raiseLimit],
  ['ledger', LEDGER, raiseLimit],
  ['subtotal', SUBTOTAL, deletePod],
  ['settlement', 'settlement', deletePod],
])(
  'an event whose worker loses every race for a %s does not fail, and a task finishes its work',
  async (_, lost, act) => {
    const world = new World({ dice: createDice(1), pageSize: 100 });
    const { table } = world;
    const changes: Change[] = [];
    world.onChange = (_server, change) => changes.push(change);
    const server = addCluster(world, 'one');
    async function deliver(): Promise<boolean> {
      let succeeded = false;
      await world.finish('events', async (self) => {
        await runEvents(server, self, changes.splice(0));
        succeeded = true;
      });
      return succeeded;
    }
    server.apply('x', { tenants: ['oil'], hard: { pods: 2 } });
    await deliver();
    await world.finish('create', (self) => server.create(self, 'a', 'pods', 'p', { size: 1 }));
    await deliver();
    for (let beats = 0; beats < 2; beats++) await beatEverywhere(world);
    expect(table.all(TASK)).toEqual([]);

    const { put, applySettlement } = table;
    table.put = (kind, ...rest) => kind !== lost && put.call(table, kind, ...rest);
    if (lost === 'settlement') table.applySettlement = () => false;
    act(server);
    expect(await deliver()).toBe(true);

    Object.assign(table, { put, applySettlement });
    await beatEverywhere(world);
    expectExact(world, 'after a heartbeat');
    expect(world.scheduler.failure).toBeUndefined();
  },
);
