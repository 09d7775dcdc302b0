import { type Covered, deleteCovered, HOLD } from '../ledger/holds.ts';
import { OBSERVED_NAMESPACE, type ObservedNamespace } from '../ledger/observed-namespace.ts';
import type { ObservedObject } from '../ledger/observed-objects.ts';
import { placeOf, readAt } from '../ledger/places.ts';
import { QUOTA_RECORD, type QuotaRecord } from '../ledger/quota-record.ts';
import { SUBTOTAL, type Subtotal, type Tenure } from '../ledger/subtotal.ts';
import { prefixesOf, type Reading } from '../ledger/subtotal-parts.ts';
import { resourcesToCount } from '../limits/resource.ts';
import { CONFLICT, compareAndSwap, orFail } from '../table/compare-and-swap.ts';
import { under } from '../table/item-kind.ts';
import { queryReadable } from '../table/store.ts';
import type { ClusterContext } from './cluster-context.ts';
import { observeNamespace } from './observe-namespace.ts';
import { relistNamespace } from './relist.ts';
import { branchOf, selects } from './selection.ts';
import { readLimits, recordFor, sumDeparted, sumObjects } from './sum-objects.ts';
import { schedule } from './tasks.ts';
import { tenuresOf } from './tenures.ts';

/** Reads a namespace's labels from the cluster and stores them. */
export async function refreshNamespace(context: ClusterContext, namespace: string): Promise<ObservedNamespace> {
  return observeNamespace(context, await context.cluster.readNamespace(namespace));
}

/** Whether a quota selects a namespace, for which child, and when it has counted it. */
type Selection = Pick<Subtotal, 'branch'> & { selected: boolean; record: QuotaRecord; tenures: readonly Tenure[] };

async function readSelection(
  context: ClusterContext,
  record: QuotaRecord,
  namespace: string,
  old: Subtotal | undefined,
): Promise<Selection> {
  const { store } = context;
  async function selectionBy(by: QuotaRecord): Promise<Selection> {
    const labels = await store.get(OBSERVED_NAMESPACE, { cluster: record.cluster, namespace });
    const tenures = tenuresOf(by, labels, old?.tenures ?? [], context.now());
    return { selected: selects(by, labels), branch: branchOf(by, labels), record: by, tenures };
  }
  const selection = await selectionBy(record);
  if (selection.selected || old === undefined || old.left) return selection;

  // A late event or a cached selector must not zero a namespace whose holds are already gone.
  // rule: refresh-before-zeroing
  await refreshNamespace(context, namespace);
  // rule: selector-before-zeroing
  const current = await store.get(QUOTA_RECORD, record);
  return current?.member === record.member ? selectionBy(current) : selection;
}

/** Reads the holds for R5, in one namespace or in all. A caller that is about to settle leaves this to the settle. */
export async function deleteCoveredHolds(
  { store }: ClusterContext,
  covered: Covered,
  namespace?: string,
): Promise<void> {
  if (covered.objects.length === 0) return;
  await deleteCovered(store, covered, await readAt(store, HOLD, covered.place, namespace && under(namespace)));
}

/** A task waits no longer than this, so that none outlasts the pods that it was for by much. */
const LONGEST_GRACE_TASK_MS = 60_000;
const GRACE_PREFIX_DIGITS = 2;

/** No event marks the end of a pod's deletion grace, so a heartbeat must come back for it. */
async function scheduleExpiry(
  context: ClusterContext,
  record: QuotaRecord,
  namespace: string,
  { objects, now }: Reading,
): Promise<void> {
  const expiryOf = ({ footprint }: ObservedObject): number => footprint?.expiresAt ?? 0;
  const pending = objects.filter((object) => expiryOf(object) > now);
  // rule: no-deletion-deadline
  if (pending.length === 0) return;
  const earliest = pending.reduce((first, object) => Math.min(first, expiryOf(object)), Number.POSITIVE_INFINITY);
  // All the long graces of a namespace share one task, which looks at the whole of it at the next full minute.
  const long = earliest > now + LONGEST_GRACE_TASK_MS;
  const expiresAt = long ? now - (now % LONGEST_GRACE_TASK_MS) + LONGEST_GRACE_TASK_MS : earliest;
  const prefixes = long ? [] : prefixesOf(pending, GRACE_PREFIX_DIGITS).sort();
  const work = { kind: 'grace', quota: record.quota, namespace, prefixes, expiresAt } as const;
  await schedule(context, record.clusterName, work, expiresAt);
}

