import type { Items, Member, Placed, QuotaRecord } from './items.ts';
import { keyIn } from './keys.ts';
import { query, type StoreReader } from './store.ts';

/** Where one quota's holds and subtotals are. Its observed objects are in the same layout. */
export type Place = Placed & { cluster: string; member: string };

/** One namespace in one layout. */
export type NamespacePlace = Placed & { cluster: string; namespace: string };

/** Where the quota's items are written. */
export function placeOf(quota: QuotaRecord | Member): Place {
  const member = 'id' in quota ? quota.id : quota.member;
  return { cluster: quota.cluster, member, ...(quota.layout !== undefined && { spread: true }) };
}

export function sharedPlaceOf(quota: QuotaRecord | Member): Place {
  return placeOf({ ...quota, layout: undefined });
}

/** Every place that counts in the member's ledger. */
export function placesOf(member: Member): Place[] {
  return member.layout === 'moving'
    ? [/* rule: moving-counts-both */ sharedPlaceOf(member), placeOf(member)]
    : [placeOf(member)];
}

/** The layouts in which these quotas need their namespaces' objects. */
export function layoutsOf(records: readonly QuotaRecord[]): Placed[] {
  return [...new Set(records.map((record) => placeOf(record).spread))].map((spread) => ({ spread }));
}

export function isAt(place: Place, item: Place): boolean {
  return item.member === place.member && item.spread === place.spread;
}

/** The holds or subtotals in a place. A `prefix` starts with the namespace. */
export function readAt<K extends 'hold' | 'subtotal'>(
  store: StoreReader,
  kind: K,
  place: Place,
  prefix = '',
): Promise<Items[K][]> {
  const { partition, sort } = keyIn(place, place.member, prefix);
  return query(store, kind, partition, sort);
}
