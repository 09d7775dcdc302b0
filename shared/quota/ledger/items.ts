import type { LabelSelector } from '../../kubernetes/selector.ts';
import type { Counter } from '../limits/available.ts';
import type { Limit, LimitsSpec } from '../spec/limits.ts';
import type { Footprint } from '../usage/footprint.ts';
import type { ScopedUsage } from '../usage/scoped-usage.ts';
import type { PendingRequest } from './settlement.ts';

// Everything the table holds. A field named `cluster` is a cluster's id, which changes when the cluster is rebuilt;
// `clusterName` is its name in the config. Versions are random, so one that was read never comes back.

export type Enforcement = { mode: LimitsSpec['mode']; uncounted: readonly string[]; off?: true };

/**
 * A quota above this one. `branch` is the ledger of the child through which this one is below it, and is how that
 * quota's guarantees, holds and subtotals name the child.
 */
export type Ancestor = {
  quota: string;
  branch: string;
  /** Its mode or its failure policy admits a request that it cannot check. */
  failsOpen?: true;
};

/** A quota's place in its tree. `id` changes with any other part, so an edit that is undone is still a change. */
export type Lineage = {
  id: string;
  selector: LabelSelector;
  guaranteed: Readonly<Record<string, string>>;
  /** Nearest first. One that is `off` counts the quota's usage and is not charged. One that is `former` is being left. */
  ancestors: readonly (Ancestor & { member: string; off?: true; former?: true })[];
  /** The quota's spec asks for other ancestors than these. */
  broken?: true;
};

/** A quota below this one, whose namespaces this one counts too. Only a child has `guaranteed`. */
export type Descendant = {
  quota: string;
  lineage: string;
  selector: LabelSelector;
  branch: string;
  guaranteed?: Lineage['guaranteed'];
  /** An off switch frees it from this quota. */
  freed?: true;
  /**
   * Present once the descendant's reviews charge this quota. `id` is that of its `enforcing`, and `member` says where
   * its holds are. It is `counted` once this quota has charged all that the descendant admitted before then.
   */
  join?: { id: string; member: string; counted?: true };
};

/** What a quota's descendants depend on. When any of it changes, they must widen their webhooks and be counted again. */
export type AncestorTerms = { member: string; limitSetId: string; failsClosed: boolean; off: boolean };

/** What a quota's reviews cover. When any of it changes, objects may have got in without a hold. */
export type Terms = {
  /** The revision of its webhook. */
  webhook: string;
  limitSetId: string;
  /** The id of its lineage, if it has ancestors. */
  lineage?: string;
  /** Nearest first. */
  ancestors: readonly AncestorTerms[];
};

/** The terms under which a quota was counted in full. Each such count has an `id` of its own. */
export type Enforcing = { id: string; terms: Terms };

/** What a count is for. With neither `terms` nor `joins`, it is for kinds or namespaces that the spec has added. */
export type CountPurpose = { resources: readonly string[]; terms?: Terms; joins?: true };

/** A quota of one cluster, as a ledger lists it. Its holds and subtotals are stored under `id`. */
export type Member = Enforcement & {
  id: string;
  cluster: string;
  clusterName: string;
  quota: string;
  revision: number;
  /** The quotas that its reviews also charge, nearest first. */
  ancestors?: readonly Ancestor[];
  hasChildren?: true;
  mirrored?: true;
};

export type Ledger = {
  id: string;
  /** Changes with the members and the limits. A charge is conditional on it. */
  generation: string;
  /**
   * Changes when a limit is added. Until then a request that grew only that resource left no hold, so each member must
   * count again.
   */
  limitSetId: string;
  version: string;
  /** False from a change of generation until a settle has filled the counters. A closed ledger admits nothing. */
  open: boolean;
  members: readonly Member[];
  counters: readonly Counter[];
  /** At least the number of holds that were admitted and have not been deleted yet. */
  holds: bigint;
  /** About when the oldest hold was written. It only spares reads, so it may be missing or too early. */
  heldSince?: number;
  /** In a ledger with budgets, the time of its last settle. Their counters are for the periods of that time. */
  asOf?: number;
  /** An upgrade has yet to bring some holds and subtotals to where a settle reads them. It can only be charged. */
  frozen?: true;
  /** Not stored. A budget's period has ended since then, so the ledger must be settled before it decides anything. */
  outdated?: true;
};

