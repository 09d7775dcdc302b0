import { expect, test } from 'vitest';
import { writeObjects } from '../../../../../shared/quota/accounting/observe.ts';
import {
  OBSERVED_OBJECT,
  readHistory,
  readObject,
  TOMBSTONE,
} from '../../../../../shared/quota/ledger/observed-objects.ts';
import type { AnyKind } from '../../../../../shared/quota/table/item-kind.ts';
import { createMemoryStore, MemoryTable } from '../../../../simulation/memory-store.ts';

const pod = { cluster: 'c', namespace: 'oil', resource: 'pods', name: 'p', uid: 'u', rv: 1n };

/** A table in which the pod's tombstone replaces it just after one request, whichever kind that was for. */
function tableOfEndingPod(firstAnswered: AnyKind) {
  let ended = false;
  async function get(kind: AnyKind) {
    // Of two requests that are sent together, either can be answered first.
    if (kind !== firstAnswered) await new Promise(setImmediate);
    const found = (kind === TOMBSTONE) === ended ? pod : undefined;
    ended = true;
    return found;
  }
  return { get, page: async (kind: AnyKind) => ({ items: [await get(kind)].filter(Boolean) }) };
}

test.each([
  ['object', OBSERVED_OBJECT],
  ['tombstone', TOMBSTONE],
])('a pod that ends while it is read is found, if the %s answers first', async (_, kind) => {
  expect(await readHistory(tableOfEndingPod(kind), pod)).toContain(pod);
  expect(await readObject(tableOfEndingPod(kind), pod)).toBe(pod);
});

test('a late create leaves a later state of its pod for the tombstone to take in', async () => {
  const store = createMemoryStore(new MemoryTable(100));
  const created = { ...pod, usageVersion: 1, footprint: { traits: {}, usage: new Map() } };
  await store.put(OBSERVED_OBJECT, { ...created, rv: 2n, version: 'bound' });
  await store.put(TOMBSTONE, { ...pod, usageVersion: 1, rv: 3n, at: 1 });
  await writeObjects({ store }, [created]);
  expect(await store.get(OBSERVED_OBJECT, pod)).toMatchObject({ version: 'bound' });
});
