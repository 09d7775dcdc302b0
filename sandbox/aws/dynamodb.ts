import type { ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../scripts/paths.mjs';
import { TABLE_KEYS } from '../../shared/deployment/function-table.ts';
import { LOOPBACK } from '../loopback.ts';
import type { Delay } from '../processes/delay.mjs';
import type { Item } from '../processes/dynamodb-access.mjs';
import type { Report, Settings } from '../processes/dynamodb-host.mjs';
import type { Statement } from '../processes/iam.mjs';
import type { Log } from '../processes/log.ts';
import type { Rates } from '../processes/partition-throttle.mjs';
import { type Controls, supervise } from '../processes/supervisor.ts';
import { waitFor } from '../wait-for.ts';
import type { CallRecord } from './call-record.ts';
import { HOME_ACCOUNT, type Identities, REGION } from './identities.ts';

export type DynamoDb = Controls & {
  endpoint: string;
  /** Resolves once the settings are in force, and every call answered before has been recorded. */
  configure(settings: Partial<Settings>): Promise<void>;
  /** Refuses this share of requests, from 0 to 1, with ThrottlingException. */
  throttle(share: number): Promise<void>;
  /** Serves each partition key at the first of these rates that covers it. Without an argument, at the usual ones again. */
  throttlePartitions(...rates: Rates[]): Promise<void>;
  /** From now on refuses this caller whatever the statements do not allow. */
  holdToPolicy(accessKeyId: string, statements: Statement[]): Promise<void>;
  createTable(): Promise<void>;
  /** Every item of the table, in DynamoDB's JSON. */
  items(): Promise<Item[]>;
  emptyTable(): Promise<void>;
};

type Dependencies = {
  dir: string;
  node: string;
  port: number;
  table: string;
  log: Log;
  identities: Identities;
  calls: CallRecord;
  onPidChange(): void;
  delay?: Delay;
  partitionRates?: Rates;
};

const HOST = join(PACKAGE_ROOT, 'sandbox', 'processes', 'dynamodb-host.mjs');
const MAX_PAGES = 1000;
const BATCH_SIZE = 25;
const TIMEOUT_MS = 30_000;

function recordReport({ identities, calls }: Dependencies, { accessKeyId, ...report }: Report): void {
  const caller = identities.byAccessKey(accessKeyId);
  if (caller !== undefined) calls.add(caller, report);
}

/** The sandbox's own requests. dynalite wants the shape of a signature and checks nothing more. */
function tableAdministration(
  endpoint: string,
  TableName: string,
): Pick<DynamoDb, 'createTable' | 'items' | 'emptyTable'> {
  const keys = Object.values(TABLE_KEYS);

  async function send<Output>(operation: string, input: object): Promise<Output> {
    const headers = {
      'content-type': 'application/x-amz-json-1.0',
      'x-amz-target': `DynamoDB_20120810.${operation}`,
      'x-amz-date': '0',
      authorization: 'AWS4-HMAC-SHA256 Credential=sandbox, SignedHeaders=host, Signature=0',
    };
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(endpoint, { method: 'POST', headers, body: JSON.stringify(input), signal });
    if (!response.ok) throw new Error(`DynamoDB refused ${operation}: ${await response.text()}`);
    return (await response.json()) as Output;
  }

  async function items(): Promise<Item[]> {
    const found: Item[][] = [];
    let ExclusiveStartKey: Item | undefined;
    do {
      const page = await send<{ Items: Item[]; LastEvaluatedKey?: Item }>('Scan', { TableName, ExclusiveStartKey });
      found.push(page.Items);
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey !== undefined && found.length < MAX_PAGES);
    return found.flat();
  }

  return {
    items,
    async createTable() {
      if ((await send<{ TableNames: string[] }>('ListTables', {})).TableNames.includes(TableName)) return;
      await send('CreateTable', {
        TableName,
        BillingMode: 'PAY_PER_REQUEST',
        AttributeDefinitions: keys.map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
        KeySchema: keys.map((AttributeName, index) => ({ AttributeName, KeyType: index === 0 ? 'HASH' : 'RANGE' })),
      });
      const describe = () => send<{ Table: { TableStatus: string } }>('DescribeTable', { TableName });
      await waitFor('the table', async () => (await describe()).Table.TableStatus === 'ACTIVE');
    },
    async emptyTable() {
      const deletes = (await items()).map((item) => ({
        DeleteRequest: { Key: Object.fromEntries(keys.map((key) => [key, item[key]])) },
      }));
      while (deletes.length > 0) {
        await send('BatchWriteItem', { RequestItems: { [TableName]: deletes.splice(0, BATCH_SIZE) } });
      }
    },
  };
}

export function createDynamoDb(dependencies: Dependencies): DynamoDb {
  const { dir, node, port, table, log, onPidChange, delay } = dependencies;
  const usualRates = dependencies.partitionRates ? [dependencies.partitionRates] : [];
  const endpoint = `http://${LOOPBACK}:${port}`;
  let settings: Settings = {
    throttleShare: 0,
    record: false,
    capacity: false,
    delay,
    partitionRates: usualRates,
    policies: {},
  };
  let current: ChildProcess | undefined;
  let unapplied = 0;

  function sendSettings(): void {
    unapplied++;
    // If the process is dead, its successor gets them.
    current?.send(settings, () => {});
  }

  function connect(child: ChildProcess): void {
    current = child;
    unapplied = 0;
    child.on('message', (message: Report | 'applied') => {
      if (message !== 'applied') recordReport(dependencies, message);
      else if (current === child) unapplied--;
    });
    sendSettings();
  }

  const controls = supervise({
    name: 'DynamoDB',
    command: node,
    args: [HOST, join(dir, 'dynamodb'), String(port), TABLE_KEYS.partition],
    env: { AWS_ACCOUNT_ID: HOME_ACCOUNT, AWS_REGION: REGION },
    log,
    isReady: () => unapplied === 0,
    connect,
    onPidChange,
  });

  async function configure(changes: Partial<Settings>): Promise<void> {
    settings = { ...settings, ...changes };
    sendSettings();
    await waitFor('DynamoDB to take its settings', () => unapplied === 0 || controls.pids().length === 0);
  }

  return {
    ...controls,
    ...tableAdministration(endpoint, table),
    endpoint,
    configure,
    throttlePartitions: (...rates) => configure({ partitionRates: [...rates, ...usualRates] }),
    holdToPolicy: (accessKeyId, statements) =>
      configure({ policies: { ...settings.policies, [accessKeyId]: statements } }),
    throttle: (throttleShare) => configure({ throttleShare }),
  };
}
