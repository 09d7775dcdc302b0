import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import * as z from 'zod';
import { TABLE_KEYS } from '../../deployment/function-table.ts';

export type Row = Record<string, AttributeValue>;

/**
 * The attributes that any item can have besides its keys. Most of an item is JSON in `d`, and what a condition or an
 * update names is kept apart. The names are short because DynamoDB charges for them on every write.
 */
export const ATTRIBUTES = { format: 'f', data: 'd', version: 'v', rank: 'r', count: 'n' } as const;

export function number(value: bigint | number): AttributeValue {
  return { N: String(value) };
}

export function required(row: Row, attribute: string, type: 'S' | 'N'): string {
  const value = row[attribute]?.[type];
  if (value === undefined) throw new Error(`The attribute ${attribute} is missing`);
  return value;
}

export function dataAttribute<Data>(schema: z.ZodType<Data>, data: Data): Row {
  return { [ATTRIBUTES.data]: { S: JSON.stringify(z.encode(schema, data)) } };
}

export function dataOf(row: Row): unknown {
  return JSON.parse(required(row, ATTRIBUTES.data, 'S'));
}

/** The parts of a row's partition key after its prefix. */
export function partitionParts(row: Row): string[] {
  return required(row, TABLE_KEYS.partition, 'S').split('#').slice(1);
}
