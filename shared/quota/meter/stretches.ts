// Lays the timelines of a quota, its namespaces and their pods over each other. A change in any of them ends one stretch
// of time and starts the next, so no fact of a stretch comes from a later time.

import { type Labels, matchesSelector } from '../../kubernetes/selector.ts';
import { indexBySelector } from '../../kubernetes/selector-index.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { once } from '../../plumbing/once.ts';
import { type LabelSet, labelSetOf, readScopeTest } from '../ledger/label-sets.ts';
import {
  type NamespaceState,
  OBSERVED_NAMESPACE,
  type ObservedNamespace,
  statesOf,
} from '../ledger/observed-namespace.ts';
import { latestOf, type ObservedObject, readHistory } from '../ledger/observed-objects.ts';
import { type NamespacePlace, namespacePartition, placeOf, readAt } from '../ledger/places.ts';
import { QUOTA_RECORD, type QuotaFacts } from '../ledger/quota-record.ts';
import { SUBTOTAL, type Subtotal, windowOf } from '../ledger/subtotal.ts';
import { PRICE_KEYS } from '../spec/budgets.ts';
import { STORAGE } from '../spec/keys.ts';
import type { Scope } from '../spec/limits.ts';
import type { Window } from '../spec/periods.ts';
import { queryReadable, type StoreReader } from '../table/store.ts';
import { isPricedKey } from '../usage/pod-price.ts';
import { type Span, spansOf } from '../usage/runs.ts';
import { changesIn, cutAt, entryAt, overlapOf } from '../usage/timeline.ts';
import { type Metered, meteredOf, readDeleted } from './namesakes.ts';

export type Reader = { store: StoreReader; now(): number };

/** A time in which one pod ran for a quota, and nothing about it changed. */
export type Stretch = Span & {
  namespace: string;
  labels?: LabelSet;
  ofChild?: true;
  sharedWith: string[];
  quota: QuotaFacts;
  /** The scopes that the pod was in, among those that the quota had then or has now. */
  scopes: Scope[];
};

/** What the meter reads besides a quota's own items. Several quotas can share it. */
export type Sources = {
  /** How many namespaces of a quota are read at a time, if not the usual few. */
  concurrency?: number;
  objectsIn(place: NamespacePlace): Promise<ObservedObject[]>;
  namespaceAt(place: NamespacePlace): Promise<ObservedNamespace | undefined>;
  /** Finds the quotas that have selected some labels at any time. */
  quotasIn(clusterName: string): Promise<(labels: Labels) => Metered[]>;
};

/** Reads each thing from the table at most once. */
export function storedSources(store: StoreReader): Sources {
  return {
    objectsIn: once(namespacePartition, async (place) =>
      latestOf(await readHistory(store, place)).filter(({ footprint, last }) => (footprint ?? last)?.run),
    ),
    namespaceAt: once(namespacePartition, (place) => store.get(OBSERVED_NAMESPACE, place)),
    quotasIn: once(String, async (clusterName: string) => {
      const { items: records } = await queryReadable(store, QUOTA_RECORD, clusterName);
      const existing = records.filter(({ timeline }) => timeline).map(meteredOf);
      const quotas = [...existing, ...(await readDeleted(store, clusterName))];
      return indexBySelector<Metered>(quotas, ({ timeline }) => timeline.flatMap(({ selector }) => selector ?? []));
    }),
  };
}

function takesIn(facts: QuotaFacts | undefined, state: NamespaceState | undefined): boolean {
  return facts?.selector !== undefined && state?.labels !== undefined && matchesSelector(facts.selector, state.labels);
}

/** The quotas that had a namespace as their own at some time. A parent of one of them had it as its child's. */
function ownersAt(quotas: readonly Metered[], state: NamespaceState | undefined, time: number): string[] {
  const selecting = quotas.flatMap(({ quota, timeline }) => {
    const facts = timeline.findLast(({ at }) => at <= time);
    return facts && takesIn(facts, state) ? { quota, parents: facts.parents } : [];
  });
  const owners = selecting.filter(({ quota }) => !selecting.some(({ parents }) => parents.includes(quota)));
  return [...new Set(owners.map(({ quota }) => quota))].sort();
}

