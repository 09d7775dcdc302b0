// A quota's status follows its own usage at once, and its siblings' at the next audit. Two things cannot wait for that.

import { isDeepStrictEqual } from 'node:util';
import { type Figures, usagesIn } from '../ledger/figures.ts';
import type { Descendant, QuotaName, QuotaRecord } from '../ledger/quota-record.ts';
import { passesThrough } from '../spec/branch.ts';
import { guaranteesOf } from '../spec/guarantees.ts';
import type { QuotaStatus } from '../spec/tenant-quota.ts';
import { problemsIn, unusedIn } from './guaranteed.ts';

/** The quotas below a parent whose guarantee is lent to another extent now, or which siblings have left no room. */
export function affectedBelow(
  { clusterName, quota: name, descendants = [] }: QuotaRecord,
  { ledger, subtotals }: Figures,
  old: QuotaStatus | undefined,
  status: QuotaStatus,
): QuotaName[] {
  const limits = ledger.counters.map(({ limit }) => limit);
  const hasLostRoom = (each: Descendant): boolean => {
    const usages = usagesIn(subtotals.filter(({ branch }) => passesThrough(branch, each.branch)));
    return guaranteesOf(each, limits)
      .flatMap((guarantee) =>
        problemsIn({ name, ledger }, guarantee, { unused: unusedIn(ledger, guarantee) ?? guarantee.amount, usages }),
      )
      .some((problem) => problem?.[0] === 'UsedOutsideScope');
  };
  const loansChanged = !isDeepStrictEqual(old?.lent, status.lent);
  return descendants
    .filter((each) => (each.lends && loansChanged) || (each.scopes && hasLostRoom(each)))
    .map(({ quota }) => ({ clusterName, quota }));
}
