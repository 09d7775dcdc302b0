// A pod is metered from when it is bound until it ends, under the quotas and classes that counted it at the time.
//
// From one reading to the next, each figure must grow by what ran in between. So the past never changes, and a wrong
// figure is found in the round that caused it, without hiding the rounds that follow.

import { isDeepStrictEqual } from 'node:util';
import { type Range, secondsOf, shareIn } from './accounts.ts';
import type { Figure } from './figures.ts';
import type { Finding, Judgement } from './finding.ts';
import type { History, Moment } from './history.ts';
import { amountOf, sum } from './pods.ts';

/** Hours have four decimals. */
const ROUNDING_SECONDS = 0.375;
const ACCURACY = 0.01;
/** Before anything ran. */
const DAWN = { from: 0, to: 0 };

/** How far a value is above a range and its margin. It is negative below them. */
function excess(value: number, { low, high }: Range, margin: number): number {
  return Math.min(0, value - low + margin) + Math.max(0, value - high - margin);
}

/** A budget's figure is rounded once at each of two readings, and that of a report once in each of its rows. */
function roundingOf({ rows = 0 }: Figure): number {
  return ROUNDING_SECONDS * Math.max(2, rows);
}

function rangeText({ low, high }: Range): string {
  return `${low.toFixed(1)} to ${high.toFixed(1)}`;
}

function judgeGrowth(history: History, figure: Figure, key: string, earlier: Figure | undefined): Judgement {
  const { account, when } = figure;
  const [since, before, now] = [earlier?.when ?? DAWN, earlier?.seconds.get(key) ?? 0, figure.seconds.get(key) ?? 0];
  const share = shareIn(history, account);
  const span = { from: since.from, to: when.to };
  const low = secondsOf(history, share, key, { from: since.to, to: when.from }, 'low');
  const high = secondsOf(history, share, key, span, 'high');
  const seconds = excess(now - before, { low, high }, roundingOf(figure));
  if (seconds === 0) return { findings: [], cases: Number(low > 0) };
  const growth = `went from ${before.toFixed(1)} to ${now.toFixed(1)} seconds of ${key}`;
  const paused = history.pauses.some(({ at, until }) => at < span.to && span.from < until)
    ? ' Events were paused.'
    : '';
  const evidence = `The ${account.name} ${growth}, while its pods used ${rangeText({ low, high })}.${paused}`;
  const hasFallen = account.budget !== undefined && now < before;
  return { findings: [{ kind: hasFallen ? 'spending-fell' : 'hours-wrong', evidence }], cases: 1 };
}

/**
 * Over a whole day the errors of the pods' timestamps mostly cancel, which shows a small bias that no round does.
 * The total must be within 1%, or within what is left of those errors if that is more.
 */
function judgeTotal(history: History, figure: Figure, key: string): Finding[] {
  const { account, when } = figure;
  const exactly = ({ at }: Moment): Moment => ({ from: at, at, to: at });
  const runs = history.runs.map((run) => ({ ...run, start: exactly(run.start), end: exactly(run.end) }));
  const [exact, share] = [{ ...history, runs }, shareIn(history, account)];
  const low = secondsOf(exact, share, key, { ...DAWN, to: when.from }, 'low');
  const high = secondsOf(exact, share, key, { ...DAWN, to: when.to }, 'high');
  const doubts = history.runs.map((run) => {
    const { pod, start, end } = run;
    const doubtMs = start.to - start.from + Math.min(end.to, when.to) - Math.min(end.from, when.to);
    const span = { from: start.from, to: Math.min(end.to, when.to) };
    return (share(run, span).high > 0 ? amountOf(pod.spec, key) * doubtMs : 0) / 1000;
  });
  const margin = roundingOf(figure) + Math.max(ACCURACY * high, Math.hypot(...doubts));
  const metered = figure.seconds.get(key) ?? 0;
  const seconds = excess(metered, { low, high }, margin);
  if (seconds === 0) return [];
  const total = `has ${metered.toFixed(1)} seconds of ${key} in all`;
  const evidence = `The ${account.name} ${total}, and its pods used ${rangeText({ low, high })}.`;
  return [{ kind: 'total-inexact', evidence }];
}

/** Judges the figures of one account, in the order that they were read. */
export function judgeHours(history: History, figures: readonly Figure[]): Judgement[] {
  const dawn = history.opened;
  // A budget starts again if its period does during the day, so its figures compare only within that period.
  const restartOf = (figure?: Figure): number => Math.max(dawn, figure?.periodStart ?? dawn);
  const growths = figures.flatMap((figure, index) => {
    const earlier = figures[index - 1];
    if (restartOf(figure) !== restartOf(earlier)) return [];
    // A budget that has been moved to other nodes is a new sum, over the whole day.
    const base = isDeepStrictEqual(figure.nodes, earlier?.nodes) ? earlier : undefined;
    const byKey = [...figure.seconds.keys()].map((key) => judgeGrowth(history, figure, key, base));
    // One fault shows in every key, and is reported once.
    return {
      findings: byKey.flatMap(({ findings }) => findings).slice(-1),
      cases: sum(byKey.map(({ cases }) => cases)),
    };
  });
  const last = figures.at(-1);
  if (last === undefined || restartOf(last) > dawn || growths.some(({ findings }) => findings.length > 0))
    return growths;
  return [
    ...growths,
    { findings: [...last.seconds.keys()].flatMap((key) => judgeTotal(history, last, key)).slice(-1), cases: 0 },
  ];
}
