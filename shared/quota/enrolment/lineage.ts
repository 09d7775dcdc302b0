// A quota's own part in joining the quotas above it, and in leaving others. It goes on admitting meanwhile. The child
// and each ancestor work on their own record and ledger, and tell each other through tasks.
//
// T1. The child names the new ancestors, and keeps the old, so that there is no moment with neither.
// T2. The child publishes its ledger with the ancestors, widens its webhook, and is counted behind it. Otherwise a warm
//     function would charge only the child.
// T3. The ancestor lists the child, so that later events count the child's namespaces for it too.
// T4. The ancestor copies the child's holds, counts its namespaces, and starts a new generation. Otherwise an object
//     that was admitted before T2 and stored after it would be lost.
// T5. Once every ancestor has done T4, the child stops charging those that it has left.
// T6. Those drop the child from their lists, which stops their meters for it. The child is then Ready.
//
// When a parent adds a limit or changes its failure policy, its descendants go through T2 to T5 again.

import { isDeepStrictEqual } from 'node:util';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Context } from '../ledger/context.ts';
import { type AppliedRecord, QUOTA_RECORD, type QuotaRecord } from '../ledger/quota-record.ts';
import { scopesNamedBy } from '../spec/guarantees.ts';
import { failsClosed, isSwitchedOff, type Quota } from '../spec/quota.ts';
import { CONFLICT, compareAndSwap, orFail } from '../table/compare-and-swap.ts';
import { type Ancestry, chargedLevels, type Level } from './ancestry.ts';
import { hasNoRoomFor } from './descendants.ts';
import type { Enrolment, TreeProblem } from './enrolment.ts';
import type { Publisher } from './publisher.ts';
import { updateRecord } from './update-record.ts';

/** Names the new ancestors in the quota's record, and keeps those that it is leaving until it has been counted (T1). */
export async function noteAncestors(
  context: Context,
  record: AppliedRecord,
  quota: Quota,
  { levels, problem, pending }: Ancestry,
): Promise<AppliedRecord> {
  const old = record.lineage;
  if (old === undefined && levels.length === 0) return record;
  const charged = isSwitchedOff(quota) ? 0 : chargedLevels(levels).length;
  const ledgers = [record, ...levels.map((level) => level.record)].map(({ applied }) => applied.ledger);
  const wanted = levels.map((level, index) => ({
    quota: level.quota.name,
    member: level.record.member,
    ...(!failsClosed(level.quota) && { failsOpen: true as const }),
    // rule: branch-names-every-level
    branch: ledgers.slice(0, index + 1).reverse(),
    ...(index >= charged && { off: true as const }),
  }));
  const others = (old?.ancestors ?? []).filter((each) => !wanted.some(({ quota }) => quota === each.quota));
  const former = others.map((each) => ({ ...each, former: true as const }));
  const guaranteed = Object.fromEntries(
    Object.entries(quota.object.spec.guaranteed ?? {}).map(([key, amount]) => [key, String(amount)]),
  );
  const scopes = scopesNamedBy(
    guaranteed,
    levels.flatMap(({ ledger }) => ledger.counters.map(({ limit }) => limit)),
  );
  // While the parents cannot be read, the guarantees stay in the scopes that they had.
  const named = pending ? old?.scopes : scopes.length > 0 ? scopes : undefined;
  // It is compared as it would be stored, without the fields that are `undefined`.
  const place = JSON.parse(
    JSON.stringify({
      selector: record.selector,
      guaranteed,
      scopes: named,
      lends: quota.object.spec.lend || undefined,
      ancestors: [...wanted, ...former],
    }),
  );
  const { id = '', broken: _, ...was } = old ?? {};
  const lineage = {
    id: isDeepStrictEqual(was, place) ? id : context.random(),
    ...place,
    ...((problem || pending) && { broken: true }),
  };
  return isDeepStrictEqual(old, lineage) ? record : updateRecord(context, record, { lineage });
}

/**
 * Only a quota whose record has a list of descendants looks for them. Its first child starts that list, which is the
 * only write that a quota ever makes to another's record.
 */
async function startListOfDescendants(context: Context, ancestor: QuotaRecord): Promise<void> {
  if (ancestor.descendants !== undefined) return;
  const { store } = context;
  await compareAndSwap(context, orFail(`The record of ${ancestor.quota}`), async () => {
    const record = await store.get(QUOTA_RECORD, ancestor);
    if (record === undefined || record.descendants !== undefined) return true;
    const started = { ...record, descendants: [], version: context.random() };
    return (await store.put(QUOTA_RECORD, started, { version: record.version })) || CONFLICT;
  });
}

