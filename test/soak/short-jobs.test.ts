import { expect, test } from 'vitest';
import { benchJobs } from '../bench/jobs.ts';
import { pointsLost } from '../bench/report.ts';

test('short pods at a limit use as much of it inside a second, roomy quota as without one', async () => {
  const plan = { rounds: 3, size: 1, cases: ['bursar', 'overlapping'] };
  const { bursar, overlapping } = await benchJobs(plan);
  console.log(
    `In use, by round: ${bursar.rounds.map(Math.round)}% alone, ${overlapping.rounds.map(Math.round)}% inside`,
  );
  expect(Math.max(...bursar.rounds, ...overlapping.rounds)).toBeLessThanOrEqual(100);
  // Two figures that were both near zero would also be close.
  expect(bursar.percentInUse).toBeGreaterThan(40);
  expect(pointsLost(bursar, overlapping)).toBeLessThanOrEqual(8);
  expect([bursar.errors, overlapping.errors]).toEqual([0, 0]);
});
