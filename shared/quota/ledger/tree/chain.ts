import type { ScopedUsage } from '../../usage/scoped-usage.ts';
import { checkLimits, onlyReservedInTheWay } from '../check-limits.ts';
import type { Context } from '../context.ts';
import { noteDenial } from '../denial-notes.ts';
import { type Review, takeBack } from '../grant.ts';
import { holdsNear, MAX_HOLDS, onName } from '../holds.ts';
import type { Ancestor } from '../items.ts';
import { cacheKeyOf, chargesFor, type Membership, readMembership } from '../membership.ts';
import { awaitOtherGrants, giveWay } from '../other-reviews.ts';
import { type Caches, knownToOverlap, overlappingQuotas } from '../overlap.ts';
import { termsFarFromLimit } from '../pacing.ts';
import type { PatientContext } from '../patience.ts';
import { placeOf } from '../places.ts';
import { ledgerAt } from '../read-ledger.ts';
import type { Outcome, Refused, Request } from '../request.ts';
import { reserve, startReview } from '../reserve.ts';
import { findLeader, followLeader, signalFollowers } from './follow.ts';

/** What one quota of the chain made of a request. `request.quota` names it. */
export type Decision = { request: Request; outcome: Outcome };

type Attempt = { review: Review; outcome?: Outcome; fault?: unknown };

const isAllowed = ({ outcome }: Attempt): boolean => outcome?.kind === 'allowed';

function askOf({ quota, branch }: Ancestor, request: Request): Request {
  return { ...request, quota, branch };
}

/** How a level looked when it was last read. It makes no request. */
function outlookOf(context: Context, caches: Caches, request: Request): 'far' | 'near' | 'full' {
  const cached = caches.memberships.get(cacheKeyOf(request));
  if (cached === undefined) return 'near';
  const membership = { ...cached, ledger: ledgerAt(cached.ledger, context.now()) };
  const { ledger, member } = membership;
  if (member.mode === 'Enforce' && checkLimits(ledger.counters, member, request)) return 'full';
  const far = termsFarFromLimit(ledger, { charges: chargesFor(membership, request), maxHolds: MAX_HOLDS });
  return far && !knownToOverlap(caches, request) ? 'far' : 'near';
}

/** A pod that is resized on its node is charged to that node's classes alone, which only its observed object tells. */
async function onItsNode({ store }: Context, { ledger, member }: Membership, request: Request): Promise<Request> {
  const { before, after, resource } = request;
  const mayHaveClasses = member.ancestors !== undefined || ledger.counters.some(({ limit }) => limit.nodeClass);
  if (before === undefined || before.traits.gated || resource !== 'pods' || !mayHaveClasses) return request;
  const stored = (await store.get('object', { ...request, ...placeOf(member) }))?.footprint;
  if (stored?.run === undefined) return request;
  const located = ({ traits, usage }: ScopedUsage): ScopedUsage => ({
    traits: { ...traits, terms: undefined, outside: stored.traits.outside },
    usage,
  });
  return { ...request, before: located(before), after: located(after) };
}

/** The denial of a parent that is full, which spares the levels below it from reserving anything. */
async function denialAbove(context: PatientContext, caches: Caches, request: Request): Promise<Decision | undefined> {
  const review = startReview(context, caches, { ...request, dryRun: true });
  const outcome = await reserve(review);
  if (outcome.kind !== 'denied' || review.membership === undefined) return undefined;
  // With a hold on the same name, even a full quota may grant the request.
  const holds = onlyReservedInTheWay(outcome.denial) ? await holdsNear(context, review.membership.member, request) : [];
  return onName(holds, request).length === 0 ? { request, outcome } : undefined;
}

/** Tells the overlapping quotas' reviews that every level has been charged, and waits for them to do the same. */
async function refusalByOthers(
  own: Review,
  attempts: readonly Attempt[],
  granted: readonly string[],
): Promise<Refused | undefined> {
  const { context, caches, request, hold, membership } = own;
  // Without this they pause the request.
  if (hold?.pending) await context.store.put('hold', { ...hold, pending: undefined }).catch(() => {});
  // A quota that does not limit the request itself has not looked for the others, although its parent may hold room.
  const onlyAbove = hold === undefined && attempts.some(({ review }) => review.hold) && knownToOverlap(caches, request);
  const others =
    onlyAbove && membership
      ? await overlappingQuotas(context, caches, membership.member, request).catch(() => [])
      : ((hold?.pending && own.others) ?? []);
  // rule: await-other-grants
  return awaitOtherGrants(context, caches, others, request, granted);
}

