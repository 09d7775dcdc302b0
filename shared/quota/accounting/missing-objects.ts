// A hold can be late because its request was refused elsewhere, or because events are slow. Only the cluster can tell
// which, so a heartbeat asks it and leaves the answer for pacing. No hold is deleted on this evidence.

import { USUALLY_SEEN_MS } from '../../deployment/event-delays.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext } from '../ledger/context.ts';
import type { Hold, MissingObjects } from '../ledger/items.ts';
import { removeAll } from '../table/remove-all.ts';
import { queryReadable } from '../table/store.ts';

/** For one quota at one heartbeat. The other sources follow at the next. */
const MAX_LOOKUPS = 8;

function keyOf({ namespace, user, source }: Hold | MissingObjects): string {
  return `${namespace}/${user}/${source}`;
}

/**
 * For each source, looks for the object of its newest hold that is late. Lateness is taken from the time at which the
 * heartbeat was sent, so that an object which came and went while all events were delayed is not taken to be missing.
 */
export async function noteMissingObjects(
  { store, cluster }: ClusterContext,
  member: string,
  holds: readonly Hold[],
  heartbeatSentAt: number,
): Promise<void> {
  const late = holds.filter(
    ({ at, source, contested }) => source && !contested && heartbeatSentAt - at > USUALLY_SEEN_MS,
  );
  if (late.length === 0) return;
  const newest = new Map(late.toSorted((a, b) => a.at - b.at).map((hold) => [keyOf(hold), hold]));
  const { items: noted } = await queryReadable(store, 'missingObjects', member);
  await removeAll(
    store,
    'missingObjects',
    noted.filter((each) => !newest.has(keyOf(each))),
  );

  const isNoted = (hold: Hold): boolean => noted.some((each) => keyOf(each) === keyOf(hold) && each.until >= hold.at);
  await mapConcurrently([...newest.values()].filter((hold) => !isNoted(hold)).slice(0, MAX_LOOKUPS), async (hold) => {
    const { namespace, user = '', source = '', at: until } = hold;
    const object = await cluster.readObject(hold.resource, namespace, hold.name);
    // rule: missing-only-if-absent
    if (object?.uid === hold.uid && object.rv > hold.baseRv) return;
    await store.put('missingObjects', { member, namespace, user, source, until });
  });
}
