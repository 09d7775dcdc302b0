// Takes a new or edited quota to Ready.
//
// 1. Store the selector, so that events recount the quota's namespaces.
// 2. If the quota is already in force, count from the cluster whatever is newly limited or selected.
// 3. Store the limits, mode and fleet with the quota's generation, which defeats a slow worker even if the edit is undone.
// 4. Leave the old ledger, if the fleet changed. Two ledgers never admit for one quota.
// 5. Publish the ledger under a new generation, closed. The next settle opens it at the sum of holds and subtotals.
// 6. Install the webhook, and combine it with those of the quotas that share its namespaces.
// 7. If more is now covered, wait for the API servers, then count and publish again. That charges whatever came in
//    without a hold.

import { isDeepStrictEqual } from 'node:util';
import { AUDIT_STATE } from '../accounting/audit-state.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import { HEARTBEAT } from '../accounting/heartbeat.ts';
import { bumpQuotaListVersion } from '../accounting/quota-list.ts';
import { scheduleReconcile } from '../accounting/tasks.ts';
import { FORMER_MEMBER } from '../ledger/former-member.ts';
import { fleetLedger, memberIdOf } from '../ledger/ids.ts';
import { LEDGER } from '../ledger/ledger.ts';
import {
  type AppliedRecord,
  type AppliedSpec,
  countedLimitsOf,
  QUOTA_RECORD,
  type QuotaRecord,
  type Terms,
} from '../ledger/quota-record.ts';
import { settle } from '../ledger/settle.ts';
import { isForLaterPeriods } from '../limits/budget.ts';
import { resourcesToCount } from '../limits/resource.ts';
import { METERED_CLUSTER } from '../meter/clusters.ts';
import { endedTimeline } from '../meter/quota-facts.ts';
import { prepareTotals } from '../meter/totals.ts';
import { appliesTo, identityOf, type Limit, lowestLimits, sameLimits } from '../spec/limits.ts';
import { failsClosed, hasMirrors, isSwitchedOff, type Quota } from '../spec/quota.ts';
import { liveGrants, withGrants } from '../spec/quota-grant.ts';
import type { FailurePolicy } from '../spec/webhook.ts';
import { CONFLICT, compareAndSwap, orFail } from '../table/compare-and-swap.ts';
import { ancestorTermsOf, chargedLevels, type Level, readAncestry } from './ancestry.ts';
import { type Count, type Counted, count, probe } from './count.ts';
import {
  copyHolds,
  joiningDescendants,
  listDescendants,
  sparingFreed,
  surveyDescendants,
  withJoinsCounted,
} from './descendants.ts';
import type { Enrolment } from './enrolment.ts';
import { joinAncestors, noteAncestors } from './lineage.ts';
import type { Published } from './publish.ts';
import type { Publisher } from './publisher.ts';
import { leave, QuotaChangedError, updateRecord } from './update-record.ts';

/** What a quota's webhook must cover: its own limits, and those of its fleet and of the `ancestors` that it charges. */
export type Wanted = {
  quota: Quota;
  limits: readonly Limit[];
  failurePolicy: FailurePolicy;
  ancestors: readonly string[];
};

/** The cluster's side of enforcement. */
export type Webhooks = {
  /**
   * Has the API server ask about these limits, and returns a revision that changes whenever it may have failed to.
   * `undefined` means that the quota is not to have a webhook. `previous` is the revision that was last counted under.
   * Throws `QuotaChangedError` when the quota has changed meanwhile.
   */
  install(context: ClusterContext, wanted: Wanted, previous: string | undefined): Promise<string | undefined>;
  /** Takes a quota that no longer exists out of every webhook. */
  remove(context: ClusterContext, name: string): Promise<void>;
  /** Gives the quotas that share a namespace one webhook call. It only saves work, and does not throw. */
  combine(context: ClusterContext): Promise<void>;
  /** How long API servers are given to load a webhook. */
  loadMs: number;
};

/** What enrolment works with, besides the table and the cluster. */
export type Enroller = {
  webhooks: Webhooks;
  publisher: Publisher;
  logFault(message: string, fault: unknown, fields: { quota: string }): void;
};

