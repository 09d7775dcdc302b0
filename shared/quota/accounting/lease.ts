// A lease only saves work. Nothing in the protocol depends on a single run of any job.

import * as z from 'zod';
import type { Context } from '../ledger/context.ts';
import { text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';

/** Says that one run of a job is under way in a cluster. `version` names the run, and stays the same as it renews. */
const leaseSchema = z.object({ clusterName: text, job: text, version: text, expiresAt: time });
export type Lease = z.output<typeof leaseSchema>;

export const LEASE = defineItem({
  prefix: 'lease',
  key: ({ clusterName, job }: Pick<Lease, 'clusterName' | 'job'>) => ({ partition: clusterName, sort: job }),
  schema: leaseSchema,
});

export type Job = Pick<Lease, 'clusterName' | 'job'>;

/** Takes the lease for `ms`, unless another run holds it. With `force` it takes it from that run. */
export async function acquireLease(context: Context, job: Job, ms: number, force: boolean): Promise<Lease | undefined> {
  const old = await context.store.get(LEASE, job);
  if (old !== undefined && old.expiresAt > context.now() && !force) return undefined;
  const lease = { ...job, version: context.random(), expiresAt: context.now() + ms };
  return (await context.store.put(LEASE, lease, force ? undefined : { version: old?.version })) ? lease : undefined;
}

/** Makes the lease last for `ms` from now. Returns false when another run has taken it. */
export async function renewLease({ store, now }: Context, lease: Lease, ms: number): Promise<boolean> {
  const renewed = { ...lease, expiresAt: now() + ms };
  // The second write is for a table that has been emptied.
  return (
    (await store.put(LEASE, renewed, { version: lease.version })) || store.put(LEASE, renewed, { version: undefined })
  );
}

/**
 * Runs a job under a lease that it keeps renewing, or gives `undefined` if another worker holds that. The lease is
 * short, so the job of a worker that dies is soon taken up again.
 */
export async function underLease<Result>(
  context: Context,
  job: Job,
  ms: number,
  run: () => Promise<Result>,
): Promise<Result | undefined> {
  const lease = await acquireLease(context, job, ms, false);
  if (lease === undefined) return undefined;
  let renewing: Promise<unknown> = Promise.resolve();
  const timer = setInterval(() => {
    renewing = renewLease(context, lease, ms).catch(() => {});
  }, ms / 3);
  try {
    return await run();
  } finally {
    clearInterval(timer);
    await renewing;
    // A lease that is not removed runs out by itself.
    await context.store.remove(LEASE, lease, { version: lease.version }).catch(() => {});
  }
}
