import * as z from 'zod';
import { text, texts, time } from '../table/fields.ts';
import { defineItem, ONLY } from '../table/item-kind.ts';

/** The newest heartbeat that came through. `unwatched` names the kinds whose watch was failing. */
const heartbeatSchema = z.object({ clusterName: text, sentAt: time, unwatched: texts });
export type Heartbeat = z.output<typeof heartbeatSchema>;

export const HEARTBEAT = defineItem({
  prefix: 'heartbeat',
  key: ({ clusterName }: Pick<Heartbeat, 'clusterName'>) => ({ partition: clusterName, sort: ONLY }),
  rank: ({ sentAt }: Heartbeat) => BigInt(sentAt),
  schema: heartbeatSchema,
});

/** Whether changes to objects of these kinds may be failing to reach the ledger. */
export function isStale(
  heartbeat: Heartbeat | undefined,
  resources: readonly string[],
  now: number,
  staleAfterMs: number,
): boolean {
  return (
    heartbeat === undefined ||
    now - heartbeat.sentAt > staleAfterMs ||
    heartbeat.unwatched.some((resource) => resources.includes(resource))
  );
}