async function decideChain(
  context: PatientContext,
  caches: Caches,
  asked: Request,
  granted: readonly string[],
  again = false,
): Promise<Decision[]> {
  const known = caches.memberships.get(cacheKeyOf(asked));
  // A quota that has not been read yet may have children, or node classes.
  const first = known ?? (await readMembership(context, asked, undefined));
  if (known === undefined && first !== undefined) caches.memberships.set(cacheKeyOf(asked), first);
  const request = first ? await onItsNode(context, first, asked) : asked;
  const expected = known?.member.ancestors?.map((ancestor) => askOf(ancestor, request)) ?? [];
  const outlooks = [request, ...expected].map((level) =>
    expected.length > 0 || known?.member.hasChildren ? outlookOf(context, caches, level) : 'near',
  );
  const far = outlooks.every((outlook) => outlook === 'far');

  // rule: parent-follows
  const mayFollow = first?.member.hasChildren && (again || !far);
  const leader = mayFollow
    ? await findLeader(context, caches, first.member, request).catch(() => undefined)
    : undefined;

  const full = leader === undefined && outlooks[0] !== 'full' ? expected[outlooks.indexOf('full') - 1] : undefined;
  const denied = full && (await denialAbove(context, caches, full));
  // The parent must still be one. The ledger is read after its denial, so that a quota which has left it is not denied.
  const still = denied && (await readMembership(context, request, known));
  if (denied && still?.ledger.generation === known?.ledger.generation) return [denied];

  async function attempt(level: Request, read?: Membership): Promise<Attempt> {
    const review = startReview(context, caches, level);
    try {
      if (leader === undefined) return { review, outcome: await reserve(review, read) };
      const followed = await followLeader(context, caches, leader, level);
      if (followed.kind !== 'alone') return { review, outcome: followed };
      review.request = { ...level, branch: followed.branch };
      return { review, outcome: await reserve(review) };
    } catch (fault) {
      return { review, fault };
    }
  }

  // Near a limit the levels are charged in turn, child first. Otherwise two requests could each take one level's last room.
  const early = new Map(far ? expected.map((level) => [`${level.quota} ${level.branch}`, attempt(level)]) : []);
  const own = await attempt(request, known === undefined ? first : undefined);
  // An old cache can hide that the quota has children. A request within a child's guarantee must not be denied for that.
  if (own.outcome?.kind === 'denied' && own.review.membership?.member.hasChildren && !mayFollow && !again) {
    await Promise.all([...early.values()].map(async (each) => takeBack((await each).review).catch(() => {})));
    return decideChain(context, caches, asked, granted, true);
  }
  const attempts = [own];
  const membership =
    own.review.membership ?? (isAllowed(own) ? await readMembership(context, request, first) : undefined);
  // rule: charge-every-level
  for (const ancestor of membership?.member.ancestors ?? []) {
    if (!attempts.every(isAllowed)) break;
    const key = `${ancestor.quota} ${ancestor.branch}`;
    const above = await (early.get(key) ?? attempt(askOf(ancestor, request)));
    const unchecked = above.outcome === undefined || above.outcome.kind === 'undecided';
    if (!(unchecked && ancestor.failsOpen)) attempts.push(above);
    early.delete(key);
  }

  const byOthers = attempts.every(isAllowed) ? await refusalByOthers(own.review, attempts, granted) : undefined;
  const refusal = byOthers
    ? /* rule: refused-by-others */ { review: own.review, outcome: byOthers }
    : attempts.find((each) => !isAllowed(each));
  const unwanted = [
    ...(await Promise.all(early.values())),
    // rule: refusal-keeps-no-room
    ...(refusal ? attempts.filter(isAllowed) : []),
  ];
  // A hold that cannot be deleted now goes when it is old.
  await Promise.all(unwanted.map(({ review }) => takeBack(review).catch(() => {})));
  if (refusal === undefined)
    await signalFollowers(
      caches,
      request,
      attempts.map(({ review }) => review),
    );
  return (refusal ? [refusal] : attempts).map(({ review, outcome, fault }: Attempt) => {
    if (outcome === undefined) throw fault;
    return { request: review.request, outcome };
  });
}

/**
 * Decides a request for a quota and all above it. Gives the one decision that refuses it, or each level's if all
 * allow it. After a refusal no level keeps any room, and the other quotas over the namespace are told.
 */
export async function reserveChain(context: PatientContext, caches: Caches, request: Request): Promise<Decision[]> {
  const { refused, granted } = await giveWay(context, caches, request);
  if (refused !== undefined) return [{ request, outcome: refused }];
  const decisions = await decideChain(context, caches, request, granted);
  const { outcome, request: level } = decisions[0] as Decision;
  const member = caches.memberships.get(cacheKeyOf(request))?.member;
  // Without the note they only wait longer.
  if (member) await noteDenial(context, caches, member, request, { quota: level.quota, outcome }).catch(() => {});
  return decisions;
}
