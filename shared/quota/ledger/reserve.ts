// The writes by which a review takes room in one ledger, and gives it back before it has answered.

import type { Counter } from '../limits/available.ts';
import type { Context } from './context.ts';
import { HOLD, type Hold } from './holds.ts';
import type { Ledger } from './ledger.ts';
import { settle, settleForReuse, settleInPassing } from './settle.ts';
import { type Charge, type Charged, ChargeNotAppliedError } from './store.ts';

/** The conditions of a charge (A3). */
export type Terms = { charges: readonly Charge[]; maxHolds: bigint };

export type Reservation = {
  kind: 'reserved';
  ledger: Ledger;
  hold: Hold;
  charges: readonly Charge[];
  charged: Charged;
};

/** Hears when a ledger has been charged, and when that room is about to be given back. It must not throw. */
export type ReservationObserver = { reserved(reservation: Reservation): void; undone(reservation: Reservation): void };

type Observed = Context & { observer?: ReservationObserver };

/**
 * For a request that shares its name, and whose hold is stored, lowers each charge to what the ledger still needs to
 * cover all its holds and usage. If the settle fails, the charges stay as they are.
 */
async function chargesBeyondName(
  context: Context,
  ledger: Ledger,
  charges: readonly Charge[],
): Promise<readonly Charge[]> {
  const settled = await settleForReuse(context, ledger.id).catch(() => undefined);
  if (settled?.ledger.generation !== ledger.generation) return charges;
  return charges.map(({ index, add, atMost }) => {
    const lacking = (settled.needed[index] ?? 0n) - (settled.ledger.counters[index] as Counter).charged;
    // rule: lacking-is-charged
    const excess = lacking > 0n ? lacking : 0n;
    // Other children can have overfilled the shared room, which must not refuse a request that takes none of it.
    if (excess === 0n && ledger.counters[index]?.limit.kind === 'shared') return { index, add: excess };
    if (excess >= add) return { index, add, atMost };
    return {
      index,
      add: excess,
      /* rule: shared-name-within-limit */ atMost: atMost === undefined ? undefined : atMost + add - excess,
    };
  });
}

/** Writes a hold and then charges the ledger (A2 to A4). Unless the room is `reserved`, the hold has been deleted. */
export async function reserve(
  context: Observed,
  ledger: Ledger,
  hold: Hold,
  terms: Terms,
): Promise<Reservation | { kind: 'refused' } | { kind: 'failed'; fault: unknown }> {
  const { store } = context;
  // The hold is written first, or a settle could find a charge with no hold and give its room back.
  // rule: hold-before-charge
  await store.put(HOLD, hold);
  const charges = hold.contested ? await chargesBeyondName(context, ledger, terms.charges) : terms.charges;
  const charged = await store
    .charge(ledger, charges, terms.maxHolds, context.now())
    .catch((fault: unknown) => ({ fault }));
  if (charged !== undefined && !('fault' in charged)) {
    // rule: charge-landed
    const reservation = { kind: 'reserved', ledger, hold, charges, charged } as const;
    context.observer?.reserved(reservation);
    return reservation;
  }

  await store.remove(HOLD, hold);
  if (charged === undefined) return { kind: 'refused' };
  // A charge with no answer may have landed. Subtracting it here could free it twice, so a settle gives it back.
  if (!(charged.fault instanceof ChargeNotAppliedError)) /* rule: settle-gives-back */ await settle(context, ledger.id);
  return { kind: 'failed', fault: charged.fault };
}

/** Gives the room back at once. That is safe only while the review has not answered that it admits the request. */
export async function undo(context: Observed, reservation: Reservation): Promise<void> {
  context.observer?.undone(reservation);
  await context.store.remove(HOLD, reservation.hold);
  await settleInPassing(context, reservation.ledger.id);
}
