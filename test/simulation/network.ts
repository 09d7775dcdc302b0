import { ChargeNotAppliedError } from '../../shared/quota/ledger/store.ts';
import type { Effect, Send } from './memory-store.ts';
import { InjectedFault, type Process } from './scheduler.ts';
import { longWhile } from './weather.ts';
import type { World } from './world.ts';

const MISHAPS = {
  read: ['failed'],
  once: ['failed', 'throttled', 'lostReply', 'landedLate'],
  write: ['failed', 'lostReply', 'landedLate', 'repeated', 'overtaken'],
} as const satisfies Record<Effect, unknown>;

const STALL_MS = 20_000;

export const FAULT = new InjectedFault('The request failed');

const THROTTLED = new ChargeNotAppliedError('Throttled', { cause: FAULT });

export function latency({ dice, weather }: World): number {
  return dice.chance(weather.stall) ? longWhile(dice) : dice.between(1, 8);
}

/**
 * Carries one process's requests. With `prompt`, a reply is never slow, so that what the process does next can be
 * judged against the world as its last request found it.
 */
export function connect(world: World, self: Process, prompt = false): Send {
  const { scheduler, dice } = world;
  return (effect, label, apply) =>
    new Promise((resolve, reject) => {
      const reply = (value: ReturnType<typeof apply>): void => {
        self.heard.push({ to: label, value });
        world.log(() => `  = ${spell(value)}`);
        resolve(value);
      };
      const landLate = (): void => {
        self.inFlight++;
        const land = (): void => {
          self.inFlight--;
          apply();
        };
        scheduler.after(longWhile(dice), () => `late copy of ${self.name} ${label()}`, land);
      };

      const suffer = (): void => {
        const mishap = dice.pick(MISHAPS[effect]);
        world.count(mishap);
        if (mishap === 'lostReply' || mishap === 'repeated') apply();
        if (mishap === 'landedLate' || mishap === 'overtaken') landLate();
        if (mishap === 'repeated' || mishap === 'overtaken') {
          scheduler.after(latency(world), label, () => reply(apply()), self);
        } else reject(mishap === 'throttled' && label().startsWith('charge') ? THROTTLED : FAULT);
      };

      const arrive = (): void => {
        const { failing } = world.weather;
        if (failing !== undefined && label().startsWith(failing)) {
          world.weather = { ...world.weather, failing: undefined };
          reject(FAULT);
        } else if (dice.chance(world.weather.crash)) {
          world.count('crashes');
          if (effect !== 'read') dice.pick([apply, landLate, () => {}])();
          scheduler.end(self, false);
        } else if (dice.chance(world.weather.mishap)) suffer();
        else {
          try {
            const value = apply();
            if (prompt || !dice.chance(world.weather.stall / 2)) reply(value);
            else scheduler.after(longWhile(dice), label, () => reply(value), self);
          } catch (fault) {
            reject(fault);
          }
        }
      };
      const { stalling } = world.weather;
      const stalls = stalling !== undefined && label().startsWith(stalling);
      scheduler.after(stalls ? STALL_MS : latency(world), label, arrive, self);
    });
}

export function spell(value: unknown): string {
  const plain = (_key: string, part: unknown): unknown => {
    if (typeof part === 'bigint') return String(part);
    return part instanceof Map ? [...part] : part;
  };
  return JSON.stringify(value, plain) ?? 'nothing';
}
