// Room comes and goes between the reviews of one request, so no review can tell from a ledger what another has decided.
// One that refuses a request under several quotas therefore leaves a note, by which the others give up their room.

import { explain } from './check-limits.ts';
import type { Context } from './context.ts';
import type { Member } from './items.ts';
import { askedQuotas, type Caches, knownSelection } from './overlap.ts';
import type { Outcome, Refused, Request } from './request.ts';

/** Container names can make a message as long as its author likes, and a note should take one write unit. */
const MAX_MESSAGE_LENGTH = 600;

function isToBeNoted(outcome: Outcome): outcome is Refused {
  if (outcome.kind === 'paused') return !outcome.noted;
  // What becomes of a kind that a quota cannot count depends on its failure policy.
  return outcome.kind === 'denied' && outcome.denial.kind !== 'noted' && outcome.denial.kind !== 'uncounted';
}

/** Leaves a note if the outcome refuses a request that other quotas are being asked about. `quota` is the refusing level. */
export async function noteDenial(
  context: Context,
  caches: Caches,
  member: Member,
  request: Request,
  { quota, outcome }: { quota: string; outcome: Outcome },
): Promise<void> {
  // rule: no-denial-note
  if (request.dryRun || !isToBeNoted(outcome)) return;
  // An old selection will do. The other quotas' reviews renew it, and a denial at a full quota stays one read.
  const known = knownSelection(caches, request);
  const asked = known.size > 0 ? known : await askedQuotas(context, caches, member, request);
  if (asked.size < 2 || !asked.has(request.quota)) return;
  const { clusterName, namespace, uid, baseRv } = request;
  const why =
    outcome.kind === 'denied'
      ? { message: explain(outcome.by ?? quota, outcome.denial).slice(0, MAX_MESSAGE_LENGTH) }
      : { overdue: outcome.overdue };
  await context.store.put('denialNote', { clusterName, namespace, uid, baseRv, quota, at: context.now(), ...why });
}

/** How another quota's review has refused the request, if one has. */
export async function readDenial(context: Context, request: Request): Promise<Refused | undefined> {
  // The note only saves room, so a fault here must not fail the review.
  const note = await context.store.get('denialNote', request).catch(() => undefined);
  // The uid of a create belongs to one request. The same update can be sent again, and may fit by then.
  if (note === undefined || (request.baseRv > 0n && /* rule: note-of-earlier-try */ note.at < (request.at ?? 0)))
    return undefined;
  return note.message === undefined
    ? { kind: 'paused', unseen: 0, overdue: note.overdue ?? false, behind: note.quota, noted: true }
    : { kind: 'denied', denial: { kind: 'noted', message: note.message }, by: note.quota };
}
