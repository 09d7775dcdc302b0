// How much room one source may have reserved for requests that have not been seen.

import type { Ledger } from '../ledger/ledger.ts';
import type { Terms } from '../ledger/reserve.ts';
import type { Charge } from '../ledger/store.ts';
import type { Counter } from '../limits/available.ts';

/**
 * A source's share is the room of this many requests, or one part in `SOURCE_PARTS` of the free room if that is more.
 */
const ALWAYS_ALLOWED = 2n;
const SOURCE_PARTS = 10n;
/** The part of the free room that others may take before a charge from the cache has to look again. */
const SLACK_PARTS = 5n;

/**
 * Tightens a charge's conditions, so that it succeeds only while all the ledger's holds together are within one
 * source's share. Such a charge needs no reads. Gives `undefined` when the ledger is too near a limit for that.
 */
export function termsWithinShare(ledger: Ledger, { charges, maxHolds }: Terms): Terms | undefined {
  const tightened = charges.map(({ index, add, atMost }) => {
    if (atMost === undefined) return { charge: { index, add }, holds: maxHolds };
    const { charged, limit } = ledger.counters[index] as Counter;
    // A request that no longer fits in its guarantee is not refused for that.
    if (limit.kind === 'guarantee') return { charge: { index, add, atMost }, holds: maxHolds };
    const slack = (atMost - charged) / SLACK_PARTS;
    const share = (atMost + add - charged - slack) / SOURCE_PARTS;
    return { charge: { index, add, atMost: charged + slack }, holds: share / add };
  });
  const fewest = tightened.reduce((least, { holds }) => (holds < least ? holds : least), maxHolds);
  return ledger.holds < fewest
    ? { charges: tightened.map(({ charge }) => charge), maxHolds: /* rule: unread-holds-capped */ fewest }
    : undefined;
}

/** Whether a request, with the amounts that are `held` for each counter, comes to more than one part of the room. */
export function exceedsShare(
  { counters }: Ledger,
  charges: readonly Charge[],
  held: readonly bigint[],
  parts: bigint = SOURCE_PARTS,
): boolean {
  return charges.some(({ index, add, atMost }) => {
    if (atMost === undefined || counters[index]?.limit.kind === 'guarantee') return false;
    const unseen = held[index] ?? 0n;
    const free = atMost + add - (counters[index] as Counter).charged + unseen;
    return unseen + add > ALWAYS_ALLOWED * add && unseen + add > free / parts;
  });
}
