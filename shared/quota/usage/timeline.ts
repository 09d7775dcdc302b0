// A timeline says what was true of a pod, a node, a namespace or a quota at each time. Every entry holds from its `at`
// until that of the next, and the first also holds for all earlier time.

import type { Window } from '../spec/periods.ts';

export type Dated = { at: number };

/** The meter waits for half this long for events that have stopped. It forgets a fact after this long in any case. */
export const LONGEST_UNRECORDED_MS = 48 * 3600_000;
/** While nothing fails, the meter records a time well within this. */
const USUALLY_RECORDED_MS = 2 * 3600_000;
/** A timeline is longer than this only while it has entries that may be unrecorded, and room for them. */
const USUAL_ENTRIES = 32;
const MAX_BYTES = 64_000;
/** Even the smallest entry takes time to work through, so each counts as at least this large. */
const LEAST_BYTES = 256;

export function entryAt<Entry extends Dated>(timeline: readonly Entry[], time: number): Entry | undefined {
  return timeline.findLast(({ at }) => at <= time) ?? timeline[0];
}

/** The times at which one entry takes over from another. */
export function changesIn(timeline: readonly Dated[]): number[] {
  return timeline.slice(1).map(({ at }) => at);
}

/** The parts into which these times cut a window, in order. An empty window has none. */
export function cutAt({ start, end }: Window, times: readonly number[]): Window[] {
  if (start >= end) return [];
  const cuts = [...new Set(times.filter((time) => start < time && time < end))].sort((a, b) => a - b);
  return [start, ...cuts].map((from, index) => ({ start: from, end: cuts[index] ?? end }));
}

export function overlapOf(one: Window, other: Window): Window {
  return { start: Math.max(one.start, other.start), end: Math.min(one.end, other.end) };
}

/**
 * Makes a timeline of entries that are in the order in which they happened. If those that have yet to be recorded do
 * not fit, the shortest go, so that a burst of changes cannot push a long stretch out.
 */
export function timelineOf<Entry extends Dated>(
  entries: readonly Entry[],
  bytesOf: (entry: Entry) => number = () => MAX_BYTES / USUAL_ENTRIES,
): Entry[] {
  const latest = entries.at(-1)?.at ?? 0;
  const kept: Entry[] = [];
  for (const entry of entries.toReversed()) {
    const end = kept[0]?.at ?? latest;
    if (end < latest - LONGEST_UNRECORDED_MS) break;
    // A state that was seen late had begun by the time that the next one was seen.
    kept.unshift(entry.at > end ? { ...entry, at: end } : entry);
  }
  const sizeOf = (entry: Entry): number => Math.max(LEAST_BYTES, bytesOf(entry));
  let bytes = kept.reduce((sum, entry) => sum + sizeOf(entry), 0);
  while (kept.length > 1) {
    const ends = changesIn(kept);
    const isOldestRecorded = (ends[0] as number) < latest - USUALLY_RECORDED_MS;
    if (bytes <= MAX_BYTES && !(isOldestRecorded && kept.length > USUAL_ENTRIES)) break;
    const lengths = ends.map((end, index) => end - (kept[index] as Entry).at);
    const [dropped] = kept.splice(isOldestRecorded ? 0 : lengths.indexOf(Math.min(...lengths)), 1);
    bytes -= sizeOf(dropped as Entry);
  }
  return kept;
}
