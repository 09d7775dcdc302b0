import type { FaultKind } from './findings.ts';
import type { Counts } from './world.ts';

/** What some schedules came to. `findings` says how many of them found each known kind of fault. */
export type Tally = {
  counts: Counts;
  findings: Map<FaultKind, { schedules: number; firstSeed: number }>;
  failure?: { seed: number; reason: string; story?: string };
};

export function emptyTally(): Tally {
  return { counts: {}, findings: new Map() };
}

export function addTo(tally: Tally, { counts, findings, failure }: Tally): void {
  for (const [what, times] of Object.entries(counts)) tally.counts[what] = (tally.counts[what] ?? 0) + times;
  for (const [kind, { schedules, firstSeed }] of findings) {
    const known = tally.findings.get(kind) ?? { schedules: 0, firstSeed };
    tally.findings.set(kind, {
      schedules: known.schedules + schedules,
      firstSeed: Math.min(known.firstSeed, firstSeed),
    });
  }
  if (failure !== undefined && failure.seed <= (tally.failure?.seed ?? failure.seed)) tally.failure = failure;
}
