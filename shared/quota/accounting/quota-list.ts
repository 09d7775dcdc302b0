import * as z from 'zod';
import type { Context } from '../ledger/context.ts';
import { QUOTA_RECORD, type QuotaRecord } from '../ledger/quota-record.ts';
import { text } from '../table/fields.ts';
import { defineItem, ONLY } from '../table/item-kind.ts';
import { queryReadable } from '../table/store.ts';

/** Changes when a quota comes, goes or gets another selector, so that the list of quotas can be cached. */
const quotaListVersionSchema = z.object({ clusterName: text, version: text });
type QuotaListVersion = z.output<typeof quotaListVersionSchema>;

export const QUOTA_LIST_VERSION = defineItem({
  prefix: 'catalog',
  key: ({ clusterName }: Pick<QuotaListVersion, 'clusterName'>) => ({ partition: clusterName, sort: ONLY }),
  schema: quotaListVersionSchema,
});

export async function bumpQuotaListVersion(context: Context, clusterName: string): Promise<void> {
  await context.store.put(QUOTA_LIST_VERSION, { clusterName, version: context.random() });
}

/**
 * Lists a cluster's quota records. Only their names and selectors are sure to be current, and while those are unchanged
 * it costs one small read.
 */
export type QuotaListCache = (context: Context, clusterName: string) => Promise<QuotaRecord[]>;

export function createQuotaListCache(): QuotaListCache {
  const lists = new Map<string, { version: string; records: QuotaRecord[] }>();
  return async ({ store }, clusterName) => {
    const version = (await store.get(QUOTA_LIST_VERSION, { clusterName }))?.version;
    const known = lists.get(clusterName);
    if (known !== undefined && known.version === version) return known.records;
    const { items: records, complete } = await queryReadable(store, QUOTA_RECORD, clusterName);
    if (version === undefined || !complete) lists.delete(clusterName);
    else lists.set(clusterName, { version, records });
    return records;
  };
}
