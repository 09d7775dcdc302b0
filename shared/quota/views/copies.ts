// Views and mirrors are a quota's copies in its namespaces. This is what the loops that keep them have in common.

import type { ClusterContext } from '../accounting/cluster-context.ts';
import type { Figures } from '../ledger/figures.ts';
import type { QuotaRecord } from '../ledger/quota-record.ts';
import type { Quota } from '../spec/quota.ts';
import type { FailedCopy } from '../status/failed-copies.ts';
import type { OwnedObjects } from '../status/owned-objects.ts';

export type CopyDependencies = { owned: OwnedObjects; heartbeatMs: number };

/** With `survey` the copies are listed from the cluster, and not only taken to be as Bursar last left them. */
export type CopyRequest = { quota: Quota; record: QuotaRecord; figures: Figures; survey: boolean };

/**
 * `unfinished` asks the next heartbeat to look again. `failures` are the copies that the cluster refuses, and is left
 * out when they were not looked at.
 */
export type CopyOutcome = { unfinished: boolean; failures?: FailedCopy[] };

/**
 * The figures leave out the subtotals of a quota that was removed from its fleet, so they do not tell which namespaces
 * it has.
 */
export function isRemoved({ record, figures }: CopyRequest): boolean {
  return record.removed !== undefined || !figures.ledger.members.some(({ id }) => id === record.member);
}

/** A turn starts no write after this long, so that one quota's slow namespaces hold up no other's work. */
export const TURN_MS = 3000;

/**
 * Takes a long turn unless another worker is taking one for this quota, and then gives `undefined`. Each of a quota's
 * events would otherwise start the same writes, until they filled every worker. A survey always runs, since what it
 * finds is noted nowhere.
 */
export function takeTurnAlone<Result>(
  context: ClusterContext,
  { record, survey }: CopyRequest,
  turn: () => Promise<Result>,
): Promise<Result | undefined> {
  return survey ? turn() : context.exclusively(`copies#${record.quota}`, turn);
}
