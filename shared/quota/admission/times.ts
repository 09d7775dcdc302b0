// Every duration that admission is tuned by. None of them can cause an overshoot.

import { WEBHOOK_TIMEOUT_SECONDS } from '../spec/webhook.ts';

/**
 * Bursar answers within this share of the API server's wait, because a call that times out shows the tenant its URL.
 */
export const ANSWER_SHARE = 0.7;
/** Even a call that arrives late is given this long. */
export const LEAST_BUDGET_MS = 300;
/** No wait goes on into the last part of the budget, which is kept for the writes that follow it. */
export const DECIDING_MS = (WEBHOOK_TIMEOUT_SECONDS * 1000 * ANSWER_SHARE) / 2;
/** A quota that fails open is given up this long before the deadline, so that the others can still be checked. */
export const FAIL_OPEN_MARGIN_MS = DECIDING_MS / 2;

/** One request to the table may take this long, so that one which hangs can be tried once more before the deadline. */
export const STORE_TIMEOUT_MS = 3000;
/** In a cold start a request is waiting, so a service that does not answer is given no longer than this. */
export const WARM_UP_MS = 1000;
/** An answer waits at most this long for its warning or its refused workload to be noted. */
export const NOTE_MS = 1000;
/** A client that is told to try again is asked to wait this long. */
export const RETRY_AFTER_SECONDS = 1;

/** The first pause before a ledger is read again. Each later one is longer. */
export const RETRY_PAUSE_MS = 40;
/** A charge that the table throttles is sent again after each of these. */
export const THROTTLED_PAUSES_MS = [RETRY_PAUSE_MS, 4 * RETRY_PAUSE_MS] as const;
/** A wait looks again after a pause that grows from the first of these to the second. */
export const POLL_MS = { least: RETRY_PAUSE_MS, most: 5 * RETRY_PAUSE_MS } as const;

/** The event path counts as down once this many heartbeats in a row have not come through. */
export const MISSED_HEARTBEATS = 3;

/** A hold is written before the generation is checked, and a deleted quota's holds are swept up only for a while. */
export const MAX_CACHED_MS = 5 * 60_000;
