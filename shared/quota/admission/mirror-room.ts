// The API server asks a namespace's mirror after it has asked Bursar. Room comes back in the ledger first, and a pod
// that was admitted before the mirror has been raised would be refused there, and leave its hold behind. So a review
// waits for the mirror before it answers. That only delays, so it cannot cause an overshoot.

import { fromMilli, toMilli } from '../../kubernetes/quantity.ts';
import type { Context } from '../ledger/context.ts';
import { usagesIn } from '../ledger/figures.ts';
import { limitTagOf } from '../ledger/ids.ts';
import { LEDGER, type Ledger, type Member } from '../ledger/ledger.ts';
import { placeOf } from '../ledger/places.ts';
import type { Request } from '../ledger/request.ts';
import { settle } from '../ledger/settle.ts';
import { SUBTOTAL, type Subtotal } from '../ledger/subtotal.ts';
import { growthOf } from '../limits/growth.ts';
import { under } from '../table/item-kind.ts';
import { queryReadable } from '../table/store.ts';
import { measure } from '../usage/scoped-usage.ts';
import { MIRROR_RECORD } from './mirror-record.ts';
import { eventsFlow, poll } from './poll.ts';
import type { Level, Paused, ReviewContext } from './review.ts';

/**
 * Whether the namespace's mirrors have room for all that is charged, the request included. A mirror that offers all the
 * tenant's room always has. Without the `subtotals` of a settle, the namespace's own is read.
 */
async function mirrorsHaveRoom(
  { store }: Context,
  member: Member,
  request: Request,
  { ledger, subtotals }: { ledger?: Ledger; subtotals?: readonly Subtotal[] },
): Promise<boolean> {
  if (ledger === undefined) return true;
  const { namespace } = request;
  const [mirrors, subtotal] = await Promise.all([
    queryReadable(store, MIRROR_RECORD, member.id, under(namespace)),
    subtotals
      ? subtotals.find((each) => each.member === member.id && each.namespace === namespace)
      : store.get(SUBTOTAL, { ...placeOf(member), namespace }),
  ]);
  const offered = new Map(mirrors.items.flatMap(({ limits }) => [...limits]));
  const usages = usagesIn(subtotal ? [subtotal] : []);
  const hasRoom = ledger.counters.every(({ limit, charged, used }) => {
    const milli = offered.get(limitTagOf(limit));
    if (milli === undefined || growthOf(limit, request).nanos === 0n) return true;
    const elsewhere = used.nanos - measure(limit, usages).nanos;
    const reach = toMilli({ ...used, nanos: elsewhere + fromMilli(milli, used.format).nanos });
    return reach >= charged || reach >= toMilli(limit.hard);
  });
  // A closed ledger's counters say nothing.
  return hasRoom && ledger.open;
}

/**
 * For a request that has been charged, waits until its namespace's mirrors have room. Gives a pause if they get none.
 */
export async function awaitMirrors(
  context: ReviewContext,
  { membership, request }: Level,
): Promise<Paused | undefined> {
  const { ledger, member } = membership;
  const look = async (): Promise<boolean> =>
    mirrorsHaveRoom(context, member, request, { ledger: await context.store.get(LEDGER, ledger) });
  // rule: mirror-has-room
  if (await look()) return undefined;
  // While the event path is down nothing raises a mirror, and an operator may have deleted it.
  if (!(await eventsFlow(context, request))) return undefined;
  // rule: mirror-got-room
  if (await poll(context, false, look, Boolean)) return undefined;
  // A subtotal that the ledger does not include yet looks just like a mirror that is behind.
  if (await mirrorsHaveRoom(context, member, request, (await settle(context, ledger.id)) ?? {})) return undefined;
  // So does a mirror that has been lowered since that settle.
  return (await look()) ? undefined : { kind: 'paused', cause: 'mirror' };
}
