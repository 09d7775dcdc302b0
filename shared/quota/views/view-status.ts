// What a view shows of a status: the totals, its own namespace, and as much of the rest as keeps it small.

import { cutText, firstThatFit, jsonBytes } from '../../plumbing/json-size.ts';
import { directSubtotals, type Figures } from '../ledger/figures.ts';
import type { QuotaRecord } from '../ledger/quota-record.ts';
import { isInHard } from '../spec/limits.ts';
import type { Quota } from '../spec/quota.ts';
import type { QuotaStatus } from '../spec/tenant-quota.ts';
import { byName, largestNamespaces, type NamespaceUsage, usageBalances } from '../status/figures.ts';

/** All that a quota's views are made from. `namespaces` has every one that the quota selects, largest first. */
export type ViewSource = { quota: string; status: QuotaStatus; namespaces: NamespaceUsage[] };

export const LARGEST_NAMESPACES = 20;
export const MAX_VIEW_BYTES = 8000;
/** A view's metadata, but for the quota's name, which is in it twice. */
const METADATA_BYTES = 900;
const MAX_MESSAGE_BYTES = 500;

export function viewSourceOf(quota: Quota, record: QuotaRecord, figures: Figures, status: QuotaStatus): ViewSource {
  const hard = usageBalances(figures, quota.mode).filter(({ limit }) => isInHard(limit));
  return { quota: quota.name, status, namespaces: largestNamespaces(hard, directSubtotals(figures, record)) };
}

/** The view with every list of the status left in, and the namespaces cut to its own and the largest. */
function uncut({ status, namespaces }: ViewSource, own: NamespaceUsage): QuotaStatus {
  return { ...status, namespaces: [...new Set([own, ...namespaces.slice(0, LARGEST_NAMESPACES)])].sort(byName) };
}

/** The view with only those entries of its lists that are `kept`. Its counts still say how many there are in all. */
function only(view: QuotaStatus, kept: ReadonlySet<unknown>, others: readonly [string, string][]): QuotaStatus {
  const keep = <Entry>(entries: readonly Entry[] = []): Entry[] => entries.filter((entry) => kept.has(entry));
  const dropped = new Set(others.flatMap((entry) => (kept.has(entry) ? [] : entry[0])));
  const { allocated, clusters, blocked, warnings, children, grants, waiting } = view;
  return {
    ...view,
    namespaces: keep(view.namespaces),
    ...(allocated && { allocated: Object.fromEntries(Object.entries(allocated).filter(([key]) => !dropped.has(key))) }),
    ...(clusters && { clusters: keep(clusters) }),
    ...(blocked && { blocked: keep(blocked) }),
    ...(children && { children: keep(children) }),
    ...(grants && { grants: keep(grants) }),
    ...(waiting?.pods && { waiting: { ...waiting, pods: keep(waiting.pods) } }),
    ...(warnings && { warnings: { ...warnings, namespaces: keep(warnings.namespaces) } }),
  };
}

/** The first entry of each list, then the second of each, and so on. */
function inTurns(...lists: (readonly unknown[])[]): unknown[] {
  const longest = Math.max(...lists.map(({ length }) => length));
  return Array.from({ length: longest }, (_, index) => lists.flatMap((list) => list.slice(index, index + 1))).flat();
}

export function viewStatus(source: ViewSource, own: NamespaceUsage): QuotaStatus {
  const budget = MAX_VIEW_BYTES - METADATA_BYTES - 2 * source.quota.length;
  const whole = uncut(source, own);
  if (jsonBytes(whole) <= budget) return whole;

  const {
    blocked = [],
    clusters = [],
    warnings,
    allocated = {},
    hard = {},
    conditions,
    children = [],
    grants = [],
  } = whole;
  const brief = {
    ...whole,
    ...(conditions && {
      conditions: conditions.map((each) => ({ ...each, message: cutText(each.message, MAX_MESSAGE_BYTES) })),
    }),
  };
  const others = Object.entries(allocated).filter(([key]) => !Object.hasOwn(hard, key));
  const warned = warnings?.namespaces ?? [];
  const blockedHere = blocked.filter(({ namespace }) => namespace === own.name);
  const waiting = whole.waiting?.pods ?? [];
  const waitingHere = waiting.filter(({ namespace }) => namespace === own.name);
  const byImportance = new Set([
    ...waitingHere.slice(0, 1),
    ...blockedHere.slice(0, 1),
    ...warned.filter(({ name }) => name === own.name),
    ...source.namespaces.slice(0, LARGEST_NAMESPACES).filter((entry) => entry !== own),
    ...inTurns([...blockedHere, ...blocked], [...waitingHere, ...waiting], grants, children, clusters, warned, others),
  ]);
  const room = budget - jsonBytes(only(brief, new Set([own]), others));
  return only(brief, new Set([own, ...firstThatFit(byImportance, room)]), others);
}
