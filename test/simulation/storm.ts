import {
  type Action,
  changeParent,
  create,
  FLEETS,
  MIRROR_ACTIONS,
  randomLimit,
  randomPlace,
  SELECTORS,
  TRAFFIC,
  UPHEAVALS,
  UPKEEP,
} from './actions.ts';
import { beatEverywhere, expectConvergence } from './convergence.ts';
import type { Dice } from './dice.ts';
import { EarlierRelease } from './earlier-release.ts';
import { connectEventPath } from './event-path.ts';
import type { Spec } from './model.ts';
import { randomWeather } from './weather.ts';
import type { World } from './world.ts';

const OLD_HOLD_MS = 46_000;
const PAST_RETENTION_MS = 16 * 60_000;

function randomSpec(dice: Dice, inFleets: boolean): Spec {
  return {
    tenants: dice.pick(SELECTORS.slice(0, 3)),
    hard: { ...randomLimit(dice), ...(dice.chance(0.6) ? { cpu: dice.between(3, 14) } : {}) },
    mode: dice.chance(0.08) ? 'Warn' : undefined,
    failOpen: dice.chance(0.15),
    maxWaiting: dice.pick([undefined, undefined, 2, 100]),
    fleet: inFleets ? dice.pick(FLEETS) : undefined,
  };
}

/** A schedule has only some kinds of action, so that each of those comes often enough to meet itself. */
function repertoire(dice: Dice): Action[] {
  const some = (actions: Record<string, Action>, share: number): Action[] =>
    Object.values(actions).filter(() => dice.chance(share));
  const { createPod, resize, delete: remove } = TRAFFIC;
  const creates = Array<Action>(3).fill(dice.chance(0.2) ? TRAFFIC.createGatedPod : createPod);
  const usual = [...creates, resize, remove, UPKEEP.heartbeat];
  const theme = Array<Action>(dice.pick([0, 2, 5])).fill(dice.pick(Object.values(UPHEAVALS)));
  return [
    ...usual,
    ...theme,
    ...some(TRAFFIC, 0.4),
    ...some(UPKEEP, 0.5),
    ...some(UPHEAVALS, dice.pick([0, 0.1, 0.3])),
  ];
}

/** Random traffic, edits and faults, under the oracle's eye; then rest and one audit. */
export async function storm(world: World): Promise<void> {
  const { dice, scheduler } = world;
  const clusters = dice.pick([['one'], ['one'], ['one', 'two']]);
  const namespaces = dice.pick([['a'], ['a', 'b']]);
  const inTrees = dice.chance(0.25);
  const several = dice.pick([
    ['x', 'y'],
    ['x', 'y'],
    ['x', 'y', 'z'],
  ]);
  const quotas = inTrees ? several : clusters.length === 1 && dice.chance(0.3) ? ['x', 'y'] : ['x'];
  const inFleets = clusters.length > 1 || dice.chance(0.2);
  for (const name of clusters) {
    const server = world.addCluster(name);
    for (const namespace of namespaces) server.label(namespace, namespace === 'a' ? 'oil' : dice.pick(['oil', 'gas']));
  }
  if (dice.chance(0.4)) world.earlier = new EarlierRelease(world);
  const path = connectEventPath(world);
  const stage = () => ({ world, server: dice.pick(world.servers), path, namespaces, quotas });
  for (let left = dice.between(0, 2); left > 0; left--)
    create(stage(), dice.pick(['pods', 'pods', 'persistentvolumeclaims']));
  await scheduler.drain();
  for (const server of world.servers) {
    for (const name of quotas) {
      // Only the top of a tree is in a fleet at first, and it may have no namespaces of its own.
      const spec = randomSpec(dice, inFleets && (!inTrees || name === 'x'));
      const top =
        name === 'x'
          ? { tenants: dice.pick([[], spec.tenants]) }
          : randomPlace(dice, quotas.slice(0, quotas.indexOf(name)));
      server.apply(name, { ...spec, mirror: world.mirrors && dice.chance(0.85), ...(inTrees && top) });
    }
  }
  // Otherwise the quotas are enrolled in the middle of it all.
  if (dice.chance(0.75)) {
    await scheduler.drain();
    for (let level = 0; inTrees && level < 3; level++) await beatEverywhere(world);
  }

  world.weather = randomWeather(dice);
  if (dice.chance(0.3)) world.thresholds = { ...world.thresholds, countTurnMs: 0 };
  const actions = [
    ...repertoire(dice),
    ...(world.earlier ? [UPKEEP.audit] : []),
    ...(inTrees ? [changeParent, UPKEEP.heartbeat] : []),
  ];
  if (world.mirrors) actions.push(...Object.values(MIRROR_ACTIONS).filter(() => dice.chance(0.4)));
  const pace = dice.pick([30, 150, 150, 600]);
  await world.finish('users', async (self) => {
    for (let left = dice.between(8, 24); left > 0; left--) {
      dice.pick(actions)(stage());
      if (world.earlier && dice.chance(0.2)) world.earlier.deployNext();
      if (!dice.chance(0.06)) await scheduler.sleep(self, dice.between(0, pace));
      else {
        await scheduler.sleep(self, dice.pick([dice.between(3000, OLD_HOLD_MS), OLD_HOLD_MS, PAST_RETENTION_MS]));
        dice.pick(Object.values(UPKEEP))(stage());
      }
    }
  });
  await expectConvergence(world);
}
