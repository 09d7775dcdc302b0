// Only one object can have a name. So requests for one name, and the object that has it now, are rivals: together they
// need only the room of the largest. That covers a restore from backup, a StatefulSet's retries, and an update that
// collided with another write and is reviewed again.

import type { Context } from './context.ts';
import type { Counter, Ledger, Member } from './items.ts';
import { objectsNamed } from './observed-objects.ts';
import { placeOf } from './places.ts';
import type { Request } from './request.ts';
import { settleForGrant } from './settle.ts';
import type { Charge } from './store.ts';

/** Whether an object has the name. An update's own object is no rival, because an update is charged only what it adds. */
export async function isTaken({ store }: Context, member: Member, request: Request): Promise<boolean> {
  const place = { ...placeOf(member), namespace: request.namespace };
  return request.baseRv === 0n && (await objectsNamed(store, place, request)).length > 0;
}

/**
 * For a request whose hold is already stored, cuts its charges to what the ledger lacks to cover all its holds and
 * usage (A3). Gives the charges unchanged if that cannot be found out.
 */
export async function chargesBesideRivals(
  context: Context,
  ledger: Ledger,
  charges: readonly Charge[],
): Promise<readonly Charge[]> {
  const settled = await settleForGrant(context, ledger.id);
  if (settled?.ledger.generation !== ledger.generation) return charges;
  return charges.map(({ index, add, atMost }) => {
    const lacking = (settled.needed[index] ?? 0n) - (settled.ledger.counters[index] as Counter).charged;
    // rule: lacking-is-charged
    const excess = lacking > 0n ? lacking : 0n;
    // Siblings can be over the shared room while a guarantee is still free.
    if (excess === 0n && ledger.counters[index]?.limit.role === 'shared') return { index, add: excess };
    if (excess >= add) return { index, add, atMost };
    return {
      index,
      add: excess,
      // rule: rival-within-limit
      atMost: atMost === undefined ? undefined : atMost + add - excess,
    };
  });
}
