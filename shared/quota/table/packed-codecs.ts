// Every event reads observed objects and writes a subtotal, so those leave out what their keys already say.

import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import * as z from 'zod';
import { TABLE_KEYS } from '../../deployment/function-table.ts';
import { integerCodec } from '../../plumbing/integer-codec.ts';
import type { Items, Kind, MeterDay, ObservedObject, Subtotal } from '../ledger/items.ts';
import { rankOfObject } from '../ledger/keys.ts';
import { footprintCodec, scopedUsageCodec } from '../usage/codecs.ts';
import { ATTRIBUTES, number, type Row, required } from './attributes.ts';
import { flowsCodec, mapOf, readJson, signedCodec, writeJson } from './json-codecs.ts';

/** The resource, name, `rv`, usage version, time and footprint. In a tombstone, that is the last footprint. */
const objectData = z.tuple([
  z.string(),
  z.string().nullable(),
  integerCodec,
  z.number(),
  z.number(),
  footprintCodec.nullable(),
]);

const spendingData = z.object({ series: z.string(), parts: mapOf(flowsCodec) });

const names = z.array(z.string()).readonly();
const meterDayData = z.object({
  clusterName: z.string(),
  quota: z.string(),
  date: z.string(),
  version: z.string(),
  recordedUntil: z.number(),
  entries: z
    .array(
      z.object({
        from: z.number(),
        day: z.string(),
        namespace: z.string(),
        scoped: names,
        classes: names,
        ofChild: z.literal(true).optional(),
        amounts: mapOf(signedCodec),
      }),
    )
    .readonly(),
});
const partsData = z.array(z.tuple([z.string(), z.array(scopedUsageCodec)]));
/** Far more than a subtotal or a day of the meter comes to. */
const MAX_INFLATED_BYTES = 16_000_000;

/** The cluster and the quota or namespace that a row's partition belongs to, and the last part of its sort key. */
function readKeys(row: Row): { cluster: string; owner: string; last: string } {
  const [, cluster = '', owner = ''] = required(row, TABLE_KEYS.partition, 'S').split('#');
  return { cluster, owner, last: required(row, TABLE_KEYS.sort, 'S').split('#').at(-1) ?? '' };
}

function writeObject(object: ObservedObject): Row {
  const { resource, name = null, rv, usageVersion, at, last = null, footprint = last } = object;
  const data = z.encode(objectData, [resource, name, rv, usageVersion, at, footprint]);
  const version = object.version && { [ATTRIBUTES.version]: { S: object.version } };
  return {
    [ATTRIBUTES.rank]: number(rankOfObject(object)),
    [ATTRIBUTES.data]: { S: JSON.stringify(data) },
    ...version,
  };
}

function readObject(row: Row, part: 'footprint' | 'last'): ObservedObject {
  const { cluster, owner: namespace, last: uid } = readKeys(row);
  const [resource, name, rv, usageVersion, at, footprint] = objectData.parse(
    JSON.parse(required(row, ATTRIBUTES.data, 'S')),
  );
  const version = row[ATTRIBUTES.version]?.S;
  const optional = {
    ...(version && { version }),
    ...(name !== null && { name }),
    ...(footprint !== null && { [part]: footprint }),
  };
  return { cluster, namespace, uid, resource, rv, usageVersion, at, ...optional };
}

function deflated<Value>(codec: z.ZodType<Value>, value: Value): AttributeValue {
  return { B: deflateRawSync(JSON.stringify(z.encode(codec, value))) };
}

function inflated<Value>(codec: z.ZodType<Value>, attribute: AttributeValue | undefined): Value {
  return codec.parse(
    JSON.parse(inflateRawSync(attribute?.B ?? '', { maxOutputLength: MAX_INFLATED_BYTES }).toString()),
  );
}

/** The parts of a subtotal repeat the same names, and compressed they mostly fit in one write unit. */
function writeSubtotal({ version, parts, branch, since, spending, unlisted }: Subtotal): Row {
  const data = [...parts].map(([prefix, usages]): z.output<typeof partsData>[number] => [prefix, [...usages]]);
  return {
    [ATTRIBUTES.version]: { S: version },
    [ATTRIBUTES.data]: deflated(partsData, data),
    ...(branch && { [ATTRIBUTES.branch]: { S: branch } }),
    ...(since && { [ATTRIBUTES.time]: number(since) }),
    ...(spending && { [ATTRIBUTES.spending]: deflated(spendingData, spending) }),
    ...(unlisted && { [ATTRIBUTES.unlisted]: { L: unlisted.map((S) => ({ S })) } }),
  };
}

function readSubtotal(row: Row): Subtotal {
  const { cluster, owner: member, last: namespace } = readKeys(row);
  const [branch, since, spending] = [row[ATTRIBUTES.branch]?.S, row[ATTRIBUTES.time]?.N, row[ATTRIBUTES.spending]];
  const unlisted = row[ATTRIBUTES.unlisted]?.L?.flatMap(({ S }) => S ?? []);
  return {
    ...{ cluster, member, namespace },
    ...(unlisted && { unlisted }),
    version: required(row, ATTRIBUTES.version, 'S'),
    parts: new Map(inflated(partsData, row[ATTRIBUTES.data])),
    ...(branch && { branch }),
    ...(since && { since: Number(since) }),
    ...(spending && { spending: inflated(spendingData, spending) }),
  };
}

/** Every attribute but the keys and the format's number. */
export function writeItem<K extends Kind>(kind: K, item: Items[K]): Row {
  if (kind === 'object' || kind === 'tombstone') return writeObject(item as ObservedObject);
  if (kind === 'subtotal') return writeSubtotal(item as Subtotal);
  if (kind !== 'meterDay') return writeJson(kind, item);
  const day = item as MeterDay;
  return { [ATTRIBUTES.version]: { S: day.version }, [ATTRIBUTES.data]: deflated(meterDayData, day) };
}

export function readItem<K extends Kind>(kind: K, row: Row): Items[K] {
  if (kind === 'object' || kind === 'tombstone')
    return readObject(row, kind === 'object' ? 'footprint' : 'last') as Items[K];
  if (kind === 'subtotal') return readSubtotal(row) as Items[K];
  return kind === 'meterDay' ? (inflated(meterDayData, row[ATTRIBUTES.data]) as Items[K]) : readJson(kind, row);
}