/** Whether the ancestor counts the quota as it is now. One that has no webhook in force only needs to be listed. */
function isCountedBy({ descendants = [] }: QuotaRecord, { quota, lineage, enforcing }: QuotaRecord): boolean {
  const entry = descendants.find((each) => each.quota === quota);
  if (entry === undefined || entry.lineage !== lineage?.id) return false;
  return enforcing === undefined || (entry.join?.id === enforcing.id && entry.join.counted === true);
}

function parentFull({ quota }: QuotaRecord): TreeProblem {
  const message = `${quota} has as many quotas below it as its record can hold, and does not count this one. Give it another parent.`;
  return { reason: 'ParentFull', message };
}

/** Records that the ancestors have counted the quota, and stops charging those that it has left (T5). */
async function finishJoining(
  context: Context,
  publisher: Publisher,
  enrolment: Enrolment,
  joined: QuotaRecord['joined'],
): Promise<Enrolment> {
  const { record: old } = enrolment;
  const all = old.lineage?.ancestors ?? [];
  // rule: former-parent-lets-go
  const former = all.filter((each) => each.former);
  if (former.length === 0 && old.joined?.id === joined?.id) return enrolment;

  const ancestors = all.filter((each) => !former.includes(each));
  const lineage = old.lineage && ancestors.length > 0 ? { ...old.lineage, ancestors } : undefined;
  const left = [...new Set([...(old.left ?? []), ...former.map(({ quota }) => quota)])];
  const record = await updateRecord(context, old, { lineage, joined, ...(left.length > 0 && { left }) });
  if (former.length === 0) return { ...enrolment, record };
  const { members, figures } = await publisher(context, { ledger: record.applied.ledger, quota: record });
  return { ...enrolment, record, members, figures };
}

/** Asks each ancestor that the quota has left to drop it from its list, and keeps the quota waiting until then (T6). */
async function awaitFormerAncestors(context: Context, enrolment: Enrolment): Promise<Enrolment> {
  const { record: old } = enrolment;
  if (old.left === undefined) return enrolment;
  // The quota may have gone back to one of them.
  const gone = old.left.filter((name) => !old.lineage?.ancestors.some(({ quota }) => quota === name));
  const { clusterName } = old;
  const records = await mapConcurrently(gone, (quota) => context.store.get(QUOTA_RECORD, { clusterName, quota }));
  const listing = gone.filter((_, index) => records[index]?.descendants?.some(({ quota }) => quota === old.quota));
  if (listing.length > 0) return { ...enrolment, awaited: /* rule: ready-once-dropped */ listing, next: listing };
  return { ...enrolment, record: await updateRecord(context, old, { left: undefined }) };
}

/** Asks each ancestor that has yet to count the quota to do so, and finishes the join once none is left. */
export async function joinAncestors(
  context: Context,
  publisher: Publisher,
  enrolment: Enrolment,
  levels: readonly Level[],
): Promise<Enrolment> {
  const { quota, record } = enrolment;
  const ancestors = levels.map((level) => level.record);
  const full = ancestors.filter((each) => hasNoRoomFor(each, record));
  const behind = ancestors.filter((each) => !full.includes(each) && !isCountedBy(each, record));
  for (const ancestor of behind) await startListOfDescendants(context, ancestor);
  const asked = behind.map((each) => each.quota);
  const treeProblem = full[0] ? parentFull(full[0]) : enrolment.treeProblem;

  // rule: counted-before-leaving
  const isDone = isSwitchedOff(quota) || (record.enforcing !== undefined && behind.length === 0);
  if (isDone) {
    const joined = ancestors.length > 0 && full.length === 0 ? record.enforcing : undefined;
    const finished = await awaitFormerAncestors(context, await finishJoining(context, publisher, enrolment, joined));
    return { ...finished, treeProblem, next: [...asked, ...(finished.next ?? [])] };
  }
  // A quota whose place in the tree is unchanged stays Ready while its ancestors count it again.
  // rule: ready-once-counted
  const isNewHere = ancestors.length > 0 && record.joined?.terms.lineage !== record.lineage?.id;
  const awaited = (behind.length > 0 ? behind : ancestors).map((each) => each.quota);
  const waiting = isNewHere && { awaited, awaitsAncestors: true as const };
  return { ...enrolment, treeProblem, next: asked, ...waiting };
}