/**
 * A quota record and its TenantQuota, read in that order. The quota is then at least as new as the record, so a
 * conditional write of the record cannot bring back an older spec.
 */
export type QuotaSnapshot = {
  record: QuotaRecord | undefined;
  quota: Quota | undefined;
  /** Kinds that a relist could not read. */
  unreadable?: readonly string[];
};

async function withdraw(context: ClusterContext, publisher: Publisher, record: QuotaRecord): Promise<void> {
  const { applied } = record;
  // What ran in a cluster that has been rebuilt is metered until that was last audited.
  const lastSeen = record.cluster === context.cluster.id ? undefined : await context.store.get(AUDIT_STATE, record);
  const end = Math.min(context.now(), lastSeen?.relistedAt ?? context.now());
  const leaving = [...new Set([...record.leaving, ...(applied ? [applied.ledger] : [])])];
  // The record is changed only if it still has a spec. Otherwise two workers would keep defeating each other's writes.
  const ended = /* rule: withdraw-once */ applied
    ? await updateRecord(context, { ...record, applied: undefined }, { leaving, timeline: endedTimeline(record, end) })
    : record;
  const left = await leave(context, publisher, ended);
  const { clusterName, cluster, member, quota, timeline } = left;
  await context.store.put(FORMER_MEMBER, { clusterName, cluster, member, quota, timeline, at: context.now() });
  if (!(await context.store.remove(QUOTA_RECORD, left, { version: left.version }))) throw new QuotaChangedError();
  await bumpQuotaListVersion(context, record.clusterName);
  const relatives = [...(record.lineage?.ancestors ?? []), ...(record.descendants ?? [])];
  await scheduleReconcile(
    context,
    relatives.map(({ quota }) => ({ clusterName, quota })),
  );
}

/** Stores the selector, from which point events recount the quota's namespaces. */
async function register(context: ClusterContext, old: QuotaRecord | undefined, quota: Quota): Promise<QuotaRecord> {
  const { store, cluster } = context;
  if (old !== undefined) {
    // The selector is compared as it would be stored, without the fields that are `undefined`.
    const same = isDeepStrictEqual(old.selector, JSON.parse(JSON.stringify(quota.selector)));
    return same
      ? old
      : updateRecord(context, old, { selector: quota.selector, /* rule: new-selector-counted */ counted: [] });
  }
  const record: QuotaRecord = {
    clusterName: cluster.name,
    quota: quota.name,
    version: context.random(),
    member: memberIdOf(cluster.id, quota.uid),
    cluster: cluster.id,
    selector: quota.selector,
    counted: [],
    leaving: [],
  };
  await store.put(METERED_CLUSTER, { clusterName: cluster.name }, { version: undefined });
  if (!(await store.put(QUOTA_RECORD, record, { version: undefined }))) throw new QuotaChangedError();
  return record;
}

/** A cluster that an operator removed from its fleet is counted afresh once it is heard from again. */
async function rejoinIfRemoved(context: ClusterContext, record: QuotaRecord): Promise<QuotaRecord> {
  if (record.removed === undefined) return record;
  const heartbeat = await context.store.get(HEARTBEAT, record);
  const returned = heartbeat !== undefined && heartbeat.sentAt > record.removed.at;
  return returned ? updateRecord(context, record, { removed: undefined, counted: [] }) : record;
}

function sameSpec(old: AppliedSpec | undefined, applied: AppliedSpec): boolean {
  return (
    old?.ledger === applied.ledger &&
    // rule: record-revision
    old.revision === applied.revision &&
    old.mode === applied.mode &&
    old.off === applied.off &&
    old.mirrored === applied.mirrored &&
    isDeepStrictEqual(old.uncounted, applied.uncounted) &&
    sameLimits(old.fleetLimits ?? [], applied.fleetLimits ?? []) &&
    sameLimits(old.limits, applied.limits)
  );
}

/** The scoped limits and budgets among a fleet's that are not among a quota's own. */
function othersAmong(fleet: readonly Limit[], own: readonly Limit[]): Limit[] {
  const known = new Set(own.map(identityOf));
  return fleet
    .filter((limit) => !isForLaterPeriods(limit))
    .filter(
      (limit) =>
        (limit.kind === 'budget' || (limit.kind === 'resource' && limit.scope)) && !known.has(identityOf(limit)),
    );
}