/**
 * The part of a quota's spec that its ledger follows. `revision` is the quota's `metadata.generation`. Because of it,
 * an edit that is undone still rewrites the record and the ledger, so the write of a slow worker that saw only the edit
 * fails.
 */
export type AppliedSpec = Enforcement & {
  /** The scoped limits and budgets that only other quotas of its fleet state, for which it must count too. */
  fleetLimits?: readonly Limit[];
  ledger: string;
  limits: readonly Limit[];
  revision: number;
  mirrored?: true;
};

/** The ledger's record of a TenantQuota, and how far its enrolment has come. */
export type QuotaRecord = {
  clusterName: string;
  quota: string;
  version: string;
  member: string;
  cluster: string;
  selector: LabelSelector;
  /** The kinds that have been listed and recounted under this selector. */
  counted: readonly string[];
  /** Absent until the quota has first been counted, and again once it is deleted. */
  applied?: AppliedSpec;
  /** Ledgers that may still list this quota. It joins no other until they do not. */
  leaving: readonly string[];
  /** Absent while the quota has no webhook, or has yet to be counted behind it. */
  enforcing?: Enforcing;
  /** The last `enforcing` that all its ancestors have counted. */
  joined?: Enforcing;
  /** Set while an operator has taken the quota's cluster out of its fleet. */
  released?: { by: string; at: number };
  /** The format that its other items may still be in. Only upgrade/ sees a record that has this. */
  upgradingFrom?: number;
  lineage?: Lineage;
  /** Absent until the quota has first had a child. */
  descendants?: readonly Descendant[];
  /** How far a count has come: what it is for, and the last namespace, by name, that it has finished. */
  counting?: { purpose: CountPurpose; after: string };
};

/** The record of a quota whose limits are known to the ledger. */
export type AppliedRecord = QuotaRecord & { applied: AppliedSpec };

/** Room that was granted to a request whose object has not been seen yet. */
export type Hold = PendingRequest & {
  cluster: string;
  token: string;
  uid: string;
  at: number;
  /** Tags of the user who asked and of the request's source, by which their later requests are paced. */
  user?: string;
  source?: string;
  /** Another request, or an object, had its name. */
  contested?: true;
  /** In a parent's ledger, the child that the request came through. */
  branch?: string;
};

/** An object as last seen. Without a footprint it is a tombstone. */
export type ObservedObject = {
  cluster: string;
  namespace: string;
  uid: string;
  resource: string;
  name?: string;
  rv: bigint;
  usageVersion: number;
  footprint?: Footprint;
  /** On a tombstone: what a pod was when it was deleted, if it was gated or bound. */
  last?: Footprint;
  /** Only on a pod that may have a run. */
  version?: string;
  at: number;
};

/** A gated pod that Bursar may release. Pods of one `shape` have the same priority, and ask for the same. */
export type Waiter = {
  cluster: string;
  namespace: string;
  shape: string;
  since: number;
  uid: string;
  name: string;
  priority: number;
  deadline?: number;
  /** What it is charged while it waits. */
  gated: ScopedUsage;
  /** Something other than a quota refused its release, which is not tried again before `until`. */
  refused?: { until: number; message: string };
};

/** A namespace as last seen. Without labels it is a tombstone. */
export type ObservedNamespace = {
  cluster: string;
  namespace: string;
  rv: bigint;
  labels?: Readonly<Record<string, string>>;
  at: number;
};

/** A node as last seen. */
export type ObservedNode = { cluster: string; name: string; rv: bigint; labels: Readonly<Record<string, string>> };

/**
 * How the rate of spending changes within the quarter of an hour from `at`: by `rate` in all, in thousandths, with
 * `moment` the sum of each change times its milliseconds after `at`. What is spent by any later time follows from that.
 */
export type Flow = { series: string; at: number; rate: bigint; moment: bigint };

