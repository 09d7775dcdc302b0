import { expect, test } from 'vitest';
import { Outbox } from '../../../../functions/forwarder/outbox.ts';

const change = (uid) => ({ uid, name: uid, resource: 'pods', rv: 1n, usageVersion: 1 });

test.each([
  ['a delete or an update', (outbox) => outbox.addObject('oil', change('old'))],
  ['a namespace', (outbox) => outbox.addNamespace('oil', { rv: 2n, labels: {} })],
  ['a quota', (outbox) => outbox.addQuota('oil')],
])('new objects can wait until %s joins them', (_what, add) => {
  const outbox = new Outbox(() => {});
  const addNew = () => outbox.addObject('oil', change('new'), true);
  expect(outbox).toMatchObject({ batchDelayMs: 100, isEmpty: true, hasOnlyNew: false });
  addNew();
  expect(outbox).toMatchObject({ batchDelayMs: 900, isEmpty: false, hasOnlyNew: true });
  add(outbox);
  addNew();
  expect(outbox.hasOnlyNew).toBe(false);
  expect(outbox.batchDelayMs).toBe(100);
  outbox.take();
  addNew();
  expect(outbox.batchDelayMs).toBe(900);
});

test('a storm of deletes is gathered for longer than a few, and not as long as creates', () => {
  const outbox = new Outbox(() => {});
  for (let index = 1; index < 20; index++) outbox.addObject(`ns-${index % 2}`, change(`old-${index}`));
  expect(outbox.batchDelayMs).toBe(100);
  outbox.addObject('oil', change('last'));
  expect(outbox.batchDelayMs).toBe(450);
});

test("a controller's second new object ends the wait, because its next ones may be paced", () => {
  const outbox = new Outbox(() => {});
  outbox.addObject('oil', change('a'), true, 'web');
  outbox.addObject('oil', change('b'), true, 'api');
  expect(outbox.batchDelayMs).toBe(900);
  outbox.addObject('oil', change('c'), true, 'web');
  expect(outbox.batchDelayMs).toBe(100);
});
