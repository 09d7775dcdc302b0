import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { TABLE_KEYS } from '../../deployment/function-table.ts';
import type { Quantity } from '../../kubernetes/quantity.ts';
import type { Items, Kind } from '../ledger/items.ts';
import { type Identity, keyOf } from '../ledger/keys.ts';
import { writeAmount } from '../usage/codecs.ts';

export type Row = Record<string, AttributeValue>;

/**
 * An item's attributes besides its keys. Most of it is JSON in `d`; what a condition or an update names stands apart.
 * The names are short because DynamoDB charges for them on every write.
 */
export const ATTRIBUTES = {
  format: 'f',
  data: 'd',
  version: 'v',
  rank: 'r',
  count: 'n',
  generation: 'g',
  open: 'o',
  holds: 'h',
  heldSince: 'e',
  used: 'u',
  branch: 'b',
  /** When a ledger was settled, or a subtotal begun. */
  time: 't',
  spending: 's',
  unlisted: 'l',
  charged: (index: number): string => `c${index}`,
} as const;

/** What a kind's partition keys start with. IAM policies name these, so they never change. */
export const KEY_PREFIXES: Readonly<Record<Kind, string>> = {
  ledger: 'ledger',
  quota: 'policy',
  hold: 'hold',
  object: 'claim',
  tombstone: 'tombstone',
  namespace: 'labels',
  node: 'node',
  subtotal: 'subtotal',
  task: 'task',
  warning: 'warning',
  checkpoint: 'checkpoint',
  heartbeat: 'heartbeat',
  quotaListVersion: 'catalog',
  auditState: 'survey',
  release: 'release',
  lease: 'lease',
  endpoint: 'endpoint',
  formerMember: 'former',
  fleetSummary: 'summary',
  waiter: 'waiter',
  departure: 'departure',
  meterDay: 'day',
  meter: 'meter',
  budgetTotal: 'total',
  refusal: 'refusal',
  blockedQuota: 'blocked',
  mirror: 'mirror',
  viewIndex: 'views',
  missingObjects: 'missing',
};

export function number(value: bigint | number): AttributeValue {
  return { N: String(value) };
}

export function partitionOf(kind: Kind, partition: string): AttributeValue {
  return { S: `${KEY_PREFIXES[kind]}#${partition}` };
}

export function keyRow<K extends Kind>(kind: K, identity: Identity[K] | Items[K]): Row {
  const { partition, sort } = keyOf(kind, identity);
  return { [TABLE_KEYS.partition]: partitionOf(kind, partition), [TABLE_KEYS.sort]: { S: sort } };
}

export function usedValue(used: readonly Quantity[]): AttributeValue {
  return { S: `[${used.map(writeAmount).join()}]` };
}

export function required(row: Row, attribute: string, type: 'S' | 'N'): string {
  const value = row[attribute]?.[type];
  if (value === undefined) throw new Error(`The attribute ${attribute} is missing`);
  return value;
}
