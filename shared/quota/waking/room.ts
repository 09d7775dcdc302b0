import { parseQuantity, toMilli } from '../../kubernetes/quantity.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { available, availableInParts } from '../limits/available.ts';
import { labelOf } from '../limits/labels.ts';
import type { Limit } from '../spec/limits.ts';
import type { Refusal } from './refusal.ts';

/** What is free of each limit, in thousandths, by the limit's label. What it does not name is unlimited. */
export type Room = Map<string, bigint>;

type Asking = Pick<Refusal, 'requested'>;

/** A guarantee's room is named after its child, and includes what is left of the shared room. */
export function roomLabelOf(limit: Limit): string {
  return limit.kind === 'guarantee' ? `guaranteed ${labelOf(limit)}` : labelOf(limit);
}

export function roomIn({ counters }: Ledger): Room {
  const room: Room = new Map();
  for (const counter of counters.filter(({ limit }) => limit.enforced)) {
    const { limit } = counter;
    const inParts = limit.kind === 'guarantee' ? availableInParts(counters, limit, limit.branch) : undefined;
    const [free, other] = [toMilli(inParts ?? available(counter)), room.get(roomLabelOf(limit))];
    if (other === undefined || free < other) room.set(roomLabelOf(limit), free);
  }
  return room;
}

function limitedAmounts(room: Room, { requested }: Asking): { label: string; amount: bigint; free: bigint }[] {
  return Object.entries(requested).flatMap(([label, text]) => {
    const [amount, free] = [toMilli(parseQuantity(text)), room.get(label)];
    return free === undefined || amount === 0n ? [] : { label, amount, free };
  });
}

/** Whether one more pod of the workload fits. */
export function fits(room: Room, refusal: Asking): boolean {
  return limitedAmounts(room, refusal).every(({ amount, free }) => amount <= free);
}

/** Takes out of the room as many of these pods as fit. */
export function take(room: Room, refusal: Asking, pods: number): void {
  const amounts = limitedAmounts(room, refusal);
  const fitting = amounts.reduce(
    (most, { amount, free }) => (free / amount < most ? free / amount : most),
    BigInt(pods),
  );
  if (fitting > 0n) for (const { label, amount, free } of amounts) room.set(label, free - amount * fitting);
}
