import { formatQuantity, fromMilli, type Quantity, toMilli } from '../../kubernetes/quantity.ts';
import { describeSpending, formatSpending } from '../spec/budgets.ts';
import {
  appliesTo,
  canRefuse,
  classesOf,
  covers,
  groupOf,
  type Limit,
  resourceOfLimit,
  usageKeyOf,
} from '../spec/limits.ts';
import { selectorsAvoiding } from '../spec/node-classes.ts';
import { hardAt, timesOf } from '../spec/steps.ts';
import { MAX_AMOUNT } from '../usage/bounded.ts';
import { type Change, measure, onceReleased } from '../usage/scoped-usage.ts';
import { exceededMessage, mustSpecifyMessage, statusUnknownMessage } from './denial-messages.ts';
import type { Counter, Enforcement } from './items.ts';
import { growthIn } from './tree/guarantees.ts';

/** What a request asks of a quota. */
export type UsageRequest = Change & {
  resource: string;
  /** Set when a parent is asked through one of its children. */
  branch?: string;
  /** For each key that containers must state, those that do not. */
  unspecified: ReadonlyMap<string, readonly string[]>;
};

/** `least` is what it would request of the shared room if nothing in its own guarantee were only reserved. */
export type Shortfall = Counter & { requested: Quantity; least?: Quantity };
export type Denial =
  | { kind: 'unspecified'; missing: { key: string; containers: string[] }[] }
  | { kind: 'uncounted'; keys: string[] }
  /** A gated pod is larger than these limits, so waiting would not help it. */
  | { kind: 'never-fits'; shortfalls: Shortfall[] }
  /** `fitsWith` has node selectors that would keep the pod off the classes that are full. */
  | { kind: 'exceeds'; shortfalls: Shortfall[]; fitsWith?: string[] };

const MAX_SUGGESTIONS = 3;

/** The most that may be charged, in thousandths. An amount that was cut to `MAX_AMOUNT` fits no limit. */
export function ceilingOf(limit: Limit): bigint {
  const hard = toMilli(limit.hard);
  return hard < MAX_AMOUNT ? hard : MAX_AMOUNT - 1n;
}

/** The limits that are smaller than a new gated pod by itself. */
function tooSmallFor(counters: readonly Counter[], { before, after }: Change): Shortfall[] {
  if (before !== undefined || !after.traits.gated) return [];
  return counters
    .map((counter) => ({ ...counter, requested: measure(counter.limit, onceReleased([after])) }))
    .filter(
      ({ limit, requested }) =>
        !limit.role &&
        timesOf(limit)
          .concat(0)
          .every((time) => requested.nanos > hardAt(limit, time).nanos),
    );
}

/** A pod that has no node yet is charged to every class that it could run on, and can be denied for one that it does not need. */
function selectorsThatFit(
  relevant: readonly Counter[],
  shortfalls: readonly Shortfall[],
  { before, after }: Change,
): string[] {
  if (shortfalls.some(({ limit }) => !limit.nodeClass) || (before && !before.traits.gated)) return [];
  const full = classesOf(shortfalls.map(({ limit }) => limit));
  const free = classesOf(relevant.map(({ limit }) => limit)).filter(({ id }) => !full.some((each) => each.id === id));
  return selectorsAvoiding(after.traits.terms, full, free);
}

/** Explains a request against a snapshot, in the order of a native quota. Only a charge admits it. */
export function checkLimits(
  counters: readonly Counter[],
  enforcement: Enforcement,
  request: UsageRequest,
): Denial | undefined {
  const relevant = counters.filter(
    ({ limit }) =>
      appliesTo(enforcement.mode, limit) &&
      resourceOfLimit(limit) === request.resource &&
      covers(limit, request.after.traits) &&
      canRefuse(limit, request.after.traits),
  );

  const missing = new Map<string, string[]>();
  for (const { limit } of relevant) {
    const containers = request.unspecified.get(usageKeyOf(limit));
    if (containers !== undefined) missing.set(limit.key, [...containers]);
  }
  if (missing.size > 0) {
    return { kind: 'unspecified', missing: [...missing].map(([key, containers]) => ({ key, containers })) };
  }

  const tooSmall = tooSmallFor(relevant, request);
  // rule: never-fits
  if (tooSmall.length > 0) return { kind: 'never-fits', shortfalls: tooSmall };

  const growing = relevant
    .map((counter) => ({ ...counter, requested: growthIn(counters, counter, request) }))
    .filter(({ requested }) => requested.nanos > 0n);
  if (growing.length > 0 && enforcement.uncounted.includes(request.resource)) {
    return { kind: 'uncounted', keys: [...new Set(growing.map(({ limit }) => limit.key))] };
  }

  // Lowering a limit can leave a tenant above it; they may still grow other resources.
  const shortfalls = growing.filter(({ limit, charged, requested }) => charged + toMilli(requested) > ceilingOf(limit));
  if (shortfalls.length === 0) return undefined;
  const atRest = counters.map((counter) => ({ ...counter, charged: toMilli(counter.used) }));
  const withLeast = (each: Shortfall): Shortfall =>
    each.limit.role === 'shared' ? { ...each, least: growthIn(atRest, each, request) } : each;
  const fitsWith = selectorsThatFit(relevant, shortfalls, request);
  return { kind: 'exceeds', shortfalls: shortfalls.map(withLeast), ...(fitsWith.length > 0 && { fitsWith }) };
}

