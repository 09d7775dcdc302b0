import type { ItemKind } from '../table/item-kind.ts';
import { query, type StoreReader } from '../table/store.ts';
import type { Member } from './ledger.ts';

/** Where one quota's holds and subtotals are. */
export type Place = { cluster: string; member: string };

/** Where one namespace's observed objects and waiters are. */
export type NamespacePlace = { cluster: string; namespace: string };

export function placeOf(quota: Place | Member): Place {
  return { cluster: quota.cluster, member: 'id' in quota ? quota.id : quota.member };
}

/** The partition of a quota's holds or subtotals. */
export function quotaPartition({ cluster, member }: Place): string {
  return `${cluster}#${member}`;
}

/** The partition of a namespace's objects, tombstones or waiters. */
export function namespacePartition({ cluster, namespace }: NamespacePlace): string {
  return `${cluster}#${namespace}`;
}

/** The holds or subtotals in a place. A `prefix` starts with the namespace. */
export function readAt<Item extends Place>(
  store: StoreReader,
  kind: ItemKind<Item>,
  place: Place,
  prefix = '',
): Promise<Item[]> {
  return query(store, kind, quotaPartition(place), prefix);
}
