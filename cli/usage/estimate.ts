import { formatQuantity, type Quantity } from '../../shared/kubernetes/quantity.ts';
import { budgetsAmong } from '../../shared/quota/limits/budget.ts';
import { mustSpecifyMessage } from '../../shared/quota/limits/denial-messages.ts';
import { ALLOCATION_PREFIX } from '../../shared/quota/spec/keys.ts';
import type { Limit } from '../../shared/quota/spec/limits.ts';
import { groupNameOf } from '../../shared/quota/spec/limits.ts';
import { usageAt } from '../../shared/quota/usage/footprint.ts';
import { measure, type ScopedUsage, sumByScope, totalUsage } from '../../shared/quota/usage/scoped-usage.ts';
import { usageOfCopies } from '../../shared/quota/usage/workloads.ts';
import type { Manifest } from '../manifest-file.ts';
import { missingKeys } from '../missing-keys.ts';
import { autoscaledReplicas } from './autoscalers.ts';
import { type Charge, chargesOf, type Surroundings } from './charges.ts';
import { type Entry, inventoryOf } from './entries.ts';
import type { Quota } from './quota-file.ts';

/** Without a quota a row has no limit, and its key is canonical. */
export type Row = { key: string; used: Quantity; limit?: Quantity };
export type Verdict = {
  /** Absent when no quota was given. */
  quota?: string;
  rows: Row[];
  scoped: { name: string; rows: Row[] }[];
  /** The reasons why the manifests do not fit. */
  problems: string[];
  /** The limits that they may or may not fit. */
  doubts: string[];
};
/** `notCounted` names the objects whose pods are missing from the figures. */
export type Estimate = { verdicts: Verdict[]; notCounted: string[] };
export type Options = Pick<Surroundings, 'nodes' | 'note'> & {
  quotas: readonly Quota[];
  now: number;
  validate?: Surroundings['validate'];
  /** Kinds whose pods the user knows to be left out. */
  ignoredKinds?: readonly string[];
};

function sorted(rows: Row[]): Row[] {
  return rows.sort((a, b) => (a.key < b.key ? -1 : 1));
}

function rowsOf(limits: readonly Limit[], usages: readonly ScopedUsage[]): Row[] {
  return sorted(limits.map((limit) => ({ key: limit.key, limit: limit.hard, used: measure(limit, usages) })));
}

function excesses(what: string, rows: readonly Row[]): string[] {
  return rows.flatMap(({ key, used, limit }) =>
    limit !== undefined && used.nanos > limit.nanos
      ? [`${what}: ${key} comes to ${formatQuantity(used)}, over the limit of ${formatQuantity(limit)}`]
      : [],
  );
}

function omissions(name: string, limits: readonly Limit[], { entry, footprint, unspecified }: Charge): string[] {
  const rows = missingKeys(limits, { footprint, unspecified });
  return rows.length === 0 ? [] : [`${entry.label}: ${mustSpecifyMessage(name, rows)}`];
}

function doubtsAbout({ name, limits, ofUnknownScope }: Quota, usages: readonly ScopedUsage[]): string[] {
  if (ofUnknownScope.length === 0 && limits.every(({ kind }) => kind !== 'resource')) {
    return [`${name}: it has only budgets, so nothing of it can be judged offline`];
  }
  // Whatever its scope is, a limit holds if all the manifests together are within it.
  return ofUnknownScope
    .flatMap((limit) => excesses(`${name}/${groupNameOf(limit)}`, rowsOf([limit], usages)))
    .map((excess) => `${excess}, if all is in its scope. Only the TenantQuota says what is`);
}

function verdictOf(quota: Quota, charges: readonly Charge[], usages: readonly ScopedUsage[]): Verdict {
  const check = (name: string, set: string): { rows: Row[]; problems: string[] } => {
    const limits = quota.limits.filter((limit) => limit.kind === 'resource' && groupNameOf(limit) === set);
    const rows = rowsOf(limits, usages);
    // A budget of cpu or memory hours makes pods state their requests, just as a limit does.
    const stated = set === '' ? [...limits, ...budgetsAmong(quota.limits)] : limits;
    return { rows, problems: [...excesses(name, rows), ...charges.flatMap((each) => omissions(name, stated, each))] };
  };
  const main = check(quota.name, '');
  const scoped = quota.sets.map((name) => ({ name, ...check(`${quota.name}/${name}`, name) }));
  const allocations = quota.limits.filter(({ kind }) => kind === 'allocation');
  return {
    quota: quota.name,
    rows: main.rows,
    scoped,
    problems: [
      ...main.problems,
      ...scoped.flatMap(({ problems }) => problems),
      ...excesses(`${quota.name}, allocated by ResourceQuotas`, rowsOf(allocations, usages)),
    ],
    doubts: doubtsAbout(quota, usages),
  };
}

/** What the manifests would be charged in a tenant that has nothing else. */
export function estimate(manifests: readonly Manifest[], options: Options): Estimate {
  const { quotas, nodes, now, note, validate = 'strict', ignoredKinds = [] } = options;
  const notCounted: string[] = [];
  const leftOut = ({ manifest, label }: Entry, why: string): void => {
    const isIgnored = ignoredKinds.some((kind) => kind.toLowerCase() === manifest.kind.toLowerCase());
    if (isIgnored) note(`${label}: its pods are not counted`);
    else notCounted.push(`${label}: ${why}`);
  };
  const inventory = inventoryOf(manifests, note);
  const surroundings = { inventory, autoscaled: autoscaledReplicas(inventory, note), nodes, validate, note, leftOut };
  const charges = inventory.entries.flatMap((entry) => chargesOf(entry, surroundings));
  const usages = sumByScope(
    charges.map(({ footprint, copies }) => {
      // A pod that waits for room must fit like any other in order to start.
      const { gated: _, ...traits } = footprint.traits;
      return usageOfCopies({ traits, usage: usageAt(footprint, now) }, copies);
    }),
  );
  if (quotas.length > 0) return { verdicts: quotas.map((quota) => verdictOf(quota, charges, usages)), notCounted };
  const rows = [...totalUsage(usages)].flatMap(([key, used]) =>
    key.startsWith(ALLOCATION_PREFIX) ? [] : { key, used },
  );
  return { verdicts: [{ rows: sorted(rows), scoped: [], problems: [], doubts: [] }], notCounted };
}

/** True only when nothing that a quota limits is over, unknown or left out. */
export function fits({ verdicts, notCounted }: Estimate): boolean {
  return verdicts.every(
    ({ quota, problems, doubts }) => quota === undefined || problems.length + doubts.length + notCounted.length === 0,
  );
}
