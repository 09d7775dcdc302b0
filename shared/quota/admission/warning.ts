import * as z from 'zod';
import { text, time } from '../table/fields.ts';
import { defineItem, tallyCodec } from '../table/item-kind.ts';

/** What a quota in Warn mode would have denied in one namespace. */
const warningSchema = z.object({
  cluster: text,
  namespace: text,
  member: text,
  count: z.number(),
  message: text,
  at: time,
});
export type Warning = z.output<typeof warningSchema>;

export const WARNING = defineItem({
  prefix: 'warning',
  key: ({ cluster, member, namespace }: Pick<Warning, 'cluster' | 'member' | 'namespace'>) => ({
    partition: cluster,
    sort: `${member}#${namespace}`,
  }),
  codec: tallyCodec(warningSchema),
});
