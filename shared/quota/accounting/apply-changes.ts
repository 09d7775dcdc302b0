import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { isCut } from '../ledger/cut-labels.ts';
import type { Covered } from '../ledger/holds.ts';
import { OBSERVED_NAMESPACE, type ObservedNamespace, statesOf } from '../ledger/observed-namespace.ts';
import type { ObservedObject } from '../ledger/observed-objects.ts';
import { placeOf } from '../ledger/places.ts';
import { QUOTA_RECORD, type QuotaRecord } from '../ledger/quota-record.ts';
import { SUBTOTAL } from '../ledger/subtotal.ts';
import { prefixesOf } from '../ledger/subtotal-parts.ts';
import { ContentionError } from '../table/store.ts';
import { LONGEST_UNRECORDED_MS } from '../usage/timeline.ts';
import type { ClusterContext } from './cluster-context.ts';
import { meteredAmong } from './late-runs.ts';
import { writeObjects } from './observe.ts';
import { combineStates, observeNamespace } from './observe-namespace.ts';
import type { QuotaListCache } from './quota-list.ts';
import { type RecountHints, refreshNamespace } from './recount.ts';
import { recountMany } from './recount-many.ts';
import { relistNamespace } from './relist.ts';
import { selects } from './selection.ts';
import { schedule } from './tasks.ts';
import { countedSince, hadOtherChildrenSince } from './tenures.ts';
import { isReleasable } from './waiters.ts';

/** What was seen to change in one namespace. */
export type NamespaceChanges = { namespace: string; state?: ObservedNamespace; objects: readonly ObservedObject[] };

export type Applied = {
  /** The quotas that were recounted, and so need a settle, which also deletes the holds that are covered. */
  touched: { record: QuotaRecord; namespaces: string[]; covered: Covered }[];
  /** The namespaces that have a gated pod, or may have, and that no quota on pods selects any more. */
  unselected: string[];
  /** The namespaces whose changes must be delivered again. */
  faults: Map<string, unknown>;
};

/** One entry for each namespace, with all the states of the namespace itself. */
export function mergeChanges(changes: readonly NamespaceChanges[]): NamespaceChanges[] {
  return [...Map.groupBy(changes, ({ namespace }) => namespace)].map(([namespace, group]) => {
    const [first, ...rest] = group.flatMap(({ state }) => state ?? []);
    return {
      namespace,
      state: first && combineStates([first, ...rest]),
      objects: group.flatMap(({ objects }) => objects),
    };
  });
}

/** The quotas that select a namespace, and those that did at a time which its changes tell of. */
async function concernedQuotas(
  { store, now }: ClusterContext,
  records: readonly QuotaRecord[],
  current: ObservedNamespace | undefined,
  { namespace, state, objects }: NamespaceChanges,
): Promise<QuotaRecord[]> {
  const starts = objects.flatMap(({ footprint, last }) => (footprint ?? last)?.run?.from ?? []);
  const since = Math.max(now() - LONGEST_UNRECORDED_MS, state ? 0 : starts.reduce((a, b) => Math.min(a, b), Infinity));
  const wasCut =
    state !== undefined &&
    statesOf(current)
      .slice(-2)
      .some(({ labels }) => isCut(labels));
  const isKnown = (record: QuotaRecord): boolean =>
    selects(record, current) ||
    (state !== undefined && selects(record, current?.past?.at(-1))) ||
    (Number.isFinite(since) && /* rule: late-events-reach-former-quota */ countedSince(record, current, since));
  const known = new Set(records.filter(isKnown));
  // The timelines lack labels that were cut and the selectors of former children, so there the subtotals must tell.
  const doubtful = records.filter(
    (record) =>
      !known.has(record) &&
      (wasCut || /* rule: late-events-reach-former-parent */ hadOtherChildrenSince(record, since)),
  );
  await mapConcurrently(doubtful, async (record) => {
    if (await store.get(SUBTOTAL, { ...placeOf(record), namespace })) known.add(record);
  });
  return records.filter((record) => known.has(record));
}

/**
 * Stores one namespace's changes (R1), and says which quotas must recount it. The objects of a namespace that no quota
 * selects are stored only for the meter. Leaving out the others is no worse than a lost event, because a namespace is
 * listed whenever its labels change.
 */
