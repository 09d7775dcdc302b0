import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { type Bus, completeEvent, createEventBridge, type NewEvent } from '../../../sandbox/aws/eventbridge.ts';
import { createQueue } from '../../../sandbox/aws/queue.ts';
import { type Delay, drawMs } from '../../../sandbox/processes/delay.mjs';

const SPREAD: Delay = { medianMs: 150, p99Ms: 400 };
const CONSTANT: Delay = { medianMs: 100, p99Ms: 100 };
const eventOf = (detail: number): NewEvent => ({ source: 'test', 'detail-type': 'Test', detail });

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

/** `arrivals` has each event's number and the time at which it reached its target. */
function busWith(delay?: Delay): { bus: Bus; arrivals: [unknown, number][] } {
  const bus = createEventBridge('bursar', delay);
  const arrivals: [unknown, number][] = [];
  bus.addRule('bursar', { source: ['test'] }, ({ detail }) => arrivals.push([detail, Date.now()]));
  return { bus, arrivals };
}

test('delays have the median and the 99th percentile that were asked for, and a bounded tail', () => {
  // An even grid over the two random numbers of a draw stands in for chance.
  const steps = Array.from({ length: 400 }, (_, index) => (index + 0.5) / 400);
  const drawWith = (...numbers: number[]): number => drawMs(SPREAD, () => numbers.shift() ?? 0);
  const draws = steps.flatMap((first) => steps.map((second) => drawWith(first, second))).sort((a, b) => a - b);
  expect(draws[draws.length * 0.5]).toBeCloseTo(150, 0);
  expect(draws[draws.length * 0.99]).toBeCloseTo(400, -1);
  expect(drawWith(1 - Number.EPSILON, 0)).toBeLessThan(1000);
});

test('each event on the bus has a delay of its own, so some overtake others and none is lost', () => {
  const { bus, arrivals } = busWith(SPREAD);
  const sent = Array.from({ length: 100 }, (_, index) => index);
  for (const number of sent) bus.put(eventOf(number));
  expect(arrivals).toEqual([]);
  vi.advanceTimersByTime(1000);
  const received = arrivals.map(([number]) => Number(number));
  expect(received).not.toEqual(sent);
  expect(received.toSorted((a, b) => a - b)).toEqual(sent);
});

test.each([
  ['a plain bus', undefined, 3000],
  ['a bus with a delay of its own', CONSTANT, 3100],
])('late events on %s overlap, and do not wait for each other', (_, usual, lateMs) => {
  const { bus, arrivals } = busWith(usual);
  bus.delay(3000);
  for (const number of [0, 1, 2]) {
    bus.put(eventOf(number));
    vi.advanceTimersByTime(10);
  }
  vi.runAllTimers();
  expect(arrivals).toEqual([0, 1, 2].map((number) => [number, lateMs + number * 10]));
});

test('when the delay is ended, held events arrive once and new ones are on time', () => {
  const { bus, arrivals } = busWith();
  bus.delay(3000);
  bus.put(eventOf(0));
  vi.advanceTimersByTime(10);
  bus.delay();
  bus.put(eventOf(1));
  vi.runAllTimers();
  bus.delay();
  expect(arrivals).toEqual([0, 1].map((number) => [number, 10]));
});

test.each([-1, Number.NaN, Number.POSITIVE_INFINITY])('events cannot be %d milliseconds late', (milliseconds) => {
  expect(() => busWith().bus.delay(milliseconds)).toThrow(`milliseconds late, not ${milliseconds}`);
});

test("messages stay hidden for the queue's delay, all at the same time", async () => {
  const consumer = { invoke: async () => undefined, takesCalls: () => true };
  const settings = { name: 'q', deadLetterName: 'dead', batchSize: 1, maxReceives: 1, visibilitySeconds: 1 };
  const queue = createQueue({ ...settings, delay: CONSTANT, consumer });
  onTestFinished(queue.close);
  for (let number = 0; number < 20; number++) queue.send(completeEvent(eventOf(number)));
  await vi.advanceTimersByTimeAsync(99);
  expect([queue.consumed('Test'), queue.depth()]).toEqual([0, { visible: 0, hidden: 20 }]);
  await vi.advanceTimersByTimeAsync(1);
  expect([queue.consumed('Test'), queue.depth()]).toEqual([20, { visible: 0, hidden: 0 }]);
});
