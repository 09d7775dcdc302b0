// Bursar grants a request, something else refuses it, and its hold stays for 45 s. A controller then tries again under
// a new name, and would soon have reserved all the room. A hold cannot be dropped on a guess, so the next requests
// from the same source wait until the earlier ones have been seen. Pacing only delays, so it cannot cause an overshoot.

import { toMilli } from '../../kubernetes/quantity.ts';
import { type Context, thresholdsOf } from './context.ts';
import { holdsNear, sourceOf } from './holds.ts';
import type { Counter, Heartbeat, Hold, Ledger } from './items.ts';
import type { Membership } from './membership.ts';
import { eventsFlow, type PatientContext, poll } from './patience.ts';
import type { Pause, Request } from './request.ts';
import { heldAmounts } from './settlement.ts';
import type { Charge } from './store.ts';

/** One source may have this many requests unseen, or one part in `SOURCE_PARTS` of the free room if that is more. */
const ALWAYS_ALLOWED = 2n;
const SOURCE_PARTS = 10n;
/** When this many owners in a namespace are being refused, all their user's requests there share half the free room. */
const MANY_OWNERS = 3;
const MANY_OWNERS_PARTS = 2n;
/** An object is normally seen within this long, the forwarder's batching included. */
export const USUALLY_SEEN_MS = 1500;
/** A hold is overdue once a heartbeat that was sent this long after it has come through. */
export const OVERDUE_MS = 2000;
/** Holds that are late are looked for this seldom, or the waiting reviews would add to the load that makes them so. */
const LATE_POLL_MS = 400;
/** The part of the free room that others may take before a grant from the cache has to look again. */
const SLACK_PARTS = 5n;

/** The conditions of a grant (A3). */
export type Terms = { charges: readonly Charge[]; maxHolds: bigint };

/**
 * Tightens a grant's conditions, so that it succeeds only while even all the ledger's holds, were they this source's,
 * would be within its share. Such a grant needs no reads. Gives `undefined` when the ledger is too near a limit.
 */
export function termsFarFromLimit(ledger: Ledger, { charges, maxHolds }: Terms): Terms | undefined {
  const tightened = charges.map(({ index, add, atMost }) => {
    if (atMost === undefined) return { charge: { index, add }, holds: maxHolds };
    const { charged, limit } = ledger.counters[index] as Counter;
    // A request that no longer fits in its guarantee is not refused for that.
    if (limit.role === 'guarantee') return { charge: { index, add, atMost }, holds: maxHolds };
    const slack = (atMost - charged) / SLACK_PARTS;
    const share = (atMost + add - charged - slack) / SOURCE_PARTS;
    return { charge: { index, add, atMost: charged + slack }, /* rule: unread-holds-capped */ holds: share / add };
  });
  const fewest = tightened.reduce((least, { holds }) => (holds < least ? holds : least), maxHolds);
  return ledger.holds < fewest ? { charges: tightened.map(({ charge }) => charge), maxHolds: fewest } : undefined;
}

/** Whether a request, with the amounts that are `held` for each counter, comes to more than one part of the room. */
export function exceedsShare(
  { counters }: Pick<Ledger, 'counters'>,
  charges: readonly Charge[],
  held: bigint[],
  parts: bigint = SOURCE_PARTS,
): boolean {
  return charges.some(({ index, add, atMost }) => {
    if (atMost === undefined || counters[index]?.limit.role === 'guarantee') return false;
    const unseen = held[index] ?? 0n;
    const free = atMost + add - (counters[index] as Counter).charged + unseen;
    return unseen + add > ALWAYS_ALLOWED * add && unseen + add > free / parts;
  });
}

/** Among many holds, only one that a heartbeat can have shown to be overdue is a reason to read them all. */
export function lateInSampleMs({ heartbeatMs }: PatientContext): number {
  return OVERDUE_MS + heartbeatMs;
}

function overdueAmong(holds: readonly Hold[], { sentAt }: Heartbeat): Hold[] {
  return holds.filter(({ at }) => sentAt - at > OVERDUE_MS);
}

/** Holds that a review has read. They are `whole` if they are all that the quota has in the namespace. */
export type Sample = { holds: Hold[]; whole: boolean };

/**
 * Reads the holds on the request's name, and as many others as pacing needs. A controller's requests come at a limited
 * rate. Other clients can send thousands at once, so for them a sample keeps the work from growing with the square.
 */