async function storeChanges(
  context: ClusterContext,
  list: readonly QuotaRecord[],
  changes: NamespaceChanges,
): Promise<{ recounts: [QuotaRecord, RecountHints][]; unselected: boolean }> {
  const { store, cluster } = context;
  const { namespace, state, objects } = changes;
  const identity = { cluster: cluster.id, namespace };
  const records = list.filter((record) => record.cluster === cluster.id);
  if (state !== undefined) await observeNamespace(context, state);
  let current = await store.get(OBSERVED_NAMESPACE, identity);
  let concerned = await concernedQuotas(context, records, current, changes);

  const metered = concerned.length === 0 ? await meteredAmong(context, list, current, objects) : [];
  if (metered.length > 0) {
    await writeObjects(context, metered);
    // That event may have been handled meanwhile. A relist finds the pods only through the namespace's item.
    current = (await store.get(OBSERVED_NAMESPACE, identity)) ?? (await refreshNamespace(context, namespace));
    concerned = await concernedQuotas(context, records, current, changes);
  }
  // The recount goes ahead even if no object was newer, because an earlier delivery may have died right here.
  if (concerned.length > 0) await writeObjects(context, objects, concerned);
  // A quota that has lost the namespace may never have heard of the pods that ran while it had it.
  const selecting = concerned.filter((record) => selects(record, current));
  for (const listed of state === undefined ? [] : selecting.length > 0 || !current?.labels ? selecting : concerned) {
    const record = await store.get(QUOTA_RECORD, listed);
    if (record !== undefined) await relistNamespace(context, identity, record.counted, [record, ...concerned]);
  }
  const touched = state === undefined ? prefixesOf(objects) : undefined;
  const onPods = concerned.filter(({ counted }) => counted.includes('pods'));
  const mayHaveGated = objects.some(isReleasable) || (onPods.length > 0 && current?.labels !== undefined);
  return {
    recounts: concerned.map((record) => [record, { touched, selected: selects(record, current) }]),
    unselected: mayHaveGated && !onPods.some((record) => selects(record, current)),
  };
}

/**
 * Stores a batch of changes and recounts the namespaces that it touches (R1 to R4 in docs/protocol.md). The batch has
 * at most one entry for each namespace.
 */
export async function applyChanges(
  context: ClusterContext,
  quotaList: QuotaListCache,
  batch: readonly NamespaceChanges[],
): Promise<Applied> {
  const { cluster } = context;
  const faults = new Map<string, unknown>();
  const note = (namespace: string, fault: unknown): void => void faults.set(namespace, fault);
  // A quota that this list misses has yet to count, and it will list these objects from the cluster.
  const list = await quotaList(context, cluster.name);

  const work = new Map<QuotaRecord, Map<string, RecountHints>>();
  const unselected: string[] = [];
  await mapConcurrently(batch, async (changes) => {
    const stored = await storeChanges(context, list, changes).catch((fault) => note(changes.namespace, fault));
    // rule: unselected-released
    if (stored?.unselected) unselected.push(changes.namespace);
    for (const [record, hints] of stored?.recounts ?? []) {
      work.set(record, (work.get(record) ?? new Map<string, RecountHints>()).set(changes.namespace, hints));
    }
  });

  // No subtotal has to include a deleted object, so its holds can go at once.
  const deleted = batch.flatMap(({ objects }) => objects.filter(({ footprint }) => footprint === undefined));
  const touched = await mapConcurrently(work, async ([record, namespaces]): Promise<Applied['touched'][number]> => {
    const contended: string[] = [];
    const { place, objects } = await recountMany(context, record, namespaces, (namespace, fault) =>
      fault instanceof ContentionError ? contended.push(namespace) : note(namespace, fault),
    );
    // The objects are stored, so a task can recount a namespace whose subtotal other workers kept writing first.
    await mapConcurrently(contended, (namespace) => {
      const task = { kind: 'grace', quota: record.quota, namespace, prefixes: [], expiresAt: context.now() } as const;
      return schedule(context, record.clusterName, task).catch((fault) => note(namespace, fault));
    });
    return { record, namespaces: [...namespaces.keys()], covered: { place, objects: [...objects, ...deleted] } };
  });
  return { touched, unselected, faults };
}