async function readNamespaceStretches(
  reader: Reader,
  metered: Metered,
  { namespace, tenures = [] }: Subtotal,
  window: Window,
  sources: Sources,
): Promise<Omit<Stretch, 'scopes'>[]> {
  const now = reader.now();
  const place = { cluster: metered.cluster, namespace };
  const within = tenures.filter((tenure) => cutAt(overlapOf(window, windowOf(tenure)), []).length > 0);
  const objects = within.length === 0 ? [] : await sources.objectsIn(place);
  const spans = objects
    .flatMap(({ footprint, last }) => footprint ?? last ?? [])
    .flatMap((each) => spansOf(each, window, now));
  if (spans.length === 0) return [];

  const { timeline } = metered;
  const states = statesOf(await sources.namespaceAt(place));
  const selecting = await sources.quotasIn(metered.clusterName);
  const others = [...new Set(states.flatMap(({ labels }) => (labels ? selecting(labels) : [])))].filter(
    (each) => each.cluster === metered.cluster && each.quota !== metered.quota,
  );
  const changes = [
    ...changesIn(timeline),
    ...changesIn(states),
    ...others.flatMap((each) => each.timeline.map(({ at }) => at)),
  ];
  return within.flatMap(({ ofChild, ...tenure }) =>
    cutAt(overlapOf(window, windowOf(tenure)), changes).flatMap((part) => {
      const [quota, state] = [entryAt(timeline, part.start) as QuotaFacts, entryAt(states, part.start)];
      const labels = state?.labels && labelSetOf(metered.clusterName, state.labels);
      const sharedWith = ofChild
        ? []
        : ownersAt(others, state, part.start).filter((name) => !quota.parents.includes(name));
      return spans
        .filter(({ start, end }) => start < part.end && part.start < end)
        .map((span) => ({ ...span, ...overlapOf(span, part), namespace, labels, ofChild, sharedWith, quota }));
    }),
  );
}

async function readQuotaStretches(
  reader: Reader,
  metered: Metered,
  { start, end }: Window,
  sources: Sources,
): Promise<Stretch[]> {
  const window = { start, end: Math.min(end, /* rule: deleted-quota-ends */ metered.until) };
  if (window.start >= window.end) return [];
  const subtotals = await readAt(reader.store, SUBTOTAL, placeOf(metered));
  const read = (each: Subtotal): Promise<Omit<Stretch, 'scopes'>[]> =>
    readNamespaceStretches(reader, metered, each, window, sources);
  const all = (await mapConcurrently(subtotals, read, sources.concurrency)).flat();
  const { latest, timeline } = metered;
  const everyScope = [latest, ...timeline].flatMap(({ scopes }) => scopes);
  const isIn = await readScopeTest(reader.store, metered.clusterName, everyScope, all);
  return all.map((stretch) => ({
    ...stretch,
    scopes: [...stretch.quota.scopes, ...latest.scopes].filter((scope) => isIn(scope, stretch)),
  }));
}

/** The stretches of some quotas' pods within a window. */
export async function readStretches(
  reader: Reader,
  quotas: readonly Metered[],
  window: Window,
  sources: Sources,
): Promise<Stretch[]> {
  return (await mapConcurrently(quotas, (quota) => readQuotaStretches(reader, quota, window, sources))).flat();
}

/** Whether the meter keeps an amount, for a quota that limits these keys. */
export function isMetered(key: string, limited: readonly string[]): boolean {
  return (
    key === 'pods' ||
    /* rule: storage-is-metered */ key === STORAGE ||
    PRICE_KEYS.includes(key) ||
    isPricedKey(key) ||
    limited.includes(key)
  );
}
