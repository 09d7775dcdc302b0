import { QUOTA_RECORD, type QuotaName } from '../ledger/quota-record.ts';
import type { Store } from '../ledger/store.ts';
import { METER, METER_DAY } from '../meter/records.ts';

/**
 * Deletes the meter of a deleted quota that never ran a pod. Spending is kept under a quota's name for good, and a
 * template for previews uses each name only once.
 */
export async function forgetUnspentMeter(store: Store, name: QuotaName): Promise<void> {
  const meter = await store.get(METER, name);
  if (meter === undefined || (await store.get(QUOTA_RECORD, name)) !== undefined) return;
  const { partition } = METER_DAY.key({ ...name, date: '' });
  const { items, unreadable = [] } = await store.page(METER_DAY, partition, '', undefined, 1);
  if (items.length + unreadable.length === 0) await store.remove(METER, meter, 'same');
}