export async function sampleHolds(
  context: Context,
  { ledger, member }: Membership,
  request: Request,
  charges: readonly Charge[],
): Promise<Sample> {
  if (ledger.holds === 0n) return { holds: [], whole: true };
  const reserved = ledger.counters.map(({ charged, used }) => charged - toMilli(used));
  const sampled = Math.max(0, Math.ceil(Math.log2(Number(ledger.holds) / thresholdsOf(context).sampleAboveHolds) / 2));
  const forPacing = request.owner === undefined ? sampled : 0;
  const digits = exceedsShare(ledger, charges, reserved) ? forPacing : undefined;
  return { holds: await holdsNear(context, member, request, digits), whole: digits === 0 };
}

/** Waits while too much of what the request's source was granted is unseen. Gives a pause if the wait was in vain. */
export async function pace(
  context: PatientContext,
  { ledger, member }: Membership,
  request: Request,
  charges: readonly Charge[],
  sample: Sample,
): Promise<Pause | undefined> {
  const { user, owner } = sourceOf(request);
  const arrival = request.at ?? context.now();
  const ofUser = (holds: readonly Hold[]): Hold[] =>
    holds.filter((hold) => hold.user === user && hold.resource === request.resource && !hold.contested);
  const readHolds = async (): Promise<Hold[]> => ofUser(await holdsNear(context, member, request, 0));
  // Ages are taken at the request's arrival, or a slow review would take the rest of its own burst for earlier tries.
  const olderThan = (ms: number, holds: readonly Hold[]): Hold[] => holds.filter(({ at }) => arrival - at > ms);
  const readHeartbeat = (): Promise<Heartbeat | undefined> =>
    context.store.get('heartbeat', request).catch(() => undefined);
  const limits = ledger.counters.map(({ limit }) => limit);
  const tooMuch = (holds: readonly Hold[], parts = SOURCE_PARTS): boolean =>
    exceedsShare(ledger, charges, heldAmounts(limits, holds), parts);

  if (!sample.whole && olderThan(lateInSampleMs(context), ofUser(sample.holds)).length === 0) return undefined;
  const users = sample.whole ? ofUser(sample.holds) : await readHolds();
  const own = users.filter((hold) => hold.owner === owner);
  // A controller creates in batches of 1, 2, 4 and so on, so it loses little by waiting for every earlier hold. Any
  // other client may be creating objects one by one, so it waits only for the holds that are late.
  let awaited = owner === undefined ? /* rule: ownerless-paced */ olderThan(USUALLY_SEEN_MS, own) : own;
  const manyRefused = (holds: readonly Hold[]): boolean =>
    // rule: many-owners
    new Set(holds.map((hold) => hold.owner)).size >= MANY_OWNERS && tooMuch(holds, MANY_OWNERS_PARTS);
  if (!tooMuch(awaited) && !manyRefused(olderThan(OVERDUE_MS, users))) return undefined;

  const heartbeat = await readHeartbeat();
  // While the event path is down no hold is ever seen, and the room that is free must stay usable.
  // rule: pacing-needs-events
  if (!eventsFlow(context, heartbeat, request.resource)) return undefined;
  if (manyRefused(overdueAmong(users, heartbeat))) return pauseFor(overdueAmong(users, heartbeat), true);
  // A wait in vain would tie up a worker that the controller shares between all tenants.
  if (owner !== undefined && tooMuch(overdueAmong(own, heartbeat))) return pauseFor(own, true);
  if (!tooMuch(awaited)) return undefined;

  const tokens = new Set(awaited.map(({ token }) => token));
  async function look(): Promise<true | undefined> {
    awaited = (await readHolds()).filter(({ token }) => tokens.has(token));
    return tooMuch(awaited) ? undefined : true;
  }
  const seen = await poll(context, look, owner === undefined ? { leastMs: LATE_POLL_MS } : {});
  if (seen) return undefined;
  if (owner !== undefined) return pauseFor(awaited, false);
  // A client without an owner may not try again. A heartbeat can overtake slow events, so it is refused only once the
  // cluster itself has been found to lack one of its objects.
  const lastAbsent = Math.max(...awaited.map(({ at, absent }) => (absent ? at : 0)));
  return tooMuch(awaited.filter(({ at }) => at <= lastAbsent)) ? pauseFor(awaited, true) : undefined;
}

function pauseFor(holds: readonly Hold[], overdue: boolean): Pause {
  return { kind: 'paused', unseen: holds.length, overdue };
}