type Applied<Stored> = Pick<Counted<Stored>, 'record' | 'unlistable'>;

/** Counts the kinds that the limits newly need, and only then stores the limits in the record. */
async function applySpec(
  context: ClusterContext,
  record: QuotaRecord,
  quota: Quota,
  above: readonly Level[],
  unreadable: readonly string[],
): Promise<Applied<AppliedRecord>> {
  const ledger = quota.fleet === undefined ? record.member : fleetLedger(quota.fleet);
  const fleet = quota.fleet === undefined ? undefined : await context.store.get(LEDGER, { id: ledger });
  // The fleet's other limits are counted too, even those that do not bind this quota, because `used` covers the fleet.
  const shared = [fleet, ...above.map((level) => level.ledger)].flatMap((each) => each?.counters ?? []);
  const needed = resourcesToCount([...quota.limits, ...shared.map(({ limit }) => limit)]);
  const missing = needed.filter((resource) => !record.counted.includes(resource) || unreadable.includes(resource));

  const store = async ({ record, unlistable }: Applied<QuotaRecord>): Promise<Applied<AppliedRecord>> => {
    const counted = needed.filter((resource) => !unlistable.has(resource));
    const { mode, generation: revision, grants = [] } = quota;
    const limits =
      grants.length === 0 ? quota.limits : withGrants(quota.limits, liveGrants(quota.limits, grants, context.now()));
    const uncounted = [...unlistable.keys()].sort();
    const applied: AppliedSpec = {
      ledger,
      mode,
      limits,
      revision,
      uncounted,
      ...(isSwitchedOff(quota) && { off: true }),
      ...(hasMirrors(quota) && { mirrored: true }),
      ...(quota.object.spec.weight > 1 && { weight: quota.object.spec.weight }),
      ...(quota.object.spec.contact && { contact: quota.object.spec.contact }),
    };
    const fleetLimits = othersAmong(fleet?.counters.map(({ limit }) => limit) ?? [], limits);
    if (fleetLimits.length > 0) applied.fleetLimits = fleetLimits;
    if (sameSpec(record.applied, applied) && isDeepStrictEqual(record.counted, counted)) {
      return { record: { ...record, applied }, unlistable };
    }
    // Two ledgers must never both admit requests for one quota, so it leaves the old one before the new one lists it.
    const from = record.applied?.ledger ?? ledger;
    const move =
      from === ledger
        ? {}
        : { /* rule: leave-old-ledger */ leaving: [...new Set([...record.leaving, from])], removed: undefined };
    // What was just counted is charged in full only by a new generation, even if the webhook stays as it is.
    const undisturbed = from === ledger && counted.every((resource) => record.counted.includes(resource));
    const enforcing = undisturbed ? record.enforcing : undefined;
    const updated = await updateRecord(context, { ...record, applied }, { counted, enforcing, ...move });
    // The event path takes the quota's ledger from its cached list, which this keeps current.
    await bumpQuotaListVersion(context, record.clusterName);
    return { record: updated, unlistable };
  };

  // This comes before any count. An event handled from here on finds the quota, and a count finds what came earlier.
  if (record.counted.length === 0) await bumpQuotaListVersion(context, record.clusterName);
  const unlistable = await probe(context, missing);
  // A new quota admits nothing yet, so it is counted only once, after its webhook is installed.
  const isNew = record.applied === undefined && !isSwitchedOff(quota);
  const nothingToCount = unlistable.size === missing.length && (missing.length === 0 || record.counted.length > 0);
  if (isNew || nothingToCount) return store({ record, unlistable });
  return count(context, record, { purpose: { resources: missing } }, store);
}

/**
 * Counts what got in without a hold in this ledger. With new `terms` that can be any object of the quota, and otherwise
 * those of the descendants that are joining (T4). A settle alone would charge them only at a moment with no holds, so
 * this starts a new generation.
 */
