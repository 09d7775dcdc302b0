// dynalite, behind a door that can delay, refuse, throttle and report requests.
// Plain JavaScript, because Node will not run TypeScript in an installed package.
import { EventEmitter } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { afterDelay } from './delay.mjs';
import { accessOf } from './dynamodb-access.mjs';
import { allows } from './iam.mjs';
import { admit, consume } from './partition-throttle.mjs';

/** @import { IncomingMessage, Server, ServerResponse } from 'node:http' */
/** @import { Delay } from './delay.mjs' */
/** @import { TableAccess } from './dynamodb-access.mjs' */
/** @import { Statement } from './iam.mjs' */
/** @import { Rates } from './partition-throttle.mjs' */
/**
 * @typedef {object} Settings
 * @property {number} throttleShare
 * @property {boolean} record
 * @property {boolean} capacity
 * @property {Delay} [delay]
 * @property {Rates[]} partitionRates
 * @property {Record<string, Statement[]>} policies By access key. A caller that is not among them may do anything.
 */
/** @typedef {TableAccess & { accessKeyId: string, input: object }} Call */
/** @typedef {Call & { error?: string, capacityUnits?: number }} Report */
/** @typedef {{ __type?: string, ConsumedCapacity?: Capacity | Capacity[] }} Output */
/** @typedef {{ CapacityUnits: number }} Capacity */
/** @typedef {[type: string, message: string]} Refusal */

const [path, port, partitionKey = ''] = process.argv.slice(2);
const load = createRequire(import.meta.url);
const atOnce = { createTableMs: 0, deleteTableMs: 0 };
const isCheckout = existsSync(new URL('../../functions', import.meta.url));
/**
 * The installed package runs only the demo, with a copy of dynalite that keeps its data in memory.
 * @type {Server}
 */
const dynalite = isCheckout ? load('dynalite')({ ...atOnce, path }) : load('../../dist/package/dynalite.cjs')(atOnce);
if (isCheckout) {
  // dynalite ends a query with its iterator's `return`, which Level does not have. An iterator that stays open keeps
  // every later version of every item in memory.
  const { prototype } = createRequire(load.resolve('dynalite'))('abstract-level').AbstractValueIterator;
  prototype.return = prototype.close;
}
/** @type {Settings} */
let settings;

/**
 * @param {IncomingMessage} request
 * @param {Buffer} body
 * @returns {Call | undefined}
 */
function callOf({ headers }, body) {
  try {
    const input = JSON.parse(body.toString());
    const operation = String(headers['x-amz-target']).split('.')[1] ?? '';
    const accessKeyId = /Credential=(\w+)/.exec(headers.authorization ?? '')?.[1] ?? '';
    return { ...accessOf(operation, input, partitionKey), accessKeyId, input };
  } catch {
    // It is not JSON, which dynalite will say.
    return undefined;
  }
}

/**
 * @param {ServerResponse} response
 * @param {Call} call
 * @returns {void}
 */
function observe(response, call) {
  const end = response.end.bind(response);
  Object.assign(response, {
    end(/** @type {string | undefined} */ text) {
      /** @type {Output} */
      const { __type, ConsumedCapacity } = text?.startsWith('{') ? JSON.parse(text) : {};
      const capacityUnits =
        ConsumedCapacity && [ConsumedCapacity].flat().reduce((sum, each) => sum + each.CapacityUnits, 0);
      consume(settings.partitionRates, call, capacityUnits ?? 0);
      if (settings.record)
        process.send?.(/** @satisfies {Report} */ ({ ...call, error: __type?.split('#').pop(), capacityUnits }));
      return end(text);
    },
  });
}

/**
 * @param {Call | undefined} call
 * @returns {Refusal | undefined}
 */
function refusalOf(call) {
  const policy = call && settings.policies[call.accessKeyId];
  if (call && policy && !allows(policy, call)) {
    return ['AccessDeniedException', `No identity-based policy allows ${call.action} on ${call.resource}.`];
  }
  if (Math.random() < settings.throttleShare) {
    return ['ThrottlingException', 'Throughput exceeds the current capacity of your table or index.'];
  }
  if (call && !admit(settings.partitionRates, call)) {
    return ['ThrottlingException', 'Throughput exceeds the current capacity of one of the partitions.'];
  }
  return undefined;
}

/**
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 * @param {Buffer} received
 * @returns {void}
 */
function serve(request, response, received) {
  const metered = settings.capacity || settings.partitionRates.length > 0;
  const watched = metered || settings.record || Object.keys(settings.policies).length > 0;
  const call = watched ? callOf(request, received) : undefined;
  if (call) observe(response, call);
  const [type, message] = refusalOf(call) ?? [];
  if (type !== undefined) {
    const refusal = JSON.stringify({ __type: `com.amazonaws.dynamodb.v20120810#${type}`, message });
    response.writeHead(400, { 'content-type': 'application/x-amz-json-1.0' }).end(refusal);
    return;
  }
  // dynalite crashes when a client hangs up in mid-request, so it sees only whole ones.
  const whole = Object.assign(new EventEmitter(), {
    method: request.method,
    url: request.url,
    headers: request.headers,
  });
  dynalite.emit('request', whole, response);
  whole.emit(
    'data',
    call && metered ? Buffer.from(JSON.stringify({ ...call.input, ReturnConsumedCapacity: 'TOTAL' })) : received,
  );
  whole.emit('end');
}

const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  /** @type {Buffer[]} */
  const chunks = [];
  const answer = () => serve(request, response, Buffer.concat(chunks));
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => afterDelay(settings.delay, answer));
});

// The first message comes before the port opens, so no request slips past the settings after a restart.
process.on('message', (/** @type {Settings} */ next) => {
  settings = next;
  if (server.listening) process.send?.('applied');
  else server.listen(Number(port), '127.0.0.1', () => process.send?.('applied'));
});
