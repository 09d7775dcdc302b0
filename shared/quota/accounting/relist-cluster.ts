import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { OBSERVED_NAMESPACE, type ObservedNamespace } from '../ledger/observed-namespace.ts';
import { latestOf, type ObservedObject, readHistory, readObject } from '../ledger/observed-objects.ts';
import { placeOf, readAt } from '../ledger/places.ts';
import { QUOTA_RECORD, type QuotaRecord } from '../ledger/quota-record.ts';
import { SUBTOTAL, selectedAmong } from '../ledger/subtotal.ts';
import { recordSpending } from '../meter/meter.ts';
import { namesakesAmong, readDeleted } from '../meter/namesakes.ts';
import { type Sources, storedSources } from '../meter/stretches.ts';
import { branchText } from '../spec/branch.ts';
import { quarterOf } from '../spec/periods.ts';
import { queryReadable } from '../table/store.ts';
import { scopedUsageAt, specSignatureOf } from '../usage/scoped-usage.ts';
import { LONGEST_UNRECORDED_MS } from '../usage/timeline.ts';
import type { ClusterContext } from './cluster-context.ts';
import { forgetObject, writeObjects } from './observe.ts';
import { bumpQuotaListVersion } from './quota-list.ts';
import { deleteCoveredHolds } from './recount.ts';
import { recountMany } from './recount-many.ts';
import { agrees, compareObjects, relistNamespaces } from './relist.ts';
import { branchOf, selects } from './selection.ts';
import { countedSince } from './tenures.ts';
import { repairQueue, waiterOf } from './waiters.ts';

export type RelistOptions = {
  resources: readonly string[];
  /** The kinds whose every event should have arrived. Only a difference in these counts as drift. */
  followed: readonly string[];
  /** How long an event that is on its way is given before its absence counts as drift. */
  driftGraceMs: number;
  /** Every event from before this time has come or never will, so the meter can record what was used until then. */
  finalUntil: number;
};

/**
 * `unreadable` names the kinds that Bursar may not list, or that the cluster no longer serves. `faults` are those of
 * single namespaces, whose neighbours have been mended all the same.
 */
export type Relist = { drift: number; unreadable: string[]; faults: unknown[] };

async function readRecords({ store, cluster }: ClusterContext): Promise<QuotaRecord[]> {
  return (await queryReadable(store, QUOTA_RECORD, cluster.name)).items.filter(
    (record) => record.cluster === cluster.id,
  );
}

/** Lists the cluster and writes the differences (U1, U2), deletes old tombstones, and recounts everything (U3). */
export async function relistCluster(
  context: ClusterContext,
  { resources, followed, driftGraceMs, finalUntil }: RelistOptions,
): Promise<Relist> {
  const { store } = context;
  const faults: unknown[] = [];
  const note = (fault: unknown): void => void faults.push(fault);
  // A worker can die before it changes the version, and a late copy of a write can bring an old version back.
  // rule: relist-renews-lists
  await bumpQuotaListVersion(context, context.cluster.name).catch(note);
  const namespaces = await relistNamespaces(context);
  const listed = await queryReadable(store, QUOTA_RECORD, context.cluster.name);
  const isOwn = ({ cluster }: { cluster: string }): boolean => cluster === context.cluster.id;
  const records = listed.items.filter(isOwn);

  const selecting = new Map<string, QuotaRecord[]>();
  const emptied: ObservedNamespace[] = [];
  const histories = await mapConcurrently(namespaces, async (namespace) => {
    const history = await readHistory(store, namespace).catch(note);
    if (history)
      selecting.set(
        namespace.namespace,
        records.filter((record) => selects(record, namespace)),
      );
    if (history?.length === 0) emptied.push(namespace);
    return history ?? [];
  });
  const recordsIn = (namespace: string): QuotaRecord[] => selecting.get(namespace) ?? [];
  const scope = { resources, sweep: true, recordsIn };
  const { differences, dead, unlistable } = await compareObjects(context, histories.flat(), scope);

  // An object from before its quota was never listed unless that counts its kind, and so is no sign of drift.
  const expected = ({ resource, namespace }: ObservedObject): boolean =>
    followed.includes(resource) && recordsIn(namespace).some(({ counted }) => counted.includes(resource));
  const drift = await countDrift(context, differences.filter(expected), driftGraceMs);
  await writeObjects(context, differences).catch(note);
  const gated = [...histories.flat(), ...differences].filter((object) => waiterOf(object) !== undefined);
  const queues = new Map(gated.map((object) => [object.namespace, object]));
  await mapConcurrently(queues.values(), (place) => /* rule: relist-repairs-queue */ repairQueue(context, place)).catch(
    note,
  );
  // Namespaces with no difference are recounted too: a worker may have died between writing an object and recounting.
  const failed = await recountCluster(context, namespaces, /* rule: always-recount */ true);
  faults.push(...[...failed.values()].flat());
  const known = Map.groupBy(latestOf([...histories.flat(), ...differences]), ({ namespace }) => namespace);
  const stored = storedSources(store);
  const labels = new Map(namespaces.map((item) => [item.namespace, item]));
  const sources: Sources = {
    ...stored,
    objectsIn: async (place) =>
      isOwn(place) && selecting.has(place.namespace) ? (known.get(place.namespace) ?? []) : stored.objectsIn(place),
    namespaceAt: async (place) => (isOwn(place) ? labels.get(place.namespace) : undefined) ?? stored.namespaceAt(place),
  };
  // If a subtotal could not be written, its flows may be out of date, so the meter of that quota must not move on. Nor
  // must that of a deleted quota whose name may be in a record that cannot be read.
  const names = [...namesakesAmong(listed.items, await readDeleted(store, context.cluster.name)).values()];
  const recounted = names.filter(({ record }) =>
    record ? isOwn(record) && !failed.has(record.member) : listed.complete,
  );
  await mapConcurrently(recounted, (namesakes) =>
    recordSpending(context, namesakes, quarterOf(finalUntil), sources).catch(note),
  );
  const recordedUntil = faults.length === 0 ? quarterOf(finalUntil) : context.now() - LONGEST_UNRECORDED_MS;
  const recorded = ({ last }: ObservedObject): boolean => (last?.run?.until ?? 0) <= recordedUntil;
  const forgettable = emptied.filter(({ at }) => at <= recordedUntil);
  await pruneTombstones(context, /* rule: tombstone-until-recorded */ dead.filter(recorded), forgettable).catch(note);
  const unreadable = [...unlistable].filter(([, why]) => why !== 'failing').map(([resource]) => resource);
  return { drift, unreadable, faults };
}

