import { DynamoDBClient, paginateScan } from '@aws-sdk/client-dynamodb';
import { boundedClient } from '../../aws/client-options.ts';
import { TABLE_KEYS } from '../../deployment/function-table.ts';
import { partitionOf } from './attributes.ts';

/** A page is 1 MB of the table. */
const MAX_PAGES = 2000;

/**
 * Every cluster that has a quota or has been metered. Nothing lists them, and one that has left the config still has
 * its spending, so this takes a scan.
 */
export async function findClusters(table: string): Promise<string[]> {
  const pages = paginateScan(
    { client: new DynamoDBClient(boundedClient(15_000)) },
    {
      TableName: table,
      ProjectionExpression: '#key',
      FilterExpression: 'begins_with(#key, :meter) OR begins_with(#key, :quota)',
      ExpressionAttributeNames: { '#key': TABLE_KEYS.partition },
      ExpressionAttributeValues: { ':meter': partitionOf('meter', ''), ':quota': partitionOf('quota', '') },
    },
  );
  const names = new Set<string>();
  let count = 0;
  for await (const { Items = [] } of pages) {
    if (++count > MAX_PAGES) throw new Error('It is too large to search. Name the clusters with --cluster');
    for (const key of Items.flatMap((item) => item[TABLE_KEYS.partition]?.S ?? []))
      names.add(key.slice(key.indexOf('#') + 1));
  }
  return [...names].sort();
}
