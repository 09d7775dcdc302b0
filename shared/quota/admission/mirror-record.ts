import * as z from 'zod';
import { mapOf, text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';

/** A limit can have more digits than any amount that is charged. */
const milliCodec = z.codec(text.regex(/^\d+$/), z.bigint(), {
  decode: (digits) => BigInt(digits),
  encode: (milli) => String(milli),
});

/** What one of a quota's mirrors is known to offer. A review waits for it, and mirrors/ keeps it up to date. */
const mirrorRecordSchema = z.object({
  member: text,
  namespace: text,
  name: text,
  version: text,
  /** The limits in force, in thousandths, by the tag of each limit. */
  limits: mapOf(milliCodec),
  at: time,
  /** Why the last attempt to write the mirror failed. */
  failure: text.optional(),
});
export type MirrorRecord = z.output<typeof mirrorRecordSchema>;

export const MIRROR_RECORD = defineItem({
  prefix: 'mirror',
  key: ({ member, namespace, name }: Pick<MirrorRecord, 'member' | 'namespace' | 'name'>) => ({
    partition: member,
    sort: `${namespace}#${name}`,
  }),
  schema: mirrorRecordSchema,
});
