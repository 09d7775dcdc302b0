import * as z from 'zod';
import { text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';

/** A quota that has been deleted, whose partitions an audit is still to empty. */
const formerMemberSchema = z.object({ clusterName: text, cluster: text, member: text, at: time });
type FormerMember = z.output<typeof formerMemberSchema>;

export const FORMER_MEMBER = defineItem({
  prefix: 'former',
  key: ({ clusterName, member }: Pick<FormerMember, 'clusterName' | 'member'>) => ({
    partition: clusterName,
    sort: member,
  }),
  schema: formerMemberSchema,
});
