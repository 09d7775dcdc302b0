import { expect, test } from 'vitest';
import { CONFLICT, compareAndSwap, orFail } from '../../../../../shared/quota/table/compare-and-swap.ts';

function clock() {
  const pauses = [];
  return { pauses, random: () => 'a', sleep: async (ms) => void pauses.push(ms) };
}

test('it returns the first result that is no conflict, even an undefined one', async () => {
  const attempts = [];
  const attempt = async (number) => (attempts.push(number) < 3 ? CONFLICT : undefined);
  expect(await compareAndSwap(clock(), orFail('The item'), attempt)).toBeUndefined();
  expect(attempts).toEqual([1, 2, 3]);
});

test('it pauses for longer each time after the first conflicts, and gives up by naming the item', async () => {
  const context = clock();
  await expect(compareAndSwap(context, orFail('The item'), async () => CONFLICT)).rejects.toThrow(
    'The item changed under 12 attempts',
  );
  expect(context.pauses).toEqual([6, 8, 10, 12, 14, 16, 18, 20, 22]);
});

test('a caller that must not wait gets its fallback with no pause', async () => {
  const context = clock();
  expect(await compareAndSwap(context, { giveUp: () => 'old', pause: false }, async () => CONFLICT)).toBe('old');
  expect(context.pauses).toEqual([]);
});
