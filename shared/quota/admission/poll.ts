// The one way in which a review waits: for the event path, and never for another review.

import { HEARTBEAT, isStale } from '../accounting/heartbeat.ts';
import type { Request } from '../ledger/request.ts';
import type { ReviewContext } from './review.ts';
import { DECIDING_MS, MISSED_HEARTBEATS, POLL_MS } from './times.ts';

/** A pause is this part of the time waited so far, which bounds how late an answer is noticed. */
const POLL_SHARE = 0.3;

/** Repeats `look` until its value is final or the review can wait no longer, and gives the last value. */
export async function poll<Value>(
  context: Pick<ReviewContext, 'now' | 'sleep' | 'deadline'>,
  first: Value,
  look: () => Promise<Value>,
  isFinal: (value: Value) => boolean,
): Promise<Value> {
  const start = context.now();
  let value = first;
  while (!isFinal(value)) {
    const pause = Math.min(Math.max(Math.round(POLL_SHARE * (context.now() - start)), POLL_MS.least), POLL_MS.most);
    if (context.now() + pause > context.deadline - DECIDING_MS) break;
    await context.sleep(pause);
    value = await look();
  }
  return value;
}

/** Whether changes to the request's kind are reaching the ledger, and are no more than `lateMs` late. */
export async function eventsFlow(
  { store, now, heartbeatMs }: ReviewContext,
  request: Request,
  lateMs: number = (MISSED_HEARTBEATS - 1) * heartbeatMs,
): Promise<boolean> {
  const heartbeat = await store.get(HEARTBEAT, request).catch(() => undefined);
  return !isStale(heartbeat, [request.resource], now(), heartbeatMs + lateMs);
}
