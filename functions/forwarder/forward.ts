import type { EventBus } from '../../shared/aws/event-bus.ts';
import type { Telemetry } from '../../shared/aws/telemetry.ts';
import type { Timing } from '../../shared/deployment/environment.ts';
import { DETAIL_TYPES } from '../../shared/deployment/function-table.ts';
import type { Context } from '../../shared/quota/ledger/context.ts';
import { CHECKPOINT } from '../../shared/quota/watch/checkpoint.ts';
import { type ClusterAccess, identifyCluster } from '../../shared/quota/watch/cluster.ts';
import { EVENT_FORMAT, sendEvents } from '../../shared/quota/watch/cluster-event.ts';
import { WATCHED_ONLY } from '../../shared/quota/watch/watched-kinds.ts';
import { type Positions, saveCheckpoint } from './checkpoint.ts';
import { deliver } from './deliver.ts';
import { type Batch, Outbox } from './outbox.ts';
import { pause } from './pause.ts';
import { startWatches } from './watches.ts';

export type Forwarder = ClusterAccess & { timing: Timing; context: Context; bus: EventBus; telemetry: Telemetry };

/** Watches that start or expire together lead to one relist. */
const GAP_GATHER_MS = 300;
const BINDING_MS = 150;
const BATCH_STEP_MS = 50;
const MAX_WATCH_RETRY_MS = 2000;
/**
 * A heartbeat says that the watches work, so the first is sent only after the API server has had time to refuse them.
 */
const FIRST_HEARTBEAT_MS = 500;

/** A wake-up call that is not lost when it comes before the wait. */
function createWakeUp(signal: AbortSignal): { notify(): void; wait(): Promise<void> } {
  let notified = false;
  let wake = (): void => {};
  signal.addEventListener('abort', () => wake(), { once: true });
  return {
    notify() {
      notified = true;
      wake();
    },
    async wait() {
      if (!notified && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve));
      notified = false;
    },
  };
}

/** Forwards from the checkpoint until the signal aborts. After a fault, what was not sent is still ahead of it. */
export async function forward(forwarder: Forwarder, until: AbortSignal): Promise<void> {
  const { context, bus, telemetry, settings, timing } = forwarder;
  const clusterId = await identifyCluster(forwarder);
  const envelope = () => ({ format: EVENT_FORMAT, cluster: settings.name, clusterId, sentAt: context.now() }) as const;
  const failed = new AbortController();
  const signal = AbortSignal.any([until, failed.signal]);
  const [changesWaiting, gapsWaiting] = [createWakeUp(signal), createWakeUp(signal)];
  const outbox = new Outbox(changesWaiting.notify);
  const gaps = new Set<string>();
  const onGap = (resource: string): void => {
    gaps.add(resource);
    gapsWaiting.notify();
  };

  let sent: Positions = (await context.store.get(CHECKPOINT, { cluster: clusterId }))?.positions ?? new Map();
  const watches = await startWatches(
    {
      ...forwarder,
      outbox,
      retryMs: Math.min(timing.heartbeatSeconds * 1000, MAX_WATCH_RETRY_MS),
      onFault: (resource, fault) => telemetry.fault('A watch is failing', fault, { resource }),
      onGap,
    },
    sent,
  );

  function send(batches: Batch[]): Promise<void> {
    const events = batches.map((batch) => ({
      'detail-type': DETAIL_TYPES.changes,
      detail: { ...envelope(), ...batch },
    }));
    return sendEvents(bus, events, 1);
  }

  let sending = Promise.resolve();
  /**
   * One at a time, so that `sent` never gets ahead of an event that is still on its way. Heartbeats wait behind this,
   * so an outage of the bus makes the cluster's quotas `Stale`.
   */
  function flush(): Promise<void> {
    sending = sending.then(async () => {
      const positions = watches.positions();
      const lost = await deliver({ outbox, send, telemetry, signal });
      for (const resource of lost) watches.markGap(resource);
      // The checkpoint moves past a lost change only when the next positions are saved, because they record the gap.
      if (lost.size === 0) sent = positions;
    });
    return sending;
  }

  /** The table being down is no reason to stop forwarding: the queue keeps the events. */
  async function save(): Promise<void> {
    await flush();
    try {
      // A table that has lost the checkpoint has lost the ledgers too, and creates fail until an audit has run.
      if ((await saveCheckpoint(context, clusterId, sent)) === 'created') for (const kind of sent.keys()) onGap(kind);
    } catch (fault) {
      telemetry.fault('No checkpoint', fault);
    }
  }

  async function sendChanges(): Promise<void> {
    const wasQuiet = outbox.isEmpty;
    await changesWaiting.wait();
    // The first change after a quiet time is sent at once. A new pod waits a little, so that its binding goes with it.
    if (wasQuiet && outbox.hasOnlyNew) await pause(BINDING_MS, signal);
    await flush();
    // The delay is checked at each step, since a delete that arrives shortens it.
    for (let waited = 0; waited < outbox.batchDelayMs; waited += BATCH_STEP_MS) await pause(BATCH_STEP_MS, signal);
  }

  async function sendGaps(): Promise<void> {
    await gapsWaiting.wait();
    await pause(GAP_GATHER_MS, signal);
    const resources = [...gaps];
    gaps.clear();
    if (resources.length === 0) return;
    // The audit finds the gap in the checkpoint. The event only spares it the wait for its schedule.
    await save();
    await sendEvents(bus, [{ 'detail-type': DETAIL_TYPES.gap, detail: { ...envelope(), resources } }]);
  }

  async function sendHeartbeat(): Promise<void> {
    // This also proves that the API server answers, which a quiet watch does not.
    if ((await identifyCluster(forwarder)) !== clusterId) throw new Error('The cluster has been replaced');
    await save();
    const unwatched = watches.failing();
    if (!unwatched.includes(WATCHED_ONLY.namespaces) && !unwatched.includes(WATCHED_ONLY.quotas)) {
      await sendEvents(bus, [{ 'detail-type': DETAIL_TYPES.heartbeat, detail: { ...envelope(), unwatched } }]);
    }
    await pause(timing.heartbeatSeconds * 1000, signal);
  }

  async function repeat(step: () => Promise<void>): Promise<void> {
    try {
      while (!signal.aborted) await step();
    } catch (fault) {
      failed.abort(fault);
    }
  }

  const beating = pause(FIRST_HEARTBEAT_MS, signal).then(() => repeat(sendHeartbeat));
  await Promise.all([repeat(sendChanges), repeat(sendGaps), beating]);
  await watches.stop();
  failed.signal.throwIfAborted();
  await save();
}
