import { formatQuantity, parseLimit, type Quantity, toMilli } from '../../kubernetes/quantity.ts';
import type { LabelSelector } from '../../kubernetes/selector.ts';
import { type BudgetTerms, DOLLARS, formatSpending, toSpending } from './budgets.ts';
import { ALLOCATION_PREFIX, canonicalKey, resourceOfKey } from './keys.ts';
import { isInClass, type NodeClass, nodeClassOf } from './node-classes.ts';
import type { Calendar, Window } from './periods.ts';
import { matchesScopes, requirementsOf, type Scoped, type ScopeRequirement, type Traits } from './scopes.ts';
import { lowerOf, type Step } from './steps.ts';

export const ROLES = ['waiting', 'guarantee', 'shared', 'budget'] as const;

/** One limited resource. The ledger keeps one counter for each. */
export type Limit = {
  /** The name of the `scoped` entry, or empty for `hard`. */
  set: string;
  scopes: readonly ScopeRequirement[];
  /** The limit is on the sum of the tenant's native ResourceQuotas, not on usage. */
  allocation: boolean;
  /** False for a limit that only quotas in Warn mode state. */
  enforced: boolean;
  /**
   * Marks a limit that Bursar derives. `waiting` is `maxWaiting`. A `guarantee` is a child's, and its `set` is that
   * child's branch. `shared` is what a limit leaves once all its guarantees are taken off. A `budget` has its name
   * as its `set`.
   */
  role?: (typeof ROLES)[number];
  nodeClass?: NodeClass;
  budget?: BudgetTerms;
  /** A budget's current period. Only a ledger that has been read at some time has it. */
  window?: Window;
  /** As the quota spells it. */
  key: string;
  hard: Quantity;
  /** Present while a grant raises it, or is going to. */
  steps?: readonly Step[];
};

type Hard = Readonly<Record<string, string | number>>;
type BudgetSpec = Calendar &
  Pick<BudgetTerms, 'enforcement' | 'scoped'> & {
    name: string;
    dollars?: string | number;
    hours?: Hard;
    exemptPriorityClasses?: readonly string[];
  };

export type LimitsSpec = {
  hard: Hard;
  scoped: readonly ({ name: string; hard: Hard; nodeSelector?: LabelSelector } & Scoped)[];
  budgets?: readonly BudgetSpec[];
  mode: 'Enforce' | 'Warn';
  allocations: 'Report' | 'Enforce';
  whenFull?: 'Deny' | 'Wait';
  maxWaiting?: number;
};

export const POD_COUNT = 'count/pods';
export const RESOURCE_QUOTAS = 'resourcequotas';

/**
 * What one DynamoDB condition can guard: it takes 300 operators, and a limit needs a comparison and an AND. One quota
 * states at most 145, so only a fleet can reach this.
 */
export const MAX_LIMITS = 148;

export function limitsOf(spec: LimitsSpec): Limit[] {
  const enforced = spec.mode === 'Enforce';
  const expand = (
    hard: Hard,
    of: Pick<Limit, 'set' | 'scopes' | 'allocation' | 'role' | 'nodeClass' | 'budget'>,
  ): Limit[] => Object.entries(hard).map(([key, value]) => ({ ...of, enforced, key, hard: parseLimit(value) }));
  const scopeOf = (
    entry: LimitsSpec['scoped'][number] | undefined,
  ): Pick<Limit, 'scopes' | 'allocation' | 'nodeClass'> => ({
    scopes: requirementsOf(entry ?? {}),
    allocation: false,
    ...(entry?.nodeSelector && { nodeClass: nodeClassOf(entry.nodeSelector) }),
  });
  const ofBudget = ({
    name,
    dollars,
    hours,
    period,
    timeZone,
    enforcement,
    scoped,
    exemptPriorityClasses = [],
  }: BudgetSpec): Limit[] => {
    const budget = {
      period,
      timeZone,
      enforcement,
      exempt: [...exemptPriorityClasses].sort(),
      ...(scoped && { scoped }),
    };
    const of = {
      ...scopeOf(spec.scoped.find((entry) => entry.name === scoped)),
      set: name,
      role: 'budget' as const,
      budget,
    };
    return expand({ ...hours, ...(dollars !== undefined && { [DOLLARS]: dollars }) }, of).map((limit) => ({
      ...limit,
      hard: toSpending(limit.key, limit.hard),
    }));
  };
  return lowestLimits([
    ...(spec.budgets ?? []).flatMap(ofBudget),
    ...expand(spec.hard, { set: '', scopes: [], allocation: false }),
    ...spec.scoped.flatMap((entry) => expand(entry.hard, { set: entry.name, ...scopeOf(entry) })),
    ...(spec.allocations === 'Enforce' ? expand(spec.hard, { set: '', scopes: [], allocation: true }) : []),
    // rule: max-waiting
    ...(enforced && spec.whenFull === 'Wait'
      ? expand({ [POD_COUNT]: spec.maxWaiting ?? 0 }, { set: '', scopes: [], allocation: false, role: 'waiting' })
      : []),
  ]);
}

