import * as z from 'zod';
import { integerCodec } from '../../plumbing/integer-codec.ts';
import { text } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';

/** A node as last seen. */
const observedNodeSchema = z.object({ cluster: text, name: text, rv: integerCodec, labels: z.record(text, text) });
export type ObservedNode = z.output<typeof observedNodeSchema>;

export const OBSERVED_NODE = defineItem({
  prefix: 'node',
  key: ({ cluster, name }: Pick<ObservedNode, 'cluster' | 'name'>) => ({ partition: cluster, sort: name }),
  rank: ({ rv }: ObservedNode) => rv,
  schema: observedNodeSchema,
});
