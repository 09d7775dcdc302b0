// Each kind of item is defined once, beside the feature that owns it, and the store is given that definition with every
// request. In an item, `cluster` is a cluster's id, which changes when the cluster is rebuilt, and `clusterName` is its
// name in the config. A `version` is random, so one that was read never comes back.

import type * as z from 'zod';
import { ATTRIBUTES, dataAttribute, dataOf, number, type Row, required } from './attributes.ts';

/** Kinds never share a partition. No part of a sort key but the last can contain `#`. */
export type Key = { partition: string; sort: string };

/** The sort key of an item that is alone in its partition. */
export const ONLY = '-';

/** The prefix of the sort keys that start with these whole parts. */
export function under(...parts: string[]): string {
  return parts.map((part) => `${part}#`).join('');
}

/** Writes and reads an item's own attributes. The store adds its keys, format, version, rank and expiry. */
export type RowCodec<Item> = { write(item: Item): Row; read(row: Row): Item };

type Placement<Item, Identity> = {
  /** What its partition keys start with. No two kinds share one. IAM policies name it, so it never changes. */
  prefix: string;
  /** `Identity` has the fields that tell an item from the others of its kind. */
  key: (identity: Identity) => Key;
  /** For a kind that only moves forward: of two states of one item, the later has the higher rank. */
  rank?: (item: Item) => bigint;
  /** The time after which DynamoDB may delete the item. */
  expiresAt?: (item: Item) => number;
};

export type ItemKind<Item, Identity = Item> = Placement<Item, Identity> & { codec: RowCodec<Item> };

/** Any kind, for code that handles none of its items. */
export type AnyKind = { prefix: string };

/** Most items are stored as JSON in one attribute, and need only a `schema`. The others have a `codec`. */
export function defineItem<Item, Identity>(
  definition: Placement<Item, Identity> & ({ schema: z.ZodType<Item> } | { codec: RowCodec<Item> }),
): ItemKind<Item, Identity> {
  const { prefix, key, rank, expiresAt } = definition;
  return {
    prefix,
    key,
    rank,
    expiresAt,
    codec: 'codec' in definition ? definition.codec : jsonCodec(definition.schema),
  };
}

function jsonCodec<Item>(schema: z.ZodType<Item>): RowCodec<Item> {
  return { write: (item) => dataAttribute(schema, item), read: (row) => schema.parse(dataOf(row)) };
}

/** For an item that the store's `tally` adds to, which needs its count in an attribute of its own. */
export function tallyCodec<Item extends { count: number }>(schema: z.ZodType<Item>): RowCodec<Item> {
  return {
    write: (item) => ({ [ATTRIBUTES.count]: number(item.count), ...dataAttribute(schema, item) }),
    read: (row) => ({ ...schema.parse(dataOf(row)), count: Number(required(row, ATTRIBUTES.count, 'N')) }),
  };
}

/** For a store that treats one kind apart from the rest. */
export function isKind(kind: AnyKind, other: AnyKind): boolean {
  return kind === other;
}
