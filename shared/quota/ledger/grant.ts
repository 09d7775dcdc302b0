// The writes by which a review takes room, and gives it back before it has answered.

import { hasManyHolds, hasRival } from './bursts.ts';
import { checkLimits } from './check-limits.ts';
import type { Context } from './context.ts';
import { newHold } from './holds.ts';
import type { Hold, Ledger } from './items.ts';
import { cacheKeyOf, type Membership, withCharged } from './membership.ts';
import { awaitMirrors } from './mirror-room.ts';
import type { Caches } from './overlap.ts';
import type { Terms } from './pacing.ts';
import type { PatientContext } from './patience.ts';
import type { Outcome, Request } from './request.ts';
import { chargesBesideRivals } from './rivals.ts';
import { settle, settleInPassing } from './settle.ts';
import { type Charged, ChargeNotAppliedError } from './store.ts';

export const PAUSE_MS = 40;
const MAX_CHARGE_ATTEMPTS = 3;

/** One review, as it goes through its rounds. */
export type Review = {
  context: PatientContext;
  caches: Caches;
  request: Request;
  /** Set once a write has been refused, after which a grant no longer tries the way with no reads. */
  refused: boolean;
  /** Set once the request has waited its turn, and has been tried beside its rivals. Each is done only once. */
  paced: boolean;
  contested: boolean;
  /** Set once a grant has been taken back for a rival, after which the request is tried beside it. */
  rivalFound?: true;
  /** Set once a charge has gone unanswered. A second one ends the review. */
  unanswered: boolean;
  /** The ledger by which the request was decided, and the hold of its grant. */
  membership?: Membership;
  hold?: Hold;
  /** What the grant's charge left in the ledger. */
  charged?: Charged;
  /** The overlapping quotas, which must grant the request too before it is allowed. */
  others?: readonly string[];
};

/** Sends a charge, and sends it again after a growing pause only while the table says that it had no effect. */
async function charge(context: Context, ledger: Ledger, { charges, maxHolds }: Terms): Promise<Charged | undefined> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await context.store.charge(ledger, charges, maxHolds, context.now());
    } catch (fault) {
      if (!(fault instanceof ChargeNotAppliedError) || attempt === MAX_CHARGE_ATTEMPTS) throw fault;
      await context.sleep(PAUSE_MS * 4 ** (attempt - 1) + (context.random().charCodeAt(0) % PAUSE_MS));
    }
  }
}

/**
 * Writes a hold and then charges the ledger (A2 to A4). Returns `undefined` unless that is granted.
 */
async function holdAndCharge(review: Review, ledger: Ledger, hold: Hold, terms: Terms): Promise<Charged | undefined> {
  const { context } = review;
  // The hold comes first, or a settle could find the charge with nothing behind it and remove it.
  // rule: hold-before-charge
  await context.store.put('hold', hold);
  const { charges } = terms;
  const owed = hold.contested ? await chargesBesideRivals(context, ledger, charges).catch(() => charges) : charges;
  const result = await charge(context, ledger, { ...terms, charges: owed }).catch((fault: unknown) => ({ fault }));
  if (result !== undefined && !('fault' in result)) {
    context.observer?.charged(hold, ledger, owed);
    // rule: charge-landed
    return result;
  }

  await context.store.remove('hold', hold);
  if (result === undefined) return undefined;
  if (result.fault instanceof ChargeNotAppliedError) throw result.fault;
  // The charge may have landed. Subtracting it here could free it twice, so a settle gives it back.
  // rule: settle-gives-back
  await settle(context, ledger.id);
  if (review.unanswered) throw result.fault;
  review.unanswered = true;
  return undefined;
}

/** Gives a grant's room back at once. That is safe only while the review has not answered that it allows the request. */
export async function takeBack(review: Review): Promise<void> {
  const { context, hold, membership } = review;
  if (hold === undefined || membership === undefined) return;
  context.observer?.takenBack(hold);
  review.hold = undefined;
  await context.store.remove('hold', hold);
  await settleInPassing(context, membership.ledger.id);
}

/** Answers a grant once the namespace's mirrors have room for it too, and takes it back if they get none. */
async function grantPastMirrors(review: Review, membership: Membership): Promise<Outcome> {
  // The request has its room, so a failure to read the mirrors does not refuse it.
  const pause = await awaitMirrors(review.context, membership, review.request).catch(() => undefined);
  if (pause === undefined) return { kind: 'allowed' };
  // rule: pause-returns-room
  await takeBack(review);
  return pause;
}

/** Tries for a grant. Gives `undefined` when the write is refused, and the request has to be decided again. */
async function grant(review: Review, membership: Membership, hold: Hold, terms: Terms): Promise<Outcome | undefined> {
  const { caches, request } = review;
  const charged = await holdAndCharge(review, membership.ledger, hold, terms);
  review.refused ||= charged === undefined;
  if (charged === undefined) return undefined;
  review.hold = hold;
  review.charged = charged;
  caches.memberships.set(cacheKeyOf(request), withCharged(membership, charged));
  // A parent has no mirrors in its children's namespaces.
  if (membership.member.mirrored && !request.branch) return grantPastMirrors(review, membership);
  if (membership.member.mode === 'Enforce') return { kind: 'allowed' };
  // Judged against the counters as this very write found them, so that a burst warns of exactly the excess.
  const found = new Map(terms.charges.map(({ index, add }) => [index, (charged.counters.get(index) ?? add) - add]));
  const { ledger, member } = withCharged(membership, { ...charged, counters: found });
  return { kind: 'allowed', warning: checkLimits(ledger.counters, member, request) };
}

/** Tries for a grant that the overlapping quotas must make too. Until its whole chain is charged, the hold is pending. */
export async function grantBesideOthers(
  review: Review,
  membership: Membership,
  terms: Terms,
  others: readonly string[],
  contested = false,
): Promise<Outcome | undefined> {
  const hold: Hold = { ...newHold(review.context, membership, review.request), ...(contested && { contested }) };
  review.others = others;
  return grant(review, membership, others.length === 0 ? hold : { ...hold, pending: true }, terms);
}

/** Tries for a grant with no reads, and takes it back if it is one of a few and has a rival whose room it can share. */
export async function grantBeforeLooking(
  review: Review,
  membership: Membership,
  terms: Terms,
  others: readonly string[],
): Promise<Outcome | undefined> {
  const outcome = await grantBesideOthers(review, membership, terms, others);
  const { context, request, charged } = review;
  if (
    outcome?.kind !== 'allowed' ||
    charged === undefined ||
    // rule: rivals-after-charge
    hasManyHolds(context, charged)
  )
    return outcome;
  // The request has its room, so a failure to read does not refuse it.
  if (!(await hasRival(context, membership.member, request).catch(() => false))) return outcome;
  review.rivalFound = true;
  await takeBack(review);
  return undefined;
}