/** A namespace that a quota has stopped counting, whose last minutes there have yet to be recorded. */
export type Departure = Pick<Subtotal, 'member' | 'namespace' | 'branch'> & {
  since: number;
  until: number;
  flows: readonly Flow[];
};

/** What some pods used, in thousandths times seconds for each key. They are alike in all the other fields. */
export type MeterEntry = {
  /** The start of a stretch of time that lies within one day, in every time zone that the quota's budgets use. */
  from: number;
  /** That day, in the zone of the quota's first budget, or in UTC. */
  day: string;
  namespace: string;
  /** The entries of `scoped` that the pods count against, and those of them that are node classes. */
  scoped: readonly string[];
  classes: readonly string[];
  /** The namespace belongs to a child, which has records of its own. */
  ofChild?: true;
  amounts: ReadonlyMap<string, bigint>;
};

// These three are kept under the names of the cluster and the quota, and so outlive both.

/** What a quota's pods used on one day in UTC, until `recordedUntil`. */
export type MeterDay = {
  clusterName: string;
  quota: string;
  date: string;
  version: string;
  recordedUntil: number;
  entries: readonly MeterEntry[];
};

/** Says that a quota has been metered, and how far. */
export type Meter = { clusterName: string; quota: string; recordedUntil: number };

/** What a quota's records come to for each series, in the period that starts at `start`. `account` may be a fleet. */
export type BudgetTotal = Meter & { account: string; totals: ReadonlyMap<string, { start: number; amount: bigint }> };

/** What one namespace uses. There is one for each namespace that a quota selects. */
export type Subtotal = {
  cluster: string;
  member: string;
  namespace: string;
  version: string;
  /** When the quota began to count the namespace, and so to meter it. */
  since?: number;
  /** The sums were carried over by an upgrade. They count objects of these kinds, which may not be stored yet. */
  unlisted?: readonly string[];
  /** Only for a quota with budgets: which series it follows, and their flows for each part. */
  spending?: { series: string; parts: ReadonlyMap<string, readonly Flow[]> };
  /** In a parent's ledger, the child that the namespace belongs to. */
  branch?: string;
  /**
   * A large namespace has one sum for each prefix of its objects' name tags. A small one has a single sum under the
   * empty string, and so has one that was narrowed to the limits.
   */
  parts: ReadonlyMap<string, readonly ScopedUsage[]>;
};

/** Work for a later heartbeat. Scheduling the same work twice leaves one item. */
export type TaskSpec =
  /** With `refresh` the quota's figures are shown, and it is not enrolled again. */
  | { kind: 'quota'; quota: string; refresh?: true }
  /** Without `prefixes`, the whole namespace is recounted. */
  | { kind: 'grace'; quota: string; namespace: string; prefixes: readonly string[]; expiresAt: number }
  /** A review has met late holds, which are to be checked out of turn. */
  | { kind: 'holds'; quota: string }
  | { kind: 'ledger'; ledger: string };
export type Task = { clusterName: string; work: TaskSpec; dueAt: number; version: string; attempts?: number };

/** What a quota in Warn mode would have denied in one namespace. */
export type Warning = {
  cluster: string;
  member: string;
  namespace: string;
  count: number;
  message: string;
  at: number;
};

/** The cluster lacked the object of a source's hold from the time `until`, so that hold and those before it were in vain. */
export type MissingObjects = { member: string; namespace: string; user: string; source: string; until: number };

/** A workload whose pod was denied or paused, kept so that it can be woken. `uid`, `kind` and `name` are the workload's. */
export type Refusal = {
  member: string;
  namespace: string;
  uid: string;
  kind: string;
  name: string;
  version: string;
  /** What one pod asks of each limit, as a quantity by the limit's label. */
  requested: Readonly<Record<string, string>>;
  /** The labels of the limits that denied it. A workload that was only paused has none. */
  shortOf: readonly string[];
  /** The first refusal, and the latest that was noted. */
  since: number;
  at: number;
  /** The latest wake, and how many in a row found the workload missing this many pods. */
  woken?: { at: number; times: number; missing: number };
};

/** Tells the heartbeat that a quota has refusals, and about how many. */
export type BlockedQuota = {
  clusterName: string;
  quota: string;
  member: string;
  version: string;
  refusals: number;
  changedAt: number;
  checkedAt: number;
};

