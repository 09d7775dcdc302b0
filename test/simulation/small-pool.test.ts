// A burst that fits, with fewer environments than it has reviews. Nothing fails, and nothing is slow.

import { expect, test } from 'vitest';
import type { Result } from './api-server.ts';
import { createDice } from './dice.ts';
import type { Spec } from './model.ts';
import { applyQuotas, oneOf, type Story } from './story.ts';
import { World } from './world.ts';

const CREATES = 48;
const team: Spec = { tenants: ['oil'], hard: { pods: CREATES } };
const everyone: Spec = { tenants: ['oil', 'gas'], hard: { pods: CREATES } };

/** How many of the creates ended in each way. */
async function resultsOfBurst(quotas: Record<string, Spec>, environments: number): Promise<Record<string, number>> {
  const world = new World({ dice: createDice(1), pageSize: 100, instances: 2 });
  world.scheduler.stepMs = 0;
  const results: Partial<Record<Result, number>> = {};
  async function burst(story: Story): Promise<void> {
    await applyQuotas(story, quotas);
    world.admissionPool.size = environments;
    const create = (): Promise<unknown> =>
      new Promise((done) =>
        world.start(
          'create',
          async (self) => {
            const result = await story.server.create(self, 'a', 'pods', world.unique(), { size: 1 });
            results[result] = (results[result] ?? 0) + 1;
          },
          done,
        ),
      );
    await Promise.all(Array.from({ length: CREATES }, create));
  }
  await oneOf({ burst })(world);
  expect(world.scheduler.failure).toBeUndefined();
  return results;
}

test('a burst under one quota is admitted in full by 8 environments', async () => {
  expect(await resultsOfBurst({ team }, 8)).toEqual({ stored: CREATES });
});

test('a burst under two quotas is admitted in full by 8 environments', async () => {
  expect(await resultsOfBurst({ team, everyone }, 8)).toEqual({ stored: CREATES });
});
