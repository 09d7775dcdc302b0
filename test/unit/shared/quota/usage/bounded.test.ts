import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { fromCount } from '../../../../../shared/kubernetes/quantity.ts';
import { MAX_NAME_LENGTH } from '../../../../../shared/quota/ledger/request.ts';
import { isCountableKey } from '../../../../../shared/quota/spec/keys.ts';
import { matchesScopes } from '../../../../../shared/quota/spec/scopes.ts';
import { bounded, MAX_USAGE_KEYS } from '../../../../../shared/quota/usage/bounded.ts';
import { footprintCodec } from '../../../../../shared/quota/usage/codecs.ts';
import { readRequested } from '../../../../../shared/quota/usage/counted-kinds.ts';
import { narrowedSum } from '../../../../../shared/quota/usage/narrowing.ts';
import { measure } from '../../../../../shared/quota/usage/scoped-usage.ts';
import { readObjectState } from '../../../../../shared/quota/watch/object-state.ts';

const bytesOf = (footprint) => Buffer.byteLength(JSON.stringify(z.encode(footprintCodec, footprint)));
const limitOn = (key: string) => ({
  key: key.replace('allocated:', ''),
  kind: key.startsWith('allocated:') ? 'allocation' : 'resource',
});

const domain = fc
  .tuple(fc.nat(999), fc.constantFrom('', '.d'.repeat(120), '.d'.repeat(160), '\u0001'.repeat(200), 'x'.repeat(5000)))
  .map(([number, rest]) => `n${number}${rest}`);
const key = fc.oneof(
  domain.map((name) => `requests.${name}/gpu`),
  domain.map((name) => `${name}.deviceclass.resource.k8s.io/devices`),
  domain.map((name) => `${name}.storageclass.storage.k8s.io/requests.storage`),
  domain.map((name) => `allocated:count/things.${name}`),
  fc.nat(999).map((size) => `requests.hugepages-${size}Ki`),
  fc.constantFrom('pods', 'count/pods', 'limits.cpu', 'allocated:requests.cpu'),
);
const usage = fc.array(fc.tuple(key, fc.integer({ min: 1, max: 1e9 }).map(fromCount)), { maxLength: 500, size: 'max' });

test('a footprint fits in 64 KB, and no limit is charged less for it, nor more unless it was cut', async () => {
  await fc.assert(
    fc.property(usage, (entries) => {
      const whole = new Map(entries);
      const cut = bounded({ usage: whole, traits: {} });
      expect(bytesOf(cut)).toBeLessThan(64_000);
      for (const [key, amount] of whole) {
        const limit = limitOn(key);
        if (!isCountableKey(limit.key)) continue;
        const charged = measure(limit, narrowedSum([limit], [cut])).nanos;
        const exact = whole.size <= MAX_USAGE_KEYS || key === 'pods' || key.endsWith('.cpu');
        expect(exact ? charged === amount.nanos : charged >= amount.nanos, key).toBe(true);
      }
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('a class name of any length is bounded, and is not taken for the name that it starts with', () => {
  const named = 'a'.repeat(253);
  const cut = bounded({ usage: new Map(), traits: { kind: 'pvc', volumeClasses: [named + '\u0001'.repeat(1e5)] } });
  expect(bytesOf(cut)).toBeLessThan(1000);
  const matches = (operator) =>
    matchesScopes([{ scopeName: 'VolumeAttributesClass', operator, values: [named] }], cut.traits);
  expect(['In', 'NotIn', 'Exists'].map(matches)).toEqual([false, true, true]);
});

test('a name is never cut: one that a hold can have is kept, and a longer one is counted under its digest', () => {
  const resource = 'roles.rbac.authorization.k8s.io';
  const read = (name, uid = 'uid') =>
    readObjectState(resource, { metadata: { name, namespace: 'dev', uid, resourceVersion: '1' } });
  const [longest, huge] = [MAX_NAME_LENGTH, 500_000].map((length) => '\u0001'.repeat(length));
  expect(read(longest).name).toBe(longest);
  expect(read(huge).name.length).toBeLessThan(100);
  expect(read(huge, 'other').name).toBe(read(huge).name);
  expect(read(`${huge}a`).name).not.toBe(read(huge).name);
  expect([...read(huge).footprint.usage.keys()]).toEqual([`count/${resource}`]);
});

test('a denial names 32 of the containers that state no requests, and counts the rest', () => {
  const containers = Array.from({ length: 5000 }, (_, index) => ({ name: `c${1000 + index}` }));
  const names = readRequested('pods', { spec: { containers } }).unspecified.get('requests.cpu');
  expect([names.length, names[0], names.at(-1)]).toEqual([32, 'c1000', 'c1031 and 4968 more']);
});
