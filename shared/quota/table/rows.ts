import { TABLE_KEYS } from '../../deployment/function-table.ts';
import type { Items, Kind } from '../ledger/items.ts';
import { ATTRIBUTES, keyRow, number, type Row, required } from './attributes.ts';
import { readItem, writeItem } from './packed-codecs.ts';
import { type Page, UnreadableItemError } from './store.ts';

/** The format in which every item is written. docs/development.md says when a change needs a new one. */
export const FORMAT = 3;

/** Gives today's item for a row in an earlier format. */
export type EarlierReader = <K extends Kind>(kind: K, row: Row, format: number) => Items[K];

export function toRow<K extends Kind>(kind: K, item: Items[K]): Row {
  return { ...keyRow(kind, item), [ATTRIBUTES.format]: number(FORMAT), ...writeItem(kind, item) };
}

/** Reads a row in the format that it names. Throws an UnreadableItemError, and never guesses. */
export function fromRow<K extends Kind>(kind: K, row: Row, readEarlier?: EarlierReader): Items[K] {
  try {
    const format = Number(required(row, ATTRIBUTES.format, 'N'));
    if (format === FORMAT) return readItem(kind, row);
    if (format < FORMAT && readEarlier !== undefined) return readEarlier(kind, row, format);
    throw new Error(`It has format ${format}, and this version of Bursar has format ${FORMAT}`);
  } catch (cause) {
    const key = `${row[TABLE_KEYS.partition]?.S} ${row[TABLE_KEYS.sort]?.S}`;
    throw new UnreadableItemError(`The stored item ${key} cannot be read`, { cause });
  }
}

/** Reads each row on its own, so that the caller can decide what an unreadable one means. */
export function fromRows<K extends Kind>(
  kind: K,
  rows: readonly Row[],
  readEarlier?: EarlierReader,
): Omit<Page<Items[K]>, 'next'> {
  const [items, unreadable]: [Items[K][], UnreadableItemError[]] = [[], []];
  for (const row of rows) {
    try {
      items.push(fromRow(kind, row, readEarlier));
    } catch (fault) {
      unreadable.push(fault as UnreadableItemError);
    }
  }
  return unreadable.length === 0 ? { items } : { items, unreadable };
}
