import { TRAFFIC, UPHEAVALS, UPKEEP } from './actions.ts';
import { beatEverywhere, expectConvergence } from './convergence.ts';
import { EarlierRelease } from './earlier-release.ts';
import { connectEventPath } from './event-path.ts';
import { must } from './must.ts';
import { CALM, randomWeather } from './weather.ts';
import type { World } from './world.ts';

const FORBIDDEN_MS = 20_000;

/** A deploy in the middle of dense traffic, so that the earlier release's charges, recounts and settles are in flight. */
export async function deploy(world: World): Promise<void> {
  const { dice, scheduler } = world;
  const clusters = dice.pick([['one'], ['one', 'two']]);
  const namespaces = dice.pick([['a'], ['a', 'b']]);
  for (const name of clusters) {
    const server = world.addCluster(name);
    for (const namespace of namespaces) server.label(namespace, 'oil');
  }
  const earlier = new EarlierRelease(world);
  world.earlier = earlier;
  const path = connectEventPath(world);
  // A large limit is charged from the cache, and a small one is reached.
  const hard = { pods: dice.pick([5, 9, 200]), storage: dice.pick([6, 200]) };
  const spec = { tenants: ['oil'], hard, fleet: clusters.length > 1 ? 'east' : undefined };
  for (const server of world.servers) server.apply('x', spec);
  await scheduler.drain();
  await beatEverywhere(world);

  const stage = () => ({ world, server: dice.pick(world.servers), path, namespaces, quotas: ['x'] });
  const { createPod, createVolume, delete: remove } = TRAFFIC;
  const actions = [createPod, createPod, createPod, createVolume, remove, UPKEEP.heartbeat];
  if (dice.chance(0.4)) actions.push(must(UPHEAVALS.changeLimit));
  world.weather = dice.pick([randomWeather(dice), { ...CALM, stall: 0.1, slowWrite: 0.3 }, CALM]);
  const pace = dice.pick([10, 40, 120]);
  await world.finish('users', async (self) => {
    const start = dice.between(3, 10);
    for (let step = 0; step < start + 12; step++) {
      if (step === start && dice.chance(0.2)) stage().server.forbiddenUntil = scheduler.now + FORBIDDEN_MS;
      if (step >= start && dice.chance(0.4)) earlier.deployNext();
      dice.pick(actions)(stage());
      await scheduler.sleep(self, dice.between(0, pace));
    }
  });
  await expectConvergence(world);
}