export class UnlistedError extends Error {
  override readonly name = 'UnlistedError';
}

/**
 * Stores the objects behind a subtotal that an upgrade has carried over. A sum without them would give back their room.
 */
async function storeUnlisted(context: ClusterContext, record: QuotaRecord, subtotal: Subtotal): Promise<void> {
  const { namespace, unlisted = [] } = subtotal;
  const labels = await context.store.get(OBSERVED_NAMESPACE, subtotal);
  const { items: records } = await queryReadable(context.store, QUOTA_RECORD, record.clusterName);
  const selecting = [record, ...records.filter((each) => selects(each, labels))];
  const failures = await relistNamespace(context, subtotal, [...new Set([...unlisted, ...record.counted])], selecting);
  if (failures.size === 0) return;
  const limited = resourcesToCount(await readLimits(context, record));
  const missed = [...failures].find(([resource, why]) => why !== 'unserved' && limited.includes(resource));
  // rule: failed-list-keeps-sum
  if (missed)
    throw new UnlistedError(
      `Cannot list ${missed[0]} in ${namespace}, so its usage stays as it was before the upgrade`,
    );
}

/** What the caller of a recount already knows, each of which saves reads. */
export type RecountHints = {
  /** The name tags of the observed objects that were written, or prefixes of them. Without it, all are read. */
  touched?: readonly string[];
  /** The stored labels were just found to be selected. */
  selected?: boolean;
  /** All of the quota's subtotals, if the caller has read them in one query (R2). */
  subtotals?: ReadonlyMap<string, Subtotal>;
};

/**
 * Makes a quota's subtotal for one namespace agree with the observed objects, and returns those that it read (R2 to
 * R4).
 */
export async function writeSubtotal(
  context: ClusterContext,
  record: QuotaRecord,
  namespace: string,
  { touched, selected = false, subtotals }: RecountHints,
): Promise<ObservedObject[]> {
  const { store } = context;
  const identity = { ...placeOf(record), namespace };
  return compareAndSwap(context, orFail(`The subtotal of ${record.quota} in ${namespace}`), async (attempt) => {
    // The version is read before the objects, so that a sum never replaces one that was written after it was begun.
    const old = subtotals && attempt === 1 ? subtotals.get(namespace) : await store.get(SUBTOTAL, identity);
    const guard = { version: old?.version };
    const known = await recordFor(context, record, old);
    // If the labels have changed since, the worker for that change recounts the whole namespace, and reads them.
    const stays =
      selected &&
      touched &&
      old?.tenures &&
      !old.left &&
      old.branch === undefined &&
      !known.descendants?.length &&
      old.factsAt === known.timeline?.at(-1)?.at;
    const selection: Selection = stays
      ? { selected, record: known, tenures: old.tenures ?? [] }
      : await readSelection(context, known, namespace, old);
    const { branch, tenures } = selection;
    if (!selection.selected) {
      const sums = await sumDeparted(context, selection.record, identity, tenures);
      const written = sums
        ? await store.put(SUBTOTAL, { ...identity, version: context.random(), left: true, ...sums }, guard)
        : old === undefined || (await store.remove(SUBTOTAL, old, guard));
      return written ? [] : CONFLICT;
    }
    // rule: carried-sum-listed
    if (old?.unlisted) await storeUnlisted(context, record, old);
    // rule: sum-objects
    const reading = await sumObjects(context, selection.record, identity, { old, touched, tenures });
    const { objects: _objects, now: _now, ...sums } = reading;
    // The subtotal is written even when the sum is the same. Otherwise a slower worker could still write a sum that has
    // a delete but not the create after it.
    if (
      await store.put(
        SUBTOTAL,
        { ...identity, /* rule: subtotal-names-child */ ...(branch && { branch }), version: context.random(), ...sums },
        guard,
      )
    ) {
      await scheduleExpiry(context, record, namespace, reading);
      return reading.objects;
    }
    return CONFLICT;
  });
}

/** Updates one namespace's subtotal, then deletes the holds that it covers (R2 to R5). The caller settles. */
export async function recount(
  context: ClusterContext,
  record: QuotaRecord,
  namespace: string,
  known: RecountHints = {},
): Promise<void> {
  const objects = await writeSubtotal(context, record, namespace, known);
  await deleteCoveredHolds(context, { place: placeOf(record), objects }, namespace);
}
