// The meter's promises: a pod is metered from its binding to its end, for the quotas that selected its namespace then,
// and no edit of a quota, a node or a namespace changes what is reported for the time before it.

import { type FaultKind, isKnown, reportFinding } from '../findings.ts';
import { type Budget, type Spec, specOf, type TenantQuota, UTC_OFFSET_HOURS } from '../model.ts';
import { must } from '../must.ts';
import { reportedSpending, reportedUsage } from '../reports.ts';
import { type Day, HOUR } from './day.ts';
import type { Stretch } from './history.ts';

const DAY = 24 * HOUR;
/** Kubernetes gives a pod's start and its end to the second. */
const ROUNDING_MS = 2000;

/** What one stretch adds to a figure, and the kinds of fault for which there is evidence that they could change that. */
type Share = { stretch: Stretch; amount: number; counts: 'yes' | 'no' | 'either'; suspects: FaultKind[] };

/** Whether a figure can be made of these shares, if those that the `excused` kinds touch may be wrong. */
function canBe(figure: number, shares: readonly Share[], excused: readonly FaultKind[]): boolean {
  const pods = new Map(shares.map(({ stretch: { pod } }) => [pod.uid, pod.state.size * ROUNDING_MS]));
  let most = [...pods.values()].reduce((sum, slack) => sum + slack, 0);
  let least = -most;
  for (const { amount, counts, suspects } of shares) {
    const open = counts === 'either' || suspects.some((kind) => excused.includes(kind));
    if (counts === 'yes' && !open) least += amount;
    if (counts === 'yes' || open) most += amount;
  }
  return least <= figure && figure <= most;
}

/** A known kind is found only where the figure cannot be explained without it, so it is not found once it is mended. */
function judgeFigure({ world }: Day, what: string, figure: number, shares: readonly Share[]): void {
  if (canBe(figure, shares, [])) {
    if (figure > 0) world.count('trueFigures');
    return;
  }
  const truth = shares.reduce((sum, { amount, counts }) => sum + (counts === 'yes' ? amount : 0), 0);
  const evidence = `${what} is ${(figure / HOUR).toFixed(3)} hours, and pods used ${(truth / HOUR).toFixed(3)}`;
  const suspects = [...new Set(shares.flatMap((share) => share.suspects))];
  const known = suspects.filter(isKnown);
  const kinds = canBe(figure, shares, known)
    ? known.filter(
        (kind) =>
          !canBe(
            figure,
            shares,
            known.filter((other) => other !== kind),
          ),
      )
    : [suspects.find((kind) => canBe(figure, shares, [...known, kind])) ?? 'meter-is-wrong'];
  if (kinds.length === 0) world.count('figuresThatSeveralKnownFaultsExplain');
  for (const kind of kinds) reportFinding(world, kind, evidence);
}

function kindsAmong(evidence: Partial<Record<FaultKind, boolean>>): FaultKind[] {
  return (Object.keys(evidence) as FaultKind[]).filter((kind) => evidence[kind]);
}

/** What could make any figure miss a stretch that these quotas counted, or take in one that they did not. */
function suspectsInMeter(
  { history }: Day,
  { pod, unheardOf, pause }: Stretch,
  counting: readonly TenantQuota[],
): FaultKind[] {
  const ending = history.endings.get(pod.uid);
  const hasNoEndTime = ending === 'Evicted' || ending === 'NodeLost';
  return kindsAmong({
    'run-ends-with-its-init-container': counting.length > 0 && hasNoEndTime && pod.state.workload?.initContainer,
    'namespace-is-metered-from-when-it-is-heard-of': unheardOf,
    'departed-namespace-loses-late-events': counting.length > 0 && !unheardOf && pause?.namespaces.has(pod.namespace),
  });
}

/** The time after a pod's end counts nowhere, whatever `shareOf` would make of it. */
function sharesOf(stretches: readonly Stretch[], shareOf: (stretch: Stretch) => Share): Share[] {
  return stretches.map((stretch) => {
    const share = shareOf(stretch);
    if (!stretch.afterItsEnd) return share;
    return {
      ...share,
      counts: 'no',
      suspects: kindsAmong({
        'departed-namespace-loses-late-events': stretch.pause?.namespaces.has(stretch.pod.namespace),
      }),
    };
  });
}

/** The report of every quota that there has been, namespace by namespace. */
export async function judgeReports(day: Day): Promise<void> {
  const { server, history } = day;
  const byNamespace = Map.groupBy(history.stretches, ({ pod }) => pod.namespace);
  for (const name of new Set([...history.quotas].map((quota) => quota.name))) {
    const usage = await reportedUsage(server, name);
    for (const namespace of new Set([...byNamespace.keys(), ...usage.keys()])) {
      const shares = sharesOf(byNamespace.get(namespace) ?? [], (stretch) => {
        const counting = stretch.countedBy.filter((quota) => quota.name === name);
        return {
          stretch,
          amount: stretch.pod.state.size * (stretch.until - stretch.from),
          counts: stretch.inTransition ? 'either' : counting.length > 0 ? 'yes' : 'no',
          suspects: suspectsInMeter(day, stretch, counting),
        };
      });
      judgeFigure(day, `the report of ${name} for ${namespace}`, usage.get(namespace) ?? 0, shares);
    }
  }
}

function periodStart({ period = 'Day', timeZone = 'UTC' }: Budget, now: number): number {
  const offset = UTC_OFFSET_HOURS[timeZone] * HOUR;
  const local = new Date(now + offset);
  const daysIn = { Day: 0, Week: (local.getUTCDay() + 6) % 7, Month: local.getUTCDate() - 1 }[period];
  return (Math.floor(local.getTime() / DAY) - daysIn) * DAY - offset;
}

