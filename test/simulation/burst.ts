import { beatEverywhere, expectExact, liveQuotas, rest, trueUsage } from './convergence.ts';
import { connectEventPath } from './event-path.ts';
import { runAuditOf, runHeartbeat } from './functions.ts';
import { must } from './must.ts';
import { CALM, type Weather } from './weather.ts';
import type { World } from './world.ts';

/**
 * Finds a false denial before it happens. While only grants add usage, a settle that raises a counter has charged
 * something twice. Returns a function that ends the watch.
 */
export function forbidRaises({ table, scheduler }: World): () => void {
  const { onLedger } = table;
  table.onLedger = (ledger, old) => {
    onLedger(ledger, old);
    if (old === undefined) return;
    const raised = ledger.counters.some(({ charged }, index) => charged > must(old.counters[index]).charged);
    if (raised && ledger.version !== old.version) scheduler.fail('False denial: a settle takes room that is free');
  };
  return () => {
    table.onLedger = onLedger;
  };
}

/** Creates that fit exactly, all at once, while every worker runs. Requests are slow, but nothing fails. */
async function fill(world: World, sizes: readonly number[], round: string, weather: Weather): Promise<void> {
  const { dice, scheduler } = world;
  const spread = dice.pick([10, 100, 400]);
  const before = trueUsage(world, liveQuotas(world), 'pods');
  const allowRaises = forbidRaises(world);
  world.weather = weather;
  for (const [index, size] of sizes.entries()) {
    world.start('create', async (self) => {
      await scheduler.sleep(self, dice.between(0, spread));
      const asked = scheduler.now;
      const server = dice.pick(world.servers);
      const result = await server.create(self, dice.pick(['a', 'b']), 'pods', round + index, { size });
      const timedOut = result === 'failed' && scheduler.now - asked > 34_000;
      if (result !== 'stored' && !timedOut) scheduler.fail(`False denial: a create that fits was ${result}`);
    });
  }
  world.start('upkeep', async (self) => {
    await scheduler.sleep(self, dice.between(0, spread));
    const server = dice.pick(world.servers);
    await (dice.chance(0.7) ? runHeartbeat(server, self) : runAuditOf(server, self, true));
  });
  await scheduler.drain();
  allowRaises();
  if (trueUsage(world, liveQuotas(world), 'pods') === before + sizes.length) world.count('exactFits');
}

/** Deletes some pods, at once or with a grace that no event ends, and returns their sizes. */
async function thin(world: World): Promise<number[]> {
  const { dice } = world;
  const freed: number[] = [];
  for (const server of world.servers) {
    for (const pod of [...server.things.values()].filter(() => dice.chance(0.6))) {
      const expiresAt = world.clock() + dice.between(1, 20_000);
      freed.push(pod.state.size);
      if (dice.chance(0.5)) server.remove(pod);
      else world.start('update', (self) => server.update(self, pod, { expiresAt }));
    }
  }
  await world.scheduler.drain();
  return freed;
}

/** The second promise, twice. In between, with no event lost, room must come back without an audit. */
export async function burst(world: World): Promise<void> {
  const { dice, scheduler } = world;
  const sizes = Array.from({ length: dice.between(2, 6) }, () => dice.between(1, 3));
  const hard = { pods: sizes.length, cpu: sizes.reduce((sum, size) => sum + size) };
  const clusters = dice.pick([['one'], ['one'], ['one', 'two']]);
  connectEventPath(world);
  for (const name of clusters) {
    const server = world.addCluster(name);
    for (const namespace of ['a', 'b']) server.label(namespace, 'oil');
    const fleet = clusters.length > 1 ? 'east' : undefined;
    server.apply('x', { tenants: ['oil'], hard, fleet, mirror: world.mirrors });
  }
  await scheduler.drain();
  await beatEverywhere(world);

  const slow = { ...CALM, stall: dice.pick([0.02, 0.1, 0.25]), lateEvent: dice.pick([0, 0.3]), repeatedEvent: 0.3 };
  await fill(world, sizes, 'p', slow);
  const freed = await thin(world);
  world.weather = CALM;
  await rest(world);
  await beatEverywhere(world);
  expectExact(world, 'without an audit');
  // One cluster's mirrors learn of another's freed room from their next heartbeat.
  if (world.mirrors) await beatEverywhere(world);
  await fill(world, freed, 'q', slow);
}