/** Equal for limits that differ only in key and value. Enforced limits sort first, and `hard` before `scoped`. */
export function groupOf(limit: Omit<Limit, 'key' | 'hard'>): string {
  const { enforced, allocation, set, scopes, role, nodeClass, budget } = limit;
  const terms =
    budget && JSON.stringify([budget.period, budget.timeZone, budget.enforcement, budget.exempt, budget.scoped]);
  const further = [role, nodeClass?.id, terms].flatMap((part) => (part ? `~${part}` : []));
  return JSON.stringify([Number(!enforced), Number(allocation), set, scopes]) + further.join('');
}

export function identityOf(limit: Limit): string {
  return groupOf(limit) + limit.key;
}

/** The lowest of each limit, in a fixed order. */
export function lowestLimits(limits: readonly Limit[]): Limit[] {
  const lowest = new Map<string, Limit>();
  for (const limit of limits) {
    const other = lowest.get(identityOf(limit));
    lowest.set(identityOf(limit), other === undefined ? limit : lowerOf(other, limit));
  }
  return [...lowest].sort(([left], [right]) => (left < right ? -1 : 1)).map(([, limit]) => limit);
}

export function sameLimits(left: readonly Limit[], right: readonly Limit[]): boolean {
  const textOf = (limits: readonly Limit[]): string =>
    limits
      .flatMap((limit) => [
        identityOf(limit),
        ...(limit.steps ?? [{ at: 0, hard: limit.hard }]).map(({ at, hard }) => `${at}=${formatQuantity(hard)}`),
      ])
      .join();
  return textOf(left) === textOf(right);
}

/** A quota in Warn mode is measured against every limit of its fleet, but its own limits bind nobody. */
export function appliesTo(mode: LimitsSpec['mode'], limit: Limit): boolean {
  return limit.enforced || mode === 'Warn';
}

/** The key under which an object's usage records what the limit counts. */
export function usageKeyOf(limit: Pick<Limit, 'key' | 'allocation'>): string {
  return (limit.allocation ? ALLOCATION_PREFIX : '') + canonicalKey(limit.key);
}

export function resourceOfLimit(limit: Limit): string | undefined {
  return limit.budget ? 'pods' : resourceOfKey(usageKeyOf(limit));
}

/** The kinds to count for these limits. Native quotas are always among them, for `status.allocated`. */
export function resourcesToCount(limits: readonly Limit[]): string[] {
  return [...new Set([RESOURCE_QUOTAS, ...limits.flatMap((limit) => resourceOfLimit(limit) ?? [])])].sort();
}

/** How a limit is named in a message: `pods`, `high-priority/pods`, `allocated pods`. */
export function labelOf({ set, allocation, key, role }: Limit): string {
  if (role === 'waiting') return 'maxWaiting';
  if (role === 'budget') return `budget ${set}/${key}`;
  if (role === 'shared') return `unguaranteed ${key}`;
  return `${allocation ? 'allocated ' : ''}${set === '' ? '' : `${set}/`}${key}`;
}

/** Whether the limit is on objects with these traits. */
export function covers({ scopes, nodeClass }: Pick<Limit, 'scopes' | 'nodeClass'>, traits: Traits): boolean {
  return matchesScopes(scopes, traits) && (nodeClass === undefined || isInClass(nodeClass, traits));
}

/** Whether a limit can refuse an object with these traits. A budget counts its exempt pods, and never refuses them. */
export function canRefuse({ budget }: Limit, { priorityClass = '' }: Traits): boolean {
  return budget === undefined || (budget.enforcement !== 'Warn' && !budget.exempt.includes(priorityClass));
}

export function classesOf(limits: readonly Limit[]): NodeClass[] {
  return [
    ...new Map(limits.flatMap(({ nodeClass }) => (nodeClass ? [[nodeClass.id, nodeClass] as const] : []))).values(),
  ];
}

/** An amount against a limit, as its quota would write it. */
export function formatAmount({ budget, key }: Limit, amount: Quantity): string {
  return budget ? formatSpending(key, toMilli(amount)) : formatQuantity(amount);
}
