// Several quotas can record the same pod: its own, their parents, and any that overlap. This turns their records into
// charges, among which each pod's time appears once.

import type { Labels } from '../../shared/kubernetes/selector.ts';
import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { DAY_MS } from '../../shared/plumbing/durations.ts';
import type { DayEntry } from '../../shared/quota/meter/records.ts';
import { type Reader, storedSources } from '../../shared/quota/meter/stretches.ts';
import { type ClassShares, classSharesOf, type Part, withClassesOf } from './class-shares.ts';
import { type Days, isWithin } from './days.ts';
import { Gaps } from './gaps.ts';
import { openLabelSets } from './label-sets.ts';
import { type MeteredQuota, readUsage, sourcesOfCluster } from './read.ts';

/** A quota with the parents that it had at the time, nearest first. */
export type Owner = { quota: string; parents: readonly string[] };

export type Charge = Part & {
  cluster: string;
  /** In the order of their names. There are several where quotas overlap. */
  owners: readonly Owner[];
  /** The namespace's labels at the time, if they were asked for and the meter kept them. */
  labels: Labels | undefined;
  estimated: DayEntry['estimated'];
  entry: Omit<DayEntry, keyof Part>;
};

/** Something that adds up a report as its records are read. */
export type Collector = {
  /** The facts that take more reading. */
  needs: { labels?: boolean; classes?: boolean; since?: string };
  charge?(charge: Charge): void;
  /** Gets each quota's records as they are, with its children's pods, and with the days from `since`. */
  recorded?(quota: MeteredQuota, entries: readonly DayEntry[]): void;
};

/** A page of a parent's records has the entries of all its children, which take much memory once they are read. */
const PARENTS_AT_ONCE = 2;

/** What is kept of a quota's day, for the entries of other quotas that have the same pods. */
type QuotaDay = { parents: readonly string[]; classes?: ClassShares };

/** Whose an entry is, and the classes that its quota's parents and neighbours had that day. */
type Booking = { owners: readonly Owner[]; shares: readonly ClassShares[] };

/** Releases before format 3 recorded no time zone, and no parents, labels or overlaps either. */
export function isFromEarlierRelease({ timeZone }: Pick<DayEntry, 'timeZone'>): boolean {
  return timeZone === undefined;
}

export function isOfPods({ storageClass }: Pick<DayEntry, 'storageClass'>): boolean {
  return storageClass === undefined;
}

function dayKey(name: string, { from }: DayEntry): string {
  return `${name} ${Math.floor(from / DAY_MS)}`;
}

/** Whether two entries of a quota have the same `Booking`. */
function isBookedAlike(one: DayEntry, other: DayEntry): boolean {
  const isPlain = (entry: DayEntry): boolean => entry.sharedWith === undefined && !isFromEarlierRelease(entry);
  const [parents = [], others = []] = [one.parents, other.parents];
  const hasSameParents = parents.length === others.length && parents.every((name, index) => name === others[index]);
  return one.from === other.from && hasSameParents && isPlain(one) && isPlain(other);
}

function depthOf({ record }: MeteredQuota): number {
  return record?.lineage?.ancestors.length ?? 0;
}

