import type { Quota } from '../spec/quota.ts';
import type { ScopedUsage } from '../usage/scoped-usage.ts';
import type { ListFailure } from './context.ts';
import type { AppliedRecord, Ledger, QuotaRecord, Subtotal } from './items.ts';

/**
 * Where one budget stands, in thousandths times seconds. `unpriced` is the time of pods that had no price, and `rate`
 * is what the pods that run now use, in thousandths.
 */
export type Spending = { spent: bigint; committed: bigint; unpriced: bigint; rate: bigint };

/** A ledger as a settle left it, with the subtotals that its `used` figures add up. */
export type Figures = {
  ledger: Ledger;
  subtotals: Subtotal[];
  /** By the index of each budget's counter. Only a settle works it out. */
  spending?: ReadonlyMap<number, Spending>;
  /** `lost` means that other settles kept writing first, and the ledger is as this one last read it. */
  outcome: 'written' | 'same' | 'lost';
};

export function usagesIn(subtotals: readonly Pick<Subtotal, 'parts'>[]): ScopedUsage[] {
  return subtotals.flatMap(({ parts }) => [...parts.values()].flat());
}

export function ownSubtotals({ subtotals }: Figures, record: QuotaRecord): Subtotal[] {
  return subtotals.filter(({ member }) => member === record.member);
}

/** The namespaces in which a quota keeps views and mirrors. Those of its children have the children's. */
export function directSubtotals(figures: Figures, record: QuotaRecord): Subtotal[] {
  return ownSubtotals(figures, record).filter(({ branch }) => branch === undefined);
}

/** Why a quota does not count against the parents that its spec asks for. */
export type TreeProblem = { reason: 'ParentMissing' | 'ParentCircle' | 'TreeTooDeep' | 'ParentFull'; message: string };

/** Where a quota stands once it has been enrolled and its ledger settled. */
export type Enrolment = {
  quota: Quota;
  record: AppliedRecord;
  /** Every quota in its ledger. */
  members: AppliedRecord[];
  /** The limited kinds that could not be counted, and why. */
  unlistable: Map<string, ListFailure>;
  figures: Figures | undefined;
  treeProblem?: TreeProblem;
  /** The quotas above or below it that it is waiting for. */
  awaited?: string[];
  /** Those are its ancestors. They have it reconciled once they have counted it, so it need not keep looking. */
  awaitsAncestors?: true;
  /** The quotas of its tree that now have a step to take. */
  next?: string[];
};

/** A count is under way, and a later turn or another worker will finish it. */
export class StillCountingError extends Error {
  override readonly name = 'StillCountingError';

  constructor() {
    super("Bursar is still counting the quota's objects");
  }
}
