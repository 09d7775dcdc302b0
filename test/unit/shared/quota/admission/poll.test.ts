import { expect, test } from 'vitest';
import { poll } from '../../../../../shared/quota/admission/poll.ts';
import { DECIDING_MS } from '../../../../../shared/quota/admission/times.ts';

function clockUntil(waitMs: number) {
  const clock = {
    time: 0,
    deadline: waitMs + DECIDING_MS,
    now: () => clock.time,
    sleep: async (ms) => (clock.time += ms),
  };
  return clock;
}

test('a wait ends with the first value that is final', async () => {
  const clock = clockUntil(1000);
  expect(
    await poll(
      clock,
      0,
      async () => clock.time,
      (time) => time >= 100,
    ),
  ).toBe(120);
});

test('a wait in vain leaves the review its time to decide, and gives the last value', async () => {
  const clock = clockUntil(1000);
  const last = await poll(
    clock,
    0,
    async () => clock.time,
    () => false,
  );
  expect(last).toBeGreaterThan(800);
  expect(last).toBeLessThanOrEqual(1000);
});
