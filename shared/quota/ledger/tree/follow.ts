// When a parent selects a namespace that a child does too, the API server asks both, and the child's review charges
// the parent. Near a limit the parent's own review therefore follows the child's, or the request would count twice.

import { readDenial } from '../denial-notes.ts';
import type { Review } from '../grant.ts';
import { holdsNear } from '../holds.ts';
import type { Ancestor, Member } from '../items.ts';
import { cacheKeyOf, chargesFor, type Membership, readMembership } from '../membership.ts';
import { DECIDED_MS, presumedDenial } from '../other-reviews.ts';
import { askedQuotas, type Caches, isAmong, knownSelection } from '../overlap.ts';
import { type PatientContext, poll } from '../patience.ts';
import type { Outcome, Request } from '../request.ts';

/** How long a review that has charged this level is given to finish with the others. */
const FINISHING_MS = 500;

export type Leader = { quota: string; ancestors: readonly Ancestor[] };

/** The lowest quota below this one that is being asked about the request too. */
export async function findLeader(
  context: PatientContext,
  caches: Caches,
  member: Member,
  request: Request,
): Promise<Leader | undefined> {
  const below = [...(await askedQuotas(context, caches, member, request))].filter(([, above]) =>
    isAmong(above, request.quota),
  );
  return below
    .map(([quota, ancestors]) => ({ quota, ancestors }))
    .sort((a, b) => b.ancestors.length - a.ancestors.length)[0];
}

/** This review must decide for itself, which is always safe. In the leader's `branch` it shares the leader's room. */
type Alone = { kind: 'alone'; branch?: string };

/** Waits for the leader's review to decide at this level. */
export async function followLeader(
  context: PatientContext,
  caches: Caches,
  leader: Leader,
  request: Request,
): Promise<Outcome | Alone> {
  const alone = {
    kind: 'alone',
    branch: leader.ancestors.find(({ quota }) => quota === request.quota)?.branch ?? request.branch,
  } as const;
  // A dry run reserves nothing, so there is nothing to wait for.
  if (request.dryRun) return alone;
  let firstSeen: number | undefined;
  let reading: Promise<Membership | undefined> | undefined;

  async function look(): Promise<Outcome | Alone | undefined> {
    // The note comes first, so that following a denial takes one read.
    const refused = await readDenial(context, request);
    if (refused !== undefined) return refused;
    reading ??= readMembership(context, request, caches.memberships.get(cacheKeyOf(request)));
    const membership = await reading;
    if (membership === undefined || chargesFor(membership, request).length === 0) return alone;
    const holds = await holdsNear(context, membership.member, request);
    const leaders = holds.filter(
      ({ uid, baseRv, branch }) => uid === request.uid && baseRv === request.baseRv && branch,
    );
    // The uid of a create belongs to one request. An update's hold could be that of an earlier one, and about to go.
    if (leaders.some(({ final }) => final)) return request.baseRv === 0n ? { kind: 'allowed' } : alone;
    if (leaders.length === 0) return /* rule: no-leader */ undefined;
    firstSeen ??= context.now();
    return context.now() - firstSeen > FINISHING_MS ? alone : undefined;
  }
  const decided = (await poll(context, look, { firstMs: DECIDED_MS })) ?? (await look());
  return decided ?? (await presumedDenial(context, caches, leader.quota, request)) ?? alone;
}

/** Tells the reviews of the parents that select the namespace too that this one has allowed the request. */
export async function signalFollowers(caches: Caches, request: Request, reviews: readonly Review[]): Promise<void> {
  const asked = knownSelection(caches, request);
  if (!asked.get(request.quota)?.some(({ quota }) => asked.has(quota))) return;
  // Without this they only wait longer.
  const signal = ({ context, hold }: Review): unknown =>
    hold?.branch && context.store.put('hold', { ...hold, pending: undefined, final: true }).catch(() => {});
  await Promise.all(reviews.map(signal));
}
