// The schedule starts a forwarder every minute, and all but one of them end at once.

import { acquireLease, type Lease, renewLease } from '../../shared/quota/accounting/lease.ts';
import type { Forwarder } from './forward.ts';
import { pause } from './pause.ts';

/** The lease is renewed every two heartbeats and lasts for five, which by default is 15 s. */
const RENEW_HEARTBEATS = 2;
const LEASE_HEARTBEATS = 5;
/** Scheduler fires anywhere within its minute, so two runs can start almost two minutes apart. */
const HANDOVER_MS = 125_000;

/**
 * Decides whether this run should forward, for at most `runMs`. If so it returns a signal that aborts when the time
 * is up, or when a later run has taken over. With `force` it takes over from a run that is alive.
 */
export async function takeTurn(
  forwarder: Pick<Forwarder, 'context' | 'settings' | 'timing' | 'telemetry'>,
  runMs: number,
  force: boolean,
): Promise<AbortSignal | undefined> {
  const { context, settings, timing, telemetry } = forwarder;
  const heartbeatMs = timing.heartbeatSeconds * 1000;
  const handoverAt = context.now() + runMs - HANDOVER_MS;
  // Near its end a run leaves the lease open to the next one, and keeps forwarding until that one has started.
  const leaseMs = (): number => Math.min(LEASE_HEARTBEATS * heartbeatMs, handoverAt - context.now());

  let lease: Lease | undefined;
  try {
    lease = await acquireLease(context, { clusterName: settings.name, job: 'forwarder' }, leaseMs(), force);
  } catch (fault) {
    // The queue keeps events while the table is down, so forwarding goes on, in runs too short to pile up.
    telemetry.fault('No lease', fault);
    return AbortSignal.timeout(Math.min(runMs, HANDOVER_MS));
  }
  if (lease === undefined) return undefined;

  const ended = new AbortController();
  const { signal } = ended;
  setTimeout(() => ended.abort(), runMs).unref();
  async function keepRenewing(held: Lease): Promise<void> {
    for (;;) {
      await pause(RENEW_HEARTBEATS * heartbeatMs, signal);
      if (signal.aborted) return;
      // A write that fails says nothing about who holds the lease.
      if (!(await renewLease(context, held, leaseMs()).catch(() => true))) ended.abort();
    }
  }
  void keepRenewing(lease);
  return signal;
}
