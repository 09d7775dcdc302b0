// The queue of gated pods. It only says which pod to try next, and admission reviews each release like any request.

import { hash } from 'node:crypto';
import * as z from 'zod';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Context } from '../ledger/context.ts';
import { OBSERVED_OBJECT, type ObservedObject } from '../ledger/observed-objects.ts';
import { type NamespacePlace, namespacePartition } from '../ledger/places.ts';
import type { Store } from '../ledger/store.ts';
import { text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { removeAll } from '../table/remove-all.ts';
import { queryReadable } from '../table/store.ts';
import { scopedUsageCodec } from '../usage/codecs.ts';
import { signatureOf } from '../usage/scoped-usage.ts';

const TIME_DIGITS = 14;

/** A gated pod that Bursar may release. */
const waiterSchema = z.object({
  cluster: text,
  namespace: text,
  /** Pods of one shape have the same priority, and ask for the same. */
  shape: text,
  since: time,
  uid: text,
  name: text,
  priority: z.number(),
  deadline: z.number().optional(),
  /** What it is charged while it waits. */
  gated: scopedUsageCodec,
  /** Something other than a quota refused its release, which is not tried again before `until`. */
  refused: z.object({ until: time, message: text }).optional(),
});
export type Waiter = z.output<typeof waiterSchema>;

export const WAITER = defineItem({
  prefix: 'waiter',
  key: ({ shape, since, uid, ...place }: NamespacePlace & Pick<Waiter, 'shape' | 'since' | 'uid'>) => ({
    partition: namespacePartition(place),
    sort: `${shape}#${String(since).padStart(TIME_DIGITS, '0')}#${uid}`,
  }),
  schema: waiterSchema,
});

const SHAPE_DIGITS = 12;

/** The entry that a gated pod has, or had. */
export function waiterOf({ cluster, namespace, uid, name, footprint, last }: ObservedObject): Waiter | undefined {
  const { turn, traits = {}, usage = new Map(), deadline } = footprint ?? last ?? {};
  if (turn === undefined || name === undefined) return undefined;
  const { priority, since } = turn;
  const shape = hash('sha256', `${priority} ${signatureOf({ traits, usage, deadline })}`).slice(0, SHAPE_DIGITS);
  return {
    cluster,
    namespace,
    shape,
    since,
    uid,
    name,
    priority,
    ...(deadline && { deadline }),
    gated: { traits, usage },
  };
}

export function isReleasable({ footprint }: ObservedObject): boolean {
  return footprint?.turn?.releasable === true;
}

/** Adds a pod to the queue, or takes it out. An entry that a late event leaves behind goes when it is next. */
export async function updateQueue(store: Store, object: ObservedObject): Promise<void> {
  const waiter = waiterOf(object);
  if (waiter === undefined) return;
  if (isReleasable(object)) return void (await store.put(WAITER, waiter));
  await store.remove(WAITER, waiter);
  // This event may be late, and the pod may have lost its other gates since. If so, put back the entry that was just
  // removed.
  const stored = object.footprint && (await store.get(OBSERVED_OBJECT, object));
  // rule: late-event-keeps-entry
  if (stored && isReleasable(stored)) await updateQueue(store, stored);
}

/** Makes a namespace's queue agree with its observed objects. The queue is read first, as it is written last. */
export async function repairQueue({ store }: Context, place: NamespacePlace): Promise<void> {
  const sortOf = (waiter: Waiter): string => WAITER.key(waiter).sort;
  const { items } = await queryReadable(store, WAITER, namespacePartition(place));
  const left = new Map(items.map((waiter) => [sortOf(waiter), waiter]));
  const objects = (await queryReadable(store, OBSERVED_OBJECT, namespacePartition(place))).items.filter(isReleasable);
  const missing = objects.flatMap((object) => waiterOf(object) ?? []).filter((waiter) => !left.delete(sortOf(waiter)));
  await mapConcurrently(missing, (waiter) => store.put(WAITER, waiter));
  await removeAll(store, WAITER, [...left.values()]);
}
