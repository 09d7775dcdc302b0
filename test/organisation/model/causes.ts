// Gives a wrong figure its kind. Each thing that happened can account for only so many seconds, in one direction or both.

import { isDeepStrictEqual } from 'node:util';
import { type Account, type Share, secondsOf, shareIn } from './accounts.ts';
import type { Kind } from './finding.ts';
import { type History, type Run, type Span, type Timelines, valuesDuring } from './history.ts';
import { nameOf, sum } from './pods.ts';
import type { QuotaSpec } from './recording.ts';

export type Discrepancy = {
  account: Account;
  key: string;
  span: Span;
  /** The figure at the start of the span, and the least that it should have grown by. */
  before: number;
  due: number;
  /** How much more it grew than it could have. It is negative if it grew too little, or fell. */
  seconds: number;
};
type Cause = { kind: Kind; what: string; seconds: number };

function changes<Value>(
  timelines: Timelines<Value>,
  name: string,
  span: Span,
  part: (value: Value) => unknown,
): boolean {
  const [first, ...later] = valuesDuring(timelines, name, span).map((value) => value && part(value));
  return later.some((each) => !isDeepStrictEqual(each, first));
}

/** The causes that apply, with the most specific first. */
function causesOf(history: History, { account, key, span, seconds, before, due }: Discrepancy): Cause[] {
  const isLoss = seconds < 0;
  const during = (time = -Infinity): boolean => span.from <= time && time <= span.to;
  const ever = { from: 0, to: span.to };
  const always: Share = () => ({ low: 1, high: 1 });
  const inAccount = shareIn(history, account);
  const onAnyNodeOrDay = shareIn(history, { ...account, nodes: undefined, day: undefined });

  /** The cause can account for the time of these pods, and no more. */
  function ofPods(kind: Kind, applies: (run: Run) => boolean, share: Share, time: Span): Cause {
    const runs = history.runs.filter(applies);
    const timeOf = (run: Run): number => secondsOf({ ...history, runs: [run] }, share, key, time, 'high');
    const names = runs.filter((run) => timeOf(run) > 0).map(({ pod }) => nameOf(pod));
    return { kind, what: `the pods ${names.slice(0, 3).join(', ')}`, seconds: sum(runs.map(timeOf)) };
  }

  /** The cause can account for all that the edited quotas have ever used. */
  function ofEdit(kind: Kind, part: (spec: QuotaSpec) => unknown): Cause {
    const quotas = account.quotas.filter((quota) => changes(history.quotas, quota, span, part));
    const share = shareIn(history, { ...account, quotas, nodes: undefined, day: undefined });
    const all = Math.max(secondsOf(history, share, key, ever, 'high'), quotas.length > 0 ? before : 0);
    return { kind, what: `an edit of ${quotas.join(', ')}`, seconds: all };
  }

  /** Being late can leave out what was due, but cannot make a figure fall. */
  function ofLateness(kind: Kind, applies: (run: Run) => boolean, share: Share): Cause {
    const cause = ofPods(kind, applies, share, span);
    return isLoss ? { ...cause, seconds: Math.min(cause.seconds, due) } : cause;
  }

  /** The time from the end of each pod's grace until it went. */
  function ofOverstay(): Cause {
    const late = history.runs.filter(({ end, stopped }) => during(stopped.at) && stopped.at > end.at);
    const runs = late.map((run) => ({ ...run, start: run.end, end: run.stopped }));
    const names = late.map(({ pod }) => nameOf(pod)).join(', ');
    const all = secondsOf({ ...history, runs }, onAnyNodeOrDay, key, ever, 'high');
    return { kind: 'outstayed-grace-metered-later', what: `the pods ${names}`, seconds: all };
  }

  const cutShort = ({ pod, abrupt, stopped }: Run): boolean =>
    abrupt && during(stopped.at) && 'initContainers' in pod.spec;
  const isNew = ({ pod }: Run): boolean => during(history.created.get(pod.metadata.namespace ?? ''));
  const nodeChanged = ({ pod: { spec } }: Run): boolean =>
    during(history.lost.get(spec.nodeName ?? '')) || changes(history.nodes, spec.nodeName ?? '', span, (all) => all);
  // Over a whole span, a share is in doubt only for a pod that has moved into the account or out of it.
  const moved = (run: Run): boolean => onAnyNodeOrDay(run, span).low < onAnyNodeOrDay(run, span).high;
  const classOf = (spec: QuotaSpec): unknown => account.nodes?.(spec) && spec.scoped;
  const calendarOf = ({ budgets = [] }: QuotaSpec): unknown =>
    budgets.filter(({ name }) => name === account.budget).map(({ period, timeZone }) => [period, timeZone]);
  const hasClass = valuesDuring(history.quotas, account.quotas[0], ever).some(
    (spec) => Object.keys((spec && account.nodes?.(spec))?.matchLabels ?? {}).length > 0,
  );

  return [
    !isLoss && ofOverstay(),
    isLoss && ofPods('init-container-ends-run', cutShort, hasClass ? onAnyNodeOrDay : inAccount, ever),
    hasClass && ofEdit(isLoss ? 'class-edit-erases-hours' : 'class-edit-adds-hours', classOf),
    isLoss && account.budget !== undefined && ofEdit('budget-edit-erases-spending', calendarOf),
    account.day !== undefined && ofEdit('time-zone-edit-moves-hours', ({ budgets }) => budgets?.[0]?.timeZone),
    hasClass && ofPods('node-change-rewrites-hours', nodeChanged, onAnyNodeOrDay, ever),
    isLoss && ofLateness('new-namespace-undercounted', isNew, inAccount),
    ofLateness('move-metered-late', moved, always),
    ofPods('move-rewrites-hours', moved, always, ever),
  ].filter((cause): cause is Cause => cause !== false && cause.seconds > 0);
}

/** Names the first cause that is enough by itself, or else the first of several that are enough together. */
export function explain(history: History, discrepancy: Discrepancy): { kind: Kind; text: string } {
  const { seconds } = discrepancy;
  // Setting the organisation up is no edit.
  const span = { ...discrepancy.span, from: Math.max(discrepancy.span.from, history.opened) };
  const causes = causesOf(history, { ...discrepancy, span });
  const describe = (cause: Cause): string => `${cause.what} (${cause.kind}, up to ${cause.seconds.toFixed(1)})`;
  const enough = causes.find((cause) => cause.seconds >= Math.abs(seconds));
  const together = sum(causes.map((cause) => cause.seconds)) >= Math.abs(seconds) ? causes[0] : undefined;
  const paused = history.pauses.some(({ at, until }) => at < span.to && span.from < until);
  return {
    kind: (enough ?? together)?.kind ?? 'hours-unexplained',
    text: `Possible causes: ${causes.map(describe).join('; ') || 'none'}${paused ? '. Events were paused meanwhile' : ''}`,
  };
}
