// Only one object can have a name. So the requests for one name, and the object that has it now, together need only the
// room of the largest. That covers a restore from backup, a StatefulSet's retries, and an update that collided with
// another write and is reviewed again.

import { objectsNamed } from '../ledger/observed-objects.ts';
import { placeOf } from '../ledger/places.ts';
import { groupNameOf, RESOURCE_QUOTAS } from '../spec/limits.ts';
import { mirrorName } from '../spec/mirror-name.ts';
import { readHoldsOnName } from './request-holds.ts';
import type { Level, ReviewContext } from './review.ts';

/** Each request that shares a name costs a settle, so a client that repeats one name without end is stopped here. */
export const MAX_HOLDS_ON_NAME = 24;

export async function countHoldsOnName(context: ReviewContext, { membership, request }: Level): Promise<number> {
  if (request.hasGeneratedName || membership.ledger.holds === 0n) return 0;
  // rule: holds-on-name
  return (await readHoldsOnName(context, membership.member, request)).length;
}

/** Whether an object has the name. An update is charged only what it adds, so its own object does not count. */
export async function isNameTaken({ store }: ReviewContext, { membership, request }: Level): Promise<boolean> {
  const isEmpty = membership.ledger.counters.every(({ charged }) => charged === 0n);
  if (request.hasGeneratedName || request.baseRv > 0n || isEmpty) return false;
  const place = { ...placeOf(membership.member), namespace: request.namespace };
  // rule: object-with-name
  return (await objectsNamed(store, place, request)).length > 0;
}

/** A restore sends a namespace's mirror again. The copy would reserve the whole allocation, and could never keep it. */
export function takesMirrorName({ quota, branch, membership: { ledger, member }, request }: Level): boolean {
  if (request.resource !== RESOURCE_QUOTAS || request.baseRv > 0n || !member.mirrored || branch) return false;
  return ledger.counters.some(({ limit }) => mirrorName(quota, groupNameOf(limit)) === request.name);
}
