import { hasStatus, type Kube } from '../../shared/kubernetes/client.ts';
import { readRv } from '../../shared/kubernetes/metadata.ts';
import { currentRv, type WatchEvent, type WatchTarget, watchOnce } from '../../shared/kubernetes/watch.ts';
import type { Position } from '../../shared/quota/watch/checkpoint.ts';
import { pause } from './pause.ts';

/** One kind to watch. */
export type Source = {
  /** `undefined` while the cluster does not serve the kind. */
  locate(): Promise<WatchTarget | undefined>;
  /** Called after a watch has failed, since the kind may have moved. */
  forget?(): void;
  /** `rv` is the watch's position with this event. If this throws, the event is left to a relist. */
  receive(type: WatchEvent['type'], object: unknown, rv: bigint): void;
  /** The `rv` of the earliest event that has been received and is not in the outbox yet. */
  earliestHeld?(): bigint | undefined;
  /** Called when events have been missed, before the watch goes on. */
  catchUp?(): Promise<void>;
};

export type Stream = {
  /** Every event up to here has been given to the source. */
  position: Position | undefined;
  /** The position from which a later run would miss nothing, once the outbox has been sent. */
  resumeFrom(): Position | undefined;
  failing: boolean;
  /** Records that an event up to `position` was lost, so that the audit relists. */
  markGap(): void;
  stop(): void;
  stopped: Promise<void>;
};

export type StreamHost = {
  kube: Kube;
  signal: AbortSignal;
  retryMs: number;
  onGap(): void;
  onFault(fault: unknown): void;
};

/** A server that ends every watch at once must not be asked in a tight loop. */
const MIN_WATCH_MS = 500;

/** Keeps one kind watched from a position, and from the present when that has expired or there is none. */
export function openStream(host: StreamHost, source: Source, from: Position | undefined): Stream {
  const controller = new AbortController();
  const signal = AbortSignal.any([host.signal, controller.signal]);
  const stream: Stream = {
    position: from,
    resumeFrom() {
      const held = source.earliestHeld?.();
      return stream.position && held !== undefined ? { ...stream.position, rv: held - 1n } : stream.position;
    },
    failing: false,
    markGap() {
      if (stream.position !== undefined) stream.position = { rv: stream.position.rv, since: stream.position.rv };
      host.onGap();
    },
    stop: () => controller.abort(),
    stopped: Promise.resolve(),
  };
  let expired = false;

  /** An event that fails would come again at each retry, and hold back every event after it. */
  function advance({ type, object }: WatchEvent, last: Position): void {
    const rv = readRv(object) ?? last.rv;
    stream.position = { rv, since: last.since };
    try {
      if (type !== 'BOOKMARK') source.receive(type, object, rv);
    } catch (cause) {
      host.onFault(new Error(`The event at resource version ${rv} was passed over`, { cause }));
      stream.markGap();
    }
  }

  async function watch(): Promise<void> {
    const target = await source.locate();
    if (target === undefined) {
      stream.failing = false;
      return pause(host.retryMs, signal);
    }
    if (stream.position === undefined || expired) {
      const rv = await currentRv(host.kube, target);
      await source.catchUp?.();
      stream.position = { rv, since: rv };
      expired = false;
      host.onGap();
    }
    const start = stream.position;
    const startedAt = Date.now();
    await watchOnce(host.kube, target, start.rv, signal, {
      opened() {
        stream.failing = false;
      },
      event: (event) => advance(event, stream.position ?? start),
    });
    await pause(Math.max(0, startedAt + MIN_WATCH_MS - Date.now()), signal);
  }

  async function run(): Promise<void> {
    while (!signal.aborted) {
      await watch().catch(async (fault: unknown) => {
        source.forget?.();
        if (hasStatus(fault, 410)) {
          expired = true;
          return pause(MIN_WATCH_MS, signal);
        }
        if (!stream.failing) host.onFault(fault);
        stream.failing = true;
        await pause(host.retryMs, signal);
      });
    }
  }

  stream.stopped = run();
  return stream;
}
