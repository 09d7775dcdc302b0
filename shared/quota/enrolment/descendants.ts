// A parent's part in a join. It lists and counts all the quotas that have joined it since its last turn, so that they
// do not compete for its record or its ledger. lineage.ts gives the steps, T1 to T6.

import { isDeepStrictEqual } from 'node:util';
import { withoutNamespaces } from '../../kubernetes/namespace-exclusion.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import { bumpQuotaListVersion } from '../accounting/quota-list.ts';
import { selectsItself } from '../accounting/selection.ts';
import type { Context } from '../ledger/context.ts';
import { HOLD } from '../ledger/holds.ts';
import type { ObservedNamespace } from '../ledger/observed-namespace.ts';
import { placeOf, readAt } from '../ledger/places.ts';
import {
  type AncestorTerms,
  type Descendant,
  type Enforcing,
  QUOTA_RECORD,
  type QuotaRecord,
} from '../ledger/quota-record.ts';
import type { Quota } from '../spec/quota.ts';
import { under } from '../table/item-kind.ts';
import { queryReadable } from '../table/store.ts';
import { whileCounting } from './count.ts';
import { updateRecord } from './update-record.ts';

/** Far enough below the 400 KB of an item. It is about a thousand quotas with a selector of one label. */
const MAX_DESCENDANTS_BYTES = 300_000;
/** An entry is given room for its `join` whether or not it has one yet. */
const JOIN_BYTES = 80;

function bytesOf({ join: _, ...entry }: Descendant): number {
  return JSON.stringify(entry).length + JOIN_BYTES;
}

/** How the parent is to list this quota. `undefined` if the quota does not name it as an ancestor. */
function entryFor(parent: QuotaRecord, record: QuotaRecord, old?: Descendant): Descendant | undefined {
  const { quota, member, lineage, applied, enforcing } = record;
  const link = lineage?.ancestors.find((each) => each.member === parent.member);
  if (lineage === undefined || link === undefined || applied === undefined) return undefined;
  const { guaranteed, scopes, lends } = lineage;
  // rule: kept-at-every-level
  const isWorthListing = link.branch.length === 1 || Object.keys(guaranteed).length > 0;
  // A link from before the quota moved to another ledger does not lead to it.
  const statesGuarantees = isWorthListing && link.branch.at(-1) === applied.ledger;
  const isCharging = enforcing?.terms.lineage === lineage.id && !link.former;
  // rule: each-join-counted
  const counted = old?.join?.id === enforcing?.id && old?.join?.counted;
  return {
    quota,
    branch: link.branch,
    lineage: lineage.id,
    selector: lineage.selector,
    ...(statesGuarantees && { guaranteed, ...(scopes && { scopes }), ...(lends && { lends }) }),
    ...(link.off && { freed: true }),
    ...(isCharging && { join: { id: enforcing.id, member, ...(counted && { counted }) } }),
  };
}

export function hasNoRoomFor(parent: QuotaRecord, record: QuotaRecord): boolean {
  const { descendants = [] } = parent;
  const entry = descendants.some(({ quota }) => quota === record.quota) ? undefined : entryFor(parent, record);
  if (entry === undefined) return false;
  return [...descendants, entry].reduce((bytes, each) => bytes + bytesOf(each), 0) > MAX_DESCENDANTS_BYTES;
}

/**
 * Makes a quota's record list the quotas whose records name it as an ancestor (T3). The record was read before theirs,
 * so a slow worker cannot bring back an older list.
 */
export async function listDescendants<Stored extends QuotaRecord>(
  context: ClusterContext,
  record: Stored,
): Promise<Stored> {
  // A count of joins that takes several turns is finished first, or a stream of new ones could keep restarting it.
  if (record.descendants === undefined || record.counting?.purpose.joins) return record;
  const { items, complete } = await queryReadable(context.store, QUOTA_RECORD, record.clusterName);
  const old = new Map(record.descendants.map((each) => [each.quota, each]));
  // A record that cannot be read may be that of a child, whose usage must stay counted.
  const unread = complete ? [] : record.descendants.filter(({ quota }) => !items.some((each) => each.quota === quota));
  const entries = [...items.flatMap((each) => entryFor(record, each, old.get(each.quota)) ?? []), ...unread];
  let bytes = 0;
  const descendants = entries
    .sort((a, b) => Number(old.has(b.quota)) - Number(old.has(a.quota)))
    .filter((entry) => {
      const fits = bytes + bytesOf(entry) <= MAX_DESCENDANTS_BYTES;
      if (fits) bytes += bytesOf(entry);
      return fits;
    })
    .sort((a, b) => (a.quota < b.quota ? -1 : 1));
  if (isDeepStrictEqual(descendants, record.descendants)) return record;

  // This write would defeat a count that another worker has under way.
  const listed = await whileCounting(context, record, () => updateRecord(context, record, { descendants }));
  await bumpQuotaListVersion(context, record.clusterName);
  return listed;
}

