import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { DAY_MS } from '../../shared/plumbing/durations.ts';
import { once } from '../../shared/plumbing/once.ts';
import type { LabelSet } from '../../shared/quota/ledger/label-sets.ts';
import { OBSERVED_NAMESPACE } from '../../shared/quota/ledger/observed-namespace.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { METERED_CLUSTER } from '../../shared/quota/meter/clusters.ts';
import { measureUnrecorded } from '../../shared/quota/meter/meter.ts';
import {
  type Namesakes,
  namesakesAmong,
  quotasOf,
  readDeleted,
  readNamesakes,
} from '../../shared/quota/meter/namesakes.ts';
import {
  type DayEntry,
  eachRecord,
  METER,
  METER_DAY,
  readRecordedUntil,
  readRecords,
} from '../../shared/quota/meter/records.ts';
import { type Reader, type Sources, storedSources } from '../../shared/quota/meter/stretches.ts';
import { query, queryReadable, type StoreReader } from '../../shared/quota/table/store.ts';
import { type Days, endEverywhere, windowAround } from './days.ts';

/** A new quota has nothing recorded yet, and its `recordedUntil` is 0. */
export type MeteredQuota = Namesakes & { recordedUntil: number };

/** A quota's entries of one day in UTC. `labelSets` are those that the table may not have yet. */
export type UsageOfDay = { entries: readonly DayEntry[]; labelSets?: readonly LabelSet[] };

/** The audit records once in a quarter of an hour, so a second attempt is nearly always the last. */
const ATTEMPTS = 4;
/** Each takes two requests in turn, and a parent can have thousands. */
const NAMESPACES_AT_ONCE = 48;

async function listQuotas({ store }: Reader, clusterName: string): Promise<MeteredQuota[]> {
  const names = namesakesAmong(await query(store, QUOTA_RECORD, clusterName), await readDeleted(store, clusterName));
  const meters = new Map((await query(store, METER, clusterName)).map((each) => [each.quota, each.recordedUntil]));
  return [...new Set([...names.keys(), ...meters.keys()])]
    .sort()
    .map((quota) => ({ clusterName, quota, deleted: [], ...names.get(quota), recordedUntil: meters.get(quota) ?? 0 }));
}

/** For a report of every quota, which reads all namespaces in a few requests in place of one for each. */
export function sourcesOfCluster(store: StoreReader): Sources {
  const sources = storedSources(store);
  const namespacesIn = once(String, async (cluster: string) => {
    const { items } = await queryReadable(store, OBSERVED_NAMESPACE, cluster);
    return new Map(items.map((each) => [each.namespace, each]));
  });
  return {
    ...sources,
    concurrency: NAMESPACES_AT_ONCE,
    namespaceAt: async (place) =>
      (await namespacesIn(place.cluster)).get(place.namespace) ?? sources.namespaceAt(place),
  };
}

/** Whether the meter may still add to what a quota used on these days. */
export function isStillRecording(quota: MeteredQuota, days: Days): boolean {
  return quotasOf(quota).some(
    ({ timeline, until }) => (quota.recordedUntil || (timeline[0]?.at ?? 0)) < Math.min(until, endEverywhere(days)),
  );
}

/** What is recorded from the day of `start` on, and what the quota's pods have used since. */
async function readLatest(
  reader: Reader,
  listed: MeteredQuota,
  start: number,
  shared: Sources,
): Promise<Required<UsageOfDay>> {
  const { store } = reader;
  let [namesakes, meter, sources]: [Namesakes, number, Sources] = [listed, listed.recordedUntil, shared];
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const recorded = await readRecords(store, METER_DAY, listed, { start, end: Math.max(start, reader.now()) });
    // A day is written before the meter, so it can be ahead.
    const until = recorded.reduce((latest, day) => Math.max(latest, day.recordedUntil), meter);
    const { entries, labelSets } = await measureUnrecorded(reader, namesakes, until, sources);
    // Once the audit has recorded a pod that has gone, it forgets it. The pod would then be in neither part.
    meter = await readRecordedUntil(store, listed);
    if (meter <= until) return { entries: [...recorded.flatMap((day) => day.entries), ...entries], labelSets };
    [namesakes, sources] = [await readNamesakes(store, listed), storedSources(store)];
  }
  throw new Error(`The records of ${listed.quota} in ${listed.clusterName} keep changing. Try again in a minute.`);
}

/** What a quota's pods used on and around these days. It comes a day at a time, so that a month is never held whole. */
export async function* readUsage(
  reader: Reader,
  quota: MeteredQuota,
  days: Days,
  shared: Sources,
): AsyncGenerator<UsageOfDay> {
  const { start, end } = windowAround(days);
  if (!isStillRecording(quota, days)) return yield* eachRecord(reader.store, METER_DAY, quota, { start, end });
  const open = Math.max(start, quota.recordedUntil - (quota.recordedUntil % DAY_MS));
  // The part that can change is read first, while the meter is still where the list of quotas showed it.
  const { entries, labelSets } = await readLatest(reader, quota, open, shared);
  if (open > start) yield* eachRecord(reader.store, METER_DAY, quota, { start, end: open - 1 });
  for (const ofDay of Map.groupBy(entries, ({ from }) => METER_DAY.dateOf(from)).values())
    yield { entries: ofDay, labelSets };
}

/** Throws if a cluster or the quota is not known, since an empty report would say that it cost nothing. */
export async function readQuotas(reader: Reader, clusters: readonly string[], named?: string): Promise<MeteredQuota[]> {
  const all = await mapConcurrently(clusters, async (cluster) => {
    const quotas = await listQuotas(reader, cluster);
    if (quotas.length === 0 && !(await reader.store.get(METERED_CLUSTER, { clusterName: cluster })))
      throw new Error(`The table has no quota of a cluster "${cluster}", past or present.`);
    return quotas;
  });
  const chosen = all.filter((quotas) => named === undefined || quotas.some(({ quota }) => quota === named));
  if (named !== undefined && chosen.length === 0)
    throw new Error(`The table has no quota "${named}", past or present.`);
  return chosen.flat();
}