/** The specs that a quota has had from the end of a stretch until now. */
function specsSince({ history }: TenantQuota, { until }: Stretch): Spec[] {
  return history
    .slice(
      Math.max(
        0,
        history.findLastIndex(({ at }) => at < until),
      ),
    )
    .map(({ spec }) => spec);
}

function modelOf({ budget, classes }: Spec): string | undefined {
  return classes?.[budget?.scoped ?? '']?.model;
}

/** The quotas whose time can count in a quota's budget: those of its name, and of any name that has been in its fleet. */
function contributorsTo({ history }: Day, quota: TenantQuota): TenantQuota[] {
  const { fleet } = specOf(quota);
  const members = [...history.quotas].filter((each) => fleet && each.history.some(({ spec }) => spec.fleet === fleet));
  const names = [quota, ...members].map(({ name }) => name);
  return [...history.quotas].filter(({ name }) => names.includes(name));
}

function hasDepartedSince({ history }: Day, { pod, until }: Stretch): boolean {
  return (history.labelledAt.get(pod.namespace) ?? 0) >= until;
}

/** What could make a budget count a stretch on a node outside its class. */
function suspectsOutsideClass(day: Day, quota: TenantQuota, stretch: Stretch, classIsNew: boolean): FaultKind[] {
  const { pod, model } = stretch;
  const node = must(pod.state.node);
  const wasInClass = quota.history.some(({ spec }) => spec.fleet !== undefined && modelOf(spec) === model);
  return kindsAmong({
    // In a fleet, an edited class also goes on counting the nodes that it selected before.
    'new-class-counts-other-nodes': classIsNew || wasInClass,
    'departed-namespace-counts-in-every-class': hasDepartedSince(day, stretch),
    'lost-node-counts-in-every-class': [...day.history.pauses].some(
      ({ from, lostNodes }) => lostNodes.has(node) && from <= must(pod.state.boundAt),
    ),
  });
}

/** What could make a budget miss a stretch, given the specs that have been in force since. */
function suspectsAmongEdits(spec: Spec, since: readonly Spec[], departed: boolean): FaultKind[] {
  const calendarOf = ({ budget }: Spec): string => `${budget?.period} ${budget?.timeZone}`;
  return kindsAmong({
    // Its class has been renamed, or it has lost its class since a namespace left.
    'new-scope-loses-spending':
      (modelOf(spec) !== undefined || departed) &&
      since.some(({ budget }) => budget && budget.scoped !== spec.budget?.scoped),
    'new-calendar-loses-spending': since.some((each) => each.budget && calendarOf(each) !== calendarOf(spec)),
    'change-of-fleet-loses-spending': since.some(({ fleet }) => fleet !== spec.fleet),
    'restored-budget-loses-spending': since.some(({ budget }) => budget === undefined),
  });
}

function shareInBudget(day: Day, quota: TenantQuota, stretch: Stretch, start: number): Share {
  const { pod, from, until, countedBy } = stretch;
  const spec = specOf(quota);
  const model = modelOf(spec);
  const contributors = contributorsTo(day, quota);
  const counting = countedBy.filter((each) => contributors.includes(each));
  const since = contributors
    .filter((each) => each.history.some((edit) => edit.spec.budget))
    .flatMap((each) => specsSince(each, stretch));

  // Another quota's time must count while both stay in one fleet. Whether it does around a move is left open.
  const isCertain = (each: TenantQuota): boolean =>
    each.name === quota.name || [...since, ...specsSince(each, stretch)].every(({ fleet }) => fleet === spec.fleet);
  // A class that was added later need not count the earlier time on its nodes, and must not count any other.
  const classIsNew =
    model !== undefined && (must(quota.history[0]).at >= until || since.some((each) => modelOf(each) !== model));
  const matches = model === undefined || stretch.model === model;
  const mayCount = counting.length > 0 && matches;
  const mustCount = mayCount && !classIsNew && counting.some(isCertain);

  const isClassed = model !== undefined && counting.length > 0;
  const relabelled = (day.history.relabelledAt.get(must(pod.state.node)) ?? 0) >= until;
  return {
    stretch,
    amount: pod.state.size * (until - Math.max(from, start)),
    counts: stretch.inTransition || mayCount !== mustCount ? 'either' : mustCount ? 'yes' : 'no',
    suspects: [
      ...suspectsInMeter(day, stretch, mayCount ? counting : []),
      ...(mustCount ? suspectsAmongEdits(spec, since, hasDepartedSince(day, stretch)) : []),
      ...(isClassed && !matches ? suspectsOutsideClass(day, quota, stretch, classIsNew) : []),
      ...kindsAmong({ 'relabelled-node-changes-the-past': isClassed && relabelled }),
    ],
  };
}

/** What each budget shows as spent in its period. */
export async function judgeBudgets(day: Day): Promise<void> {
  const { world, server, history } = day;
  for (const quota of server.quotas.values()) {
    const { budget } = specOf(quota);
    if (budget === undefined) continue;
    const start = periodStart(budget, world.clock());
    const inPeriod = history.stretches.filter(({ until }) => until > start);
    const shares = sharesOf(inPeriod, (stretch) => shareInBudget(day, quota, stretch, start));
    judgeFigure(
      day,
      `what the budget of ${quota.name} has spent`,
      (await reportedSpending(server, quota)) * HOUR,
      shares,
    );
  }
}
