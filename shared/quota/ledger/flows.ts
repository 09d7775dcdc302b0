// Spending rises with time, so a subtotal cannot hold it as a sum. It holds when the rate of spending changed instead,
// from which any settle can work out what has been spent by now, with no write for a pod that just goes on running.

import * as z from 'zod';
import { toMilli, ZERO } from '../../kubernetes/quantity.ts';
import { DOLLARS, UNPRICED } from '../spec/budgets.ts';
import { canonicalKey } from '../spec/keys.ts';
import { type Budget, covers } from '../spec/limits.ts';
import { periodAt, type Window } from '../spec/periods.ts';
import { signedCodec, text, time } from '../table/fields.ts';
import { type Footprint, usageAt } from '../usage/footprint.ts';
import { type Span, spansOf } from '../usage/runs.ts';
import { tagOf } from './ids.ts';
import type { ObservedObject } from './observed-objects.ts';
import { smaller } from './settlement.ts';

/**
 * How the rate of spending changes within the quarter of an hour from `at`: by `rate` in all, in thousandths, with
 * `moment` the sum of each change times its milliseconds after `at`. What is spent by any later time follows from that.
 */
const flowSchema = z.object({ series: text, at: time, rate: signedCodec, moment: signedCodec });
export type Flow = z.output<typeof flowSchema>;
export const flowsSchema = z.array(flowSchema).readonly();

const QUARTER_MS = 15 * 60_000;
/** The `at` of what pods with a deadline have committed while they have no node. Its `moment` is that whole amount. */
const UNBOUND = -1;

/** Every time zone's midnight is the start of a quarter of an hour. */
export function quarterOf(time: number): number {
  return time - (time % QUARTER_MS);
}

/** Names what a budget adds up. It stays the same when the budget's name, amount or enforcement changes. */
export function seriesOf({ period, timeZone, scope }: Budget, key: string): string {
  return tagOf(JSON.stringify([canonicalKey(key), period, timeZone, scope?.requirements ?? [], scope?.nodeClass?.id]));
}

/** The series of what a `Reserve` budget's pods have spent and may still spend. */
export function committedSeriesOf(limit: Budget): string {
  return `${seriesOf(limit, limit.key)}+`;
}

/** The keys that are added up for a budget. One of dollars also shows how much had no price. */
export function meteredKeysOf({ key }: Budget): string[] {
  return key === DOLLARS ? [DOLLARS, UNPRICED] : [canonicalKey(key)];
}

type Series = { name: string; limit: Budget; key: string; committed: boolean };

/** Every series that these budgets need, each once. */
export function seriesFor(budgets: readonly Budget[]): Series[] {
  const all = budgets.flatMap((limit): Series[] => [
    ...meteredKeysOf(limit).map((key) => ({ name: seriesOf(limit, key), limit, key, committed: false })),
    ...(limit.enforcement === 'Reserve'
      ? [{ name: committedSeriesOf(limit), limit, key: canonicalKey(limit.key), committed: true }]
      : []),
  ]);
  return [...new Map(all.map((series) => [series.name, series])).values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** A pod's spans if it runs for as long as it may. One with neither a node nor a deadline may have just been bound. */
function committedSpans(footprint: Footprint, window: Window, now: number): Span[] {
  const { run, deadline, createdAt = 0 } = footprint;
  if (run !== undefined) {
    const end = run.until === undefined && deadline ? Math.max(run.from + 1000 * deadline, now) : window.end;
    return spansOf(footprint, { ...window, end: Math.min(end, window.end) }, now);
  }
  if (deadline || window.end <= now) return [];
  return [{ from: Math.max(window.start, createdAt), until: window.end, usage: usageAt(footprint, now) }];
}

/**
 * A pod that was found gone, and never seen on a node, may have run until then. Its events can still come, so it keeps
 * that much of its commitment until the meter has recorded that time.
 */
function unseenSpans({ last, at }: ObservedObject, window: Window): Span[] {
  if (last?.createdAt === undefined || last.run !== undefined) return [];
  const from = Math.max(window.start, last.createdAt, last.deadline ? at - 1000 * last.deadline : 0);
  const until = Math.min(at, window.end);
  return from < until ? [{ from, until, usage: last.usage }] : [];
}

/** The flows of these pods within a window, which is open at its end unless their namespace has left the quota. */
export function flowsOf(all: readonly Series[], pods: readonly ObservedObject[], window: Window, now: number): Flow[] {
  const flows = new Map<string, Flow>();
  function add(series: string, at: number, rate: bigint, moment: bigint): void {
    const old = flows.get(`${series} ${at}`);
    flows.set(`${series} ${at}`, { series, at, rate: rate + (old?.rate ?? 0n), moment: moment + (old?.moment ?? 0n) });
  }

  for (const { name, limit, key, committed } of all) {
    const current = periodAt(limit, now);
    const next = periodAt(limit, current.end);
    function change(time: number, rate: bigint): void {
      // A change in the future is filed only by its period, because a relist works out the flows again long before it
      // happens.
      if (rate === 0n || time >= next.end) return;
      const at = time <= now ? quarterOf(time) : time < current.end ? quarterOf(now) : current.end;
      add(name, at, rate, rate * BigInt(Math.round(time - at)));
    }

    for (const pod of pods) {
      const footprint = pod.footprint ?? pod.last;
      if (footprint === undefined || footprint.traits.gated || !covers(limit, footprint.traits)) continue;
      const unseen = pod.footprint === undefined && footprint.run === undefined;
      if (unseen && !committed) continue;
      const spans = unseen
        ? /* rule: unseen-pod-may-have-run */ unseenSpans(pod, window)
        : (committed ? committedSpans : spansOf)(footprint, window, now);
      for (const { from, until, usage } of spans) {
        const rate = toMilli(usage.get(key) ?? ZERO);
        change(from, rate);
        change(until, -rate);
      }
      const waiting =
        committed && !unseen && !footprint.run && window.end > now
          ? toMilli(usageAt(footprint, now).get(key) ?? ZERO)
          : 0n;
      // rule: unbound-pod-committed
      if (waiting > 0n && footprint.deadline) add(name, UNBOUND, waiting, waiting * BigInt(footprint.deadline) * 1000n);
    }
  }
  return [...flows.values()].filter(({ rate, moment }) => rate !== 0n || moment !== 0n);
}

/** What the flows of one series come to in a window, in thousandths times seconds. It starts with a quarter. */
export function amountIn(flows: readonly Flow[], series: string, { start, end }: Window, periodEnd: number): bigint {
  let sum = 0n;
  for (const { at, rate, moment } of flows.filter((flow) => flow.series === series && flow.at < periodEnd)) {
    const whole = rate * BigInt(Math.round(end - start));
    if (at === UNBOUND) sum += smaller(moment, whole);
    else sum += at + QUARTER_MS <= start ? whole : rate * BigInt(Math.round(end - at)) - moment;
  }
  return sum > 0n ? sum / 1000n : 0n;
}
