import { expect, test } from 'vitest';
import { createPublisher } from '../../../../../shared/quota/enrolment/publisher.ts';
import type { Context } from '../../../../../shared/quota/ledger/context.ts';
import { QUOTA_RECORD } from '../../../../../shared/quota/ledger/quota-record.ts';
import { createMemoryStore, MemoryTable } from '../../../../simulation/memory-store.ts';

const ledger = 'fleet/oil';

function setUp() {
  const table = new MemoryTable(100);
  const generations = new Set<string>();
  table.onLedger = ({ generation }) => void generations.add(generation);
  let serial = 0;
  const context: Context = {
    store: createMemoryStore(table),
    now: () => 0,
    random: () => String(++serial),
    sleep: async () => {},
  };
  const publisher = createPublisher();
  function join(quota: string, always = false) {
    const applied = { ledger, mode: 'Enforce', limits: [], revision: 1, uncounted: [] } as const;
    const names = { clusterName: 'one', cluster: 'one.1', quota, member: quota, version: '1' };
    table.put(QUOTA_RECORD, { ...names, selector: {}, counted: [], leaving: [], applied });
    return publisher(context, { ledger, quota: names, always });
  }
  return { table, generations, join };
}

test('quotas that join a fleet at once share one generation', async () => {
  const { generations, join } = setUp();
  const results = await Promise.all(['a', 'b', 'c'].map((quota) => join(quota)));
  expect(results.map(({ figures }) => figures.ledger.members.length)).toEqual([3, 3, 3]);
  expect(generations.size).toBe(1);
});

test('a quota that asks while a publication is under way gets the next one', async () => {
  const { table, join } = setUp();
  let late: ReturnType<typeof join> | undefined;
  table.onLedger = () => {
    late ??= join('b');
  };
  await join('a');
  expect((await late).members.map(({ quota }) => quota)).toEqual(['a', 'b']);
});

test('a shared publication starts a new generation if any of its quotas needs one', async () => {
  const { generations, join } = setUp();
  await Promise.all([join('a'), join('b')]);
  await Promise.all([join('a'), join('b')]);
  expect(generations.size).toBe(1);
  await Promise.all([join('a'), join('b', true)]);
  expect(generations.size).toBe(2);
});
