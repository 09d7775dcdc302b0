// The benchmark's short jobs, on the simulated clock. Here no part waits for a processor, so what a second quota costs is
// the protocol's alone, and is the same on every machine.

import { expect, test } from 'vitest';
import { createDice } from './dice.ts';
import { applyQuotas, oneOf } from './story.ts';
import { World } from './world.ts';

const [CLIENTS, LIMIT, RUN_MS, RETRY_MS, LEAD_IN_MS, TURN_MS] = [48, 20, 1000, 250, 3000, 10_000];
const inner = { tenants: ['oil'], hard: { pods: LIMIT } };
const outer = { tenants: ['oil'], hard: { pods: 100 } };

async function percentInUse(quotas) {
  const world = new World({ dice: createDice(1), pageSize: 100, thresholds: {}, instances: 2 });
  const { scheduler, dice } = world;
  scheduler.stepMs = 0;
  let ranMs = 0;
  async function shortJobs(scene) {
    const { server } = scene;
    await applyQuotas(scene, quotas);
    const from = scheduler.now + LEAD_IN_MS;
    const until = from + TURN_MS;
    async function client(self) {
      await scheduler.sleep(self, dice.between(0, RUN_MS));
      while (scheduler.now < until) {
        const name = world.unique();
        if ((await server.create(self, 'a', 'pods', name, { size: 1 })) === 'stored') {
          ranMs += Math.max(0, Math.min(scheduler.now + RUN_MS, until) - Math.max(scheduler.now, from));
          await scheduler.sleep(self, RUN_MS);
          server.remove(server.find(name));
        }
        await scheduler.sleep(self, dice.between(0, 2 * RETRY_MS));
      }
    }
    await Promise.all(
      Array.from({ length: CLIENTS }, () => new Promise((done) => world.start('client', client, done))),
    );
  }
  await oneOf({ shortJobs })(world);
  expect(scheduler.failure).toBeUndefined();
  return (100 * ranMs) / (TURN_MS * LIMIT);
}

test.each([
  ['inside a second quota', { inner, outer }],
  ['under a parent that selects them too', { outer, inner: { ...inner, parent: 'outer' } }],
])('short jobs %s use within 10 points as much of their limit as without it', async (where, quotas) => {
  const [alone, layered] = [await percentInUse({ inner }), await percentInUse(quotas)];
  console.log(`In use: ${Math.round(alone)}% alone, ${Math.round(layered)}% ${where}`);
  expect(alone).toBeGreaterThan(85);
  expect(alone - layered).toBeLessThanOrEqual(10);
});
