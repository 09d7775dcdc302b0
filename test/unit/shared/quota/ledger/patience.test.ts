import { expect, test } from 'vitest';
import { poll } from '../../../../../shared/quota/ledger/patience.ts';

/** The pauses of a wait of one second that is in vain, on a table that takes this long for each look. */
async function pausesAt(lookMs: number) {
  const pauses = [];
  let time = 0;
  async function sleep(ms) {
    pauses.push(ms);
    time += ms;
  }
  async function look() {
    time += lookMs;
  }
  expect(await poll({ now: () => time, sleep, waitUntil: 1000 }, look)).toBeUndefined();
  return pauses;
}

test('a wait looks often at first, and then less often', async () => {
  expect(await pausesAt(5)).toEqual([20, 20, 20, 23, 31, 42, 56, 74, 98, 129, 169, 200]);
});

test('a wait leaves a slow table alone for twice as long as each look takes', async () => {
  expect(await pausesAt(80)).toEqual([20, 160, 160, 174]);
});
