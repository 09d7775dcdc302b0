// A large cluster's pods and workloads take seconds to list, and one tenant's should not wait for the others'.

import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';

/** The namespaces that a step of the switch acts in. */
export type Reach = ReadonlySet<string> | 'all';

/** With more namespaces than this, the switch lists the whole cluster instead of each of them. */
const MOST_LISTS = 100;

export function reaches(reach: Reach, namespace: string): boolean {
  return reach === 'all' || reach.has(namespace);
}

/** The objects within reach. `list` gives those of one namespace, or of the cluster if it is given none. */
export async function listWithin<Item extends { namespace: string }>(
  reach: Reach,
  list: (namespace?: string) => Promise<Item[]>,
): Promise<Item[]> {
  if (reach !== 'all' && reach.size <= MOST_LISTS) return (await mapConcurrently(reach, list)).flat();
  return (await list()).filter(({ namespace }) => reaches(reach, namespace));
}
