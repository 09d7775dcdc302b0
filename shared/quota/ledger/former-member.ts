import * as z from 'zod';
import { text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { quotaTimelineSchema } from './quota-record.ts';

/** A quota that has been deleted, whose last time an audit is still to record, and whose partitions it will then empty. */
const formerMemberSchema = z.object({
  clusterName: text,
  cluster: text,
  member: text,
  at: time,
  /** These are for the meter. The timeline's last entry is at the time of the deletion. */
  quota: text.optional(),
  timeline: quotaTimelineSchema.optional(),
});
export type FormerMember = z.output<typeof formerMemberSchema>;

export const FORMER_MEMBER = defineItem({
  prefix: 'former',
  key: ({ clusterName, member }: Pick<FormerMember, 'clusterName' | 'member'>) => ({
    partition: clusterName,
    sort: member,
  }),
  schema: formerMemberSchema,
});
