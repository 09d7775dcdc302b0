import {
  BatchWriteItemCommand,
  DeleteItemCommand,
  DynamoDBClient,
  type DynamoDBClientConfig,
  DynamoDBServiceException,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  UpdateItemCommand,
} from '@aws-sdk/client-dynamodb';
import { boundedClient } from '../../aws/client-options.ts';
import { unlessRefused } from '../../aws/conditional-write.ts';
import { TABLE_KEYS } from '../../deployment/function-table.ts';
import type { Ledger } from '../ledger/items.ts';
import { rankOf } from '../ledger/keys.ts';
import type { Correction } from '../ledger/settlement.ts';
import { ATTRIBUTES, keyRow, number, partitionOf, type Row, usedValue } from './attributes.ts';
import { type EarlierReader, fromRow, fromRows, toRow } from './rows.ts';
import {
  type Charge,
  ChargeNotAppliedError,
  type Guard,
  type Settlement,
  type Store,
  type UnreadableItemError,
} from './store.ts';

type Condition = { ConditionExpression?: string; ExpressionAttributeValues?: Row };
type Update = Required<Condition> & { UpdateExpression: string };

const { version: VERSION, rank: RANK, holds: HOLDS, heldSince: HELD_SINCE } = ATTRIBUTES;
const ABSENT = `attribute_not_exists(${TABLE_KEYS.partition})`;

function conditionOf(guard: Guard | undefined, rank = 0n): Condition {
  if (guard === undefined) return {};
  if (guard === 'unversioned') return { ConditionExpression: `attribute_not_exists(${VERSION})` };
  if (typeof guard === 'string') {
    const ConditionExpression =
      guard === 'same'
        ? `${RANK} = :r`
        : guard === 'current'
          ? `${ABSENT} OR ${RANK} <= :r`
          : /* rule: table-rv-guard */ `${ABSENT} OR ${RANK} < :r`;
    return { ConditionExpression, ExpressionAttributeValues: { ':r': number(rank) } };
  }
  if (guard.version === undefined) return { ConditionExpression: ABSENT };
  return { ConditionExpression: `${VERSION} = :v`, ExpressionAttributeValues: { ':v': { S: guard.version } } };
}

// The expressions below name counters by position only, so no text of a user's ever gets into one.

function chargeUpdate(ledger: Ledger, charges: readonly Charge[], maxHolds: bigint, heldAt: number): Update {
  const values: Row = {
    ':g': { S: ledger.generation },
    ':one': number(1),
    ':h': number(maxHolds),
    ':t': number(heldAt),
  };
  const additions = [`${HOLDS} :one`];
  // The generation pins the limits from which each `atMost` was computed: a condition cannot do arithmetic.
  const conditions = [/* rule: table-generation */ `${ATTRIBUTES.generation}=:g`, `${HOLDS}<:h`];
  for (const { index, add, atMost } of charges) {
    values[`:a${index}`] = number(add);
    additions.push(`${ATTRIBUTES.charged(index)} :a${index}`);
    if (atMost === undefined) continue;
    values[`:m${index}`] = number(atMost);
    conditions.push(`${ATTRIBUTES.charged(index)}<=:m${index}`);
  }
  return {
    UpdateExpression: `SET ${HELD_SINCE}=if_not_exists(${HELD_SINCE},:t) ADD ${additions.join()}`,
    ConditionExpression: conditions.join(' AND '),
    ExpressionAttributeValues: values,
  };
}

function settlementUpdate(ledger: Ledger, settlement: Settlement): Update {
  const { version, corrections, used, holds, heldSince, asOf } = settlement;
  const values: Row = {
    ':v': { S: ledger.version },
    ':n': { S: version },
    ':u': usedValue(used),
    ':o': { BOOL: true },
  };
  const assignments = [`${VERSION}=:n`, `${ATTRIBUTES.used}=:u`, `${ATTRIBUTES.open}=:o`];
  if (asOf !== undefined) {
    values[':t'] = number(asOf);
    assignments.push(`${ATTRIBUTES.time}=:t`);
  }
  if (heldSince !== undefined) {
    values[':e'] = number(heldSince);
    assignments.push(`${HELD_SINCE}=:e`);
  }
  const removal = heldSince === undefined ? ` REMOVE ${HELD_SINCE}` : '';
  const additions: string[] = [];
  // The version keeps two settles from freeing the same room. Grants do not change it.
  const conditions = [/* rule: table-settle-version */ `${VERSION}=:v`];
  const apply = (name: string, correction: Correction): void => {
    if (correction.kind === 'lower') {
      values[`:${name}`] = number(-correction.by);
      additions.push(`${name} :${name}`);
    } else if (correction.kind === 'raise') {
      values[`:${name}`] = number(correction.to);
      assignments.push(`${name}=:${name}`);
      // Grants may have taken the counter past `to` since it was read, and setting it would then lower it.
      if (correction.from === undefined) /* rule: table-raise-if-lower */ conditions.push(`${name}<:${name}`);
      else {
        values[`:f${name}`] = number(correction.from);
        conditions.push(/* rule: table-raise-from-read */ `${name}=:f${name}`);
      }
    }
  };
  apply(HOLDS, holds);
  for (const [index, correction] of corrections.entries()) apply(ATTRIBUTES.charged(index), correction);
  return {
    UpdateExpression: `SET ${assignments.join()}${removal}${additions.length > 0 ? ` ADD ${additions.join()}` : ''}`,
    ConditionExpression: conditions.join(' AND '),
    ExpressionAttributeValues: values,
  };
}

