// A pod's run is kept with the pod until it is final, and then recorded once. Each record says how far it goes, so
// recording the same time again adds nothing.

import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Context } from '../ledger/context.ts';
import { type LabelSet, storeLabelSet } from '../ledger/label-sets.ts';
import type { QuotaName } from '../ledger/quota-record.ts';
import type { Window } from '../spec/periods.ts';
import { CONFLICT, compareAndSwap, orFail } from '../table/compare-and-swap.ts';
import { coarserDay, coarserHour, cutEvery, dayEntriesOf, hourEntriesOf, type Summed, withEntries } from './entries.ts';
import { type Namesakes, quotasOf } from './namesakes.ts';
import { type DayEntry, METER, METER_DAY, METER_HOUR, type RecordKind, readRecordedUntil } from './records.ts';
import { type Reader, readStretches, type Sources, type Stretch } from './stretches.ts';
import { updateOwnTotal } from './totals.ts';

/** Gives a record's entries with those of a window added. */
type Extend<Entry> = (old: readonly Entry[], window: Window) => Promise<Entry[]>;

/** Adds some stretches to each record of one kind that they fall in, in the order of time. */
async function extendRecords<Entry extends Summed>(
  context: Context,
  kind: RecordKind<Entry>,
  { clusterName, quota }: QuotaName,
  { stretches, window }: { stretches: readonly Stretch[]; window: Window },
  extend: Extend<Entry>,
): Promise<void> {
  const { store } = context;
  for (const slice of cutEvery(window, kind.lengthMs)) {
    if (!stretches.some(({ start, end }) => start < slice.end && slice.start < end)) continue;
    const identity = { clusterName, quota, date: kind.dateOf(slice.start) };
    await compareAndSwap(context, orFail(`The meter of ${quota}`), async () => {
      const old = await store.get(kind, identity);
      // rule: day-recorded-once
      const start = Math.max(slice.start, old?.recordedUntil ?? 0);
      if (start >= slice.end) return true;
      const entries = await extend(old?.entries ?? [], { start, end: slice.end });
      const record = { ...identity, version: context.random(), recordedUntil: slice.end, entries };
      return (await store.put(kind, record, { version: old?.version })) || CONFLICT;
    });
  }
}

/**
 * Records what the quotas of one name used up to `until`, and brings their budgets' totals up to date. Safe to run twice
 * at once.
 */
export async function recordSpending(
  context: Context,
  namesakes: Namesakes,
  until: number,
  sources: Sources,
): Promise<void> {
  const { store } = context;
  const { clusterName, quota, record, deleted } = namesakes;
  const start = await readRecordedUntil(store, namesakes);
  if (start >= until) return;
  const quotas = quotasOf(namesakes);
  const stretches = await readStretches(context, quotas, { start, end: until }, sources);
  const first = stretches.reduce((earliest, each) => Math.min(earliest, each.start), until);
  // Only to spare cutting up all the time before a quota's first pod. The window still starts where an hour does.
  const unrecorded = {
    stretches,
    window: { start: Math.max(start, first - (first % METER_HOUR.lengthMs)), end: until },
  };
  const keys = quotas.flatMap(({ latest }) => latest.keys);

  await extendRecords(context, METER_DAY, namesakes, unrecorded, async (old, window) => {
    const named = new Set(old.map(({ labels }) => labels));
    const sets = new Map(
      stretches.flatMap(({ labels }) =>
        labels && !named.has(labels.digest) ? [[labels.digest, labels] as const] : [],
      ),
    );
    await mapConcurrently(sets.values(), (set) => storeLabelSet(store, set));
    return withEntries(old, dayEntriesOf(stretches, window), (entry, step) => coarserDay(entry, step, keys));
  });
  await extendRecords(context, METER_HOUR, namesakes, unrecorded, async (old, window) =>
    withEntries(old, hourEntriesOf(stretches, window, keys), (entry, step) => coarserHour(entry, step, keys)),
  );
  // The meter moves last, because the flows and the pods before it are then dropped.
  if (record) await updateOwnTotal(context, { record, deleted }, until);
  await store.put(METER, { clusterName, quota, recordedUntil: until }, 'newer');
}

/** What the quotas of one name have used since `recordedUntil`. With its records, that is all that the name has. */
export async function measureUnrecorded(
  reader: Reader,
  namesakes: Namesakes,
  recordedUntil: number,
  sources: Sources,
): Promise<{ entries: DayEntry[]; labelSets: LabelSet[] }> {
  const window = { start: recordedUntil, end: reader.now() };
  const stretches = await readStretches(reader, quotasOf(namesakes), window, sources);
  return { entries: dayEntriesOf(stretches, window), labelSets: stretches.flatMap(({ labels }) => labels ?? []) };
}
