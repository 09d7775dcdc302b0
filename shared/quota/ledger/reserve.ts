import { hasManyHolds, littleIsUsed, needsNoPacing } from './bursts.ts';
import { checkLimits, onlyReservedInTheWay } from './check-limits.ts';
import { grantBeforeLooking, grantBesideOthers, PAUSE_MS, type Review } from './grant.ts';
import { MAX_HOLDS, onName } from './holds.ts';
import { cacheKeyOf, chargesFor, isRecent, type Membership, readMembership } from './membership.ts';
import { type Caches, knownToOverlap, overlappingQuotas } from './overlap.ts';
import { pace, sampleHolds, type Terms, termsFarFromLimit } from './pacing.ts';
import type { PatientContext } from './patience.ts';
import { ledgerAt } from './read-ledger.ts';
import type { Outcome, Request } from './request.ts';
import { isTaken } from './rivals.ts';
import { settle } from './settle.ts';

const MAX_ROUNDS = 12;
/**
 * Each request beside a rival costs a settle, so a client that repeats one name without end is paused here. That comes
 * before its holds are so many that they pass for a burst.
 */
const MAX_RIVALS = 24;

/** What all of a cluster's quotas share is read only to save room, so a fault there does not fail the review. */
function othersOf({ context, caches, request }: Review, { member }: Membership): Promise<string[]> {
  return overlappingQuotas(context, caches, member, request).catch(() => []);
}

/**
 * Decides a request near a limit, where room that is reserved in vain would soon be missed. `short` says that the
 * ledger has room for it only if a rival's is shared.
 */
async function decideNearLimit(
  review: Review,
  membership: Membership,
  terms: Terms,
  short: Outcome | undefined,
): Promise<Outcome | undefined> {
  const { context, request } = review;
  const { ledger, member } = membership;
  const others = short ? [] : await othersOf(review, membership);
  // A request that has only lost a race for room has looked at its name already.
  if (!short && review.paced && !review.contested) return grantBesideOthers(review, membership, terms, others);
  if (!short && !review.rivalFound && needsNoPacing(context, membership, request)) {
    if (littleIsUsed(ledger, terms.charges)) return grantBeforeLooking(review, membership, terms, others);
    if (hasManyHolds(context, ledger) && !(await isTaken(context, member, request)))
      return grantBesideOthers(review, membership, terms, others);
  }
  const sample = await sampleHolds(context, membership, request, short ? [] : terms.charges);
  // rule: rival-holds
  const rivals = onName(sample.holds, request).length;
  if (rivals > MAX_RIVALS) return short ?? { kind: 'paused', unseen: rivals, overdue: true };
  // The object is looked for after the holds, because its hold goes only once it has been stored.
  const contested =
    review.rivalFound || rivals > 0 || /* rule: rival-object */ (!short && (await isTaken(context, member, request)));
  if (short && (!contested || review.contested)) return short;
  review.contested ||= contested;
  if (!contested && !review.paced) {
    review.paced = true;
    const pause = await pace(context, membership, request, terms.charges, sample);
    // rule: paced
    if (pause !== undefined) return pause;
  }
  return grantBesideOthers(review, membership, terms, others, contested);
}

/** One round. Gives `undefined` when the ledger has to be read, and the request decided again. */
async function decide(review: Review, membership: Membership, fresh: boolean): Promise<Outcome | undefined> {
  const { context, caches, request } = review;
  const { ledger, member } = membership;
  const denial = checkLimits(ledger.counters, member, request);
  const denied = denial && member.mode === 'Enforce' ? ({ kind: 'denied', denial } as const) : undefined;
  const terms = { charges: request.dryRun ? [] : chargesFor(membership, request), maxHolds: MAX_HOLDS };
  const warning = member.mode === 'Warn';

  if (terms.charges.length > 0 && !denied && (warning || !review.refused)) {
    const far = termsFarFromLimit(ledger, terms);
    if (far !== undefined) {
      const others =
        !warning && knownToOverlap(caches, request)
          ? /* rule: overlap-far-from-limit */ await othersOf(review, membership)
          : [];
      // A ledger that was just read needs no further proof of being far from its limits.
      return grantBesideOthers(review, membership, fresh ? terms : far, others);
    }
    const inBurst = !fresh && hasManyHolds(context, ledger) && needsNoPacing(context, membership, request);
    if (inBurst && littleIsUsed(ledger, terms.charges))
      return grantBeforeLooking(review, membership, terms, await othersOf(review, membership));
  }
  // A grant checks the generation itself. Any other answer must rest on a read made for this request.
  // rule: fresh-unless-granted
  if (!fresh) return undefined;
  if (denied && (terms.charges.length === 0 || !onlyReservedInTheWay(denied.denial))) return denied;
  if (terms.charges.length === 0) return { kind: 'allowed', warning: denial };
  if (ledger.holds >= MAX_HOLDS) {
    return denied ?? { kind: 'undecided', reason: `it has ${MAX_HOLDS} requests that are granted and not yet seen` };
  }
  // With nothing charged there is no rival and nothing to pace, but another quota may still refuse the request.
  const empty = ledger.counters.every(({ charged }) => charged === 0n);
  return empty
    ? grantBesideOthers(
        review,
        membership,
        terms,
        // rule: overlap-in-empty-ledger
        await othersOf(review, membership),
      )
    : decideNearLimit(review, membership, terms, denied);
}

export function startReview(context: PatientContext, caches: Caches, request: Request): Review {
  return { context, caches, request, refused: false, paced: false, contested: false, unanswered: false };
}

/**
 * Decides one request against one quota. `read` is its ledger, if that has just been read for this request. A fault is
 * thrown; whatever it leaves behind only holds room for a while.
 */
export async function reserve(review: Review, read?: Membership): Promise<Outcome> {
  const { context, caches, request } = review;
  let membership = caches.memberships.get(cacheKeyOf(request));
  membership &&= {
    ...membership,
    // rule: cached-ledger-by-clock
    ledger: ledgerAt(membership.ledger, context.now()),
  };

  for (let round = 1; round <= MAX_ROUNDS; round++) {
    const fresh =
      round > 1 ||
      membership === undefined ||
      read !== undefined ||
      // rule: old-membership-reread
      !isRecent(context, membership);
    if (fresh) membership = round === 1 && read ? read : await readMembership(context, request, membership);
    review.membership = membership;
    if (membership === undefined) {
      // A parent that has been deleted limits nothing, although its children have yet to hear of that.
      // rule: deleted-parent
      if (request.branch && !(await context.store.get('quota', request))?.applied) return { kind: 'allowed' };
      // A quota that moves between ledgers is in neither for a few requests to the table.
      await context.sleep(PAUSE_MS * round);
      continue;
    }
    if (/* rule: closed-ledger */ !membership.ledger.open || /* rule: new-period */ membership.ledger.outdated) {
      await settle(context, membership.ledger.id);
      continue;
    }
    caches.memberships.set(cacheKeyOf(request), membership);
    const outcome = await decide(review, membership, fresh);
    if (outcome !== undefined) return outcome;
  }
  return { kind: 'undecided', reason: membership === undefined ? 'it is not in the ledger' : 'its ledger is too busy' };
}