/** What one of a quota's mirrors is known to offer. Admission waits for it, and the loops go by it instead of a list. */
export type MirrorRecord = {
  member: string;
  namespace: string;
  name: string;
  version: string;
  /** The limits in force, in thousandths, by the tag of each limit. */
  limits: ReadonlyMap<string, bigint>;
  at: number;
  /** Why the last attempt to write the mirror failed. */
  failure?: string;
};

/** Which views of a quota with many namespaces are still to be written. */
export type ViewIndex = {
  member: string;
  version: string;
  turnAt: number;
  /** Tags of the namespaces' names, and of what all views have in common. */
  namespaces: string;
  status: string;
  /** For each namespace in the order of their names, a letter for its view's state and a short tag of its usage. */
  states: string;
  usage: string;
  /** For each state, the namespace at which its last turn ended. */
  cursors: Readonly<Record<string, string>>;
  /** Some namespaces that have left, whose views could not be deleted. */
  unremoved: readonly string[];
  /** Why the first of the views that failed did so. */
  cause?: string;
};

/** Events up to `rv` have been sent, with none missing after `since`. */
export type Position = { rv: bigint; since: bigint };
export type Checkpoint = { cluster: string; version: string; positions: ReadonlyMap<string, Position> };

/** The newest heartbeat that came through. `unwatched` names the kinds whose watch was failing. */
export type Heartbeat = { clusterName: string; sentAt: number; unwatched: readonly string[] };

/** Changes when a quota comes, goes or gets another selector, so that the list of quotas can be cached. */
export type QuotaListVersion = { clusterName: string; version: string };

/** What the audit remembers of a cluster. */
export type AuditState = {
  clusterName: string;
  cluster: string;
  version: string;
  relistedAt: number;
  /** For each kind, the last watch restart that a relist has covered. */
  covered: ReadonlyMap<string, bigint>;
  /** Earlier clusters of this name, whose items are still to be deleted. */
  former: readonly { cluster: string; at: number }[];
};

/** A lasting note that an operator released a cluster from a fleet. `freed` is for people to read. */
export type Release = { ledger: string; clusterName: string; by: string; at: number; freed: string };

/** Says that one run of a job is under way in a cluster. `version` names the run, and stays the same as it renews. */
export type Lease = { clusterName: string; job: string; version: string; expiresAt: number };

/** What DescribeCluster last told the audit, for functions that start too often to ask EKS themselves. */
export type SavedEndpoint = { clusterName: string; server: string; caData: string };

/** A quota that has been deleted, whose partitions a relist is still to empty. */
export type FormerMember = { clusterName: string; cluster: string; member: string; at: number };

/** What each member of a fleet used when its ledger was given the version `settled`. */
export type FleetSummary = { ledger: string; settled: string; usage: ReadonlyMap<string, readonly ScopedUsage[]> };

export type Items = {
  ledger: Ledger;
  quota: QuotaRecord;
  hold: Hold;
  object: ObservedObject;
  /** Tombstones are kept apart, so that no recount reads them. */
  tombstone: ObservedObject;
  namespace: ObservedNamespace;
  node: ObservedNode;
  subtotal: Subtotal;
  task: Task;
  warning: Warning;
  checkpoint: Checkpoint;
  heartbeat: Heartbeat;
  quotaListVersion: QuotaListVersion;
  auditState: AuditState;
  release: Release;
  lease: Lease;
  endpoint: SavedEndpoint;
  formerMember: FormerMember;
  fleetSummary: FleetSummary;
  waiter: Waiter;
  departure: Departure;
  meterDay: MeterDay;
  meter: Meter;
  budgetTotal: BudgetTotal;
  refusal: Refusal;
  blockedQuota: BlockedQuota;
  mirror: MirrorRecord;
  viewIndex: ViewIndex;
  missingObjects: MissingObjects;
};
export type Kind = keyof Items;

/** Above any real `rv`. A tombstone that carries it marks one of Bursar's mirrors, and no event can undo it. */
export const MIRROR_RV = 10n ** 30n;
