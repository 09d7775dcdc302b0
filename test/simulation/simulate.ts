import { budgets, CLASS_STORIES } from './budgets.ts';
import { burst } from './burst.ts';
import { createDice, type Dice } from './dice.ts';
import { RARE_RACES } from './rare-races.ts';
import { MIRROR_STORIES, REFUSAL_STORIES } from './refusals.ts';
import { storm } from './storm.ts';
import { oneOf } from './story.ts';
import { TREE_STORIES } from './trees.ts';
import { WAITING_STORIES } from './waiting.ts';
import { type Counts, World } from './world.ts';

/** A pod's share weighs about 100 bytes, so the middle one narrows some subtotals and not others. */
const NARROWING = [{}, {}, { narrowSubtotalAboveBytes: 150 }, { narrowSubtotalAboveBytes: 0, narrowHoldAboveBytes: 0 }];

const SCHEDULES = [
  burst,
  (world: World) => oneOf(world.mirrors ? MIRROR_STORIES : REFUSAL_STORIES)(world),
  oneOf(WAITING_STORIES),
  oneOf({ ...TREE_STORIES, ...CLASS_STORIES, ...RARE_RACES }),
  budgets,
];

function thresholdsFor(dice: Dice) {
  return {
    ...dice.pick([{}, { splitAboveObjects: [0] }, { splitAboveObjects: [1, 3] }]),
    ...dice.pick([{}, { countStepNamespaces: 1 }]),
    ...dice.pick([{}, { batchReadsAboveNamespaces: 0 }]),
    ...dice.pick(NARROWING),
  };
}

/** Runs the schedule of one seed, and returns the promise that it broke, if any. */
export async function simulate(seed: number, counts: Counts = {}, trace?: (line: string) => void) {
  const dice = createDice(seed);
  const shape = { pageSize: dice.pick([1, 2, 100, 100]), thresholds: thresholdsFor(dice), instances: 2 };
  const world = new World({ dice, counts, trace, ...shape });
  world.mirrors = seed % 5 === 0;
  const schedule = SCHEDULES[seed % 14] ?? storm;
  // The stories count on rivals being found, which a burst does not promise.
  if (seed % 3 === 0 && [burst, storm].includes(schedule))
    world.thresholds = { ...world.thresholds, burstAboveHolds: 1 };
  if (seed % 8 === 1 && schedule === storm) world.admissionPool.size = 1 + (seed % 3);
  // After a broken promise no more steps are taken, so what follows may throw. The first failure is the one that counts.
  await schedule(world).catch((fault: unknown) => world.scheduler.vet(fault));
  world.count('schedules');
  world.count('steps', world.scheduler.taken);
  if (world.table.all('subtotal').some(({ parts }) => parts.size > 1)) world.count('schedulesWithSplitSubtotals');
  return world.scheduler.failure;
}

/** Stops at the first failure, and says how to replay it. */
export async function simulateMany(from: number, runs: number, counts: Counts): Promise<string | undefined> {
  for (let seed = from; seed < from + runs; seed++) {
    const failure = await simulate(seed, counts);
    if (failure !== undefined) return `Seed ${seed}: ${failure}\nReplay it: npm run simulate -- --seed ${seed}`;
    // A schedule never returns to the event loop, which signals and test reporters need.
    await new Promise(setImmediate);
  }
  return undefined;
}
