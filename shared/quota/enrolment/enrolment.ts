import type { ListFailure } from '../accounting/cluster-context.ts';
import type { Figures } from '../ledger/figures.ts';
import type { AppliedRecord } from '../ledger/quota-record.ts';
import type { Quota } from '../spec/quota.ts';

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
