import { randomUUID } from 'node:crypto';
import type { PutEventsRequestEntry, PutEventsResultEntry } from '@aws-sdk/client-eventbridge';
import type { EventBridgeEvent } from 'aws-lambda';
import { afterDelay, type Delay } from '../processes/delay.mjs';
import { recent } from '../recent.ts';
import { HOME_ACCOUNT, REGION, regionalArn } from './identities.ts';
import { AwsError, type AwsRequest, type AwsService, jsonService } from './service.ts';

export type BusEvent = EventBridgeEvent<string, unknown>;
export type NewEvent = Pick<BusEvent, 'source' | 'detail-type' | 'detail'> & Partial<BusEvent>;
export type BusName = 'bursar' | 'default';
/** `fail` is a failed entry inside an HTTP 200. `drop` reports success and delivers nothing. */
export type Fate = 'deliver' | 'fail' | 'drop';

export type Bus = {
  /** Unlike PutEvents, takes any source, so a test can play AWS itself. */
  put(event: NewEvent, bus?: BusName): void;
  /** The newest events delivered on either bus. */
  events(): BusEvent[];
  clear(): void;
  /** Decides the fate of each PutEvents entry. Without an argument, all are delivered again. */
  intercept(decide?: (event: BusEvent) => Fate): void;
  /**
   * Makes each event that is put from now on this much later than usual, counted from when it was put.
   * Without an argument, events are on time again, and those that are still being held back go on their way.
   */
  delay(milliseconds?: number): void;
  addRule(bus: BusName, pattern: object, target: (event: BusEvent) => void): void;
};

const MAX_ENTRIES = 10;
const MAX_REQUEST_BYTES = 1024 * 1024;
const TIME_BYTES = 14;
const EVENTS_KEPT = 5000;
/** EventBridge gives up on an event after a day. */
const MAX_LATE_MS = 86_400_000;

function matchesValue(allowed: unknown, value: unknown): boolean {
  if (typeof allowed !== 'object' || allowed === null) return allowed === value;
  if ('prefix' in allowed) return typeof value === 'string' && value.startsWith(String(allowed.prefix));
  if ('exists' in allowed) return allowed.exists === (value !== undefined);
  throw new Error(`The sandbox cannot match the event pattern ${JSON.stringify(allowed)}`);
}

/** EventBridge's matching, for exact values, `prefix` and `exists`. */
export function matchesPattern(pattern: object, event: unknown): boolean {
  return Object.entries(pattern).every(([field, expected]: [string, object]) => {
    const values = [(event as Record<string, unknown> | null | undefined)?.[field]].flat();
    return values.some((value) =>
      Array.isArray(expected)
        ? expected.some((allowed) => matchesValue(allowed, value))
        : matchesPattern(expected, value),
    );
  });
}

function timeText(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, 'Z');
}

export function completeEvent(event: NewEvent): BusEvent {
  const time = timeText(Date.now());
  return { version: '0', id: randomUUID(), account: HOME_ACCOUNT, region: REGION, time, resources: [], ...event };
}

function sizeOf({ Time, Source, DetailType, Detail, Resources = [] }: PutEventsRequestEntry): number {
  const texts = [Source, DetailType, Detail, ...Resources];
  return texts.reduce((sum, text) => sum + Buffer.byteLength(text ?? ''), Time === undefined ? 0 : TIME_BYTES);
}

function parseDetail(text: string): object | undefined {
  try {
    const detail: unknown = JSON.parse(text);
    return typeof detail === 'object' && detail !== null && !Array.isArray(detail) ? detail : undefined;
  } catch {
    return undefined;
  }
}

