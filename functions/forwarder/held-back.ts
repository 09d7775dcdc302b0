// Most deletions finish within their grace period, and then only the final event needs to be sent. So a change to
// an object that is being deleted waits for a while. The checkpoint stays behind it, so that a crash loses nothing.
import * as z from 'zod';

/**
 * Covers the default grace of 30 s. The checkpoint is this much older for it, and must stay within the history that
 * the API server keeps, or the next run would need a relist.
 */
const LONGEST_WAIT_MS = 35_000;
/** The last write to an object is followed at once by its removal, unless a finalizer keeps it. */
const SHORTEST_WAIT_MS = 250;

const deletingSchema = z.object({
  metadata: z.object({ deletionTimestamp: z.iso.datetime({ offset: true }), deletionGracePeriodSeconds: z.number() }),
});

/**
 * How long a change may wait, or `undefined` for an object that is not being deleted. Until `expiresAt` a pod that is
 * being deleted is charged as before. The wait counts from the delete, so a change that is replayed waits no longer.
 */
export function waitOf(object: unknown, expiresAt: number | undefined, now: number): number | undefined {
  const metadata = deletingSchema.safeParse(object).data?.metadata;
  if (metadata === undefined) return undefined;
  const deletedAt = Date.parse(metadata.deletionTimestamp) - 1000 * metadata.deletionGracePeriodSeconds;
  const until = Math.min(Math.min(deletedAt, now) + LONGEST_WAIT_MS, expiresAt ?? now);
  return Math.max(SHORTEST_WAIT_MS, until - now);
}

/** The changes of one watch that are waiting, at most one for each object. */
export class HeldBack {
  readonly #waiting = new Map<string, { rv: bigint; timer: NodeJS.Timeout }>();

  /** Only the start of a deletion is known to free nothing, so a change that follows it gets the shortest wait. */
  hold(uid: string, rv: bigint, waitMs: number, send: () => void): void {
    const ms = this.drop(uid) ? SHORTEST_WAIT_MS : waitMs;
    const timer = setTimeout(() => {
      this.#waiting.delete(uid);
      send();
    }, ms).unref();
    this.#waiting.set(uid, { rv, timer });
  }

  /** Forgets the object's change, and says whether there was one. */
  drop(uid: string): boolean {
    clearTimeout(this.#waiting.get(uid)?.timer);
    return this.#waiting.delete(uid);
  }

  /** The `rv` of the earliest event that is waiting. A map keeps its entries in the order in which they came. */
  earliest(): bigint | undefined {
    return this.#waiting.values().next().value?.rv;
  }
}
