// How a quota joins the quotas above it, and leaves others, while it goes on granting. docs/protocol.md gives the
// steps, T1 to T5.

import { isDeepStrictEqual } from 'node:util';
import { mapConcurrently } from '../../../plumbing/concurrency.ts';
import { failsClosed, isSwitchedOff, type Quota } from '../../spec/quota.ts';
import type { ClusterContext, Context } from '../context.ts';
import type { Enrolment } from '../figures.ts';
import type { AppliedRecord, Lineage, QuotaRecord } from '../items.ts';
import { placeOf, readAt } from '../places.ts';
import { publishAndNotify, QuotaChangedError, updateRecord } from '../quota-records.ts';
import { settle } from '../settle.ts';
import { scheduleReconcile } from '../tasks.ts';
import { type Ancestry, chargedLevels, type Level } from './ancestry.ts';
import { adoptDescendants } from './descendants.ts';

/** The record with this lineage. It is written only if that is a change. */
async function storeLineage<Stored extends QuotaRecord>(
  context: Context,
  record: Stored,
  next: Lineage | undefined,
): Promise<Stored> {
  const lineage = next && JSON.parse(JSON.stringify(next));
  return isDeepStrictEqual(record.lineage, lineage) ? record : updateRecord(context, record, { lineage });
}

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
  const wanted = levels.map((level, index) => ({
    quota: level.quota.name,
    member: level.record.member,
    ...(!failsClosed(level.quota) && { failsOpen: true as const }),
    branch: (levels[index - 1]?.record ?? record).applied.ledger,
    ...(index >= charged && { off: true as const }),
  }));
  const others = (old?.ancestors ?? []).filter((each) => !wanted.some(({ quota }) => quota === each.quota));
  const former = others.map((each) => ({ ...each, former: true as const }));
  const guaranteed = Object.fromEntries(
    Object.entries(quota.object.spec.guaranteed ?? {}).map(([key, amount]) => [key, String(amount)]),
  );
  const next = { selector: record.selector, guaranteed, ancestors: [...wanted, ...former] };
  const { id = '', broken: _, ...was } = old ?? {};
  const same = isDeepStrictEqual(was, JSON.parse(JSON.stringify(next)));
  return storeLineage(context, record, {
    id: same ? id : context.random(),
    ...next,
    ...((problem || pending) && { broken: true }),
  });
}

/**
 * Has each ancestor count the quota's namespaces from now on (T2), and returns their records. One that cannot take
 * the quota yet, or at all, changes the ancestry.
 */
export async function joinAncestors(
  context: ClusterContext,
  record: QuotaRecord,
  ancestry: Ancestry,
): Promise<Ancestry> {
  const lists = ({ descendants = [] }: QuotaRecord): boolean =>
    descendants.some(({ quota, lineage }) => quota === record.quota && lineage === record.lineage?.id);
  const levels: Level[] = [];
  for (const level of ancestry.levels) {
    const current = lists(level.record) ? level.record : await adoptDescendants(context, level.record);
    if (current.version !== level.record.version) await scheduleReconcile(context, [current]);
    if (current.member !== level.record.member || current.applied === undefined) throw new QuotaChangedError();
    if (!lists(current)) {
      // The quota's own record may have moved on, and then so has the entry.
      if ((await context.store.get('quota', record))?.version !== record.version) throw new QuotaChangedError();
      const message = `${current.quota} has as many quotas below it as its record can hold, and does not count this one. Give it another parent.`;
      return { levels, problem: { reason: 'ParentFull', message } };
    }
    levels.push({ ...level, record: { ...current, applied: current.applied } });
  }
  return { ...ancestry, levels };
}

/**
 * Returns the work that gives the ancestors a copy of the quota's holds in one namespace (T4). Those were granted
 * before its reviews charged the ancestors, and their objects may be stored after the count.
 */
export async function holdCarrier(
  { store }: Context,
  record: QuotaRecord,
  levels: readonly Level[],
): Promise<(namespace: string) => Promise<void>> {
  const holds = Map.groupBy(
    levels.length === 0 ? [] : /* rule: holds-carried */ await readAt(store, 'hold', placeOf(record)),
    ({ namespace }) => namespace,
  );
  return async (namespace) => {
    // A hold with a branch is that of a quota below, which carries its own.
    const own = holds.get(namespace)?.filter(({ branch }) => branch === undefined) ?? [];
    for (const level of levels) {
      const branch = record.lineage?.ancestors.find(({ member }) => member === level.record.member)?.branch;
      await mapConcurrently(own, (hold) => store.put('hold', { ...hold, ...placeOf(level.record), branch }));
    }
  };
}

/** Stops charging the ancestors that the quota has left, and has them let its namespaces go (T5). */
export async function leaveFormerAncestors(context: Context, enrolment: Enrolment): Promise<Enrolment> {
  const { record } = enrolment;
  const { lineage } = record;
  const former = lineage?.ancestors.filter((each) => each.former) ?? [];
  if (lineage === undefined || former.length === 0) return enrolment;
  const ancestors = lineage.ancestors.filter((each) => !each.former);
  const left = await storeLineage(context, record, ancestors.length === 0 ? undefined : { ...lineage, ancestors });
  await scheduleReconcile(
    context,
    former.map(({ quota }) => ({ clusterName: record.clusterName, quota })),
  );
  const { members } = await publishAndNotify(context, left.applied.ledger, left, false);
  return { ...enrolment, record: left, members, figures: await settle(context, left.applied.ledger) };
}
