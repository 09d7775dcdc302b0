import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from './context.ts';
import type { Store } from './store.ts';

/** 96 bits of a UUID, which Node draws from a buffer, so that no request waits on the kernel for them. */
function random(): string {
  return Buffer.from(randomUUID().replaceAll('-', ''), 'hex').toString('base64url', 4);
}

/** The ledger's context with the real clock and real randomness. */
export function systemContext(store: Store): Context {
  return { store, now: Date.now, random, sleep: (ms) => sleep(ms) };
}
