import { UnlistedError } from '../../shared/quota/accounting/recount.ts';
import { must } from './must.ts';

/** One invocation of a function, or one request inside an API server. */
export type Process = {
  name: string;
  alive: boolean;
  startedAt: number;
  /** All that it has been told. Its code is deterministic, so this stands for its state. */
  heard: Reply[];
  /** How many of its requests may still take effect. */
  inFlight: number;
  onEnd(succeeded: boolean): void;
};

export type Reply = { to: () => string; value: unknown };

export type Step = { at: number; owner?: Process; label: () => string; run(): void };

/** A failure that the simulator brought about. */
export class InjectedFault extends Error {}

/** What the ledger throws when it runs out of attempts. It is a fault like any other, and is safe. */
const GAVE_UP = /changed under|changed while|keeps changing/;
const MAX_STEPS = 200_000;

export function earliest(steps: readonly Step[]): number {
  let first = 0;
  let soonest = Number.POSITIVE_INFINITY;
  for (let index = 0; index < steps.length; index++) {
    const { at } = must(steps[index]);
    if (at >= soonest) continue;
    first = index;
    soonest = at;
  }
  return first;
}

/** Runs one step at a time on a virtual clock. Between two steps, every process runs until it has to wait. */
export class Scheduler {
  now = 1_000_000;
  taken = 0;
  /** The least time that a step takes. At 0, any number of processes work side by side. */
  stepMs = 1;
  steps: Step[] = [];
  readonly processes: Process[] = [];
  /** The index of the next step, or -1 to stop. */
  choose: (steps: readonly Step[]) => number = earliest;
  /** Asks an exhaustive search to let this process, and those it starts, run uninterrupted. */
  favoured?: Process;
  /** With only a few workers and no faults, none should run out of attempts. */
  mayGiveUp = true;
  failure?: string;
  trace?: (line: string) => void;

  after(ms: number, label: () => string, run: () => void, owner?: Process): void {
    if (owner?.alive !== false) this.steps.push({ at: this.now + Math.ceil(ms), owner, label, run });
  }

  sleep(owner: Process, ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        owner.heard.push({ to: () => 'sleep', value: ms });
        resolve();
      };
      this.after(ms, () => 'wakes', wake, owner);
    });
  }

  spawn(name: string, body: (self: Process) => Promise<unknown>, onEnd: Process['onEnd'] = () => {}): Process {
    const self: Process = { name, alive: true, startedAt: this.now, heard: [], inFlight: 0, onEnd };
    this.processes.push(self);
    body(self).then(
      () => this.end(self, true),
      (fault) => {
        this.vet(fault);
        this.end(self, false);
      },
    );
    return self;
  }

  /** A process that ends early is never resumed: nothing it waits for is answered. */
  end(process: Process, succeeded: boolean): void {
    if (!process.alive) return;
    process.alive = false;
    if (!succeeded) this.steps = this.steps.filter(({ owner }) => owner !== process);
    process.onEnd(succeeded);
  }

  /** Fails the schedule on a fault that nothing here provoked. */
  vet(fault: unknown): void {
    if (fault instanceof Error && fault.cause !== undefined) this.vet(fault.cause);
    else if (GAVE_UP.test(String(fault))) {
      if (!this.mayGiveUp) this.fail(`No convergence: ${fault}`);
    } else if (!(fault instanceof InjectedFault || fault instanceof UnlistedError)) {
      this.fail(`Unexpected fault: ${fault instanceof Error ? fault.stack : fault}`);
    }
  }

  fail(reason: string): void {
    this.failure ??= reason;
  }

  /** Runs until nothing is left to do, a promise is broken, or `choose` says to stop. */
  drain(): Promise<void> {
    return new Promise((resolve, reject) => {
      // A tick queued from a microtask runs only once all microtasks have.
      const queueTick = (): void => process.nextTick(advance);
      const advance = (): void => {
        if (this.taken > MAX_STEPS) this.fail(`The schedule had not ended after ${MAX_STEPS} steps`);
        const index = this.failure === undefined && this.steps.length > 0 ? this.choose(this.steps) : -1;
        if (index < 0) {
          resolve();
          return;
        }
        const step = must(this.steps.splice(index, 1)[0]);
        this.now = Math.max(this.now + this.stepMs, step.at);
        this.taken++;
        this.trace?.(`${step.owner?.name ?? '-'} ${step.label()}`);
        try {
          step.run();
          SETTLED.then(queueTick);
        } catch (fault) {
          reject(fault);
        }
      };
      SETTLED.then(queueTick);
    });
  }
}

const SETTLED = Promise.resolve();
