import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished, test } from 'vitest';
import { createDynamoDb } from '../../sandbox/aws/dynamodb.ts';
import { freePort } from '../../sandbox/loopback.ts';
import { openLog } from '../../sandbox/processes/log.ts';
import { highestPeakMiB } from '../bench/processes.ts';

const WRITES = 1500;
const ITEM_BYTES = 350_000;
const WRITTEN_MIB = (WRITES * ITEM_BYTES) / 2 ** 20;

async function startDynamoDb() {
  const dir = mkdtempSync(join(tmpdir(), 'bursar-dynamodb-'));
  const log = openLog(dir, 'dynamodb');
  const port = await freePort([]);
  const dynamodb = createDynamoDb({ dir, node: process.execPath, port, table: 'table', log, onPidChange() {} });
  onTestFinished(async () => {
    await dynamodb.stop();
    log.close();
    rmSync(dir, { recursive: true });
  });
  await dynamodb.start();
  await dynamodb.createTable();
  return dynamodb;
}

test.runIf(process.platform === 'linux')(
  "the sandbox's table forgets old versions of an item that was read",
  async () => {
    const dynamodb = await startDynamoDb();
    const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
    const client = new DynamoDBClient({ endpoint: dynamodb.endpoint, region: 'us-east-1', credentials });
    const Item = { pk: { S: 'one' }, sk: { S: 'item' }, text: { S: 'x'.repeat(ITEM_BYTES) } };
    for (let write = 0; write < WRITES; write++) {
      await client.send(new PutItemCommand({ TableName: 'table', Item }));
      if (write % 5 === 0) expect(await dynamodb.items()).toHaveLength(1);
    }
    expect(highestPeakMiB(dynamodb.pids())).toBeLessThan(WRITTEN_MIB);
  },
);
