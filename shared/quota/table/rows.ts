import { TABLE_EXPIRY, TABLE_KEYS } from '../../deployment/function-table.ts';
import { ATTRIBUTES, number, type Row, required } from './attributes.ts';
import type { AnyKind, ItemKind } from './item-kind.ts';
import { type Page, UnreadableItemError } from './store.ts';

/** The format in which every item is written. docs/development.md says when a change needs a new one. */
export const FORMAT = 3;

/** Gives today's item for a row in an earlier format. */
export type EarlierReader = <Item>(kind: ItemKind<Item, never>, row: Row, format: number) => Item;

export function partitionOf({ prefix }: AnyKind, partition: string): Row[string] {
  return { S: `${prefix}#${partition}` };
}

export function keyRow<Item, Identity>(kind: ItemKind<Item, Identity>, identity: NoInfer<Identity>): Row {
  const { partition, sort } = kind.key(identity);
  return { [TABLE_KEYS.partition]: partitionOf(kind, partition), [TABLE_KEYS.sort]: { S: sort } };
}

export function toRow<Item>(kind: ItemKind<Item>, item: NoInfer<Item>): Row {
  const { version } = item as { version?: string };
  return {
    ...keyRow(kind, item),
    [ATTRIBUTES.format]: number(FORMAT),
    ...(kind.rank && { [ATTRIBUTES.rank]: number(kind.rank(item)) }),
    ...(version !== undefined && { [ATTRIBUTES.version]: { S: version } }),
    ...(kind.expiresAt && { [TABLE_EXPIRY]: number(Math.ceil(kind.expiresAt(item) / 1000)) }),
    ...kind.codec.write(item),
  };
}

/** Reads a row in the format that it names. Throws an UnreadableItemError, and never guesses. */
export function fromRow<Item>(kind: ItemKind<Item, never>, row: Row, readEarlier?: EarlierReader): Item {
  try {
    const format = Number(required(row, ATTRIBUTES.format, 'N'));
    if (format === FORMAT) return kind.codec.read(row);
    if (format < FORMAT && readEarlier !== undefined) return readEarlier(kind, row, format);
    throw new Error(`It has format ${format}, and this version of Bursar has format ${FORMAT}`);
  } catch (cause) {
    const key = `${row[TABLE_KEYS.partition]?.S} ${row[TABLE_KEYS.sort]?.S}`;
    throw new UnreadableItemError(`The stored item ${key} cannot be read`, { cause });
  }
}

/** Reads each row on its own, so that the caller can decide what an unreadable one means. */
export function fromRows<Item>(
  kind: ItemKind<Item>,
  rows: readonly Row[],
  readEarlier?: EarlierReader,
): Omit<Page<Item>, 'next'> {
  const [items, unreadable]: [Item[], UnreadableItemError[]] = [[], []];
  for (const row of rows) {
    try {
      items.push(fromRow(kind, row, readEarlier));
    } catch (fault) {
      unreadable.push(fault as UnreadableItemError);
    }
  }
  return unreadable.length === 0 ? { items } : { items, unreadable };
}
