import { canRefuse } from '../shared/quota/limits/budget.ts';
import type { UnspecifiedRow } from '../shared/quota/limits/denial-messages.ts';
import { covers, type Limit, usageKeyOf } from '../shared/quota/spec/limits.ts';
import type { Requested } from '../shared/quota/usage/kinds/counted-kind.ts';

/** The keys that these limits make a pod state, and that some of its containers leave out. */
export function missingKeys(
  limits: readonly Limit[],
  { footprint: { traits }, unspecified }: Pick<Requested, 'footprint'> & Partial<Requested>,
): UnspecifiedRow[] {
  const rows = new Map<string, UnspecifiedRow>();
  for (const limit of limits) {
    const containers = unspecified?.get(usageKeyOf(limit));
    if (containers && covers(limit, traits) && canRefuse(limit, traits)) {
      rows.set(limit.key, { key: limit.key, containers });
    }
  }
  return [...rows.values()];
}
