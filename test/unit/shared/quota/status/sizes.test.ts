import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromCount, ZERO } from '../../../../../shared/kubernetes/quantity.ts';
import { cutText, jsonBytes } from '../../../../../shared/plumbing/json-size.ts';
import { ALLOCATION_PREFIX } from '../../../../../shared/quota/spec/keys.ts';
import { limitsOf } from '../../../../../shared/quota/spec/limits.ts';
import { quotaStatusSchema } from '../../../../../shared/quota/spec/tenant-quota.ts';
import { notReady } from '../../../../../shared/quota/status/conditions.ts';
import { changedConditions } from '../../../../../shared/quota/status/failed-copies.ts';
import { statusFigures } from '../../../../../shared/quota/status/figures.ts';
import { nextStatus } from '../../../../../shared/quota/status/status-object.ts';
import { usageOf } from '../../../../../shared/quota/usage/footprint.ts';
import { viewSourceOf, viewStatus } from '../../../../../shared/quota/views/view-status.ts';

const range = (length) => Array.from({ length }, (_, index) => index);
const longKey = (index) => `requests.${'d'.repeat(240)}.io/${String(index).padStart(63, 'r')}`;
const USUAL_KEYS = ['pods', 'requests.cpu', 'requests.memory', 'limits.cpu', 'limits.memory'];

/** The namespace at `index` uses `index` of everything. With `noisy`, each list that a tenant can fill is full. */
function statusOf({ keys = USUAL_KEYS, namespaces, clusters = 1, nameLength = 12, noisy = false }) {
  const nameOf = (index) => String(index).padStart(nameLength, 'n');
  const hard = Object.fromEntries(keys.map((key) => [key, '1G']));
  const limits = limitsOf({ hard, scoped: [], mode: 'Warn', allocations: 'Report' });
  const allocations = noisy ? range(200).map((index) => ALLOCATION_PREFIX + longKey(100 + index)) : [];
  const subtotals = range(namespaces).map((index) => {
    const usage = usageOf([...keys, ...(index === 1 ? allocations : [])].map((key) => [key, fromCount(index)]));
    return { member: 'm0', namespace: nameOf(index), parts: new Map([['', [{ traits: { kind: 'pod' }, usage }]]]) };
  });
  const ledger = {
    id: clusters > 1 ? 'fleet/all' : 'm0',
    members: range(clusters).map((index) => ({ id: `m${index}`, clusterName: `cluster-${index}` })),
    counters: limits.map((limit) => ({ limit, charged: 0n, used: ZERO })),
  };
  const warned = noisy ? subtotals : [];
  const warnings = warned.map(({ namespace }, at) => ({ namespace, count: 1, at, message: '\u0001<'.repeat(500) }));
  const [record, figures] = [
    { member: 'm0', counted: [] },
    { ledger, subtotals },
  ];
  const blocked = warned.slice(0, 20).map(({ namespace }) => {
    return { namespace, kind: 'Job', name: 'j'.repeat(253), shortOf: { pods: '1' }, since: '2027-01-01T00:00:00Z' };
  });
  const status = nextStatus(
    { metadata: { generation: 1 }, status: noisy ? { blocked, blockedCount: 500 } : {} },
    statusFigures({ record, mode: 'Warn', figures, warnings, staleClusters: [] }),
    [notReady('UpdateFailed', noisy ? '\u0001'.repeat(10_000) : 'No.')],
    0,
  );
  const source = viewSourceOf({ name: 'q'.repeat(nameLength), mode: 'Warn' }, record, figures, status);
  const viewIn = (index) =>
    viewStatus(
      source,
      source.namespaces.find(({ name }) => name === nameOf(index)),
    );
  return { status, viewIn, nameOf };
}

test('the view of a small quota is its whole status', () => {
  const { status, viewIn } = statusOf({ namespaces: 3 });
  expect(viewIn(1)).toEqual(status);
});

test('a view has the totals, its own namespace and the 20 largest, even where the status leaves its own out', () => {
  const { status, viewIn, nameOf } = statusOf({ namespaces: 2000 });
  const { namespaces, ...totals } = viewIn(7);
  expect(status.namespaces.map(({ name }) => name)).not.toContain(nameOf(7));
  expect(namespaces.map(({ name }) => name).sort()).toEqual(
    [7, ...range(20).map((at) => 1999 - at)].map(nameOf).sort(),
  );
  expect(namespaces.find(({ name }) => name === nameOf(7)).used.pods).toBe('7');
  expect({ ...status, namespaces: undefined }).toEqual(totals);
});

test('a view stays small whatever its tenant writes, and keeps what concerns its own namespace', () => {
  const shape = fc.record({
    keys: fc.integer({ min: 1, max: 16 }).map((count) => range(count).map((at) => `requests.example.com/r${at}`)),
    namespaces: fc.integer({ min: 2, max: 300 }),
    clusters: fc.integer({ min: 1, max: 50 }),
    nameLength: fc.integer({ min: 4, max: 63 }),
    noisy: fc.boolean(),
  });
  fc.assert(
    fc.property(shape, (each) => {
      const { status, viewIn, nameOf } = statusOf(each);
      const view = quotaStatusSchema.parse(viewIn(1));
      expect(jsonBytes(view)).toBeLessThan(7100);
      expect(view).toMatchObject({ hard: status.hard, used: status.used, namespaceCount: each.namespaces });
      expect([view.blockedCount, view.warnings.count]).toEqual([status.blockedCount, status.warnings.count]);
      expect(view.namespaces.map(({ name }) => name)).toContain(nameOf(1));
      if (each.noisy) expect(view.blocked.map(({ namespace }) => namespace)).toContain(nameOf(1));
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('a status stays far below the limit on an object, with the longest of everything', () => {
  const { status } = statusOf({
    keys: range(64).map(longKey),
    namespaces: 500,
    clusters: 100,
    nameLength: 63,
    noisy: true,
  });
  expect(jsonBytes(status)).toBeLessThan(450_000);
  expect(status.clusters).toHaveLength(100);
  expect(status.namespaces.at(-1).used[longKey(0)]).toBe('499');
});

test('a text is cut by its size in JSON, and never inside a character', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary', maxLength: 60 }), fc.integer({ min: 5, max: 100 }), (text, bytes) => {
      const cut = cutText(text, bytes);
      expect(jsonBytes(cut)).toBeLessThanOrEqual(bytes);
      expect(cut.isWellFormed()).toBe(true);
      expect(cut === text).toBe(jsonBytes(text) <= bytes);
    }),
    { seed: 1 },
  );
});

test('a failure that is only worded anew changes no condition', () => {
  const failures = (cause) => ({ ViewsFailing: range(5).map((index) => ({ namespace: `n${index}`, cause })) });
  const conditions = changedConditions(failures('request 1 failed'));
  expect(conditions).toMatchObject([{ status: 'True', message: expect.stringContaining('n0, n1, n2 and 2 more.') }]);
  expect(changedConditions(failures('request 2 failed'), conditions)).toEqual([]);
  expect(changedConditions({}, conditions)).toEqual([]);
  expect(changedConditions({ ViewsFailing: [] }, conditions)).toMatchObject([{ status: 'False' }]);
});
