// The meter's records are kept under a quota's name. Events can still tell of a deleted quota's last minutes, so its time
// is recorded as late as any other, together with that of a new quota which has taken its name.

import { FORMER_MEMBER } from '../ledger/former-member.ts';
import { QUOTA_RECORD, type QuotaFacts, type QuotaName, type QuotaRecord } from '../ledger/quota-record.ts';
import { queryReadable, type StoreReader } from '../table/store.ts';
import { factsOf } from './quota-facts.ts';

/** A quota as the meter sees it. `until` is when it was deleted, and infinite while it exists. */
export type Metered = Pick<QuotaRecord, 'clusterName' | 'cluster' | 'member' | 'quota'> & {
  timeline: readonly QuotaFacts[];
  latest: QuotaFacts;
  until: number;
};

/** The quotas of one name that may have unrecorded time. At most one of them exists, and has the `record`. */
export type Namesakes = QuotaName & { record?: QuotaRecord; deleted: readonly Metered[] };

export function meteredOf(record: QuotaRecord): Metered {
  const { clusterName, cluster, member, quota, applied, timeline = [factsOf(record, 0)] } = record;
  // A record that is being withdrawn has no spec any more, and its timeline has ended.
  const end = applied === undefined ? record.timeline?.at(-1) : undefined;
  const latest = end ?? factsOf(record, 0);
  return { clusterName, cluster, member, quota, timeline, latest, until: end?.at ?? Number.POSITIVE_INFINITY };
}

/** A former member is written before its record is deleted, so read this after the records and none is missed. */
export async function readDeleted(store: StoreReader, clusterName: string): Promise<Metered[]> {
  const { items } = await queryReadable(store, FORMER_MEMBER, clusterName);
  return items.flatMap(({ cluster, member, quota, timeline = [] }) => {
    const latest = timeline.at(-1);
    return quota && latest ? { clusterName, cluster, member, quota, timeline, latest, until: latest.at } : [];
  });
}

/** Sorts the quotas of one cluster by their names. */
export function namesakesAmong(records: readonly QuotaRecord[], deleted: readonly Metered[]): Map<string, Namesakes> {
  const byName = new Map<string, Namesakes>();
  const members = new Set(records.map(({ member }) => member));
  for (const record of records)
    byName.set(record.quota, { clusterName: record.clusterName, quota: record.quota, record, deleted: [] });
  for (const each of deleted.filter(({ member }) => !members.has(member))) {
    const known = byName.get(each.quota) ?? { clusterName: each.clusterName, quota: each.quota, deleted: [] };
    byName.set(each.quota, { ...known, deleted: [...known.deleted, each] });
  }
  return byName;
}

export async function readNamesakes(store: StoreReader, { clusterName, quota }: QuotaName): Promise<Namesakes> {
  const record = await store.get(QUOTA_RECORD, { clusterName, quota });
  const all = namesakesAmong(record ? [record] : [], await readDeleted(store, clusterName));
  return all.get(quota) ?? { clusterName, quota, deleted: [] };
}

export function quotasOf({ record, deleted }: Pick<Namesakes, 'record' | 'deleted'>): Metered[] {
  return [...deleted, ...(record ? [meteredOf(record)] : [])];
}