async function countAndReopen(
  context: ClusterContext,
  { publisher, logFault }: Enroller,
  enrolment: Enrolment,
  terms: Terms | undefined,
): Promise<Enrolment> {
  const { record: start, unlistable } = enrolment;
  const joining = joiningDescendants(start);
  if (terms === undefined && joining.length === 0) return enrolment;
  // The worker that changed this record may have died before it told the event path.
  // rule: count-renews-lists
  await bumpQuotaListVersion(context, start.clusterName);
  const what: Count = {
    purpose: {
      // rule: count-behind-webhook
      resources: start.counted,
      ...(terms && { terms }),
      ...(joining.length > 0 && { joins: true }),
    },
    prepare: (labels) => copyHolds(context, start, labels),
    ...(terms === undefined && {
      // rule: usage-carried
      only: joining,
      // One descendant that cannot be counted must not keep the others from joining.
      onFault: (fault) => logFault('A quota below this one was not counted', fault, { quota: start.quota }),
    }),
  };
  return count(context, start, what, async ({ record, unlistable: failures, missed }) => {
    const descendants = withJoinsCounted(record, missed);
    const hasJoined = !isDeepStrictEqual(descendants, record.descendants);
    if (terms === undefined && !hasJoined && record.counting === undefined) return enrolment;
    const always = /* rule: reopen-after-count */ terms !== undefined || /* rule: parent-reopens */ hasJoined;
    const { members, figures } = await publisher(context, { ledger: record.applied.ledger, quota: record, always });
    if (terms === undefined)
      return { ...enrolment, members, figures, record: await updateRecord(context, record, { descendants }) };
    const enforcing =
      /* rule: enforcing-once-counted */ failures.size === 0 ? { id: context.random(), terms } : undefined;
    return {
      ...enrolment,
      record: await updateRecord(context, record, { enforcing, descendants }),
      members,
      unlistable: new Map([...unlistable, /* rule: missed-kinds-reported */ ...failures]),
      figures,
    };
  });
}

/** Installs the webhook, which is asked about all that the quota's fleet and its parents limit. */
async function install(
  context: ClusterContext,
  webhooks: Webhooks,
  { quota, record }: Enrolment,
  limits: readonly Limit[],
  above: readonly Level[],
): Promise<string | undefined> {
  // rule: webhook-covers-parents
  const charged = chargedLevels(above);
  const covered = lowestLimits([
    ...[...quota.limits, ...limits].filter((limit) => appliesTo(quota.mode, limit)),
    ...charged.flatMap((level) =>
      level.ledger.counters.flatMap(({ limit }) => (appliesTo(level.quota.mode, limit) ? limit : [])),
    ),
  ]);
  const failurePolicy = [quota, ...charged.map((level) => level.quota)].some(failsClosed) ? 'Fail' : 'Ignore';
  const ancestors = charged.map((level) => level.quota.name);
  const wanted = {
    quota: await sparingFreed(context, quota, record),
    limits: covered,
    failurePolicy,
    ancestors,
  } as const;
  return webhooks.install(context, wanted, record.enforcing?.terms.webhook);
}

/** Installs the webhook, and counts whatever it, or that of a descendant, has newly come to cover. */
async function enforce(
  context: ClusterContext,
  enroller: Enroller,
  enrolment: Enrolment,
  { limits, limitSetId }: Pick<Published, 'limits' | 'limitSetId'>,
  above: readonly Level[],
): Promise<Enrolment> {
  const { record } = enrolment;
  const webhook = await install(context, enroller.webhooks, enrolment, limits, above);
  if (webhook === undefined) {
    const off = record.enforcing ? await updateRecord(context, record, { enforcing: undefined }) : record;
    return countAndReopen(context, enroller, { ...enrolment, record: off }, undefined);
  }
  const terms: Terms = {
    webhook,
    limitSetId,
    ...(above.length > 0 && { lineage: record.lineage?.id }),
    ancestors: above.map(ancestorTermsOf),
  };
  if (isDeepStrictEqual(terms, record.enforcing?.terms)) return countAndReopen(context, enroller, enrolment, undefined);
  // rule: wait-for-webhook
  await context.sleep(enroller.webhooks.loadMs);
  return countAndReopen(context, enroller, enrolment, terms);
}

