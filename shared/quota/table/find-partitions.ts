import { DynamoDBClient, paginateScan } from '@aws-sdk/client-dynamodb';
import { boundedClient } from '../../aws/client-options.ts';
import { TABLE_KEYS } from '../../deployment/function-table.ts';
import type { AnyKind } from './item-kind.ts';
import { partitionOf } from './rows.ts';

/** A page is 1 MB of the table. */
const MAX_PAGES = 2000;

/**
 * The partitions that items of these kinds are in, found by a scan. `undefined` when the table is too large for that.
 */
export async function findPartitions(table: string, kinds: readonly AnyKind[]): Promise<string[] | undefined> {
  const prefixes = kinds.map((kind) => [`:${kind.prefix}`, partitionOf(kind, '')] as const);
  const pages = paginateScan(
    { client: new DynamoDBClient(boundedClient(15_000)) },
    {
      TableName: table,
      ProjectionExpression: '#key',
      FilterExpression: prefixes.map(([name]) => `begins_with(#key, ${name})`).join(' OR '),
      ExpressionAttributeNames: { '#key': TABLE_KEYS.partition },
      ExpressionAttributeValues: Object.fromEntries(prefixes),
    },
  );
  const names = new Set<string>();
  let count = 0;
  for await (const { Items = [] } of pages) {
    if (++count > MAX_PAGES) return undefined;
    for (const key of Items.flatMap((item) => item[TABLE_KEYS.partition]?.S ?? []))
      names.add(key.slice(key.indexOf('#') + 1));
  }
  return [...names].sort();
}
