import { expect, test } from 'vitest';
import { timelineOf } from '../../../../../shared/quota/usage/timeline.ts';

const MINUTE = 60_000;
const every = (ms: number, length: number, from = 0) =>
  Array.from({ length }, (_, index) => ({ at: from + index * ms }));

test("a parent's timeline keeps all of 200 changes to its tree that the meter may not have recorded", () => {
  const entries = every(10_000, 200);
  expect(timelineOf(entries, () => 300)).toEqual(entries);
});

test('changes that the meter has long recorded give way to new ones, down to 32 in all', () => {
  const entries = [...every(MINUTE, 100), ...every(1000, 10, 300 * MINUTE)];
  expect(timelineOf(entries, () => 300)).toEqual(entries.slice(-32));
});

test.each([
  [1, 250],
  [1000, 64],
])('a burst of entries of %i bytes leaves %i, and the long stretch before it', (bytes, length) => {
  const kept = timelineOf([{ at: 0 }, ...every(1000, 400, 30 * MINUTE)], () => bytes);
  expect([kept.length, kept[0]]).toEqual([length, { at: 0 }]);
});
