import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import * as z from 'zod';

/** Far more than any item comes to. */
const MAX_INFLATED_BYTES = 16_000_000;

export function deflated<Value>(codec: z.ZodType<Value>, value: Value): AttributeValue {
  return { B: deflateRawSync(JSON.stringify(z.encode(codec, value))) };
}

export function inflated<Value>(codec: z.ZodType<Value>, attribute: AttributeValue | undefined): Value {
  return codec.parse(
    JSON.parse(inflateRawSync(attribute?.B ?? '', { maxOutputLength: MAX_INFLATED_BYTES }).toString()),
  );
}
