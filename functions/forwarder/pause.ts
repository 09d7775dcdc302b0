import { setTimeout as sleep } from 'node:timers/promises';

/** The pause after a fault doubles from the first of these to the second. */
export const FIRST_RETRY_MS = 250;
export const LAST_RETRY_MS = 8000;

/** Sleeps, and wakes early and quietly when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => {});
}