function toEvent(entry: PutEventsRequestEntry, mayPlayAws: boolean): BusEvent | PutEventsResultEntry {
  const { Source, DetailType, Detail, Resources = [], Time } = entry;
  if (!Source || !DetailType || !Detail) {
    return { ErrorCode: 'InvalidArgument', ErrorMessage: 'Source, DetailType and Detail are required.' };
  }
  if (Source.startsWith('aws.') && !mayPlayAws) {
    return { ErrorCode: 'NotAuthorizedForSourceException', ErrorMessage: 'Not authorized for the source.' };
  }
  const detail = parseDetail(Detail);
  if (detail === undefined) return { ErrorCode: 'MalformedDetail', ErrorMessage: 'Detail is malformed.' };
  // On the wire it is in seconds.
  const time = timeText(Time === undefined ? Date.now() : Number(Time) * 1000);
  return completeEvent({ source: Source, 'detail-type': DetailType, detail, resources: Resources, time });
}

export function createEventBridge(bursarBus: string, usualDelay?: Delay): Bus & AwsService {
  const buses = new Map<string, BusName>([
    [bursarBus, 'bursar'],
    ['default', 'default'],
  ]);
  const rules: { bus: BusName; pattern: object; target: (event: BusEvent) => void }[] = [];
  const delivered = recent<BusEvent>(EVENTS_KEPT);
  let fateOf: ((event: BusEvent) => Fate) | undefined;
  let lateMs = 0;
  const heldBack = new Set<() => void>();

  function deliver(event: BusEvent, bus: BusName): void {
    delivered.add(event);
    for (const rule of rules) if (rule.bus === bus && matchesPattern(rule.pattern, event)) rule.target(event);
  }

  /** Each event has timers of its own, so none waits for another's delay. */
  function send(event: BusEvent, bus: BusName): void {
    const timer = lateMs > 0 ? setTimeout(goOn, lateMs).unref() : undefined;
    function goOn(): void {
      clearTimeout(timer);
      heldBack.delete(goOn);
      afterDelay(usualDelay, () => deliver(event, bus));
    }
    if (timer === undefined) goOn();
    else heldBack.add(goOn);
  }

  function putEntry(entry: PutEventsRequestEntry, request: AwsRequest): PutEventsResultEntry {
    const name = entry.EventBusName?.split('/').pop() ?? 'default';
    request.needs('events:PutEvents', regionalArn('events', `event-bus/${name}`), entry);
    // AWS refuses its own sources to everyone. Here a person must be able to play EC2.
    const event = toEvent(entry, request.caller.name === 'operator' && name === 'default');
    if (!('id' in event)) return event;
    const fate = fateOf?.(event) ?? 'deliver';
    if (fate === 'fail') return { ErrorCode: 'InternalFailure', ErrorMessage: 'Failed on request by the sandbox.' };
    const bus = buses.get(name);
    // As on AWS, an event for a bus that does not exist is accepted and lost.
    if (fate === 'deliver' && bus !== undefined) send(event, bus);
    return { EventId: event.id };
  }

  function PutEvents({ Entries = [] }: { Entries?: PutEventsRequestEntry[] }, request: AwsRequest): object {
    if (Entries.length < 1 || Entries.length > MAX_ENTRIES) {
      throw new AwsError('ValidationException', `A request takes 1 to ${MAX_ENTRIES} entries.`);
    }
    if (Entries.reduce((sum, entry) => sum + sizeOf(entry), 0) >= MAX_REQUEST_BYTES) {
      throw new AwsError('ValidationException', 'Total size of the entries in the request is over the limit.');
    }
    const results = Entries.map((entry) => putEntry(entry, request));
    return { Entries: results, FailedEntryCount: results.filter(({ ErrorCode }) => ErrorCode).length };
  }

  return {
    ...jsonService('events', { PutEvents }),
    put: (event, bus = 'bursar') => send(completeEvent(event), bus),
    events: delivered.all,
    clear: delivered.clear,
    intercept(decide) {
      fateOf = decide;
    },
    delay(milliseconds = 0) {
      if (!(milliseconds >= 0 && milliseconds <= MAX_LATE_MS)) {
        throw new Error(`Events can be from 0 to ${MAX_LATE_MS} milliseconds late, not ${milliseconds}`);
      }
      lateMs = milliseconds;
      if (lateMs === 0) for (const goOn of heldBack) goOn();
    },
    addRule: (bus, pattern, target) => void rules.push({ bus, pattern, target }),
  };
}
