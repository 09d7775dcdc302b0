// A client that is no controller can send hundreds of creates at once, and each must be answered within the webhook's
// timeout. While the ledger shows that no hold is late, reading the holds would pace none of them. So such a create is
// charged first, and the charge tells it whether it is one of a few, which can afford to look for rivals.

import { toMilli } from '../../kubernetes/quantity.ts';
import { type Context, thresholdsOf } from './context.ts';
import { holdsNear, onName } from './holds.ts';
import type { Counter, Ledger, Member } from './items.ts';
import type { Membership } from './membership.ts';
import { exceedsShare, lateInSampleMs, USUALLY_SEEN_MS } from './pacing.ts';
import type { PatientContext } from './patience.ts';
import type { Request } from './request.ts';
import { isTaken } from './rivals.ts';
import type { Charge } from './store.ts';

export function hasManyHolds(context: Context, { holds }: Pick<Ledger, 'holds'>): boolean {
  return holds > thresholdsOf(context).burstAboveHolds;
}

/** Whether the ledger alone shows that the request need not be paced. An old copy only makes the holds look later. */
export function needsNoPacing(context: PatientContext, { ledger, member }: Membership, request: Request): boolean {
  const { owner, baseRv, branch, at = context.now() } = request;
  // An update that collided has a rival, and so has a request that reaches a parent in two ways.
  if (
    // rule: controller-never-bursts
    owner !== undefined ||
    baseRv > 0n ||
    branch !== undefined ||
    member.hasChildren
  )
    return false;
  const lateMs = hasManyHolds(context, ledger) ? lateInSampleMs(context) : USUALLY_SEEN_MS;
  return ledger.heldSince !== undefined && /* rule: late-hold-ends-burst */ at - ledger.heldSince <= lateMs;
}

/** Whether copies of all the objects that exist would stay within one source's share of the room. */
export function littleIsUsed({ counters }: Ledger, charges: readonly Charge[]): boolean {
  const atRest = counters.map((counter): Counter => ({ ...counter, charged: toMilli(counter.used) }));
  const used = atRest.map(({ charged }) => charged);
  // rule: burst-within-share
  return !exceedsShare({ counters: atRest }, charges, used);
}

/** For a request whose own hold is stored. The object is looked for last, because a hold goes once it has been seen. */
export async function hasRival(context: Context, member: Member, request: Request): Promise<boolean> {
  return onName(await holdsNear(context, member, request), request).length > 1 || isTaken(context, member, request);
}