/** The descendants whose reviews charge the quota, and whose earlier requests it has yet to count. */
export function joiningDescendants({ descendants = [] }: QuotaRecord): Descendant[] {
  return descendants.filter(({ join }) => join !== undefined && !join.counted);
}

/**
 * Copies to the quota the holds that joining descendants have in one namespace (T4). Those requests may have been
 * admitted before the descendants' reviews charged it, and their objects may be stored after the count.
 */
export async function copyHolds({ store }: Context, record: QuotaRecord, labels: ObservedNamespace): Promise<void> {
  // rule: holds-carried
  for (const { join, branch, ...descendant } of joiningDescendants(record)) {
    if (join === undefined || !selectsItself(descendant, labels)) continue;
    const holds = await readAt(store, HOLD, { cluster: record.cluster, member: join.member }, under(labels.namespace));
    // A hold that has a branch is of a quota further down, whose own holds are copied when it joins.
    const own = holds.filter((hold) => hold.branch === undefined);
    await mapConcurrently(own, (hold) => store.put(HOLD, { ...hold, ...placeOf(record), branch }));
  }
}

/** The list with every join counted, except those of descendants that select a namespace which was `missed`. */
export function withJoinsCounted(
  { descendants }: QuotaRecord,
  missed: readonly ObservedNamespace[],
): QuotaRecord['descendants'] {
  return descendants?.map((each) => {
    // rule: missed-join-waits
    const isMissed = missed.some((labels) => selectsItself(each, labels));
    return each.join === undefined || isMissed ? each : { ...each, join: { ...each.join, counted: true } };
  });
}

/**
 * `lagging` are the descendants that have yet to follow a change to this quota, or to one above it. `answered` are those
 * that it has counted or dropped, and that have yet to notice. `terms` are this quota's, followed by those of its ancestors.
 */
export async function surveyDescendants(
  { store }: Context,
  record: QuotaRecord,
  terms: readonly AncestorTerms[],
): Promise<{ lagging: string[]; answered: string[] }> {
  if (record.descendants === undefined) return { lagging: [], answered: [] };
  function isOutdated(enforcing: Enforcing | undefined): boolean {
    const followed = enforcing?.terms.ancestors ?? [];
    const level = followed.findIndex(({ member }) => member === record.member);
    return level >= 0 && !isDeepStrictEqual(followed.slice(level), terms);
  }
  // The records are read again, because one may have been written since the quota published its limits.
  const { items } = await queryReadable(store, QUOTA_RECORD, record.clusterName);
  const joins = new Map(record.descendants.map(({ quota, join }) => [quota, join]));
  const lagging = items.filter(
    ({ enforcing, joined, lineage }) => !lineage?.broken && [enforcing, joined].some(isOutdated),
  );
  const answered = items.filter(({ quota, joined, left }) =>
    joins.has(quota) ? joins.get(quota)?.counted && joins.get(quota)?.id !== joined?.id : left?.includes(record.quota),
  );
  return { lagging: lagging.map(({ quota }) => quota), answered: answered.map(({ quota }) => quota) };
}

/** The quota with a selector that spares the namespaces which an off switch below has freed from it. */
export async function sparingFreed(
  { cluster }: ClusterContext,
  quota: Quota,
  { descendants = [] }: QuotaRecord,
): Promise<Quota> {
  const freed = descendants.filter((each) => each.freed);
  if (freed.length === 0) return quota;
  const { namespaces } = await cluster.listNamespaces(quota.selector);
  const names = namespaces.flatMap((each) => (freed.some((child) => selectsItself(child, each)) ? each.namespace : []));
  return names.length === 0 ? quota : { ...quota, selector: withoutNamespaces(quota.selector, names) };
}
