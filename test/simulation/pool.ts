import type { World } from './world.ts';

/** The environments of a function. Each serves one call at a time, even while that call only sleeps. */
export class Pool {
  size = Number.POSITIVE_INFINITY;
  private busy = 0;
  private readonly waiting = new Set<() => void>();
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  /** Calls `start` once an environment is free, or `giveUp` if none is within `ms`. Who starts must call `leave`. */
  enter(ms: number, start: () => void, giveUp: () => void): void {
    if (this.busy < this.size) {
      this.busy++;
      start();
      return;
    }
    this.world.count('waitsForAnEnvironment');
    this.waiting.add(start);
    const timeOut = (): void => {
      if (!this.waiting.delete(start)) return;
      this.world.count('timeOutsForAnEnvironment');
      giveUp();
    };
    this.world.scheduler.after(ms, () => 'ends a wait for an environment', timeOut);
  }

  /** The calls come over separate connections, so the one that has waited longest need not be the next. */
  leave(): void {
    if (this.waiting.size === 0) {
      this.busy--;
      return;
    }
    const start = this.world.dice.pick([...this.waiting]);
    this.waiting.delete(start);
    start();
  }
}
