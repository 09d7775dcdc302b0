import type { Context } from './context.ts';
import { isStale } from './freshness.ts';
import type { Heartbeat, Hold, Ledger } from './items.ts';
import type { Charge } from './store.ts';

/** Hears when a review has charged a ledger, and when it is about to give that room back. It must not throw. */
export type ReviewObserver = {
  charged(hold: Hold, ledger: Ledger, charges: readonly Charge[]): void;
  takenBack(hold: Hold): void;
};

/** The context of one review, which may wait for other work to be done. */
export type PatientContext = Context & {
  /** No wait goes on past this time. */
  waitUntil: number;
  heartbeatMs: number;
  observer?: ReviewObserver;
};

const POLL_MS = { least: 20, most: 200 } as const;
/** A pause is this part of the time waited so far. That bounds how late an answer is noticed, while room may lie idle. */
const POLL_SHARE = 0.3;
/** A pause is also this many times as long as the last look took, so that waiting adds little to a table that is slow. */
const PAUSE_PER_LOOK = 2;
/** Allowed for a heartbeat to pass through the bus and the queue. */
const DELIVERY_MS = 3000;

/** Repeats `look` until it gives a value. Gives `undefined` when the review can wait no longer. */
export async function poll<Value>(
  context: PatientContext,
  look: () => Promise<Value | undefined>,
  { leastMs = POLL_MS.least, firstMs = leastMs }: { leastMs?: number; firstMs?: number } = {},
): Promise<Value | undefined> {
  const start = context.now();
  for (let pause = firstMs; context.now() + pause <= context.waitUntil; ) {
    await context.sleep(pause);
    const lookedAt = context.now();
    const value = await look();
    if (value !== undefined) return value;
    const wanted = Math.max(POLL_SHARE * (context.now() - start), PAUSE_PER_LOOK * (context.now() - lookedAt));
    pause = Math.max(Math.min(Math.round(wanted), POLL_MS.most), leastMs);
  }
  return undefined;
}

/** Whether changes to this kind are reaching the ledger now. It is false as soon as two heartbeats are missed. */
export function eventsFlow(
  context: PatientContext,
  heartbeat: Heartbeat | undefined,
  resource: string,
): heartbeat is Heartbeat {
  return !isStale(heartbeat, [resource], context.now(), 2 * context.heartbeatMs + DELIVERY_MS);
}
