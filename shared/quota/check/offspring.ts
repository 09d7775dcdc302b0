// Admission cannot reach the cluster, and a workload's pods are stored without their owner. Kubernetes' controllers
// name what they make after the workload, so that is how its present share of a quota is found.

import { OBSERVED_OBJECT, type ObservedObject } from '../ledger/observed-objects.ts';
import { type NamespacePlace, namespacePartition } from '../ledger/places.ts';
import type { StoreReader } from '../table/store.ts';

export type NamedWorkload = { resource: string; name: string };

/** The API server cuts a `generateName` to this length, and adds five characters. */
const MAX_PREFIX_LENGTH = 58;
/** The characters of generated names and of template hashes. */
const RANDOM = '[bcdfghjklmnpqrstvwxz2456789]';
/** Some thousands of objects. A larger namespace's workloads are not checked against the room that is left. */
const MAX_PAGES = 3;

/** What follows the workload's name and a dash in the names of its pods. */
const SUFFIXES = new Map([
  ['deployments.apps', new RegExp(`^${RANDOM}{1,10}-${RANDOM}{5}$`)],
  ['statefulsets.apps', /^\d+$/],
  ['jobs.batch', new RegExp(`^(\\d+-)?${RANDOM}{5}$`)],
  ['cronjobs.batch', new RegExp(`^\\d{8,}-(\\d+-)?${RANDOM}{5}$`)],
]);
const CUT_SUFFIX = new RegExp(`^(\\d+-)?${RANDOM}*$|^\\d*${RANDOM}{5}$`);

export function isOffspring(
  workload: NamedWorkload,
  { resource, name = '' }: Pick<ObservedObject, 'resource' | 'name'>,
): boolean {
  const isStateful = workload.resource === 'statefulsets.apps';
  if (resource === 'persistentvolumeclaims')
    return isStateful && name.replace(/\d+$/, '').endsWith(`-${workload.name}-`);
  const prefix = isStateful ? `${workload.name}-` : `${workload.name}-`.slice(0, MAX_PREFIX_LENGTH);
  if (resource !== 'pods' || !name.startsWith(prefix)) return false;
  const rest = name.slice(prefix.length);
  const wasCut = !isStateful && name.length === MAX_PREFIX_LENGTH + 5;
  return SUFFIXES.get(workload.resource)?.test(rest) === true || (wasCut && CUT_SUFFIX.test(rest));
}

/** The pods and claims that a workload has now, or `undefined` when its namespace is too large to look through. */
export async function readOffspring(
  store: StoreReader,
  place: NamespacePlace,
  workload: NamedWorkload,
): Promise<ObservedObject[] | undefined> {
  const found: ObservedObject[] = [];
  let after: string | undefined;
  for (let count = 0; count < MAX_PAGES; count++) {
    const page = await store.page(OBSERVED_OBJECT, namespacePartition(place), '', after);
    found.push(...page.items.filter((object) => object.footprint && isOffspring(workload, object)));
    after = page.next;
    if (after === undefined) return found;
  }
  return undefined;
}
