// Decides which owners are owed room, and which borrowers are deleted for them. It is a pure function of what was read.

import { highestPassing } from '../../plumbing/bisect.ts';
import type { NamespacePlace } from '../ledger/places.ts';
import { shortfallsIn } from '../limits/check-limits.ts';
import { isRecallOf, type Recall } from '../limits/recall.ts';
import { type Change, scopedUsageAt, sumByScope } from '../usage/scoped-usage.ts';
import type { Account } from '../waiting/queue.ts';
import { type Books, keysGuaranteed, keysLacking, total, without } from './books.ts';
import { type Borrower, booksIn, type Objects, shortTagOf, takeCensus } from './census.ts';

/** Pods that start together. While it is in doubt whether they would, their room is kept and nothing is deleted for them. */
export type Want = { changes: readonly Change[]; uids: readonly string[]; inDoubt?: boolean };

/** What one namespace's pods want, in their order, and the ledgers that they need room in. */
export type Claim = NamespacePlace & { accounts: readonly Account[]; wants: readonly Want[] };

/** `borrowers` are those that can be deleted. They are among the `objects`. */
export type Survey = { claims: readonly Claim[]; objects: Objects; borrowers: readonly Borrower[]; now: number };

/** A recall lasts this long, and is renewed when half of that has passed. */
const RECALL_MS = 120_000;
/** A borrower that is still there this long after it was chosen is being kept by something, so others are tried. */
const STUCK_MS = 30_000;
/** Each is a few bytes in the ledgers. Any further ones are chosen once these are being deleted. */
const MAX_CHOSEN = 256;
const MAX_STUCK = 32;

function namespaceTagOf({ cluster, namespace }: NamespacePlace): string {
  return shortTagOf(cluster, namespace);
}

function lacksBudget({ accounts }: Claim, { changes }: Want): boolean {
  return accounts.some(({ ledger: { counters } }) => {
    const budgets = counters.filter(({ limit }) => limit.kind === 'budget' && limit.enforced);
    return changes.some((change) => shortfallsIn(counters, budgets, change).length > 0);
  });
}

type Candidate = Borrower & { books: Books };
/** A want that is owed room. It `isBlocked` if that room is in use. */
type Owed = { want: Want; books: Books; isBlocked: boolean };

/** The first of the candidates that make room for `more`, without any that the others make needless. */
function fewestThatMakeRoom(books: Books, more: Books, candidates: readonly Candidate[]): Candidate[] {
  const booksWithout = (count: number): Books =>
    without(books, total(candidates.slice(0, count).map((each) => each.books)));
  const isShort = (left: Books): boolean => keysLacking(left, more).length > 0;
  if (!isShort(books)) return [];
  const needed = 1 + highestPassing(candidates.length, (count) => isShort(booksWithout(count)));
  let left = booksWithout(needed);
  return candidates
    .slice(0, needed)
    .reverse()
    .filter((candidate) => {
      const spared = total([left, candidate.books]);
      // rule: needless-borrowers-stay
      if (isShort(spared)) return true;
      left = spared;
      return false;
    });
}

/** What a claim's earlier recall has chosen that is still to be deleted, and where that has not worked. */
function carryOver(
  claim: Claim,
  byTag: ReadonlyMap<string, Candidate>,
  now: number,
): Pick<Recall, 'chosen' | 'stuck' | 'at' | 'until'> | undefined {
  // A worker may have died before it had written all the ledgers.
  const copies = claim.accounts.flatMap(
    ({ ledger }) => ledger.recalls?.filter((each) => isRecallOf(claim, each)) ?? [],
  );
  if (copies.length === 0) return undefined;
  const pending = [...new Set(copies.flatMap(({ chosen }) => chosen))].flatMap((tag) => byTag.get(tag) ?? []);
  const at = Math.max(...copies.map((each) => each.at));
  const isStuck = /* rule: stuck-borrowers-passed-over */ now - at > STUCK_MS;
  const stuck = [...copies.flatMap((each) => each.stuck), ...(isStuck ? pending.map(namespaceTagOf) : [])];
  return {
    chosen: isStuck ? [] : /* rule: chosen-stay-chosen */ pending.map(({ tag }) => tag),
    stuck: [...new Set(stuck)].slice(-MAX_STUCK),
    at,
    until: Math.min(...copies.map(({ until }) => until)),
  };
}

/**
 * The recall that each claim should have, if any. Pods are owed room if they would fit in a guarantee were there no
 * borrowers. Borrowers are chosen only if their going is enough, and a recall lasts until its pods no longer want room.
 */
