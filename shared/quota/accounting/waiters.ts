// The queue of gated pods. It only says which pod to try next, and admission judges each release like any request.

import { hash } from 'node:crypto';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Context } from '../ledger/context.ts';
import type { ObservedObject, Waiter } from '../ledger/items.ts';
import { keyOf, namespacePartition, under } from '../ledger/keys.ts';
import type { NamespacePlace } from '../ledger/places.ts';
import { removeAll } from '../table/remove-all.ts';
import { type Page, queryReadable, type Store } from '../table/store.ts';
import { signatureOf } from '../usage/scoped-usage.ts';

/** How many pods of one shape are read. Those behind them cannot be next. */
export const HEAD_LENGTH = 24;
const MAX_PAGE_LENGTH = 1024;
const MAX_PAGES = 200;
const SHAPE_DIGITS = 12;
/** Sorts after every time. */
const PAST_THE_SHAPE = '~';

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
  if (isReleasable(object)) return void (await store.put('waiter', waiter));
  await store.remove('waiter', waiter);
  // This state may be late, and the pod's other gates gone since. Then the entry that has just been removed was due.
  const stored = object.footprint && (await store.get('object', object));
  // rule: late-event-keeps-entry
  if (stored && isReleasable(stored)) await updateQueue(store, stored);
}

/** The oldest pods of one shape. `more` says that there may be others behind them. */
export type Head = { waiters: Waiter[]; more: boolean };

export function isPassedOver({ refused }: Waiter, now: number): boolean {
  return refused !== undefined && refused.until > now;
}

/** Reads the head of each shape in a namespace. It skips the rest, so its cost does not grow with a queue's length. */
export async function readHeads({ store, now }: Context, place: NamespacePlace): Promise<Head[]> {
  const heads = new Map<string, Head & { ready: number }>();
  let [after, length]: [string | undefined, number] = [undefined, HEAD_LENGTH];
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page: Page<Waiter> = await store.page('waiter', namespacePartition(place), '', after, length);
    for (const waiter of page.items) {
      const head = heads.get(waiter.shape) ?? { waiters: [], more: false, ready: 0 };
      heads.set(waiter.shape, head);
      if (head.more) continue;
      head.waiters.push(waiter);
      if (!isPassedOver(waiter, now())) head.ready++;
      head.more = head.ready === HEAD_LENGTH;
    }
    if (page.next === undefined) break;
    const { shape = '' } = page.items.at(-1) ?? {};
    const skip = heads.get(shape)?.more === true;
    after = skip ? under(shape) + PAST_THE_SHAPE : page.next;
    length = skip ? HEAD_LENGTH : Math.min(2 * length, MAX_PAGE_LENGTH);
  }
  return [...heads.values()];
}

/** Makes a namespace's queue agree with its observed objects. The queue is read first, as it is written last. */
export async function repairQueue({ store }: Context, place: NamespacePlace): Promise<void> {
  const sortOf = (waiter: Waiter): string => keyOf('waiter', waiter).sort;
  const { items } = await queryReadable(store, 'waiter', namespacePartition(place));
  const left = new Map(items.map((waiter) => [sortOf(waiter), waiter]));
  const objects = (await queryReadable(store, 'object', namespacePartition(place))).items.filter(isReleasable);
  const missing = objects.flatMap((object) => waiterOf(object) ?? []).filter((waiter) => !left.delete(sortOf(waiter)));
  await mapConcurrently(missing, (waiter) => store.put('waiter', waiter));
  await removeAll(store, 'waiter', [...left.values()]);
}
