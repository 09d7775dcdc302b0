import { addQuantities, type Quantity, remainder, roundUpToMilli, toMilli } from '../../kubernetes/quantity.ts';
import { directSubtotals, type Figures, usagesIn } from '../ledger/figures.ts';
import { limitTagOf } from '../ledger/ids.ts';
import type { QuotaRecord } from '../ledger/quota-record.ts';
import { resourceOfLimit } from '../limits/resource.ts';
import { groupNameOf, RESOURCE_QUOTAS } from '../spec/limits.ts';
import { mirrorName } from '../spec/mirror-name.ts';
import { hasMirrors, type Quota } from '../spec/quota.ts';
import type { ScopeRequirement } from '../spec/scopes.ts';
import { usageBalances } from '../status/figures.ts';
import { measure } from '../usage/scoped-usage.ts';

/** `hard` is the namespace's usage plus what the tenant has `left`, which is in thousandths. */
export type MirrorLimit = { key: string; tag: string; hard: Quantity; left: bigint };
export type Mirror = { namespace: string; name: string; scopes: readonly ScopeRequirement[]; limits: MirrorLimit[] };

/** The mirrors that these figures call for: one in each namespace for each set of limits. */
export function wantedMirrors(quota: Quota, record: QuotaRecord, figures: Figures): Mirror[] {
  if (!hasMirrors(quota)) return [];
  // A native quota would count the mirror itself among the ResourceQuotas.
  const mirrored = (resource: string | undefined): boolean =>
    resource !== undefined && resource !== RESOURCE_QUOTAS && record.counted.includes(resource);
  // Nor does it know node classes.
  const balances = usageBalances(figures, quota.mode).filter(
    ({ limit }) => !limit.scope?.nodeClass && mirrored(resourceOfLimit(limit)),
  );

  return [...Map.groupBy(balances, ({ limit }) => groupNameOf(limit))].flatMap(([set, inSet]) => {
    const name = mirrorName(quota.name, set);
    const scopes = inSet[0]?.limit.scope?.requirements ?? [];
    const shares = inSet
      .filter(({ limit }) => JSON.stringify(limit.scope?.requirements ?? []) === JSON.stringify(scopes))
      .map(({ limit, used }) => ({ limit, tag: limitTagOf(limit), left: remainder(limit.hard, used) }));
    return directSubtotals(figures, record).map((subtotal) => {
      const usages = usagesIn([subtotal]);
      const limits = shares.map(({ limit, tag, left }) => {
        // Kubernetes stores nothing finer than thousandths.
        const hard = roundUpToMilli(addQuantities(left, measure(limit, usages)));
        return { key: limit.key, tag, hard, left: toMilli(left) };
      });
      return { namespace: subtotal.namespace, name, scopes, limits };
    });
  });
}
