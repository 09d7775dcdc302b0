import { expect, test } from 'vitest';
import { simulate, simulateMany } from './simulate.ts';

const SCHEDULES = 2000;

/** About half of what these seeds give, so that a simulator which stops reaching something fails. */
const AT_LEAST = {
  grants: 3000,
  grantsOfTheLastRoom: 700,
  denials: 600,
  pauses: 500,
  grantsBesideRivals: 350,
  grantsTakenBack: 35,
  mirrorWrites: 900,
  mirrorsTamperedWith: 110,
  pausesForMirrors: 4,
  podsReleased: 450,
  grantsByParents: 450,
  grantsInGuarantees: 120,
  parentChanges: 110,
  exactMeters: 19,
  meteredAcrossMidnight: 60,
  budgetsNearlySpent: 12,
  exactFits: 200,
  countedAtReady: 900,
  failedOpen: 60,
  waitsForAnEnvironment: 160,
  timeOutsForAnEnvironment: 30,
  crashes: 1400,
  lostReply: 150,
  landedLate: 150,
  repeated: 150,
  overtaken: 150,
  repeatedReviews: 500,
  lostEvents: 1000,
  repeatedEvents: 800,
  eventOutages: 250,
  deletionDeadlines: 200,
  limitChanges: 250,
  limitsAdded: 200,
  limitsReplaced: 250,
  selectorChanges: 150,
  modeChanges: 250,
  quotasDeleted: 200,
  relabels: 200,
  namespacesDeleted: 70,
  moves: 150,
  layoutMoves: 300,
  releases: 60,
  returns: 30,
  rebuilds: 70,
  schedulesWithSplitSubtotals: 250,
};

test(`the promises hold in ${SCHEDULES} schedules, which reach every kind of fault and edit`, async () => {
  const counts = {};
  expect(await simulateMany(1, SCHEDULES, counts)).toBeUndefined();
  expect(counts.schedules).toBe(SCHEDULES);
  for (const [what, least] of Object.entries(AT_LEAST)) expect(counts[what], what).toBeGreaterThanOrEqual(least);
}, 300_000);

test('a seed replays the same steps, and another seed others', async () => {
  const traceOf = async (seed) => {
    const lines = [];
    await simulate(seed, {}, (line) => lines.push(line));
    return lines.join('\n');
  };
  expect(await traceOf(7)).toBe(await traceOf(7));
  expect(await traceOf(7)).not.toBe(await traceOf(9));
});
