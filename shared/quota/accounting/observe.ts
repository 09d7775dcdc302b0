// How observed objects are stored. They are sorted by name tag, and their tombstones are kept apart.
// A tombstone is written before its object is deleted, so a reader that needs either one looks for the object first.

import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext } from '../ledger/context.ts';
import { nameTagOf } from '../ledger/ids.ts';
import type { ObservedObject, QuotaRecord } from '../ledger/items.ts';
import { type Identity, namespacePartition, rankOfObject } from '../ledger/keys.ts';
import type { NamespacePlace } from '../ledger/places.ts';
import { CONFLICT, compareAndSwap, orFail } from '../table/compare-and-swap.ts';
import { type Guard, query, queryReadable, type Store, type StoreReader } from '../table/store.ts';
import { withEarlierRun } from '../usage/runs.ts';
import { locatePod } from './locate-pods.ts';
import { updateQueue } from './waiters.ts';

async function writeObject(store: Store, object: ObservedObject): Promise<void> {
  const dead = object.footprint === undefined;
  // At the same `rv` a pod can still change, since the node classes that it is outside are stored with it.
  await store.put(dead ? 'tombstone' : 'object', object, /* rule: object-rv-guard */ 'current');
  // Each writer stores its own item before it turns to the other's, so at least one of them removes a deleted object.
  const tombstone = dead
    ? /* rule: delete-removes-object */ object
    : /* rule: create-meets-tombstone */ await store.get('tombstone', object);
  if (tombstone === undefined || rankOfObject(tombstone) < rankOfObject(object)) return;
  // A late create removes only itself. A later state may know a part of the pod's run that the tombstone has yet to take in.
  await store.remove('object', object, dead ? 'newer' : 'same');
}

/** All that some sightings of one object say together. */
function combined(sightings: readonly (ObservedObject | undefined)[]): ObservedObject {
  const inOrder = sightings
    .filter((each) => each !== undefined)
    .sort((a, b) => Number(rankOfObject(a) - rankOfObject(b)));
  return inOrder.reduce((earlier, later) => withEarlierRun(earlier, later));
}

function unchanged(stored: ObservedObject | undefined): Guard {
  return stored?.version === undefined ? 'unversioned' : { version: stored.version };
}

/** Stores a pod that has a run. Each sighting knows a part of that, so none may overwrite another unread. */
async function writeRun(
  context: ClusterContext,
  records: readonly QuotaRecord[],
  seen: ObservedObject,
): Promise<ObservedObject> {
  const { store } = context;
  return compareAndSwap<ObservedObject>(context, orFail(`The pod ${seen.namespace}/${seen.name}`), async (attempt) => {
    const mayBeDead = seen.footprint === undefined || attempt > 1;
    const [live, dead] = await Promise.all([
      store.get('object', seen),
      mayBeDead ? store.get('tombstone', seen) : undefined,
    ]);
    const located = await locatePod(context, records, seen, (dead ?? live) && combined([live, dead]));
    const object = { ...combined([live, dead, located]), version: context.random() };
    if (object.footprint !== undefined) {
      if (!(await store.put('object', object, /* rule: no-unread-overwrite */ unchanged(live)))) return CONFLICT;
      // After an etcd restore a tombstone can be older than its object, and no further attempt would change that.
      const tombstone = await store.get('tombstone', seen);
      return tombstone === undefined || rankOfObject(tombstone) < rankOfObject(object) ? object : CONFLICT;
    }
    const stored = await store.put('tombstone', object, unchanged(dead));
    return stored && (await store.remove('object', object, unchanged(live))) ? object : CONFLICT;
  });
}

async function writeSightings(
  context: ClusterContext,
  records: readonly QuotaRecord[],
  sightings: readonly ObservedObject[],
): Promise<void> {
  const seen = combined(sightings);
  // A list may have missed the whole run of a pod that it finds gone.
  const mayHaveRun = seen.footprint?.run !== undefined || (seen.last !== undefined && !seen.last.turn);
  const object = mayHaveRun
    ? await writeRun(context, records, seen)
    : await locatePod(context, records, seen, undefined);
  if (!mayHaveRun) await writeObject(context.store, object);
  await updateQueue(context.store, object);
}

/** Stores each object, unless a later state of it is stored (R1). `records` are the quotas that select their namespace. */
export async function writeObjects(
  context: ClusterContext,
  objects: readonly ObservedObject[],
  records: readonly QuotaRecord[] = [],
): Promise<void> {
  const byObject = Map.groupBy(objects, ({ uid }) => uid);
  await mapConcurrently(byObject.values(), (sightings) => writeSightings(context, records, sightings));
}

/** The tombstones of the pods whose name tags start with `prefix`. */
export async function readEndedPods(
  store: StoreReader,
  place: NamespacePlace,
  prefix: string,
): Promise<ObservedObject[]> {
  const tombstones = await query(store, 'tombstone', namespacePartition(place), prefix);
  return tombstones.filter(({ last }) => last !== undefined);
}

/** The latest state of each object among these. */
export function latestOf(history: readonly ObservedObject[]): ObservedObject[] {
  const inOrder = history.toSorted((a, b) => Number(rankOfObject(a) - rankOfObject(b)));
  return [...new Map(inOrder.map((object) => [object.uid, object])).values()];
}

/** The objects whose name tags start with `prefix`. */
export function readObjects(store: StoreReader, place: NamespacePlace, prefix = ''): Promise<ObservedObject[]> {
  return query(store, 'object', namespacePartition(place), prefix);
}

/** The objects that have a name, as last seen. There are two when a delete has yet to arrive. */
export async function objectsNamed(
  store: StoreReader,
  place: NamespacePlace,
  named: { resource: string; name: string },
): Promise<ObservedObject[]> {
  const objects = await readObjects(store, place, nameTagOf(named));
  return objects.filter(
    ({ footprint, resource, name }) => footprint && resource === named.resource && name === named.name,
  );
}

/** The latest state of one object, which may be a tombstone. */
export async function readObject(
  store: StoreReader,
  identity: Identity['object'],
): Promise<ObservedObject | undefined> {
  const object = await store.get('object', identity);
  const tombstone = await store.get('tombstone', identity);
  return tombstone && (object === undefined || rankOfObject(object) < rankOfObject(tombstone)) ? tombstone : object;
}

/** A namespace's tombstones and then its objects, leaving out what cannot be read. One uid can have one of each. */
export async function readHistory(store: StoreReader, place: NamespacePlace): Promise<ObservedObject[]> {
  const { items: objects } = await queryReadable(store, 'object', namespacePartition(place));
  const { items: tombstones } = await queryReadable(store, 'tombstone', namespacePartition(place));
  return [...tombstones, ...objects];
}

/** Deletes an object or a tombstone, unless it has changed since it was read. */
export function forgetObject(store: Store, object: ObservedObject): Promise<boolean> {
  return store.remove(object.footprint === undefined ? 'tombstone' : 'object', object, 'same');
}
