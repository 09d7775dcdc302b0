import { classesOf } from '../spec/limits.ts';
import { classified } from '../spec/node-classes.ts';
import { estimateBytes, narrowerFor } from '../usage/narrowing.ts';
import type { Change, ScopedUsage } from '../usage/scoped-usage.ts';
import { type Context, thresholdsOf } from './context.ts';
import { nameTagOf, tagOf } from './ids.ts';
import type { Hold, Ledger, Member } from './items.ts';
import { under } from './keys.ts';
import type { Membership } from './membership.ts';
import { placeOf, readAt } from './places.ts';
import type { Request } from './request.ts';

/** Bounds what a settle reads, and what a leaked webhook URL can add to the table. */
export const MAX_HOLDS = 5000n;

/**
 * What a hold records of a request. A large one keeps only what the ledger limits, which is safe because the grant
 * fails if those limits have changed.
 */
function changeToHold(context: Context, ledger: Ledger, change: Change): Change {
  const limits = ledger.counters.map(({ limit }) => limit);
  const stored = ({ traits, usage }: ScopedUsage): ScopedUsage => ({
    traits: classified(traits, classesOf(limits)),
    usage,
  });
  const [before, after] = [change.before && stored(change.before), stored(change.after)];
  const bytes = estimateBytes(before === undefined ? [after] : [before, after]);
  if (bytes <= thresholdsOf(context).narrowHoldAboveBytes) return { before, after };
  const narrow = narrowerFor(limits);
  return { before: before && narrow(before), after: narrow(after) };
}

/** Who is asking, as a hold records it. */
export function sourceOf({ user, owner }: Request): Pick<Hold, 'user' | 'owner'> {
  return { user: tagOf(user), owner: owner && tagOf(owner.uid) };
}

/** The hold for one attempt at a grant (A1). */
export function newHold(context: Context, { ledger, member }: Membership, request: Request): Hold {
  const { namespace, resource, name, uid, baseRv } = request;
  // Each attempt has a token of its own. With a shared one, refusing a repeated delivery of a review would delete the
  // hold of the delivery that was granted.
  const token = nameTagOf(request) + /* rule: own-token */ context.random();
  const attempt = { ...placeOf(member), token, at: context.now(), ...sourceOf(request) };
  return {
    ...attempt,
    ...(request.branch && { branch: request.branch }),
    namespace,
    resource,
    name,
    uid,
    baseRv,
    ...(request.deadline && { deadline: request.deadline }),
    ...changeToHold(context, ledger, request),
  };
}

/**
 * A quota's holds in the request's namespace whose names have a tag that starts like that of the request's name. With no
 * `digits` in common that is all of them, and with each digit a quarter as many.
 */
export function holdsNear({ store }: Context, member: Member, request: Request, digits?: number): Promise<Hold[]> {
  return readAt(store, 'hold', placeOf(member), under(request.namespace) + nameTagOf(request).slice(0, digits));
}

export function onName(holds: readonly Hold[], request: Request): Hold[] {
  return holds.filter(({ resource, name }) => resource === request.resource && name === request.name);
}
