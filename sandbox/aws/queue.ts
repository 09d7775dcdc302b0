import { createHash, randomUUID } from 'node:crypto';
import type { SQSBatchResponse, SQSRecord } from 'aws-lambda';
import { afterDelay, type Delay } from '../processes/delay.mjs';
import type { Lambda } from '../processes/lambda.ts';
import { recent } from '../recent.ts';
import type { BusEvent } from './eventbridge.ts';
import { REGION, regionalArn } from './identities.ts';

export type Message = { id: string; body: string; detailType: string; sentAt: number; receives: number };

export type QueueSpec = {
  name: string;
  deadLetterName: string;
  batchSize: number;
  maxReceives: number;
  /** How long a failed message stays hidden. */
  visibilitySeconds: number;
  /** How long a new message stays hidden before the poller can take it. */
  delay?: Delay;
  consumer: Pick<Lambda, 'invoke' | 'takesCalls'>;
};

/** A standard queue, its dead-letter queue and Lambda's poller. */
export type Queue = {
  spec: QueueSpec;
  send(event: BusEvent): void;
  depth(): { visible: number; hidden: number };
  /** How many events of this detail type the consumer has finished. */
  consumed(detailType: string): number;
  deadLetters(): Message[];
  purgeDeadLetters(): void;
  close(): void;
};

/** Lambda's poller starts with this many batches at a time. */
const CONCURRENT_BATCHES = 5;
const MAX_BATCH_CHARACTERS = 4 * 1024 * 1024;
const MAX_WAITING = 100_000;
const DEAD_LETTERS_KEPT = 1000;
const RETRY_POLL_MS = 200;

function toRecord({ id, body, sentAt, receives }: Message, queueName: string): SQSRecord {
  return {
    messageId: id,
    receiptHandle: `${id}/${receives}`,
    body,
    md5OfBody: createHash('md5').update(body).digest('hex'),
    attributes: {
      ApproximateReceiveCount: String(receives),
      ApproximateFirstReceiveTimestamp: String(sentAt),
      SentTimestamp: String(sentAt),
      SenderId: 'events.amazonaws.com',
    },
    messageAttributes: {},
    eventSource: 'aws:sqs',
    eventSourceARN: regionalArn('sqs', queueName),
    awsRegion: REGION,
  };
}

function failuresIn(batch: Message[], response: unknown): Message[] {
  const failures = (response as Partial<SQSBatchResponse> | undefined)?.batchItemFailures ?? [];
  const ids = new Set(failures.map(({ itemIdentifier }) => itemIdentifier));
  const failed = batch.filter(({ id }) => ids.has(id));
  // Lambda takes an id that it does not know as the failure of the whole batch.
  return failed.length === ids.size ? failed : batch;
}

export function createQueue(spec: QueueSpec): Queue {
  const visible: Message[] = [];
  const dead = recent<Message>(DEAD_LETTERS_KEPT);
  const consumed = new Map<string, number>();
  let hidden = 0;
  let batches = 0;
  let closed = false;

  function takeBatch(): Message[] {
    let size = 0;
    const tooMany = visible.findIndex(({ body }, index) => {
      size += body.length;
      return index === spec.batchSize || (index > 0 && size > MAX_BATCH_CHARACTERS);
    });
    return visible.splice(0, tooMany < 0 ? visible.length : tooMany);
  }

  function reappear(message: Message): void {
    hidden--;
    if (message.receives >= spec.maxReceives) dead.add(message);
    else visible.push(message);
    poll();
  }

  async function consume(batch: Message[]): Promise<void> {
    batches++;
    hidden += batch.length;
    for (const message of batch) message.receives++;
    const failed = await spec.consumer.invoke({ Records: batch.map((each) => toRecord(each, spec.name)) }).then(
      (response) => failuresIn(batch, response),
      () => batch,
    );
    for (const message of batch) {
      if (failed.includes(message)) setTimeout(reappear, spec.visibilitySeconds * 1000, message).unref();
      else consumed.set(message.detailType, (consumed.get(message.detailType) ?? 0) + 1);
    }
    hidden -= batch.length - failed.length;
    batches--;
    poll();
  }

  function poll(): void {
    // Messages wait for a stopped consumer, as they do for a disabled event source mapping.
    while (!closed && visible.length > 0 && batches < CONCURRENT_BATCHES && spec.consumer.takesCalls()) {
      void consume(takeBatch());
    }
  }

  function arrive(message: Message): void {
    hidden--;
    visible.push(message);
    if (visible.length > MAX_WAITING) visible.shift();
    // With no delays, this runs after the rest of the PutEvents call, so that its entries share a batch.
    queueMicrotask(poll);
  }

  const retry = setInterval(poll, RETRY_POLL_MS).unref();
  return {
    spec,
    send(event) {
      const body = JSON.stringify(event);
      const message = { id: randomUUID(), body, detailType: event['detail-type'], sentAt: Date.now(), receives: 0 };
      hidden++;
      afterDelay(spec.delay, () => arrive(message));
    },
    depth: () => ({ visible: visible.length, hidden }),
    consumed: (detailType) => consumed.get(detailType) ?? 0,
    deadLetters: dead.all,
    purgeDeadLetters: dead.clear,
    close() {
      closed = true;
      clearInterval(retry);
    },
  };
}