/** A 4xx answer says that the request had no effect. After any other fault it may have had one, or may yet. */
function explainChargeFault(fault: unknown): never {
  const status = fault instanceof DynamoDBServiceException ? (fault.$metadata.httpStatusCode ?? 0) : 0;
  if (status >= 400 && status < 500)
    throw new ChargeNotAppliedError('DynamoDB turned the charge away', { cause: fault });
  throw fault;
}

export type StoreOptions = {
  timeoutMs?: number;
  client?: DynamoDBClientConfig;
  pageSize?: number;
  readEarlier?: EarlierReader;
  /** Told of each row that a query found and could not read. */
  onUnreadable?(fault: UnreadableItemError): void;
};

export function createDynamoStore(
  TableName: string,
  { timeoutMs = 5000, client, pageSize, readEarlier, onUnreadable }: StoreOptions = {},
): Store {
  // Without `cacheMiddleware` the SDK sorts and assembles its middleware again for every request.
  const shared = { cacheMiddleware: true, ...client };
  const retrying = new DynamoDBClient({ ...boundedClient(timeoutMs), ...shared });
  // The SDK repeats a request whose reply was lost. Every other write can bear that; an addition cannot.
  const once = new DynamoDBClient({ ...shared, maxAttempts: 1, requestHandler: retrying.config.requestHandler });

  return {
    async get(kind, identity) {
      const command = new GetItemCommand({ TableName, Key: keyRow(kind, identity), ConsistentRead: true });
      const { Item } = await retrying.send(command);
      return Item && fromRow(kind, Item, readEarlier);
    },

    async page(kind, partition, prefix, after, limit) {
      const { partition: PK, sort: SK } = TABLE_KEYS;
      const key = partitionOf(kind, partition);
      const { Items = [], LastEvaluatedKey } = await retrying.send(
        new QueryCommand({
          TableName,
          ConsistentRead: true,
          Limit: limit === undefined ? pageSize : Math.min(limit, pageSize ?? limit),
          KeyConditionExpression: prefix === '' ? `${PK} = :p` : `${PK} = :p AND begins_with(${SK}, :s)`,
          ExpressionAttributeValues: prefix === '' ? { ':p': key } : { ':p': key, ':s': { S: prefix } },
          ExclusiveStartKey: after === undefined ? undefined : { [PK]: key, [SK]: { S: after } },
        }),
      );
      const page = fromRows(kind, Items, readEarlier);
      for (const fault of page.unreadable ?? []) onUnreadable?.(fault);
      return { ...page, next: LastEvaluatedKey?.[SK]?.S };
    },

    async put(kind, item, guard) {
      const Item = toRow(kind, item);
      const command = new PutItemCommand({ TableName, Item, ...conditionOf(guard, rankOf(kind, item)) });
      return (await unlessRefused(retrying.send(command))) !== undefined;
    },

    async remove(kind, item, guard) {
      const Key = keyRow(kind, item);
      const command = new DeleteItemCommand({ TableName, Key, ...conditionOf(guard, rankOf(kind, item)) });
      return (await unlessRefused(retrying.send(command))) !== undefined;
    },

    async removeBatch(kind, items) {
      const requests = items.map((item) => ({ DeleteRequest: { Key: keyRow(kind, item) } }));
      const reply = await retrying.send(new BatchWriteItemCommand({ RequestItems: { [TableName]: requests } }));
      return Object.values(reply.UnprocessedItems ?? {}).flat().length === 0;
    },

    async charge(ledger, charges, maxHolds, heldAt) {
      const update = chargeUpdate(ledger, charges, maxHolds, heldAt);
      const Key = keyRow('ledger', ledger);
      const command = new UpdateItemCommand({ TableName, Key, ...update, ReturnValues: 'UPDATED_NEW' });
      const reply = await unlessRefused(/* rule: table-charge-once */ once.send(command)).catch(explainChargeFault);
      if (reply === undefined) return undefined;
      const updated = (name: string): bigint => BigInt(reply.Attributes?.[name]?.N ?? 0);
      const counters = new Map(charges.map(({ index }) => [index, updated(ATTRIBUTES.charged(index))]));
      return { counters, holds: updated(HOLDS), heldSince: Number(reply.Attributes?.[HELD_SINCE]?.N ?? 0) };
    },

    async applySettlement(ledger, settlement) {
      const Key = keyRow('ledger', ledger);
      const command = new UpdateItemCommand({ TableName, Key, ...settlementUpdate(ledger, settlement) });
      return (await unlessRefused(retrying.send(command))) !== undefined;
    },

    async amend(old, ledger) {
      const { format, data, generation } = ATTRIBUTES;
      const row = toRow('ledger', ledger);
      const command = new UpdateItemCommand({
        TableName,
        Key: keyRow('ledger', ledger),
        UpdateExpression: `SET ${format}=:f, ${data}=:d, ${generation}=:g, ${VERSION}=:n`,
        // rule: table-amend-version
        ConditionExpression: `${VERSION} = :v`,
        ExpressionAttributeValues: {
          ':f': row[format],
          ':d': row[data],
          ':g': row[generation],
          ':n': { S: ledger.version },
          ':v': { S: old.version },
        } as Row,
      });
      return (await unlessRefused(retrying.send(command))) !== undefined;
    },

    async addWarning(warning) {
      const { format, data, count } = ATTRIBUTES;
      const row = toRow('warning', warning);
      await once.send(
        new UpdateItemCommand({
          TableName,
          Key: keyRow('warning', warning),
          UpdateExpression: `SET ${format}=:f, ${data}=:d ADD ${count} :n`,
          ExpressionAttributeValues: { ':f': row[format], ':d': row[data], ':n': row[count] } as Row,
        }),
      );
    },
  };
}
