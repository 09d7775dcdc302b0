import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { QUOTA_RECORD, type QuotaName } from '../../shared/quota/ledger/quota-record.ts';
import { measureUnrecorded } from '../../shared/quota/meter/meter.ts';
import { METER, type MeterDay, type MeterEntry, readMeterDays } from '../../shared/quota/meter/records.ts';
import type { Window } from '../../shared/quota/spec/periods.ts';
import { query, type StoreReader } from '../../shared/quota/table/store.ts';
import { type Days, windowAround } from './days.ts';

export type Reader = { store: StoreReader; now(): number };

export type QuotaUsage = QuotaName & { entries: MeterEntry[] };

/** The audit records once in a quarter of an hour, so a second attempt is nearly always the last. */
const ATTEMPTS = 4;

/** A deleted quota has only a meter, and a new one has none yet. */
export async function listQuotas({ store }: Reader, clusterName: string): Promise<QuotaName[]> {
  const items = [...(await query(store, QUOTA_RECORD, clusterName)), ...(await query(store, METER, clusterName))];
  return [...new Set(items.map(({ quota }) => quota))].sort().map((quota) => ({ clusterName, quota }));
}

/** The recorded days, and how far they go. A day is written before the meter, so it can be ahead. */
async function readRecorded(
  { store }: Reader,
  name: QuotaName,
  window: Window,
): Promise<{ days: MeterDay[]; until: number; state: string }> {
  const meter = (await store.get(METER, name))?.recordedUntil ?? 0;
  const days = await readMeterDays(store, name, window);
  const until = days.reduce((latest, day) => Math.max(latest, day.recordedUntil), meter);
  return { days, until, state: [meter, ...days.map(({ version }) => version)].join() };
}

/** What a quota's pods used on these days: what is recorded, and what they have used since. */
export async function readUsage(reader: Reader, name: QuotaName, days: Days): Promise<QuotaUsage> {
  const window = windowAround(days);
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const record = await reader.store.get(QUOTA_RECORD, name);
    const recorded = await readRecorded(reader, name, window);
    const measures = record !== undefined && recorded.until < window.end;
    const recent = measures ? await measureUnrecorded(reader, record, recorded.until) : [];
    // Once the audit has recorded a pod that has gone, it forgets it. The pod would then be in neither part.
    if (measures && (await readRecorded(reader, name, window)).state !== recorded.state) continue;
    const entries = [...recorded.days.flatMap((day) => day.entries), ...recent];
    return {
      ...name,
      entries: entries.filter(({ day }) => days.from <= day && day <= days.to),
    };
  }
  throw new Error(`The records of ${name.quota} in ${name.clusterName} keep changing. Try again in a minute.`);
}

/** Throws if a cluster or the quota is not known, since an empty report would say that it cost nothing. */
export async function chooseQuotas(reader: Reader, clusters: readonly string[], only?: string): Promise<QuotaName[]> {
  const all = await mapConcurrently(clusters, async (cluster) => {
    const quotas = await listQuotas(reader, cluster);
    if (quotas.length === 0) throw new Error(`The table has no quota of a cluster "${cluster}", past or present.`);
    return quotas;
  });
  const chosen = all.flat().filter(({ quota }) => only === undefined || quota === only);
  if (only !== undefined && chosen.length === 0) throw new Error(`The table has no quota "${only}", past or present.`);
  return chosen;
}
