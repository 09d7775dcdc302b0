import { LONGEST_UNRECORDED_MS } from '../../shared/quota/usage/timeline.ts';
import { some } from '../doctor/finding.ts';
import { twoDecimals } from '../hours.ts';
import { type Charge, type Collector, isFromEarlierRelease } from './charges.ts';
import { type Days, endEverywhere } from './days.ts';
import { isStillRecording, type MeteredQuota } from './read.ts';
import { type Amounts, unpricedGibHours } from './sums.ts';

/** The audit records every quarter of an hour, so a meter that is this far behind has stopped. */
const OVERDUE_MS = 2 * 3600_000;

/** A cluster that is removed just after its quotas never records their last minutes, but they stop changing. */
function mayStillChange(quota: MeteredQuota, days: Days, now: number): boolean {
  const deleted = quota.deleted.filter(({ until }) => now - until < LONGEST_UNRECORDED_MS);
  return isStillRecording({ ...quota, deleted }, days);
}

export function isFinal(quotas: readonly MeteredQuota[], days: Days, now: number): boolean {
  return now >= endEverywhere(days) && !quotas.some((quota) => mayStillChange(quota, days, now));
}

export function overdueNotes(quotas: readonly MeteredQuota[], days: Days, now: number): string[] {
  if (now < endEverywhere(days) + OVERDUE_MS) return [];
  const late = new Set(quotas.filter((quota) => mayStillChange(quota, days, now)).map((each) => each.clusterName));
  if (late.size === 0) return [];
  return [`The period is over, but these clusters have not recorded all of it: ${some([...late])}. Run bursar doctor.`];
}

export function priceNotes(total: Amounts): string[] {
  const { unpricedPodHours, estimatedPodHours, unpricedStorageHours } = total;
  const storage = `Volume claims held ${twoDecimals(unpricedGibHours(total))} GiB-hours in classes with no price in prices.storageClasses. Their cost is missing from the report.`;
  const unpriced = `Pods ran for ${unpricedPodHours} hours on nodes with no known price. Their cost is missing from the report.`;
  const estimated = `Pods ran for ${estimatedPodHours} hours on nodes without a price of their own, and are charged at estimated rates.`;
  return [
    ...(unpricedPodHours === '0' ? [] : [unpriced]),
    ...(estimatedPodHours === '0' ? [] : [estimated]),
    ...(unpricedStorageHours === '0' ? [] : [storage]),
  ];
}

/** Notes the namespaces that more than one quota metered. */
export function collectOverlaps(): Collector & { notes(): string[] } {
  const [shared, doubtful] = [new Set<string>(), new Set<string>()];
  const earlierOwners = new Map<string, string>();
  function charge({ cluster, owners, entry }: Charge): void {
    const describe = (names: string[]): string => `${entry.namespace} (${names.sort().join(' and ')})`;
    if (owners.length > 1) shared.add(describe(owners.map(({ quota }) => quota)));
    if (!isFromEarlierRelease(entry)) return;
    const [key, quota] = [`${cluster} ${entry.namespace} ${entry.day}`, owners[0]?.quota ?? ''];
    const other = earlierOwners.get(key) ?? quota;
    earlierOwners.set(key, other);
    if (other !== quota) doubtful.add(describe([other, quota]));
  }
  const noteOn = (names: Set<string>, say: (list: string) => string): string[] =>
    names.size === 0 ? [] : [say(some([...names].sort()))];
  return {
    needs: {},
    charge,
    notes: () => [
      ...noteOn(
        shared,
        (list) =>
          `Quotas overlapped in these namespaces: ${list}. Their pods count once, in rows that name each quota.`,
      ),
      ...noteOn(
        doubtful,
        (list) =>
          `On days before Bursar's upgrade, more than one quota metered these namespaces: ${list}. Those records do not tell an overlap from a move, so the same pods may be in the total once for each.`,
      ),
    ],
  };
}
