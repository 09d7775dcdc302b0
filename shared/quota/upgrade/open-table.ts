import { createDynamoStore, type StoreOptions } from '../table/dynamo-table.ts';
import type { Store } from '../table/store.ts';
import { readEarlier } from './earlier-rows.ts';

/** A store that reads every released format. Code that writes ledgers or quota records adds `fencing` or `upgrading`. */
export function openTable(table: string, options: StoreOptions = {}): Store {
  return createDynamoStore(table, { ...options, readEarlier });
}
