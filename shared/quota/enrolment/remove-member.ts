import { schedule } from '../accounting/tasks.ts';
import type { Context } from '../ledger/context.ts';
import type { Member } from '../ledger/items.ts';
import { CONFLICT, compareAndSwap } from '../table/compare-and-swap.ts';
import { publishAndSettle } from './publisher.ts';

/** Takes a quota's usage and limits out of its fleet until its cluster sends a heartbeat again. */
export async function releaseMember(context: Context, ledger: string, member: Member, by: string): Promise<void> {
  const { store } = context;
  const giveUp = (): never => {
    throw new Error(`The quota ${member.quota} of ${member.clusterName} keeps changing, so its cluster is not silent`);
  };
  await compareAndSwap<undefined>(context, { giveUp }, async () => {
    const record = await store.get('quota', member);
    // A cluster that went silent in the middle of a move or a deletion has no place in this ledger left to give up.
    if (record?.member === member.id && record.applied?.ledger === ledger) {
      const released = { ...record, released: { by, at: context.now() }, version: context.random() };
      if (!(await store.put('quota', released, { version: record.version }))) return CONFLICT;
    }
    return undefined;
  });
  // This waits for the cluster's next heartbeat, which then brings the quota back.
  await schedule(context, member.clusterName, { kind: 'quota', quota: member.quota });
  await publishAndSettle(context, ledger, [member], true);
}
