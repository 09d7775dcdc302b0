import * as z from 'zod';
import { schedule } from '../accounting/tasks.ts';
import type { Context } from '../ledger/context.ts';
import type { Member } from '../ledger/ledger.ts';
import { QUOTA_RECORD } from '../ledger/quota-record.ts';
import { CONFLICT, compareAndSwap } from '../table/compare-and-swap.ts';
import { text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { publishAndSettle } from './publisher.ts';

/** A lasting note that an operator removed a cluster from a fleet. `freed` is for people to read. */
const removalSchema = z.object({ ledger: text, clusterName: text, by: text, at: time, freed: text });
type Removal = z.output<typeof removalSchema>;

export const REMOVAL = defineItem({
  prefix: 'release',
  key: ({ ledger, at, clusterName }: Pick<Removal, 'ledger' | 'at' | 'clusterName'>) => ({
    partition: ledger,
    sort: `${at}#${clusterName}`,
  }),
  schema: removalSchema,
});

/** Takes a quota's usage and limits out of its fleet until its cluster sends a heartbeat again. */
export async function removeMember(context: Context, ledger: string, member: Member, by: string): Promise<void> {
  const { store } = context;
  const giveUp = (): never => {
    throw new Error(`The quota ${member.quota} of ${member.clusterName} keeps changing, so its cluster is not silent`);
  };
  await compareAndSwap<undefined>(context, { giveUp }, async () => {
    const record = await store.get(QUOTA_RECORD, member);
    // A cluster that went silent in the middle of a move or a deletion has no place in this ledger left to give up.
    if (record?.member === member.id && record.applied?.ledger === ledger) {
      const removed = { ...record, removed: { by, at: context.now() }, version: context.random() };
      if (!(await store.put(QUOTA_RECORD, removed, { version: record.version }))) return CONFLICT;
    }
    return undefined;
  });
  // This waits for the cluster's next heartbeat, which then brings the quota back.
  await schedule(context, member.clusterName, { kind: 'quota', quota: member.quota });
  await publishAndSettle(context, ledger, [member], true);
}
