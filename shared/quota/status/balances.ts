import { type Quantity, toMilli } from '../../kubernetes/quantity.ts';
import type { Counter } from '../limits/available.ts';
import { available, reservedOf } from '../limits/available.ts';
import { appliesTo, groupNameOf, type Limit, type LimitsSpec } from '../spec/limits.ts';

/** A limit as a tenant sees it. */
export type Balance = { limit: Limit; used: Quantity; reserved: Quantity; available: Quantity };

export function percentOf({ limit, used }: Pick<Balance, 'limit' | 'used'>): number {
  const hard = toMilli(limit.hard);
  // A limit of zero is how a resource is forbidden, so using none of it does not count as being full.
  if (hard === 0n) return used.nanos > 0n ? 100 : 0;
  return Number((toMilli(used) * 1000n) / hard) / 10;
}

/** The limits in force for a quota in this mode. Where two have one name and key, the tighter is shown. */
export function balancesOf(counters: readonly Counter[], mode: LimitsSpec['mode']): Balance[] {
  const shown = new Map<string, Balance>();
  for (const counter of counters.filter(({ limit }) => appliesTo(mode, limit))) {
    const { limit, used } = counter;
    const reserved = reservedOf(counter);
    const free = available({ ...counter, charged: toMilli(used) + toMilli(reserved) });
    const balance = { limit, used, reserved, available: free };
    const name = JSON.stringify([limit.kind, groupNameOf(limit), limit.key]);
    const other = shown.get(name);
    const room = ({ limit, used }: Balance): bigint => limit.hard.nanos - used.nanos;
    if (other === undefined || room(balance) < room(other)) shown.set(name, balance);
  }
  return [...shown.values()];
}
