// Divides what some ledgers count into borrowers that can be deleted, and everything else.

import { hash } from 'node:crypto';
import { usagesIn } from '../ledger/figures.ts';
import type { Hold } from '../ledger/holds.ts';
import type { ObservedObject } from '../ledger/observed-objects.ts';
import { type NamespacePlace, namespacePartition } from '../ledger/places.ts';
import type { Subtotal } from '../ledger/subtotal.ts';
import { isBorrower } from '../spec/scopes.ts';
import { groupIdOf } from '../usage/kinds/pod-group.ts';
import { type Change, type ScopedUsage, scopedUsageAt, sumByScope } from '../usage/scoped-usage.ts';
import type { Account } from '../waiting/queue.ts';
import { type Books, booksFor, total } from './books.ts';

/** The longest that a borrower is given to stop, so that no borrower can keep an owner waiting. */
export const MAX_GRACE_SECONDS = 120;

/** The objects of the namespaces that have been read, by partition. The subtotals stand for the others. */
export type Objects = ReadonlyMap<string, readonly ObservedObject[]>;

/** A borrower, or all the borrowers of one group. `since` is when the last of them got its node. */
export type Borrower = NamespacePlace & { tag: string; pods: readonly ObservedObject[]; since: number };

export type Census = {
  /** All but borrowers. */
  ordinary: Books;
  /** The same, if a hold in any of the ledgers counts in all. They were read at different times, so one may lack it. */
  ordinaryAtMost: Books;
  /** With all borrowers. */
  present: Books;
  /** With the borrowers that are not being deleted already. */
  staying: Books;
};

const TAG_LENGTH = 10;

export function shortTagOf(...parts: string[]): string {
  return hash('sha256', parts.join('/'), 'base64url').slice(0, TAG_LENGTH);
}

/** Its deletion has begun, with a grace that needs no cutting short. A pod stops counting after twice its grace. */
function isLeaving({ footprint }: ObservedObject, now: number): boolean {
  return footprint?.expiresAt !== undefined && footprint.expiresAt <= now + 2 * MAX_GRACE_SECONDS * 1000;
}

function isRunningBorrower({ footprint }: ObservedObject): boolean {
  return (
    footprint !== undefined && isBorrower(footprint.traits) && !footprint.traits.gated && footprint.usage.has('pods')
  );
}

/** The borrowers that hold room and are not being deleted, in the units in which they are deleted. */
export function borrowersAmong(objects: readonly ObservedObject[], now: number): Borrower[] {
  const pods = objects.filter((pod) => isRunningBorrower(pod) && !isLeaving(pod, now));
  const tagOf = ({ cluster, namespace, uid, footprint }: ObservedObject): string =>
    shortTagOf(cluster, namespace, /* rule: group-goes-whole */ footprint?.group ? groupIdOf(footprint.group) : uid);
  return [...Map.groupBy(pods, tagOf)].map(([tag, own]) => {
    const { cluster, namespace } = own[0] as ObservedObject;
    const since = own.reduce((last, { footprint }) => Math.max(last, footprint?.run?.from ?? Number.MAX_VALUE), 0);
    return { cluster, namespace, tag, pods: own, since };
  });
}

/** What changes in one namespace add to each of the ledgers that count it. */
export function booksIn(accounts: readonly Account[], place: NamespacePlace, changes: readonly Change[]): Books {
  const isHere = ({ cluster, namespace }: Subtotal): boolean =>
    cluster === place.cluster && namespace === place.namespace;
  return total(
    accounts.flatMap((account) =>
      account.subtotals.filter(isHere).map(({ branch }) => booksFor(account, branch, changes)),
    ),
  );
}

type Entry = { usage: ScopedUsage; leaving?: boolean };

/** One namespace's usage under one quota. A hold stands in for its object, unless the object is newer or `wanted`. */
function entriesOf(
  subtotal: Subtotal,
  held: readonly Hold[],
  read: Objects,
  wanted: ReadonlySet<string>,
  now: number,
): Entry[] {
  const objects = read.get(namespacePartition(subtotal));
  const seen = new Map(objects?.map((object) => [object.uid, object]));
  const holds = held.filter(({ uid, baseRv, ahead }) => {
    if (wanted.has(uid)) return false;
    const { rv = 0n, footprint } = seen.get(uid) ?? {};
    return ahead && footprint ? footprint.traits.gated : rv <= baseRv;
  });
  const stored = objects
    ? objects.flatMap((object): [string, Entry][] =>
        object.footprint
          ? [[object.uid, { usage: scopedUsageAt(object.footprint, now), leaving: isLeaving(object, now) }]]
          : [],
      )
    : [];
  const byUid = new Map([...stored, ...holds.map(({ uid, after }): [string, Entry] => [uid, { usage: after }])]);
  return [...byUid.values(), ...(objects ? [] : usagesIn([subtotal]).map((usage) => ({ usage })))];
}

/** `wanted` are the uids of the gated pods that room is to be found for. */
export function takeCensus(
  accounts: readonly Account[],
  read: Objects,
  wanted: ReadonlySet<string>,
  now: number,
): Census {
  const holds = Map.groupBy(
    accounts.flatMap((account) => account.holds),
    namespacePartition,
  );
  const namespaces = accounts.flatMap((account) =>
    account.subtotals.map((subtotal) => {
      const inAnyLedger = holds.get(namespacePartition(subtotal)) ?? [];
      const own = inAnyLedger.filter((hold) => hold.member === subtotal.member);
      const entriesWith = (held: readonly Hold[]): Entry[] => entriesOf(subtotal, held, read, wanted, now);
      return { account, subtotal, entries: entriesWith(own), atMost: entriesWith(inAnyLedger) };
    }),
  );
  const booksOf = (counts: (entry: Entry) => boolean, from: 'entries' | 'atMost' = 'entries'): Books =>
    total(
      namespaces.map((each) => {
        const usages = sumByScope(each[from].filter(counts).map(({ usage }) => usage));
        return booksFor(
          each.account,
          each.subtotal.branch,
          usages.map((after) => ({ after })),
        );
      }),
    );
  const isOrdinary = ({ usage }: Entry): boolean => !isBorrower(usage.traits);
  return {
    ordinary: booksOf(isOrdinary),
    ordinaryAtMost: booksOf(isOrdinary, /* rule: any-ledgers-hold-casts-doubt */ 'atMost'),
    present: booksOf(() => true),
    staying: booksOf(
      ({ usage, leaving }) => !(isBorrower(usage.traits) && /* rule: leaving-borrowers-count */ leaving),
    ),
  };
}
