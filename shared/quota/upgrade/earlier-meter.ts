// Format 2 kept no facts with a pod's time. It recorded days by the names of a quota's scopes, and had an item for each
// namespace that had left a quota. These steps put what it knew where today's meter looks for it.

import * as z from 'zod';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Context } from '../ledger/context.ts';
import { OBSERVED_OBJECT, type ObservedObject, readHistory, TOMBSTONE } from '../ledger/observed-objects.ts';
import { placeOf, readAt } from '../ledger/places.ts';
import { countedLimitsOf, QUOTA_RECORD, type QuotaName, type QuotaRecord } from '../ledger/quota-record.ts';
import { SUBTOTAL, type Subtotal } from '../ledger/subtotal.ts';
import { classesOf } from '../limits/resource.ts';
import { scopeIdOf, sumEntries } from '../meter/entries.ts';
import { factsOf } from '../meter/quota-facts.ts';
import {
  type DayEntry,
  HOURS_KEPT_MS,
  METER,
  METER_DAY,
  METER_HOUR,
  type Meter,
  type MeterRecord,
  readRecords,
} from '../meter/records.ts';
import { updateOwnTotal } from '../meter/totals.ts';
import { CONFLICT, compareAndSwap, orFail } from '../table/compare-and-swap.ts';
import { text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { query } from '../table/store.ts';
import type { Found } from './formats.ts';

const departureSchema = z.object({ member: text, namespace: text, branch: text.optional(), since: time, until: time });
type Departure = z.output<typeof departureSchema>;

/** A namespace that a quota had stopped counting, whose last minutes there had yet to be recorded. */
export const DEPARTURE = defineItem({
  prefix: 'departure',
  key: ({ member, namespace, since }: Pick<Departure, 'member' | 'namespace' | 'since'>) => ({
    partition: member,
    sort: `${namespace}#${since}`,
  }),
  schema: departureSchema,
});

/** Makes a departure one of its namespace's tenures. The subtotal loses its flows, so that a settle works them out. */
async function carryDeparture(context: Context, record: QuotaRecord, departure: Departure): Promise<void> {
  const { store } = context;
  const { namespace, branch, since: from, until } = departure;
  const identity = { ...placeOf(record), namespace };
  await compareAndSwap(context, orFail(`The subtotal of ${record.quota} in ${namespace}`), async () => {
    const found: Found<Subtotal> | undefined = await store.get(SUBTOTAL, identity);
    // A recount that had to start again could leave a departure beside the subtotal that it was for.
    if (found?.tenures?.some((tenure) => tenure.from === from)) return true;
    const {
      earlier: _,
      spending: __,
      ...old
    }: Found<Subtotal> = found ?? { ...identity, version: '', left: true, parts: new Map() };
    const tenures = [...(old.tenures ?? []), { from, until, ...(branch && { ofChild: true as const }) }].sort(
      (a, b) => a.from - b.from,
    );
    return (
      (await store.put(SUBTOTAL, { ...old, tenures, version: context.random() }, { version: found?.version })) ||
      CONFLICT
    );
  });
  await store.remove(DEPARTURE, departure);
}

/** A pod was in every class that it was not known to be outside. That becomes a fact of its node. */
async function carryClasses(context: Context, ids: readonly string[], found: ObservedObject): Promise<void> {
  const { store } = context;
  const [kind, part] = found.footprint ? [OBSERVED_OBJECT, 'footprint' as const] : [TOMBSTONE, 'last' as const];
  await compareAndSwap(context, orFail(`The pod ${found.namespace}/${found.name}`), async (attempt) => {
    const pod = attempt === 1 ? found : await store.get(kind, found);
    const footprint = pod?.[part];
    const [first = { at: 0 }, ...rest] = footprint?.run?.nodeFacts ?? [];
    if (!pod || !footprint?.run || first.labels || ids.every((id) => first.classes?.[id] !== undefined)) return true;
    const classes = {
      ...Object.fromEntries(ids.map((id) => [id, !footprint.traits.outside?.includes(id)])),
      ...first.classes,
    };
    const run = { ...footprint.run, nodeFacts: [{ ...first, classes }, ...rest] };
    const guard = pod.version === undefined ? 'unversioned' : { version: pod.version };
    return (
      (await store.put(kind, { ...pod, [part]: { ...footprint, run }, version: context.random() }, guard)) || CONFLICT
    );
  });
}

/** Budgets add up hours, so each entry of a day goes to the hour in which it began. */
async function carryDay(context: Context, day: MeterRecord<DayEntry>, record: QuotaRecord | undefined): Promise<void> {
  const { store } = context;
  const { clusterName, quota, recordedUntil } = day;
  const scopes = record ? factsOf(record, 0).scopes : [];
  const entries = day.entries.map(({ from, scoped, amounts }) => ({
    from,
    scopes: [...new Set(scopes.filter(({ name }) => scoped.includes(name)).map(scopeIdOf))].sort(),
    amounts,
  }));
  for (const [date, own] of Map.groupBy(sumEntries(entries), ({ from }) => METER_HOUR.dateOf(from))) {
    const old = await store.get(METER_HOUR, { clusterName, quota, date });
    if (old !== undefined && old.recordedUntil >= recordedUntil) continue;
    const hour = { clusterName, quota, date, version: context.random(), recordedUntil, entries: own };
    await store.put(METER_HOUR, hour, { version: old?.version });
  }
}

/**
 * Carries a quota's recent days, and then rewrites its meter. An earlier audit skips the pods that it cannot read, and
 * would record too little. It stops at a meter that it cannot read.
 */
export async function upgradeMeter(context: Context, { clusterName, quota }: QuotaName): Promise<Meter> {
  const { store } = context;
  const name = { clusterName, quota };
  return compareAndSwap<Meter>(context, orFail(`The meter of ${quota}`), async () => {
    const found: Found<Meter> | undefined = await store.get(METER, name);
    if (found !== undefined && !found.earlier) return found;
    const record = await store.get(QUOTA_RECORD, name);
    const window = { start: context.now() - HOURS_KEPT_MS, end: context.now() };
    const days: Found<MeterRecord<DayEntry>>[] = await readRecords(store, METER_DAY, name, window);
    await mapConcurrently(
      days.filter(({ earlier }) => earlier),
      (day) => carryDay(context, day, record),
    );
    // A day was written before the meter and the total, so it can be ahead of both.
    const recordedUntil = Math.max(found?.recordedUntil ?? 0, ...days.map((day) => day.recordedUntil));
    if (record !== undefined && days.length > 0) await updateOwnTotal(context, { record }, recordedUntil, true);
    const meter = { ...name, recordedUntil };
    return (await store.put(METER, meter, 'current')) ? meter : CONFLICT;
  });
}

/** Carries the time that a quota had yet to record. */
export async function carryUnrecorded(context: Context, record: QuotaRecord): Promise<void> {
  const { store } = context;
  for (const departure of await query(store, DEPARTURE, record.member))
    await carryDeparture(context, record, departure);
  const ids = classesOf(countedLimitsOf(record)).map(({ id }) => id);
  const subtotals = ids.length === 0 ? [] : await readAt(store, SUBTOTAL, placeOf(record));
  await mapConcurrently(subtotals, async (subtotal) =>
    mapConcurrently(await readHistory(store, subtotal), (pod) => carryClasses(context, ids, pod)),
  );
}
