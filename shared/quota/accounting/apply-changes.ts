import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Covered } from '../ledger/holds.ts';
import { type ObservedObject, readObject } from '../ledger/observed-objects.ts';
import { placeOf } from '../ledger/places.ts';
import { QUOTA_RECORD, type QuotaRecord } from '../ledger/quota-record.ts';
import { SUBTOTAL } from '../ledger/subtotal.ts';
import { prefixesOf } from '../ledger/subtotal-parts.ts';
import { ContentionError } from '../table/store.ts';
import type { ClusterContext } from './cluster-context.ts';
import { isCut } from './cut-labels.ts';
import { writeObjects } from './observe.ts';
import { OBSERVED_NAMESPACE, type ObservedNamespace } from './observed-namespace.ts';
import type { QuotaListCache } from './quota-list.ts';
import type { RecountHints } from './recount.ts';
import { recountMany } from './recount-many.ts';
import { relistNamespace } from './relist.ts';
import { selects } from './selection.ts';
import { schedule } from './tasks.ts';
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

/** One entry for each namespace, with the latest state of the namespace itself. */
export function mergeChanges(changes: readonly NamespaceChanges[]): NamespaceChanges[] {
  return [...Map.groupBy(changes, ({ namespace }) => namespace)].map(([namespace, group]) => ({
    namespace,
    state: group.flatMap(({ state }) => state ?? []).sort((a, b) => Number(b.rv - a.rv))[0],
    objects: group.flatMap(({ objects }) => objects),
  }));
}

/** The quotas that selected a namespace. Labels that were stored cut cannot tell, so there the subtotals do. */
async function formerQuotas(
  { store }: ClusterContext,
  records: readonly QuotaRecord[],
  formerly: ObservedNamespace,
): Promise<QuotaRecord[]> {
  if (!isCut(formerly.labels)) return records.filter((record) => selects(record, formerly));
  const { namespace } = formerly;
  const subtotals = await mapConcurrently(records, (record) => store.get(SUBTOTAL, { ...placeOf(record), namespace }));
  return records.filter((_, index) => subtotals[index] !== undefined);
}

/**
 * A namespace's leaving can overtake the deletes of its pods. Their ends are still stored, or the meter would take them
 * to have run until it left.
 */
async function storeLateEnds(context: ClusterContext, objects: readonly ObservedObject[]): Promise<void> {
  const ended = objects.filter(({ footprint, last }) => (footprint ?? last)?.run?.until !== undefined);
  await mapConcurrently(ended, async (object) => {
    if ((await readObject(context.store, object)) !== undefined) await writeObjects(context, [object]);
  });
}

/**
 * Stores one namespace's changes (R1), and says which quotas must recount it. The objects of a namespace that no quota
 * selects are not stored. That is no worse than a lost event, because a namespace is listed whenever its labels change.
 */
async function storeChanges(
  context: ClusterContext,
  records: readonly QuotaRecord[],
  { namespace, state, objects }: NamespaceChanges,
): Promise<{ recounts: [QuotaRecord, RecountHints][]; unselected: boolean }> {
  const { store, cluster } = context;
  const identity = { cluster: cluster.id, namespace };
  const formerly = state && (await store.get(OBSERVED_NAMESPACE, identity));
  const former = formerly ? await formerQuotas(context, records, formerly) : [];
  if (state !== undefined) await store.put(OBSERVED_NAMESPACE, state, 'newer');
  const current = records.length === 0 ? undefined : await store.get(OBSERVED_NAMESPACE, identity);
  const concerned = records.filter((record) => selects(record, current) || former.includes(record));

  // The recount goes ahead even if no object was newer, because an earlier delivery may have died right here.
  if (concerned.length > 0) await writeObjects(context, objects, concerned);
  else if (records.length > 0) await storeLateEnds(context, objects);
  for (const listed of state === undefined ? [] : concerned.filter((record) => selects(record, current))) {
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
  const records = (await quotaList(context, cluster.name)).filter((record) => record.cluster === cluster.id);

  const work = new Map<QuotaRecord, Map<string, RecountHints>>();
  const unselected: string[] = [];
  await mapConcurrently(batch, async (changes) => {
    const stored = await storeChanges(context, records, changes).catch((fault) => note(changes.namespace, fault));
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
