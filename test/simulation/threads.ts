// Runs many schedules on several threads. This file is also what each thread runs.

import { once } from 'node:events';
import { parentPort, Worker } from 'node:worker_threads';
import { simulateMany } from './simulate.ts';
import { addTo, emptyTally, type Tally } from './tally.ts';

type Batch = { from: number; runs: number };

const BATCH_RUNS = 50;
/** Nearly all that a schedule allocates dies with it, so a large young generation saves most of the collector's work. */
const LIMITS = { maxYoungGenerationSizeMb: 192 };

/** The seeds are handed out in order, so the failure that is reported is that of the lowest seed. */
export async function simulateOnThreads({ from, runs }: Batch, jobs: number): Promise<Tally> {
  // A thread takes longer to start than a few schedules take to run.
  if (runs <= BATCH_RUNS) return simulateMany(from, runs);
  const tally = emptyTally();
  const end = from + runs;
  let next = from;
  async function work(): Promise<void> {
    const worker = new Worker(new URL(import.meta.url), { resourceLimits: LIMITS });
    try {
      while (next < end && tally.failure === undefined) {
        const batch: Batch = { from: next, runs: Math.min(BATCH_RUNS, end - next) };
        next += batch.runs;
        worker.postMessage(batch);
        const [result] = await once(worker, 'message');
        addTo(tally, result as Tally);
      }
    } finally {
      await worker.terminate();
    }
  }
  await Promise.all(Array.from({ length: jobs }, work));
  return tally;
}

parentPort?.on('message', async ({ from, runs }: Batch) => parentPort?.postMessage(await simulateMany(from, runs)));