/** Recounts the namespaces that a quota selects and has no subtotal for, or the other way round. It lists nothing. */
export async function recountChangedSelections(context: ClusterContext, only?: QuotaRecord): Promise<unknown[]> {
  const { items: namespaces } = await queryReadable(context.store, OBSERVED_NAMESPACE, context.cluster.id);
  return [...(await recountCluster(context, namespaces, false, only)).values()].flat();
}

/**
 * Recounts each namespace that is selected or has a subtotal. Without `all`, it skips those that are both. Each quota
 * has a worker of its own, so that a large one does not hold up the small ones. Returns the faults by member.
 */
async function recountCluster(
  context: ClusterContext,
  namespaces: ObservedNamespace[],
  all: boolean,
  only?: QuotaRecord,
): Promise<Map<string, unknown[]>> {
  const faults = new Map<string, unknown[]>();
  const note = ({ member }: QuotaRecord, fault: unknown): unknown =>
    faults.set(member, [...(faults.get(member) ?? []), fault]);
  const recountQuota = async (record: QuotaRecord): Promise<void> => {
    const stored = await readAt(context.store, SUBTOTAL, placeOf(record));
    const have = new Map(selectedAmong(stored).map(({ namespace, branch }) => [namespace, branchText(branch)]));
    const selected = namespaces.filter((labels) => selects(record, labels));
    const want = new Map(selected.map((labels) => [labels.namespace, branchText(branchOf(record, labels))]));
    const changed = [...want.keys(), ...have.keys()].filter((name) => want.get(name) !== have.get(name));
    const moved = namespaces.filter(
      (each) => all && each.past && countedSince(record, each, context.now() - LONGEST_UNRECORDED_MS),
    );
    const due = [
      ...new Set(all ? [...want.keys(), ...[...stored, ...moved].map(({ namespace }) => namespace)] : changed),
    ];
    const hints = new Map(due.map((namespace) => [namespace, {}]));
    await deleteCoveredHolds(
      context,
      await recountMany(context, record, hints, (_, fault) => note(record, fault), stored),
    );
  };
  await mapConcurrently(only ? [only] : await readRecords(context), (record) =>
    recountQuota(record).catch((fault) => note(record, fault)),
  );
  return faults;
}

/** How many of the differences are still there after their events have had time to arrive. */
async function countDrift(context: ClusterContext, differences: ObservedObject[], graceMs: number): Promise<number> {
  if (differences.length === 0) return 0;
  // The forwarder holds back the start of a deletion, so objects are compared by what they are charged now.
  const now = context.now();
  const asOfNow = (object: ObservedObject): ObservedObject => ({
    ...object,
    footprint: object.footprint && scopedUsageAt(object.footprint, now),
  });
  await context.sleep(graceMs);
  const lasting = await mapConcurrently(differences, async (object) => {
    const stored = await readObject(context.store, object);
    return (
      !agrees(stored && asOfNow(stored), asOfNow(object), specSignatureOf) &&
      (stored === undefined || stored.rv <= object.rv)
    );
  });
  return lasting.filter(Boolean).length;
}

/**
 * Deletes tombstones old enough that an event from before them is unlikely. If one comes, the next relist mends it. A
 * namespace's partitions are found through its item, so the caller passes only the namespaces that have been `emptied`.
 */
async function pruneTombstones(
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
    await store.remove(OBSERVED_NAMESPACE, item, 'same');
  });
}
