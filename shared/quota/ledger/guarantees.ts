// How a settle divides a parent's holds and usage among the guarantees and the shared part of each limit.

import { type Quantity, toMilli } from '../../kubernetes/quantity.ts';
import type { Counter } from '../limits/available.ts';
import { divideUsage, isGuaranteeIn } from '../limits/guarantee.ts';
import type { Hold } from './holds.ts';
import type { Ledger } from './ledger.ts';
import { slotOf, smaller } from './settlement.ts';

/** The holds by branch. Where several reviews have charged one name, all go with the branch that its namespace does. */
export function holdsByBranch(holds: readonly Hold[]): Map<string | undefined, Hold[]> {
  const slots = [...Map.groupBy(holds, slotOf).values()];
  const byBranch = Map.groupBy(slots, (onName) => onName.flatMap(({ branch }) => branch ?? []).sort()[0]);
  return new Map([...byBranch].map(([branch, own]) => [branch, own.flat()]));
}

/** What a settle found for one counter. `held` is in thousandths. */
export type Finding = { used: Quantity; held: bigint };

/** A guarantee's finding is for all of its child, and any other is for everybody. This cuts each to its own part. */
export function divideAmongGuarantees(ledger: Ledger, findings: readonly Finding[]): Finding[] {
  const found = findings.map(({ used, held }, index) => ({
    ...(ledger.counters[index] as Counter),
    used,
    total: toMilli(used) + held,
  }));
  const parts = divideUsage(found).map(({ limit, charged, used, total }) => {
    if (limit.kind !== 'guarantee') return { limit, used, needed: total, covered: 0n };
    const needed = smaller(total, toMilli(limit.hard));
    // A hold that was charged to the shared counter stays there until its object has been seen.
    const coveredWhileOpen =
      toMilli(used) <= charged ? /* rule: covered-only-if-charged */ smaller(charged, needed) : toMilli(used);
    return { limit, used, needed, covered: ledger.open ? coveredWhileOpen : needed };
  });
  return parts.map(({ limit, used, needed }) => {
    const guarantees = limit.kind === 'shared' ? parts.filter((part) => isGuaranteeIn(part.limit, limit)) : [];
    return { used, held: guarantees.reduce((left, { covered }) => left - covered, needed) - toMilli(used) };
  });
}
