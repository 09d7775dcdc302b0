import { formatQuantity } from '../../kubernetes/quantity.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Waiter } from '../accounting/waiters.ts';
import { ownSubtotals } from '../ledger/figures.ts';
import { formatAmount, labelOf } from '../limits/labels.ts';
import { type ListedWaiting, timeText } from '../status/figures.ts';
import type { Gates } from './gates.ts';
import type { Need, Releases, Verdict } from './plan.ts';
import type { SettledQuota } from './queues.ts';

export const MAX_LISTED_PODS = 10;
const MAX_LISTED_NEEDS = 8;

function listedNeeds(verdict: Verdict): Need[] {
  return 'needs' in verdict ? verdict.needs.slice(0, MAX_LISTED_NEEDS) : [];
}

/** Why a pod still has its gate. */
export function explainWait(verdict: Verdict): string {
  if (verdict.kind === 'passed-over') {
    return `Its release was refused, and will be tried again: ${verdict.waiter.refused?.message}`;
  }
  const needs = listedNeeds(verdict).map(({ quota, counter: { limit }, amount }) =>
    limit.kind === 'budget' && limit.window
      ? `more of the ${labelOf(limit)} in ${quota}, whose period ends at ${timeText(limit.window.end)}`
      : `${labelOf(limit)}=${formatQuantity(amount)} of the ${formatQuantity(limit.hard)} in ${quota}`,
  );
  if (verdict.kind === 'short') return `Waiting for room. It needs ${needs.join(', ')}.`;
  if (verdict.kind === 'behind')
    return `Waiting behind an older pod that room is kept for. It needs ${needs.join(', ')}.`;
  return 'Waiting for its turn.';
}

/** The part of a quota's `status.waiting` that comes from the queue. */
export function listWaiting(verdicts: readonly Verdict[], { record, figures }: SettledQuota): ListedWaiting {
  const namespaces = new Set(ownSubtotals(figures, record).map(({ namespace }) => namespace));
  const own = verdicts.filter(({ waiter }) => namespaces.has(waiter.namespace));
  if (own.length === 0) return {};
  return {
    oldestTime: timeText(own.reduce((oldest, { waiter }) => Math.min(oldest, waiter.since), Number.POSITIVE_INFINITY)),
    pods: own.slice(0, MAX_LISTED_PODS).map((verdict) => ({
      namespace: verdict.waiter.namespace,
      name: verdict.waiter.name,
      since: timeText(verdict.waiter.since),
      shortOf: Object.fromEntries(
        listedNeeds(verdict).map(({ counter, amount }) => [
          labelOf(counter.limit),
          formatAmount(counter.limit, amount),
        ]),
      ),
      message: explainWait(verdict),
    })),
  };
}

/** Tells each pod that has just arrived, and still waits, why. Pods of one shape in a namespace wait for the same. */
export async function announceArrivals(
  gates: Gates,
  arrivals: readonly Waiter[],
  { waiting, hadRoom: released }: Releases,
): Promise<void> {
  const shapeOf = ({ namespace, shape }: Waiter): string => `${namespace}/${shape}`;
  const lastOfShape = new Map(waiting.map((verdict) => [shapeOf(verdict.waiter), verdict]));
  const hadRoom = new Set(released.map(({ uid }) => uid));
  await mapConcurrently(arrivals, async (waiter) => {
    const verdict = lastOfShape.get(shapeOf(waiter));
    if (verdict === undefined || hadRoom.has(waiter.uid)) return;
    await gates.announce(
      waiter,
      'WaitingForQuota',
      explainWait('needs' in verdict ? verdict : { waiter, kind: 'unknown' }),
    );
  });
}
