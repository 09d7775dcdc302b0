// Bursar admits a request, something else refuses it, and its hold stays for 45 s. A controller then tries again under
// a new name, and would soon have reserved all the room. A hold cannot be dropped on a guess, so the next ones are
// avoided:
//
// - A source is paused while more than its share is reserved for objects that the cluster was found not to have.
// - A controller also waits while more than its share has merely not been seen yet, since it retries within milliseconds.
//
// Pacing only delays, so it cannot cause an overshoot.

import { USUALLY_SEEN_MS } from '../../deployment/event-delays.ts';
import { toMilli } from '../../kubernetes/quantity.ts';
import { MISSING_OBJECTS, type MissingObjects } from '../accounting/missing-objects.ts';
import { schedule } from '../accounting/tasks.ts';
import type { Hold } from '../ledger/holds.ts';
import type { Member } from '../ledger/ledger.ts';
import { heldAmounts } from '../ledger/settlement.ts';
import type { Charge } from '../ledger/store.ts';
import { under } from '../table/item-kind.ts';
import { queryReadable } from '../table/store.ts';
import { eventsFlow, poll } from './poll.ts';
import { readNamespaceHolds, sourceOf } from './request-holds.ts';
import type { Level, Paused, ReviewContext } from './review.ts';
import { exceedsShare } from './share.ts';

/** When this many sources of one user are being refused in a namespace, they all share half the free room. */
const MANY_SOURCES = 3;
const MANY_SOURCES_PARTS = 2n;

/** Where there are many quotas the heartbeats check their holds in turns, which would be too slow for this one. */
async function askForCheck(context: ReviewContext, { id, clusterName, quota }: Member): Promise<void> {
  const { caches, heartbeatMs, now } = context;
  if (now() - (caches.holdChecks.get(id) ?? Number.NEGATIVE_INFINITY) < heartbeatMs) return;
  caches.holdChecks.set(id, now());
  await schedule(context, clusterName, { kind: 'holds', quota });
}

/** What heartbeats have found missing of this user's requests. They look only at holds that are late. */
async function readMissing(
  context: ReviewContext,
  { membership, request }: Level,
  oldest: number,
): Promise<MissingObjects[]> {
  if (context.now() - oldest <= USUALLY_SEEN_MS) return [];
  const prefix = under(request.namespace, sourceOf(request).user);
  const [{ items }] = await Promise.all([
    queryReadable(context.store, MISSING_OBJECTS, membership.member.id, prefix),
    askForCheck(context, membership.member),
  ]);
  return items.filter(({ until }) => until >= oldest);
}

/** Applies the two rules to the holds that the request's user had when it arrived. */
async function findPause(
  context: ReviewContext,
  level: Level,
  charges: readonly Charge[],
): Promise<Paused | undefined> {
  const { request } = level;
  const { ledger, member } = level.membership;
  const { user, source } = sourceOf(request);
  const earlier = (await readNamespaceHolds(context, member, request.namespace)).filter(
    (hold) => hold.user === user && !hold.contested && hold.at <= request.at,
  );
  const found = await readMissing(context, level, Math.min(...earlier.map(({ at }) => at)));
  const missing = earlier.filter((hold) => found.some((each) => each.source === hold.source && hold.at <= each.until));

  const limits = ledger.counters.map(({ limit }) => limit);
  const tooMuch = (holds: readonly Hold[], parts?: bigint): boolean =>
    exceedsShare(ledger, charges, heldAmounts(limits, holds), parts);
  const isOwn = (hold: Hold): boolean => hold.source === source;
  const own = earlier.filter(isOwn);
  // rule: missing-source-paused
  if (tooMuch(missing.filter(isOwn))) return { kind: 'paused', cause: 'missing', earlier: own.length };
  // rule: many-sources
  if (new Set(missing.map((hold) => hold.source)).size >= MANY_SOURCES && tooMuch(missing, MANY_SOURCES_PARTS)) {
    return { kind: 'paused', cause: 'missing', earlier: missing.length };
  }
  return /* rule: controller-waits */ request.owner && tooMuch(own)
    ? { kind: 'paused', cause: 'unseen', earlier: own.length }
    : undefined;
}

/** Gives a pause if the request's source has had its share, after waiting for that to pass where it may. */
export async function pace(
  context: ReviewContext,
  level: Level,
  charges: readonly Charge[],
): Promise<Paused | undefined> {
  const { request } = level;
  const { ledger } = level.membership;
  const reserved = ledger.counters.map(({ charged, used }) => charged - toMilli(used));
  if (!exceedsShare(ledger, charges, reserved)) return undefined;
  // A client that is no controller can send thousands of requests at once, so it reads the holds only once some of its
  // objects are known to be missing.
  if (!request.owner && (await readMissing(context, level, ledger.heldSince ?? context.now())).length === 0)
    return undefined;

  const first = await findPause(context, level, charges);
  // While the event path is down no hold is ever seen, and the room that is free must stay usable.
  if (first === undefined || /* rule: pacing-needs-events */ !(await eventsFlow(context, request))) return undefined;
  const isFinal = (pause: Paused | undefined): boolean => pause?.cause !== 'unseen';
  const last = await poll(context, first, () => findPause(context, level, charges), isFinal);
  // When events are late, a wait in vain says nothing against the controller, which would soon run out of retries.
  // rule: late-events-excuse
  if (!isFinal(last) && !(await eventsFlow(context, request, USUALLY_SEEN_MS))) return undefined;
  return last;
}
