import { isDeepStrictEqual } from 'node:util';
import { tagOf } from '../ledger/ids.ts';
import { countedLimitsOf, type QuotaFacts, type QuotaRecord } from '../ledger/quota-record.ts';
import { budgetsAmong } from '../limits/budget.ts';
import { canonicalKey } from '../spec/keys.ts';
import { timelineOf } from '../usage/timeline.ts';

function countsPods({ counted, applied, timeline }: QuotaRecord): boolean {
  // A new selector has every kind counted again, and the meter goes on meanwhile.
  if (counted.length === 0) return timeline?.at(-1)?.selector !== undefined;
  return [...counted, ...(applied?.uncounted ?? [])].includes('pods');
}

/** What is true of a quota by its record, as that would be stored. */
export function factsOf(record: QuotaRecord, at: number): QuotaFacts {
  const limits = countedLimitsOf(record);
  const scopes = limits.flatMap(({ scope }) => scope ?? []);
  const below = (record.descendants ?? []).map(({ selector }) => JSON.stringify(selector)).sort();
  const facts: QuotaFacts = {
    at,
    ...(countsPods(record) && { selector: record.selector }),
    ...(below.length > 0 && { below: tagOf(below.join()) }),
    parents: record.lineage?.ancestors.flatMap(({ quota, former }) => (former ? [] : quota)) ?? [],
    timeZone: budgetsAmong(limits)[0]?.timeZone ?? 'UTC',
    // The quota's own limits come before its fleet's, so its own entry of each name is kept.
    scopes: scopes.filter(({ name }, index) => scopes.findIndex((each) => each.name === name) === index),
    keys: [...new Set(limits.map(({ key }) => canonicalKey(key)))].filter((key) => key.startsWith('requests.')).sort(),
  };
  return JSON.parse(JSON.stringify(facts));
}

/** The record with a new entry in its timeline, if any fact has changed. A quota is metered once it has limits. */
export function withFactsNoted<Stored extends QuotaRecord>(record: Stored, now: number): Stored {
  if (record.applied === undefined) return record;
  const { timeline = [] } = record;
  const last = timeline.at(-1);
  if (last && isDeepStrictEqual(last, factsOf(record, last.at))) return record;
  const entries = [/* rule: quota-past-kept */ ...timeline, factsOf(record, Math.max(now, (last?.at ?? 0) + 1))];
  return { ...record, timeline: timelineOf(entries, (entry) => JSON.stringify(entry).length) };
}

/** The timeline of a quota that is deleted, whose last entry selects nothing. */
export function endedTimeline(record: QuotaRecord, at: number): readonly QuotaFacts[] {
  const { timeline = [factsOf(record, 0)] } = record;
  const { selector: _, ...facts } = factsOf(record, Math.max(at, (timeline.at(-1)?.at ?? 0) + 1));
  return [...timeline, facts];
}
