import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { type ClusterContext, type ListFailure, thresholdsOf } from './context.ts';
import { StillCountingError } from './figures.ts';
import type { QuotaRecord } from './items.ts';
import { placeOf, readAt } from './places.ts';
import { QuotaChangedError, updateRecord } from './quota-records.ts';
import { deleteCoveredHolds } from './recount.ts';
import { recountMany } from './recount-many.ts';
import { relistNamespace } from './relist.ts';
import { selects } from './selection.ts';
import { queryReadable } from './store.ts';

export type Counted<Stored> = { record: Stored; unlistable: Map<string, ListFailure> };

export type Count = {
  resources: readonly string[];
  /** Saved progress is used only by a count with the same purpose. */
  purpose: string;
  /** The quotas above this one, which count its namespaces in the same turn. */
  above?: readonly QuotaRecord[];
  /** Work to be done for each namespace before it is listed. */
  prepare?(namespace: string): Promise<void>;
};

/**
 * The kinds that cannot be listed. Each is probed apart from the lists, or a quota that selects no namespace yet would
 * turn Ready although Bursar may not read what it limits.
 */
export async function probe(
  { cluster }: ClusterContext,
  resources: readonly string[],
): Promise<Map<string, ListFailure>> {
  const unlistable = new Map<string, ListFailure>();
  for (const resource of resources) {
    const failure = await cluster.probe(resource);
    if (failure !== undefined) unlistable.set(resource, failure);
  }
  return unlistable;
}

async function countInSteps<Stored extends QuotaRecord>(
  context: ClusterContext,
  start: Stored,
  { resources, purpose: given, above = [], prepare }: Count,
): Promise<Counted<Stored>> {
  const { store, cluster } = context;
  const { countStepNamespaces, countTurnMs } = thresholdsOf(context);
  const until = context.now() + countTurnMs;
  const { namespaces: listed } = await cluster.listNamespaces(start.descendants?.length ? undefined : start.selector);
  const selected = listed.filter((namespace) => selects(start, namespace));
  const unlistable = await probe(context, resources);
  const readable = resources.filter((resource) => !unlistable.has(resource));
  if (readable.length === 0 && start.counted.length > 0) return { record: start, unlistable };

  const { items: records } = await queryReadable(store, 'quota', start.clusterName);
  const stored = await readAt(store, 'subtotal', placeOf(start));
  const labels = new Map(selected.map((item) => [item.namespace, item]));
  const purpose = `${given} ${readable}`;
  // A namespace that joins behind the saved position is listed by the event of its labels.
  const after = /* rule: resume-own-count */ start.counting?.purpose === purpose ? start.counting.after : '';
  const names = [...new Set([...selected, ...stored].map(({ namespace }) => namespace))];
  const left = names.filter((name) => name > after).sort();

  for (let record = start, missed = false; ; ) {
    const step = left.splice(0, countStepNamespaces);
    await mapConcurrently(step, async (namespace) => {
      const item = labels.get(namespace);
      if (item === undefined) return;
      await store.put('namespace', item, 'newer');
      await prepare?.(namespace);
      const selecting = [start, ...records.filter((each) => selects(each, item))];
      for (const [resource, failure] of await relistNamespace(context, item, readable, selecting)) {
        unlistable.set(resource, failure);
        missed = true;
      }
    });
    const faults: unknown[] = [];
    const hints = new Map(step.map((namespace) => [namespace, {}]));
    const note = (_: string, fault: unknown): unknown => faults.push(fault);
    await deleteCoveredHolds(context, await recountMany(context, record, hints, note, stored));
    // rule: usage-carried
    for (const ancestor of above) await deleteCoveredHolds(context, await recountMany(context, ancestor, hints, note));
    if (faults.length > 0) throw faults[0];

    if (left.length === 0) return { record, unlistable };
    // A later turn would not know of a list that failed, so from then on no progress is saved.
    if (missed) continue;
    record = await updateRecord(context, record, { counting: { purpose, after: step.at(-1) ?? after } });
    if (context.now() >= until) throw new StillCountingError();
  }
}

/**
 * Counts a quota's objects from the cluster itself, relying on no event, and then lets `finish` store the result. A
 * large quota takes several turns, each of which throws a StillCountingError. The caller settles.
 */
export async function count<Stored extends QuotaRecord, Result extends object>(
  context: ClusterContext,
  record: Stored,
  what: Count,
  finish: (counted: Counted<Stored>) => Promise<Result>,
): Promise<Result> {
  const result = await context.exclusively(`count#${record.quota}`, async () => {
    // The worker that was counting until a moment ago may have finished, and a second count would close the ledger again.
    if ((await context.store.get('quota', record))?.version !== record.version) throw new QuotaChangedError();
    return finish(await countInSteps(context, record, what));
  });
  if (result === undefined) throw new StillCountingError();
  return result;
}