/** True when only reserved room stands in the way, some of which a settle might give back. */
export function onlyReservedInTheWay(denial: Denial): boolean {
  return (
    denial.kind === 'exceeds' &&
    denial.shortfalls.every(
      ({ limit, used, requested, least = requested }) =>
        least.nanos === 0n || toMilli(used) + toMilli(least) <= ceilingOf(limit),
    )
  );
}

export function reservedOf({ limit, charged, used }: Counter): Quantity {
  const reserved = charged - toMilli(used);
  return fromMilli(reserved > 0n ? reserved : 0n, (used.nanos > 0n ? used : limit.hard).format);
}

function explainBudget(quota: string, { limit, charged, requested }: Shortfall): string {
  const { set, key, hard, budget, window } = limit;
  const amounts = `${formatSpending(key, charged)} of its ${describeSpending(key, toMilli(hard))}`;
  const state =
    budget?.enforcement === 'Reserve'
      ? `${amounts} are spent or committed, and the pod would commit ${formatSpending(key, toMilli(requested))}, which a shorter activeDeadlineSeconds lowers`
      : `${amounts} are spent`;
  return `exceeded quota: ${quota}, budget "${set}": ${state}; the period ends at ${new Date(window?.end ?? 0).toISOString().replace('.000', '')}`;
}

function explainShortfalls(quota: string, all: readonly Shortfall[]): string {
  // As with several native quotas, the first set of limits that refuses is the one reported.
  const first = (all[0] as Shortfall).limit;
  const { set, allocation, role } = first;
  if (role === 'budget') return explainBudget(quota, all[0] as Shortfall);
  const shortfalls = all.filter(({ limit }) => groupOf(limit) === groupOf(first));
  const rows = shortfalls.map(({ limit, requested, charged, used }) => ({
    key: limit.key,
    requested,
    used: fromMilli(charged, (used.nanos > 0n ? used : requested).format),
    limit: limit.hard,
  }));
  const reserved = shortfalls.map((counter) => `${counter.limit.key}=${formatQuantity(reservedOf(counter))}`);
  return [
    exceededMessage(quota, rows),
    `of that, only reserved for requests not yet seen: ${reserved.join(',')}`,
    ...(set === '' ? [] : [`this is the scoped limit "${set}"`]),
    ...(allocation ? ["this limit is on the sum of the tenant's ResourceQuotas"] : []),
    ...(role === 'shared' ? ["this is the part of the limit that is not guaranteed to the quota's children"] : []),
    ...(role === 'waiting' ? ['this is maxWaiting, the limit on pods that wait for room'] : []),
  ].join('; ');
}

/** Starts with Kubernetes' own words, which workflow engines match in order to retry. */
export function explain(quota: string, denial: Denial): string {
  switch (denial.kind) {
    case 'unspecified':
      return mustSpecifyMessage(quota, denial.missing);
    case 'uncounted':
      return `${statusUnknownMessage(quota, denial.keys)}; the quota's Ready condition says why`;
    case 'never-fits':
      return `${explainShortfalls(quota, denial.shortfalls)}; the pod is larger than the limit, so it cannot wait for room`;
    case 'exceeds': {
      const selectors = denial.fitsWith?.slice(0, MAX_SUGGESTIONS).join(' or ');
      const advice = `; the pod is charged to every node class that it could run on, and would fit if it selected nodes with ${selectors}`;
      return explainShortfalls(quota, denial.shortfalls) + (selectors ? advice : '');
    }
  }
}