async function advance(
  context: ClusterContext,
  enroller: Enroller,
  { record: stored, quota, unreadable = [] }: QuotaSnapshot,
): Promise<Enrolment | undefined> {
  const { publisher } = enroller;
  const current = quota !== undefined && stored?.member === memberIdOf(context.cluster.id, quota.uid);
  if (stored !== undefined && !current) await withdraw(context, publisher, stored);
  if (quota === undefined) return undefined;

  // The record is brought up to date first.
  const registered = await rejoinIfRemoved(context, await register(context, current ? stored : undefined, quota));
  const ancestry = await readAncestry(context, quota);
  const { levels, pending } = ancestry;
  const { record: stated, unlistable } = await applySpec(context, registered, quota, levels, unreadable);
  const placed = await noteAncestors(context, await leave(context, publisher, stated), quota, ancestry);
  const record = await listDescendants(context, placed);
  // rule: totals-before-publishing
  await prepareTotals(context, record);

  // The ledger follows the record.
  const published = await publisher(context, { ledger: record.applied.ledger, quota: record });
  const { members, limits } = published;
  // A quota that has been released from its fleet may have left that empty, and still needs figures for its status.
  const figures = published.figures ?? (await settle(context, record.applied.ledger));
  // Another quota of the fleet has added a limit since this one counted, or the fleet has just lost one.
  const isOutdated = !record.removed && othersAmong(record.applied.fleetLimits ?? [], limits).length > 0;
  const uncounted = resourcesToCount(limits).some((kind) => !record.counted.includes(kind) && !unlistable.has(kind));
  if (uncounted || isOutdated || othersAmong(limits, countedLimitsOf(record)).length > 0) throw new QuotaChangedError();

  // The webhook follows the ledger. Keep the old one until the new parent is readable, because it enforces the current
  // parents' limits.
  const enrolment: Enrolment = { quota, record, members, unlistable, figures, treeProblem: ancestry.problem };
  const keepsWebhook = pending && record.lineage && (record.enforcing ?? record.joined) && !isSwitchedOff(quota);
  const enforced = keepsWebhook ? enrolment : await enforce(context, enroller, enrolment, published, levels);
  if (pending) return { ...enforced, awaited: [quota.parent ?? ''] };

  // The other quotas of its tree come last.
  const joined = await joinAncestors(context, publisher, enforced, levels);
  const terms = [{ quota, record, ledger: published }, ...levels].map(ancestorTermsOf);
  const { lagging, answered } = await surveyDescendants(context, joined.record, terms);
  // Descendants that came while a long count was under way have not been listed yet.
  const next = [
    ...(joined.next ?? []),
    ...lagging,
    ...answered,
    ...(record.counting?.purpose.joins ? [quota.name] : []),
  ];
  if (/* rule: children-follow-first */ lagging.length === 0) return { ...joined, next };
  return { ...joined, next, awaited: [...(joined.awaited ?? []), ...lagging], awaitsAncestors: undefined };
}

/**
 * Brings the ledger and the webhook into line with a quota, whether it is new, changed, moved or deleted. Each step is
 * saved in the quota record, so any worker can finish what another began. Writes nothing when all is in place.
 */
export async function enrol(
  context: ClusterContext,
  enroller: Enroller,
  name: string,
  first?: QuotaSnapshot,
): Promise<Enrolment | undefined> {
  const look = async (): Promise<QuotaSnapshot> => {
    const record = await context.store.get(QUOTA_RECORD, { clusterName: context.cluster.name, quota: name });
    const quota = await context.cluster.readQuota(name);
    return { record, quota: quota && { ...quota, grants: await context.cluster.readGrants(name) } };
  };
  return compareAndSwap<Enrolment | undefined>(context, orFail(`The quota ${name}`), async (attempt) => {
    try {
      const snapshot = attempt === 1 && first !== undefined ? first : await look();
      // The webhooks go before the ledger. A review that names a quota with no ledger refuses its neighbours' requests.
      if (snapshot.quota === undefined) await enroller.webhooks.remove(context, name);
      return await advance(context, enroller, snapshot);
    } catch (fault) {
      if (fault instanceof QuotaChangedError) return CONFLICT;
      throw fault;
    }
  });
}
