import { readFileSync } from 'node:fs';
import { inflateRawSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { KEY_PREFIXES, keyRow } from '../../shared/quota/table/attributes.ts';
import { FORMAT, fromRow, toRow } from '../../shared/quota/table/rows.ts';
import { EVERY_SHAPE, SAMPLES } from './samples.ts';
import { storedRows } from './stored-rows.ts';

const rows = ['format-1.json', 'format-1-additions.json', 'format-2.json', 'format-2-additions.json']
  .flatMap(storedRows)
  .filter(({ pk }) => !pk.S.startsWith('denial#'));
const kindOf = (row) => Object.keys(KEY_PREFIXES).find((kind) => row.pk.S.startsWith(`${KEY_PREFIXES[kind]}#`));

test.each(rows.map((row, index) => [kindOf(row), row, EVERY_SHAPE[index][1]]))(
  'a stored %s still opens, under the same key',
  (kind, row, item) => {
    expect(fromRow(kind, row)).toEqual(item);
    expect(keyRow(kind, item)).toEqual({ pk: row.pk, sk: row.sk });
  },
);

test('a change to what is written raises the format', () => {
  expect(FORMAT).toBe(2);
  // Two versions of zlib may compress the same text differently.
  const inflated = (row) => (row.d.B ? { ...row, d: inflateRawSync(row.d.B).toString() } : row);
  // Reviews no longer leave marks for each other on their holds.
  const unmarked = (row) =>
    row.d.S ? { ...row, d: { S: row.d.S.replace(/,"(pending|final|absent)":true|,"owner":"\w+"/g, '') } } : row;
  expect(EVERY_SHAPE.map(([kind, item]) => inflated(toRow(kind, item)))).toEqual(rows.map(unmarked).map(inflated));
});

test('the file has a row of every kind', () => {
  const source = readFileSync(new URL('../../shared/quota/ledger/items.ts', import.meta.url), 'utf8');
  const kinds = /export type Items = \{([^}]+)\}/.exec(source)[1].match(/\w+(?=:)/g);
  expect(new Set([...rows.map(kindOf), 'missingObjects'])).toEqual(new Set(kinds));
});

test.each([
  ['a later format', { f: { N: '3' } }, 'It has format 3'],
  ['a missing attribute', { d: undefined }, 'The attribute d is missing'],
  ['a missing field', { d: { S: '{}' } }, 'namespace'],
])('a row with %s is refused by name', (_what, damage, cause) => {
  const read = () => fromRow('namespace', { ...toRow('namespace', SAMPLES.namespace), ...damage });
  const message = `The stored item labels#${SAMPLES.namespace.cluster} oil-web cannot be read`;
  const because = expect.objectContaining({ message: expect.stringContaining(cause) });
  expect(read).toThrow(expect.objectContaining({ message, cause: because }));
});
