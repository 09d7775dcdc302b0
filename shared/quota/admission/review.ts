import type { Context } from '../ledger/context.ts';
import type { Cache, Membership, MembershipCache } from '../ledger/membership.ts';
import type { Request } from '../ledger/request.ts';
import type { ReservationObserver } from '../ledger/reserve.ts';
import type { Denial } from '../limits/check-limits.ts';
import type { Step } from './plan.ts';

/** What one environment of the admission function remembers between reviews. It may forget any of it. */
export type Caches = {
  memberships: MembershipCache;
  /** When it last asked a heartbeat to check each quota's late holds. */
  holdChecks: Cache<number>;
};

export type ReviewContext = Context & {
  caches: Caches;
  heartbeatMs: number;
  /** The API server gets no answer from this review after this time. */
  deadline: number;
  /** Gives `run` a context that starts no request after `ms`, and throws once that time is up. */
  within<Result>(ms: number, run: (context: ReviewContext) => Promise<Result>): Promise<Result>;
  observer?: ReservationObserver;
};

export type Denied = { kind: 'denied'; denial: Denial };

/** The quota has room, but the request must be sent again later. */
export type Paused =
  /** Earlier requests from the same source have not been seen. They are `missing` if the cluster lacks them too. */
  | { kind: 'paused'; cause: 'unseen' | 'missing'; earlier: number }
  /** The namespace's mirror has not been raised yet. */
  | { kind: 'paused'; cause: 'mirror' };

export type Undecided = { kind: 'undecided'; reason: string; fault?: unknown };

/** One quota's answer to a request. `mirror-name` refuses a ResourceQuota under the name of that quota's mirror. */
export type Outcome = { kind: 'allowed'; warning?: Denial } | Denied | Paused | Undecided | { kind: 'mirror-name' };

/**
 * A step of the plan with its ledger. It is `fresh` if that was read for this request, and not taken from the cache.
 */
export type Level = Step & { request: Request; membership: Membership; fresh: boolean };

export type Verdict = Step & { request: Request; membership?: Membership; outcome: Outcome };
