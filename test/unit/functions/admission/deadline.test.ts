import { expect, test } from 'vitest';
import { budgetMs } from '../../../../functions/admission/deadline.ts';
import { WEBHOOK_TIMEOUT_SECONDS } from '../../../../shared/quota/spec/webhook.ts';

const event = { queryStringParameters: { timeout: `${WEBHOOK_TIMEOUT_SECONDS}s` }, requestContext: { timeEpoch: 0 } };

test.each([
  [50, 4850],
  [1000, 3900],
  [6000, 300],
])('a review that starts %i ms after its call has %i ms to answer', (late, budget) => {
  expect(Math.round(budgetMs(event, late))).toBe(budget);
});
