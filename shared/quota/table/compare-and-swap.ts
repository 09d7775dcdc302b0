import { ContentionError } from './store.ts';

/** What an attempt returns when another worker wrote the item between its read and its conditional write. */
export const CONFLICT = Symbol('conflict');

export const MAX_ATTEMPTS = 12;
const ATTEMPTS_WITHOUT_PAUSE = 2;

export type Contention<Result> = {
  /** Called when every attempt met a conflict. It throws, or returns what the caller makes do with. */
  giveUp(): Result;
  /** False for a caller that must not wait, because a request is waiting for it. */
  pause?: boolean;
};

/**
 * Repeats a read and a conditional write until the write holds. After a few conflicts it pauses for a random while,
 * so that two workers do not keep meeting. It sleeps on the context's clock, which the simulator controls.
 */
export async function compareAndSwap<Result>(
  context: { sleep(ms: number): Promise<void>; random(): string },
  { giveUp, pause = true }: Contention<Result>,
  attempt: (number: number) => Promise<Result | typeof CONFLICT>,
): Promise<Result> {
  for (let number = 1; ; number++) {
    const result = await attempt(number);
    if (result !== CONFLICT) return result;
    if (number === MAX_ATTEMPTS) return giveUp();
    if (pause && number > ATTEMPTS_WITHOUT_PAUSE)
      await context.sleep(number * (1 + (context.random().charCodeAt(0) % 16)));
  }
}

/** For a caller that cannot go on without its write. `item` names what it was writing. */
export function orFail(item: string): Contention<never> {
  return {
    giveUp() {
      throw new ContentionError(`${item} changed under ${MAX_ATTEMPTS} attempts to write it`);
    },
  };
}
