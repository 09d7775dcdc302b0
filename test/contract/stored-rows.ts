import { readFileSync } from 'node:fs';
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { KEY_PREFIXES } from '../../shared/quota/table/attributes.ts';

/** Installations hold rows like these. Never edit a row that was released: give a new format a file of its own. */
export function storedRows(file: string): Record<string, AttributeValue>[] {
  return JSON.parse(readFileSync(new URL(`../data/stored/${file}`, import.meta.url), 'utf8'), (key, value) =>
    key === 'B' ? Buffer.from(value, 'base64') : value,
  );
}

/** `undefined` for a row of a kind that is no longer in use. */
export function kindOf({ pk }: Record<string, AttributeValue>): string | undefined {
  return Object.entries(KEY_PREFIXES).find(([, prefix]) => pk?.S?.startsWith(`${prefix}#`))?.[0];
}
