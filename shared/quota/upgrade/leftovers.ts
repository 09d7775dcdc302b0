// Deletes the rows that only an earlier release had a use for. Today's keys cannot name them, so this calls DynamoDB
// itself.

import {
  BatchWriteItemCommand,
  DynamoDBClient,
  type DynamoDBClientConfig,
  QueryCommand,
} from '@aws-sdk/client-dynamodb';
import { boundedClient } from '../../aws/client-options.ts';
import { TABLE_KEYS } from '../../deployment/function-table.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { AUDIT_STATE } from '../accounting/audit-state.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import { HOLD } from '../ledger/holds.ts';
import { OBSERVED_OBJECT } from '../ledger/observed-objects.ts';
import { QUOTA_RECORD } from '../ledger/quota-record.ts';
import { SUBTOTAL } from '../ledger/subtotal.ts';
import type { Row } from '../table/attributes.ts';
import { partitionOf } from '../table/rows.ts';
import { BATCH_SIZE, queryReadable } from '../table/store.ts';

const TIMEOUT_MS = 5000;
/** A page is 1 MB. What is past this many, or is throttled, is left for the next relist. */
const MAX_PAGES = 20;

async function readKeys(client: DynamoDBClient, TableName: string, partition: Row[string]): Promise<Row[]> {
  const { Items = [] } = await client.send(
    new QueryCommand({
      TableName,
      ConsistentRead: true,
      KeyConditionExpression: `${TABLE_KEYS.partition} = :p`,
      ExpressionAttributeValues: { ':p': partition },
      ProjectionExpression: Object.values(TABLE_KEYS).join(),
    }),
  );
  return Items;
}

/** Empties the shared partitions of a cluster and of earlier clusters of its name. The context must be `upgrading`. */
export async function deleteLeftovers(
  { store, cluster }: Pick<ClusterContext, 'store' | 'cluster'>,
  table: string,
  config?: DynamoDBClientConfig,
): Promise<void> {
  const former = (await store.get(AUDIT_STATE, { clusterName: cluster.name }))?.former ?? [];
  const ids = [cluster.id, ...former.map((each) => each.cluster)];
  const shared = [HOLD, SUBTOTAL, OBSERVED_OBJECT].flatMap((kind) => ids.map((id) => partitionOf(kind, id)));
  const client = new DynamoDBClient({ ...boundedClient(TIMEOUT_MS), ...config });
  try {
    for (const partition of [...shared, { S: `upgrade#${cluster.name}` }]) {
      for (let page = 0; page < MAX_PAGES; page++) {
        const keys = await readKeys(client, table, partition);
        if (keys.length === 0) break;
        // Reading the records upgrades them. That comes after the rows are read, so it covers every quota that they
        // belong to.
        if (!(await queryReadable(store, QUOTA_RECORD, cluster.name)).complete) return;
        const batches = Map.groupBy(keys, (_, index) => Math.floor(index / BATCH_SIZE)).values();
        await mapConcurrently(batches, (batch) => {
          const requests = batch.map((Key) => ({ DeleteRequest: { Key } }));
          return client.send(new BatchWriteItemCommand({ RequestItems: { [table]: requests } }));
        });
      }
    }
  } finally {
    client.destroy();
  }
}
