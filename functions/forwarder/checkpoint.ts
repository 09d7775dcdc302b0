import type { Context } from '../../shared/quota/ledger/context.ts';
import { CONFLICT, compareAndSwap, orFail } from '../../shared/quota/table/compare-and-swap.ts';
import { CHECKPOINT, type Position } from '../../shared/quota/watch/checkpoint.ts';

export type Positions = ReadonlyMap<string, Position>;

function later(own: Position, stored: Position | undefined): Position {
  if (stored === undefined) return own;
  // The later `since` is kept even from the run that is behind, which at worst costs one more relist.
  return { rv: own.rv > stored.rv ? own.rv : stored.rv, since: own.since > stored.since ? own.since : stored.since };
}

function samePositions(left: Positions, right: Positions): boolean {
  return (
    left.size === right.size &&
    [...left].every(
      ([resource, { rv, since }]) => right.get(resource)?.rv === rv && right.get(resource)?.since === since,
    )
  );
}

/**
 * Runs overlap, so a position only ever moves forward. Kinds that are no longer watched are dropped. `created` means
 * that the table had no checkpoint.
 */
export async function saveCheckpoint(context: Context, cluster: string, own: Positions): Promise<'created' | 'kept'> {
  return compareAndSwap<'created' | 'kept'>(context, orFail('The checkpoint'), async () => {
    const stored = await context.store.get(CHECKPOINT, { cluster });
    const positions = new Map([...own].map(([resource, at]) => [resource, later(at, stored?.positions.get(resource))]));
    if (stored !== undefined && samePositions(positions, stored.positions)) return 'kept';
    const checkpoint = { cluster, positions, version: context.random() };
    if (!(await context.store.put(CHECKPOINT, checkpoint, { version: stored?.version }))) return CONFLICT;
    return stored ? 'kept' : 'created';
  });
}
