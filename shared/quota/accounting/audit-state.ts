import * as z from 'zod';
import { integerCodec } from '../../plumbing/integer-codec.ts';
import { mapOf, text, time } from '../table/fields.ts';
import { defineItem, ONLY } from '../table/item-kind.ts';

/** What the audit remembers of a cluster. */
const auditStateSchema = z.object({
  clusterName: text,
  cluster: text,
  version: text,
  relistedAt: time,
  /** For each kind, the last watch restart that a relist has covered. */
  covered: mapOf(integerCodec),
  /** Earlier clusters of this name, whose items are still to be deleted. */
  former: z.array(z.object({ cluster: text, at: time })).readonly(),
});
export type AuditState = z.output<typeof auditStateSchema>;

export const AUDIT_STATE = defineItem({
  prefix: 'survey',
  key: ({ clusterName }: Pick<AuditState, 'clusterName'>) => ({ partition: clusterName, sort: ONLY }),
  schema: auditStateSchema,
});
