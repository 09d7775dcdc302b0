import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import { DEVICE_CLASSES } from '../accounting/device-classes.ts';
import { MISSING_OBJECTS } from '../accounting/missing-objects.ts';
import { forgetObject } from '../accounting/observe.ts';
import { OBSERVED_NODE } from '../accounting/observed-node.ts';
import { PAYER } from '../accounting/payers.ts';
import { selects } from '../accounting/selection.ts';
import { MIRROR_RECORD } from '../admission/mirror-record.ts';
import { WARNING } from '../admission/warning.ts';
import { FORMER_MEMBER, type FormerMember } from '../ledger/former-member.ts';
import { HOLD } from '../ledger/holds.ts';
import { OBSERVED_NAMESPACE } from '../ledger/observed-namespace.ts';
import { readHistory } from '../ledger/observed-objects.ts';
import { readAt } from '../ledger/places.ts';
import { QUOTA_RECORD } from '../ledger/quota-record.ts';
import type { Store } from '../ledger/store.ts';
import { SUBTOTAL } from '../ledger/subtotal.ts';
import { readRecordedUntil } from '../meter/records.ts';
import { removeAll } from '../table/batches.ts';
import type { ItemKind } from '../table/item-kind.ts';
import { queryReadable } from '../table/store.ts';
import { VIEW_INDEX } from '../views/view-index.ts';
import { CHECKPOINT } from '../watch/checkpoint.ts';
import { forgetUnspentMeter } from './unspent-meters.ts';

async function emptyPartition<Item>(store: Store, kind: ItemKind<Item>, partition: string): Promise<void> {
  await removeAll(store, kind, (await queryReadable(store, kind, partition)).items);
}

/** Whether the meter has all the time of a deleted quota, and so no longer needs its subtotals. */
async function isRecorded(store: Store, { clusterName, quota, timeline }: FormerMember): Promise<boolean> {
  const end = timeline?.at(-1)?.at;
  return quota === undefined || end === undefined || end <= (await readRecordedUntil(store, { clusterName, quota }));
}

/**
 * Deletes the holds, subtotals and warnings of deleted quotas, and the warnings of quotas that no longer warn. The
 * other quotas' meters have recorded the time before `recordedUntil`.
 */
export async function pruneDeletedQuotas(context: ClusterContext, recordedUntil: number): Promise<void> {
  const { store, cluster } = context;
  const { items: warnings } = await queryReadable(store, WARNING, cluster.id);
  const { items: former } = await queryReadable(store, FORMER_MEMBER, cluster.name);
  // The records are read last. A quota's record is written before any of its items, and a member id is never used
  // twice, so an item without a record belongs to a deleted quota.
  const { items, complete } = await queryReadable(store, QUOTA_RECORD, cluster.name);
  // Any item could belong to the record that cannot be read.
  if (!complete) return;
  const records = new Map(items.map((record) => [record.member, record]));

  await mapConcurrently(
    former.filter(({ member }) => !records.has(member)),
    async (entry) => {
      await removeAll(store, HOLD, await readAt(store, HOLD, entry));
      await emptyPartition(store, MIRROR_RECORD, entry.member);
      await emptyPartition(store, VIEW_INDEX, entry.member);
      await emptyPartition(store, MISSING_OBJECTS, entry.member);
      // Until then a slow worker could still write an item there, and other meters need its timeline.
      if (entry.at >= recordedUntil || !(await isRecorded(store, entry))) return;
      await removeAll(store, SUBTOTAL, await readAt(store, SUBTOTAL, entry));
      if (entry.quota) await forgetUnspentMeter(store, { clusterName: cluster.name, quota: entry.quota });
      await store.remove(FORMER_MEMBER, entry);
    },
  );

  await mapConcurrently(warnings, async (warning) => {
    const record = records.get(warning.member);
    const warns = record?.applied?.mode === 'Warn' && selects(record, await store.get(OBSERVED_NAMESPACE, warning));
    if (!warns) await store.remove(WARNING, warning);
  });
}

/** Deletes all that is stored of a cluster that has been rebuilt. Its quotas must have left their ledgers. */
export async function pruneCluster({ store }: ClusterContext, cluster: string): Promise<void> {
  for (const namespace of (await queryReadable(store, OBSERVED_NAMESPACE, cluster)).items) {
    await mapConcurrently(await readHistory(store, namespace), (item) => forgetObject(store, item));
  }
  const removeEach = async <Item>(kind: ItemKind<Item>): Promise<unknown> =>
    mapConcurrently((await queryReadable(store, kind, cluster)).items, (item) => store.remove(kind, item));
  await removeEach(OBSERVED_NAMESPACE);
  await removeEach(OBSERVED_NODE);
  await removeEach(DEVICE_CLASSES);
  await removeEach(PAYER);
  await removeEach(WARNING);
  await removeEach(CHECKPOINT);
}