export function planRecalls({ claims, objects, borrowers, now }: Survey): Map<Claim, Recall> {
  const accounts = [...new Set(claims.flatMap((claim) => claim.accounts))];
  const wanted = new Set(claims.flatMap(({ wants }) => wants.flatMap(({ uids }) => uids)));
  let { ordinary, ordinaryAtMost, present, staying } = takeCensus(accounts, objects, wanted, now);

  const byTag = new Map(
    borrowers.map((borrower): [string, Candidate] => {
      const changes = borrower.pods.flatMap(({ footprint }) =>
        footprint ? { after: scopedUsageAt(footprint, now) } : [],
      );
      return [borrower.tag, { ...borrower, books: booksIn(accounts, borrower, changes) }];
    }),
  );
  const earlier = new Map(claims.map((claim) => [claim, carryOver(claim, byTag, now)]));
  // What is chosen for a claim that is not planned here stays in the books, since its owner is going to take that room.
  const others = accounts
    .flatMap(({ ledger }) => ledger.recalls ?? [])
    .filter((each) => !claims.some((claim) => isRecallOf(claim, each)));
  const taken = new Set(others.flatMap(({ chosen }) => chosen));

  function choose(tags: readonly string[]): string[] {
    const fresh = tags.filter((tag) => !taken.has(tag));
    for (const tag of fresh) taken.add(tag);
    staying = without(staying, total(fresh.map((tag) => (byTag.get(tag) as Candidate).books)));
    return fresh;
  }

  /** The wants that are owed room, each of which leaves less for those after it. */
  function owedOf(claim: Claim): Owed[] {
    return claim.wants.flatMap((want) => {
      const books = booksIn(claim.accounts, claim, want.changes);
      const guaranteed = keysGuaranteed(ordinary, books);
      if (keysLacking(ordinary, books).length > 0 || lacksBudget(claim, want)) return [];
      if (guaranteed.length === 0) return [];
      const isBlocked = keysLacking(present, books).some((key) => guaranteed.includes(key));
      const inDoubt = want.inDoubt || keysGuaranteed(ordinaryAtMost, books).length === 0;
      ordinary = total([ordinary, books]);
      ordinaryAtMost = total([ordinaryAtMost, books]);
      present = total([present, books]);
      return { want: { ...want, inDoubt }, books, isBlocked };
    });
  }

  /** Chooses among some borrowers, for as many of the first wants as their going would make room for. */
  function serve(wants: readonly Owed[], among: readonly Candidate[]): { tags: string[]; served: Books } {
    const candidates = among.filter(({ tag }) => !taken.has(tag));
    const booksOf = (count: number): Books => total(wants.slice(0, count).map(({ books }) => books));
    const atBest = without(staying, total(candidates.map(({ books }) => books)));
    const count = highestPassing(wants.length, (count) => keysLacking(atBest, booksOf(count)).length === 0);
    const isBlocked = wants.slice(0, count).some((each) => each.isBlocked);
    const victims = isBlocked ? fewestThatMakeRoom(staying, booksOf(count), candidates) : [];
    return { tags: choose(victims.map(({ tag }) => tag)), served: booksOf(count) };
  }

  function recallFor(claim: Claim): Recall | undefined {
    const [old, owed] = [earlier.get(claim), owedOf(claim)];
    if (owed.length === 0 || (old === undefined && !owed.some(({ isBlocked }) => isBlocked))) return undefined;
    const { stuck = [], until = 0 } = old ?? {};
    const pending = choose(old?.chosen ?? []);

    const isChosen = new Set([...earlier.values()].flatMap((each) => each?.chosen ?? []));
    const isStuck = (each: Candidate): boolean => stuck.includes(namespaceTagOf(each));
    const all = [...byTag.values()]
      .filter(({ tag }) => !isChosen.has(tag))
      .sort(
        (a, b) =>
          Number(isStuck(a)) - Number(isStuck(b)) ||
          /* rule: newest-borrower-first */ b.since - a.since ||
          (a.tag < b.tag ? -1 : 1),
      );
    const certain = owed.filter(({ want }) => !want.inDoubt);
    // The pods that can start without the stuck borrowers must not wait for those too.
    const unstuck = all.filter((each) => !isStuck(each));
    const first = serve(certain, unstuck).tags;
    const { tags, served } = serve(certain, all);
    const chosen = [...pending, ...first, ...tags].slice(0, MAX_CHOSEN);
    staying = total([staying, served]);

    return {
      cluster: claim.cluster,
      namespace: claim.namespace,
      wanted: sumByScope(owed.flatMap(({ want }) => want.changes.map(({ after }) => after))),
      chosen,
      at: old && (pending.length > 0 || chosen.length === 0) ? old.at : now,
      stuck,
      until: until - now > RECALL_MS / 2 ? until : now + RECALL_MS,
    };
  }

  // A recall that has begun goes first, so that the room which is on its way goes to the owner that it was meant for.
  const byAge = Map.groupBy(claims, (claim) => earlier.get(claim) !== undefined);
  const recalls = new Map<Claim, Recall>();
  for (const claim of [...(byAge.get(true) ?? []), ...(byAge.get(false) ?? [])]) {
    const recall = recallFor(claim);
    if (recall !== undefined) recalls.set(claim, recall);
  }
  return recalls;
}
