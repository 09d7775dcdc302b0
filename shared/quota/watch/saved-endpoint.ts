import * as z from 'zod';
import { text } from '../table/fields.ts';
import { defineItem, ONLY } from '../table/item-kind.ts';

/** What DescribeCluster last told the audit, for functions that start too often to ask EKS themselves. */
const savedEndpointSchema = z.object({ clusterName: text, server: text, caData: text });
type SavedEndpoint = z.output<typeof savedEndpointSchema>;

export const SAVED_ENDPOINT = defineItem({
  prefix: 'endpoint',
  key: ({ clusterName }: Pick<SavedEndpoint, 'clusterName'>) => ({ partition: clusterName, sort: ONLY }),
  schema: savedEndpointSchema,
});
