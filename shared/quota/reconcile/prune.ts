import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { forgetObject, readHistory } from '../accounting/observe.ts';
import { selects } from '../accounting/selection.ts';
import { repairQueue } from '../accounting/waiters.ts';
import type { ClusterContext } from '../ledger/context.ts';
import type { Kind, ObservedNamespace, ObservedObject } from '../ledger/items.ts';
import { type Place, readAt } from '../ledger/places.ts';
import { removeAll } from '../table/remove-all.ts';
import { queryReadable } from '../table/store.ts';

/**
 * Deletes tombstones old enough that an event from before them is unlikely. If one comes, the next relist mends it. A
 * namespace's partitions are found through its item, so the caller passes only the namespaces that have been `emptied`.
 */
export async function pruneTombstones(
  context: ClusterContext,
  objects: ObservedObject[],
  emptied: ObservedNamespace[],
): Promise<void> {
  const { store } = context;
  const isOld = ({ at }: { at: number }): boolean => context.now() - at > context.retentionMs;
  await mapConcurrently(objects.filter(isOld), (object) => forgetObject(store, object));
  const gone = emptied.filter((item) => item.labels === undefined && isOld(item));
  await mapConcurrently(gone, async (item) => {
    await repairQueue(context, item);
    await store.remove('namespace', item, 'same');
  });
}

async function emptyPlace({ store }: ClusterContext, place: Place): Promise<void> {
  await removeAll(store, 'hold', await readAt(store, 'hold', place));
  await removeAll(store, 'subtotal', await readAt(store, 'subtotal', place));
}

/** Deletes the holds, subtotals and warnings of deleted quotas, and the warnings of quotas that no longer warn. */
export async function pruneDeletedQuotas(context: ClusterContext): Promise<void> {
  const { store, cluster } = context;
  const { items: warnings } = await queryReadable(store, 'warning', cluster.id);
  const { items: former } = await queryReadable(store, 'formerMember', cluster.name);
  // The records are read last. A quota's record is written before any of its items, and a member id is never used
  // twice, so an item without a record belongs to a deleted quota.
  const { items, complete } = await queryReadable(store, 'quota', cluster.name);
  // Any item could belong to the record that cannot be read.
  if (!complete) return;
  const records = new Map(items.map((record) => [record.member, record]));

  await mapConcurrently(
    former.filter(({ member }) => !records.has(member)),
    async (entry) => {
      await emptyPlace(context, entry);
      for (const kind of ['departure', 'mirror', 'viewIndex', 'missingObjects'] as const) {
        await removeAll(store, kind, (await queryReadable(store, kind, entry.member)).items);
      }
      // Until then a slow worker could still write an item there.
      if (context.now() - entry.at > context.retentionMs) await store.remove('formerMember', entry);
    },
  );

  await mapConcurrently(warnings, async (warning) => {
    const record = records.get(warning.member);
    const warns = record?.applied?.mode === 'Warn' && selects(record, await store.get('namespace', warning));
    if (!warns) await store.remove('warning', warning);
  });
}

const KINDS_BY_CLUSTER = ['namespace', 'node', 'warning', 'checkpoint'] as const satisfies Kind[];

/** Deletes all that is stored of a cluster that has been rebuilt. Its quotas must have left their ledgers. */
export async function pruneCluster({ store }: ClusterContext, cluster: string): Promise<void> {
  for (const namespace of (await queryReadable(store, 'namespace', cluster)).items) {
    await mapConcurrently(await readHistory(store, namespace), (item) => forgetObject(store, item));
  }
  for (const kind of KINDS_BY_CLUSTER) {
    await mapConcurrently((await queryReadable(store, kind, cluster)).items, (item) => store.remove(kind, item));
  }
}
