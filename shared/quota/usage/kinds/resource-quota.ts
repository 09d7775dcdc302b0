import * as z from 'zod';
import type { Quantity } from '../../../kubernetes/quantity.ts';
import { resourceListSchema } from '../../../kubernetes/resource-list.ts';
import { readFields } from '../../../plumbing/field-error.ts';
import { ALLOCATION_PREFIX, canonicalKey } from '../../spec/keys.ts';
import { RESOURCE_QUOTAS } from '../../spec/limits.ts';
import type { Footprint } from '../footprint.ts';
import { countedFootprint } from './count-only.ts';
import { type CountedKind, changed } from './counted-kind.ts';

const nativeQuotaSchema = z.object({
  spec: z
    .object({
      hard: resourceListSchema,
      scopes: z.array(z.unknown()).nullish(),
      scopeSelector: z.object({ matchExpressions: z.array(z.unknown()).nullish() }).nullish(),
    })
    .nullish(),
});

/** A native quota is charged the limits that it hands out to its namespace, which Bursar calls allocations. */
function readFootprint(object: unknown): Footprint {
  const { spec } = readFields(nativeQuotaSchema, object);
  // A scoped quota limits a part of its namespace and hands out nothing, so only its count is charged.
  const scoped = Boolean(spec?.scopes?.length || spec?.scopeSelector?.matchExpressions?.length);
  const allocations = new Map<string, Quantity>();
  for (const [spelling, limit] of scoped ? [] : (spec?.hard ?? [])) {
    const key = ALLOCATION_PREFIX + canonicalKey(spelling);
    const other = allocations.get(key);
    if (other === undefined || limit.nanos < other.nanos) allocations.set(key, limit);
  }
  return countedFootprint(RESOURCE_QUOTAS, allocations);
}

export const RESOURCE_QUOTA: CountedKind = {
  resource: RESOURCE_QUOTAS,
  rbac: { apiGroup: '', resources: [RESOURCE_QUOTAS] },
  readFootprint,
  // Taking away a scope selector turns the same limits into allocations, so every change of the spec is reviewed.
  growingUpdates: [{ grows: ({ kind }) => kind === 'allocation', test: changed('?spec') }],
};
