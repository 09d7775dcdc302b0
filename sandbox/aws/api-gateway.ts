import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2 } from 'aws-lambda';
import type { Certificate } from '../certificate.ts';
import { LOOPBACK, readBody } from '../loopback.ts';
import { afterDelay, type Delay } from '../processes/delay.mjs';
import { HOME_ACCOUNT } from './identities.ts';

type Invoke = (event: APIGatewayProxyEventV2) => Promise<unknown>;
type Route = { key: string; pattern: RegExp; invoke: Invoke };
type Result = APIGatewayProxyStructuredResultV2;

export type Gateway = {
  url: string;
  /** PEM. */
  ca: string;
  /** A POST route. `{name}` in the path matches one segment. */
  route(path: string, invoke: Invoke): void;
  /** Answers every call with this status. Without an argument, passes calls on again. */
  refuse(status?: number): void;
};

/** Lambda's limit on the whole event, which binds before API Gateway's own. */
const MAX_EVENT_BYTES = 6 * 1024 * 1024;
/** JSON escaping makes a byte at most six, so a smaller body needs no measuring. */
const SURELY_FITS_BYTES = MAX_EVENT_BYTES / 8;
const JSON_HEADERS = { 'content-type': 'application/json' };

function failure(statusCode: number, message: string): Result {
  return { statusCode, headers: JSON_HEADERS, body: JSON.stringify({ message }) };
}

function toEvent(request: IncomingMessage, route: Route, body: Buffer): APIGatewayProxyEventV2 {
  const { pathname, search, searchParams } = new URL(request.url ?? '/', `https://${LOOPBACK}`);
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  const parameters = Object.entries(route.pattern.exec(pathname)?.groups ?? {});
  const isText = /^text\/|json|xml/.test(headers['content-type'] ?? '');
  const now = new Date();
  return {
    version: '2.0',
    routeKey: route.key,
    rawPath: pathname,
    rawQueryString: search.slice(1),
    headers,
    queryStringParameters: search ? Object.fromEntries(searchParams) : undefined,
    pathParameters: Object.fromEntries(parameters.map(([name, value]) => [name, decodeURIComponent(value)])),
    body: body.length === 0 ? undefined : body.toString(isText ? 'utf8' : 'base64'),
    isBase64Encoded: body.length > 0 && !isText,
    requestContext: {
      accountId: HOME_ACCOUNT,
      apiId: 'sandbox',
      domainName: headers.host ?? LOOPBACK,
      domainPrefix: 'sandbox',
      http: {
        method: 'POST',
        path: pathname,
        protocol: 'HTTP/1.1',
        sourceIp: LOOPBACK,
        userAgent: headers['user-agent'] ?? '',
      },
      requestId: randomUUID(),
      routeKey: route.key,
      stage: '$default',
      time: now.toUTCString(),
      timeEpoch: now.getTime(),
    },
  };
}

/** An HTTP API with payload format 2.0. */
export function createGateway({ cert, key }: Certificate, port: number, delay?: Delay): Gateway & { server: Server } {
  const routes: Route[] = [];
  let refusal: number | undefined;

  async function answer(request: IncomingMessage): Promise<Result> {
    const body = await readBody(request, MAX_EVENT_BYTES);
    await new Promise<void>((resolve) => afterDelay(delay, resolve));
    if (refusal !== undefined) return failure(refusal, 'Refused on request by the sandbox');
    const [path = ''] = (request.url ?? '').split('?');
    const route = request.method === 'POST' ? routes.find(({ pattern }) => pattern.test(path)) : undefined;
    if (route === undefined) return failure(404, 'Not Found');
    if (body === undefined) return failure(413, 'Request Entity Too Large');
    const event = toEvent(request, route, body);
    if (body.length > SURELY_FITS_BYTES && Buffer.byteLength(JSON.stringify(event)) > MAX_EVENT_BYTES) {
      return failure(413, 'Request Entity Too Large');
    }
    const result = (await route.invoke(event)) as Result | undefined;
    return result?.statusCode ? result : { statusCode: 200, headers: JSON_HEADERS, body: JSON.stringify(result) };
  }

  const server = createServer({ cert, key }, async (request, response) => {
    const result = await answer(request).catch((fault: unknown) =>
      fault instanceof URIError ? failure(400, 'Bad Request') : failure(500, 'Internal Server Error'),
    );
    response.statusCode = result.statusCode ?? 200;
    for (const [name, value] of Object.entries(result.headers ?? {})) response.setHeader(name, String(value));
    response.end(result.body ?? '', result.isBase64Encoded ? 'base64' : 'utf8');
  });

  return {
    server,
    url: `https://${LOOPBACK}:${port}`,
    ca: cert,
    refuse(status) {
      refusal = status;
    },
    route(path, invoke) {
      const pattern = new RegExp(`^${path.replace(/\{(\w+)\}/g, '(?<$1>[^/]+)')}$`);
      routes.push({ key: `POST ${path}`, pattern, invoke });
    },
  };
}
