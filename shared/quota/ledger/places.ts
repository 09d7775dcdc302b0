import { query, type StoreReader } from '../table/store.ts';
import type { Items, Member, QuotaRecord } from './items.ts';
import { quotaPartition } from './keys.ts';

/** Where one quota's holds and subtotals are. */
export type Place = { cluster: string; member: string };

/** Where one namespace's observed objects and waiters are. */
export type NamespacePlace = { cluster: string; namespace: string };

export function placeOf(quota: QuotaRecord | Member): Place {
  return { cluster: quota.cluster, member: 'id' in quota ? quota.id : quota.member };
}

/** The holds or subtotals in a place. A `prefix` starts with the namespace. */
export function readAt<K extends 'hold' | 'subtotal'>(
  store: StoreReader,
  kind: K,
  place: Place,
  prefix = '',
): Promise<Items[K][]> {
  return query(store, kind, quotaPartition(place), prefix);
}