/** Gives the collectors what one cluster's quotas used. With `named`, that is the one quota and those below it. */
export async function readCharges(
  reader: Reader,
  quotas: readonly MeteredQuota[],
  { named, ...days }: Days & { named?: string },
  collectors: readonly Collector[],
): Promise<void> {
  const cluster = quotas[0]?.clusterName ?? '';
  const needs = (fact: 'labels' | 'classes'): boolean => collectors.some((each) => each.needs[fact]);
  const [from = days.from] = collectors.flatMap((each) => each.needs.since ?? []).sort();
  const needsClasses = needs('classes');
  const labelSets = needs('labels') ? await openLabelSets(reader.store, cluster, named === undefined) : undefined;
  const sources = named === undefined ? sourcesOfCluster(reader.store) : storedSources(reader.store);
  const depths = new Map(quotas.map((each) => [each.quota, depthOf(each)]));
  const quotaDays = new Map<string, QuotaDay>();
  /** By namespace and day, the quotas whose records of an earlier release have it as a child's. */
  const earlierParents = new Map<string, Set<string>>();
  const finished = new Set<string>();
  /** Entries that need the records of a quota that has yet to be read. */
  const postponed: [quota: string, entry: DayEntry][] = [];
  const gaps = new Gaps();

  function parentsOf(quota: string, entry: DayEntry): readonly string[] {
    if (!isFromEarlierRelease(entry)) return entry.parents ?? [];
    const names = [...(earlierParents.get(dayKey(entry.namespace, entry)) ?? [])].sort();
    return names.filter((name) => name !== quota).sort((a, b) => (depths.get(b) ?? 0) - (depths.get(a) ?? 0));
  }

  /** Nearly every entry is booked like the one before it. */
  let recent: { quota: string; entry: DayEntry; booking: Booking | undefined } | undefined;

  function bookingOf(quota: string, entry: DayEntry): Booking | undefined {
    const sharers = (entry.sharedWith ?? []).map((name) => ({
      quota: name,
      parents: quotaDays.get(dayKey(name, entry))?.parents ?? [],
    }));
    const all = [{ quota, parents: parentsOf(quota, entry) }, ...sharers];
    const owners = all
      .filter((owner) => named === undefined || owner.quota === named || owner.parents.includes(named))
      .sort((a, b) => (a.quota < b.quota ? -1 : 1));
    // Each of the overlapping quotas has recorded these pods, and only the first one's records count.
    if (owners[0]?.quota !== quota) return undefined;
    const related = needsClasses ? new Set(all.flatMap((owner) => [owner.quota, ...owner.parents])) : [];
    const shares = [...related].flatMap(
      (name) => (name !== quota && quotaDays.get(dayKey(name, entry))?.classes) || [],
    );
    return { owners, shares };
  }

  function book(quota: string, entry: DayEntry): void {
    if (recent?.quota !== quota || !isBookedAlike(recent.entry, entry))
      recent = { quota, entry, booking: bookingOf(quota, entry) };
    if (recent.booking === undefined) return;
    const { owners, shares } = recent.booking;
    let parts: Part[] = [entry];
    for (const other of isOfPods(entry) ? shares : []) {
      const divided: Part[] = [];
      for (const part of parts) divided.push(...withClassesOf(other, entry, part));
      parts = divided;
    }
    const labels = labelSets?.get(entry.labels);
    for (const { classes, amounts } of parts) {
      const charge = { cluster, owners, labels, estimated: entry.estimated, entry, classes, amounts };
      for (const collector of collectors) collector.charge?.(charge);
    }
  }

  function take(quota: string, entry: DayEntry): void {
    const { ofChild, sharedWith, parents = [] } = entry;
    if (ofChild && isFromEarlierRelease(entry)) {
      const key = dayKey(entry.namespace, entry);
      earlierParents.set(key, (earlierParents.get(key) ?? new Set<string>()).add(quota));
    }
    gaps.note(quota, entry);
    if (ofChild || !isWithin(days, entry.day)) return;
    if (named === undefined && sharedWith?.some((name) => name < quota)) return;
    const mustWait =
      sharedWith || isFromEarlierRelease(entry) || (needsClasses && parents.some((name) => !finished.has(name)));
    if (mustWait) postponed.push([quota, entry]);
    else book(quota, entry);
  }

  async function read(quota: MeteredQuota): Promise<void> {
    for await (const usage of readUsage(reader, quota, { from, to: days.to }, sources)) {
      const { entries } = usage;
      const last = entries.at(-1);
      if (last === undefined) continue;
      await labelSets?.load(usage);
      const classes = needsClasses ? classSharesOf(entries.filter(isOfPods)) : undefined;
      quotaDays.set(dayKey(quota.quota, last), { parents: last.parents ?? [], classes });
      for (const collector of collectors) collector.recorded?.(quota, entries);
      for (const entry of entries) take(quota.quota, entry);
    }
    finished.add(quota.quota);
  }

  const chosen = quotas.find(({ quota }) => quota === named);
  if (chosen) await read(chosen);
  // A quota's children of the time may since have moved or gone, so any other quota can have been one.
  const others =
    !chosen || gaps.hasChildren(chosen.quota) || needsClasses ? quotas.filter((quota) => quota !== chosen) : [];
  const parents = new Set(quotas.map(({ record }) => record?.lineage?.ancestors[0]?.quota));
  // Parents come first, so that few entries have to wait for them.
  for (const [, level] of [...Map.groupBy(others, depthOf)].sort(([a], [b]) => a - b)) {
    const byKind = Map.groupBy(level, ({ quota }) => parents.has(quota));
    await mapConcurrently(byKind.get(true) ?? [], read, PARENTS_AT_ONCE);
    await mapConcurrently(byKind.get(false) ?? [], read);
  }
  for (const [quota, entry] of postponed) book(quota, entry);
  for (const parent of quotas.toSorted((a, b) => depthOf(b) - depthOf(a))) {
    if (!gaps.liesBelow(parent.quota)) continue;
    for await (const usage of readUsage(reader, parent, days, sources)) {
      const entries = gaps.fill(usage.entries).filter(({ day }) => isWithin(days, day));
      await labelSets?.load({ ...usage, entries });
      for (const entry of entries) book(parent.quota, entry);
    }
  }
}
