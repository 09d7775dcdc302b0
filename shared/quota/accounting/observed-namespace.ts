import * as z from 'zod';
import { integerCodec } from '../../plumbing/integer-codec.ts';
import { RANKS_PER_RV } from '../ledger/observed-objects.ts';
import { text, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';

/** A namespace as last seen. Without labels it is a tombstone. */
const observedNamespaceSchema = z.object({
  cluster: text,
  namespace: text,
  rv: integerCodec,
  labels: z.record(text, text).optional(),
  at: time,
});
export type ObservedNamespace = z.output<typeof observedNamespaceSchema>;

export const OBSERVED_NAMESPACE = defineItem({
  prefix: 'labels',
  key: ({ cluster, namespace }: Pick<ObservedNamespace, 'cluster' | 'namespace'>) => ({
    partition: cluster,
    sort: namespace,
  }),
  rank: ({ rv, labels }: ObservedNamespace) => rv * RANKS_PER_RV + (labels === undefined ? 1n : 0n),
  schema: observedNamespaceSchema,
});
