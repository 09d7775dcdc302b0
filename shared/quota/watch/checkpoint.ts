import * as z from 'zod';
import { integerCodec } from '../../plumbing/integer-codec.ts';
import { mapOf, text } from '../table/fields.ts';
import { defineItem, ONLY } from '../table/item-kind.ts';

/** Events up to `rv` have been sent, with none missing after `since`. */
const positionSchema = z.object({ rv: integerCodec, since: integerCodec });
export type Position = z.output<typeof positionSchema>;

/** Where the forwarder's watch of each kind stands. */
const checkpointSchema = z.object({ cluster: text, version: text, positions: mapOf(positionSchema) });
type Checkpoint = z.output<typeof checkpointSchema>;

export const CHECKPOINT = defineItem({
  prefix: 'checkpoint',
  key: ({ cluster }: Pick<Checkpoint, 'cluster'>) => ({ partition: cluster, sort: ONLY }),
  schema: checkpointSchema,
});
