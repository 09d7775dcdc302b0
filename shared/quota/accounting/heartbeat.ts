import type { Heartbeat } from '../ledger/items.ts';

/** Whether changes to objects of these kinds may be failing to reach the ledger. */
export function isStale(
  heartbeat: Heartbeat | undefined,
  resources: readonly string[],
  now: number,
  staleAfterMs: number,
): boolean {
  return (
    heartbeat === undefined ||
    now - heartbeat.sentAt > staleAfterMs ||
    heartbeat.unwatched.some((resource) => resources.includes(resource))
  );
}
