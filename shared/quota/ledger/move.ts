// The first release kept all of a cluster's holds, subtotals and observed objects in three partitions. This moves one
// quota to partitions of its own while it goes on granting. docs/protocol.md gives the steps, M1 to M4.

import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext, ListFailure } from './context.ts';
import { count } from './count.ts';
import { type Enrolment, StillCountingError } from './figures.ts';
import { type AppliedRecord, MIRROR_RV, type ObservedObject, type QuotaRecord } from './items.ts';
import { countedLimitsOf } from './locate-pods.ts';
import { readHistory, writeObjects } from './observed-objects.ts';
import { readAt, sharedPlaceOf } from './places.ts';
import { bumpQuotaListVersion, publishAndNotify, updateRecord } from './quota-records.ts';
import { removeAll } from './remove-all.ts';
import { settle } from './settle.ts';
import { queryReadable } from './store.ts';

/**
 * When the cluster's quotas move. The first release cannot read a quota that has moved, so after an upgrade the move
 * waits until a deployment that fails has had time to roll back.
 */
export async function readMoveTime(context: ClusterContext): Promise<number> {
  const { store } = context;
  const clusterName = context.cluster.name;
  const known = await store.get('upgrade', { clusterName });
  if (known !== undefined) return known.moveAt;
  const [audited, { items: quotas }] = await Promise.all([
    store.get('auditState', { clusterName }),
    store.page('quota', clusterName, ''),
  ]);
  const moveAt = audited === undefined && quotas.length === 0 ? 0 : context.now() + context.moveAfterMs;
  if (await store.put('upgrade', { clusterName, moveAt }, { version: undefined })) return moveAt;
  return (await store.get('upgrade', { clusterName }))?.moveAt ?? moveAt;
}

/** The objects of a kind that cannot be listed would be left behind. A kind that is not served has none. */
function leavesNothingBehind(unlistable: ReadonlyMap<string, ListFailure>): boolean {
  return [...unlistable.values()].every((failure) => failure === 'unserved');
}

async function publishRecord(context: ClusterContext, enrolment: Enrolment, record: AppliedRecord): Promise<Enrolment> {
  const { members } = await publishAndNotify(context, record.applied.ledger, record, false);
  return { ...enrolment, record, members, figures: await settle(context, record.applied.ledger) };
}

async function finishMove(context: ClusterContext, enrolment: Enrolment): Promise<Enrolment> {
  const { store } = context;
  const shared = sharedPlaceOf(enrolment.record);
  await bumpQuotaListVersion(context, enrolment.record.clusterName);
  // M2: no more holds are granted in the shared partition. Each one that has gone by now was for an object that the
  // count will find, or that was never stored.
  await mapConcurrently(/* rule: move-copies-holds */ await readAt(store, 'hold', shared), (hold) =>
    store.put('hold', { ...hold, spread: true }),
  );
  // Only its tombstone tells a mirror from a tenant's ResourceQuota.
  const copyMirrorMarks = async (namespace: string): Promise<void> => {
    const marks = (await readHistory(store, { ...shared, namespace })).filter(({ rv }) => rv === MIRROR_RV);
    await writeObjects(
      context,
      marks.map((mark) => ({ ...mark, spread: true })),
    );
  };
  const what = {
    // rule: move-counts-objects
    resources: enrolment.record.counted,
    purpose: 'move',
    prepare: copyMirrorMarks,
  };
  return count(context, enrolment.record, what, async ({ record, unlistable }) => {
    // rule: failed-list-stops-move
    if (!leavesNothingBehind(unlistable)) return { ...enrolment, record };
    return publishRecord(context, enrolment, await updateRecord(context, record, { layout: 'spread' }));
  });
}

/** Moves a quota that is in force, if it is time. Its record says `moving` for as long as there is more to do. */
export async function moveIfDue(context: ClusterContext, enrolment: Enrolment): Promise<Enrolment> {
  let current = enrolment;
  if (current.record.layout === 'spread' || !leavesNothingBehind(current.unlistable)) return current;
  if (current.record.layout === undefined) {
    // The first release knows nothing of trees and budgets, so there is no going back to it for a quota with them.
    const { quota, record } = current;
    const isNewKind =
      quota.parent !== undefined ||
      record.descendants !== undefined ||
      countedLimitsOf(record).some(({ budget }) => budget);
    if (!isNewKind && context.now() < (await readMoveTime(context))) return current;
    current = await publishRecord(context, current, await updateRecord(context, current.record, { layout: 'moving' }));
  }
  return finishMove(context, current).catch((fault: unknown) => {
    if (fault instanceof StillCountingError) return current;
    throw fault;
  });
}

/** The observed objects in the shared partition. Once no quota can need them, it deletes them and gives none. */
export async function readSharedObjects(
  context: ClusterContext,
  records: readonly QuotaRecord[],
): Promise<ObservedObject[]> {
  const { store, cluster } = context;
  const { items: objects } = await queryReadable(store, 'object', cluster.id);
  if (objects.length === 0 || records.some(({ layout }) => layout !== 'spread')) return objects;
  // Until then a slow worker could still enrol a quota in the shared layout.
  if (context.now() < (await readMoveTime(context)) + context.retentionMs) return objects;
  await removeAll(store, 'object', objects);
  return [];
}
