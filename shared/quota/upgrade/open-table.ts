import { createDynamoStore } from '../ledger/dynamo-store.ts';
import type { Store } from '../ledger/store.ts';
import type { StoreOptions } from '../table/dynamo-table.ts';
import { readEarlier } from './earlier-rows.ts';

/**
 * A store that reads every released format. Code that writes ledgers or quota records adds `fencing` or `upgrading`.
 */
export function openTable(table: string, options: StoreOptions = {}): Store {
  return createDynamoStore(table, { ...options, readEarlier });
}
