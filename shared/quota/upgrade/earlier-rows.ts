// Reads the rows of formats 1 and 2 as today's items. A row keeps its format until something writes it again. When a
// kind's shape changes, its earlier schema goes here.

import * as z from 'zod';
import { integerCodec } from '../../plumbing/integer-codec.ts';
import type { Items, Kind } from '../ledger/items.ts';
import { ATTRIBUTES, type Row, required } from '../table/attributes.ts';
import { mapOf } from '../table/json-codecs.ts';
import { readItem } from '../table/packed-codecs.ts';
import { footprintCodec, scopedUsageCodec } from '../usage/codecs.ts';
import { type Found, SHARED_FORMAT } from './formats.ts';

const text = z.string();
const inNamespace = { cluster: text, namespace: text };

/** Without a footprint it is a tombstone. The first release stored no names. */
const sharedObject = z.object({
  ...inNamespace,
  uid: text,
  resource: text,
  name: text.optional(),
  rv: integerCodec,
  usageVersion: z.number(),
  footprint: footprintCodec.optional(),
  last: footprintCodec.optional(),
  at: z.number(),
});
const sharedSubtotal = z.object({
  ...inNamespace,
  member: text,
  version: text,
  parts: mapOf(z.array(scopedUsageCodec)),
});

/** A quota that was `moving` had items in both places, and one that was `spread` had left the shared partitions. */
const placed = z.object({ layout: z.enum(['moving', 'spread']).optional() });
const placedMembers = z.object({ members: z.array(placed) });

function hasSharedItems({ layout }: z.output<typeof placed>): boolean {
  return layout !== 'spread';
}

function dataOf(row: Row): unknown {
  return JSON.parse(required(row, ATTRIBUTES.data, 'S'));
}

/** A quota record said in plain strings how far it had been counted. Without them it is simply counted once more. */
function withoutCounts(row: Row): Row {
  const { enforcing: _enforcing, counting: _counting, ...data } = z.looseObject({}).parse(dataOf(row));
  return { ...row, [ATTRIBUTES.data]: { S: JSON.stringify(data) } };
}

/** The kinds that today's codecs would misread, or that the upgrade must tell from today's. */
const READERS: { [K in Kind]?: (row: Row, format: number) => Found<Items[K]> } = {
  ledger: (row) => ({
    ...readItem('ledger', row),
    ...(placedMembers.parse(dataOf(row)).members.some(hasSharedItems) && { frozen: true }),
    earlier: true,
  }),
  quota: (row, format) => ({
    ...readItem('quota', withoutCounts(row)),
    upgradingFrom: hasSharedItems(placed.parse(dataOf(row))) ? SHARED_FORMAT : format,
    earlier: true,
  }),
  object: (row, format) => (format === SHARED_FORMAT ? sharedObject.parse(dataOf(row)) : readItem('object', row)),
  subtotal: (row, format) => ({
    ...(format === SHARED_FORMAT ? sharedSubtotal.parse(dataOf(row)) : readItem('subtotal', row)),
    earlier: true,
  }),
};

export function readEarlier<K extends Kind>(kind: K, row: Row, format: number): Items[K] {
  return READERS[kind]?.(row, format) ?? readItem(kind, row);
}
