// The meter's records are kept under the names of the cluster and the quota, and so outlive both.

import * as z from 'zod';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { QuotaName } from '../ledger/quota-record.ts';
import { dayAt, periodAt, type Window } from '../spec/periods.ts';
import { ATTRIBUTES } from '../table/attributes.ts';
import { deflated, inflated } from '../table/compression.ts';
import { flag, mapOf, signedCodec, text, texts, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { query, type StoreReader } from '../table/store.ts';

/** What some pods used. They are alike in every field but `amounts`. */
const meterEntrySchema = z.object({
  /** The start of a stretch of time that lies within one day, in every time zone that the quota's budgets use. */
  from: time,
  /** That day, in the zone of the quota's first budget, or in UTC. */
  day: text,
  namespace: text,
  /** The entries of `scoped` that the pods count against, and those of them that are node classes. */
  scoped: texts,
  classes: texts,
  /** The namespace belongs to a child, which has records of its own. */
  ofChild: flag,
  /** In thousandths times seconds, for each key. */
  amounts: mapOf(signedCodec),
});
export type MeterEntry = z.output<typeof meterEntrySchema>;

/** What a quota's pods used on one day in UTC, until `recordedUntil`. */
const meterDaySchema = z.object({
  clusterName: text,
  quota: text,
  date: text,
  version: text,
  recordedUntil: time,
  entries: z.array(meterEntrySchema).readonly(),
});
export type MeterDay = z.output<typeof meterDaySchema>;

export const METER_DAY = defineItem({
  prefix: 'day',
  key: ({ clusterName, quota, date }: Pick<MeterDay, 'clusterName' | 'quota' | 'date'>) => ({
    partition: `${clusterName}#${quota}`,
    sort: date,
  }),
  codec: {
    write: (day: MeterDay) => ({ [ATTRIBUTES.data]: deflated(meterDaySchema, day) }),
    read: (row) => inflated(meterDaySchema, row[ATTRIBUTES.data]),
  },
});

/** Says that a quota has been metered, and how far. */
const meterSchema = z.object({ clusterName: text, quota: text, recordedUntil: time });
export type Meter = z.output<typeof meterSchema>;

export const METER = defineItem({
  prefix: 'meter',
  key: ({ clusterName, quota }: Pick<Meter, 'clusterName' | 'quota'>) => ({ partition: clusterName, sort: quota }),
  rank: ({ recordedUntil }: Meter) => BigInt(recordedUntil),
  schema: meterSchema,
});

/** A quota's records for every month that a window touches. */
export async function readMeterDays(
  store: StoreReader,
  { clusterName, quota }: QuotaName,
  { start, end }: Window,
): Promise<MeterDay[]> {
  const months: string[] = [];
  for (let at = start; at <= end; at = periodAt({ period: 'Month', timeZone: 'UTC' }, at).end)
    months.push(dayAt('UTC', at).slice(0, 7));
  const { partition } = METER_DAY.key({ clusterName, quota, date: '' });
  return (await mapConcurrently(months, (month) => query(store, METER_DAY, partition, month))).flat();
}
