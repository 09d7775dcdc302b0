import { expect, test } from 'vitest';
import { METER, METER_DAY } from '../../../../../shared/quota/meter/records.ts';
import { forgetUnspentMeter } from '../../../../../shared/quota/reconcile/unspent-meters.ts';
import { query } from '../../../../../shared/quota/table/store.ts';
import { createMemoryStore, MemoryTable } from '../../../../simulation/memory-store.ts';

test('a deleted quota keeps its meter only if it has spent something', async () => {
  const store = createMemoryStore(new MemoryTable(100));
  const clusterName = 'prod';
  const quotas = ['idle', 'spent'];
  for (const quota of quotas) await store.put(METER, { clusterName, quota, recordedUntil: 1 });
  const day = { date: '2030-01-01', version: 'v', recordedUntil: 1, entries: [] };
  await store.put(METER_DAY, { clusterName, quota: 'spent', ...day });

  for (const quota of quotas) await forgetUnspentMeter(store, { clusterName, quota });
  expect(await query(store, METER, clusterName)).toMatchObject([{ quota: 'spent' }]);
});
