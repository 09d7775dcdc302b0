import type { ClusterContext } from '../ledger/context.ts';
import { enrol, type QuotaSnapshot } from '../ledger/enrol.ts';
import { type Enrolment, type Figures, StillCountingError } from '../ledger/figures.ts';
import { recountChangedSelections } from '../ledger/relist-cluster.ts';
import { settle } from '../ledger/settle.ts';
import { AUDIT_GAP_MS, schedule, scheduleRefresh } from '../ledger/tasks.ts';
import { hasMirrors, type Quota } from '../spec/quota.ts';
import type { QuotaStatus } from '../spec/tenant-quota.ts';
import { nextBudgetChange } from '../status/budgets.ts';
import { readiness } from '../status/conditions.ts';
import { nextGrantChange } from '../status/grants.ts';
import { hasWaitingPods } from '../waiting/queues.ts';
import { releaseUnselected } from '../waiting/unselected.ts';
import type { Dependencies } from './dependencies.ts';
import { mayBeOutdated, writeCopies } from './refresh.ts';

/** How many heartbeats pass before a quota that waits for an administrator is looked at again. */
const WAITING_HEARTBEATS = 3;
const STATUS_ATTEMPTS = 3;

/**
 * Brings one quota's ledger, webhook, status, mirrors and views in line with its spec. Safe to repeat, and to run
 * twice at once. Returns `undefined` for a quota that has been deleted.
 */
export async function reconcileQuota(
  deps: Dependencies,
  name: string,
  snapshot?: QuotaSnapshot,
): Promise<Enrolment | 'counting' | undefined> {
  const context = deps.contextFor(await deps.identify());
  const enrolment = await enrol(context, deps.webhooks, name, snapshot).catch(async (fault: unknown) => {
    await deps.status.writeFailure(name, fault);
    if (fault instanceof StillCountingError) return 'counting' as const;
    throw fault;
  });
  if (enrolment === 'counting') {
    await schedule(context, context.cluster.name, { kind: 'quota', quota: name });
    return enrolment;
  }
  if (enrolment === undefined) {
    await deps.waker.afterDelete(context, name);
    await deps.status.writeGrants(await context.cluster.readGrants(name), undefined, context.now());
    // API servers go on giving pods the gate until they have noticed that the webhook is gone.
    await context.sleep(deps.webhooks.loadMs);
    // rule: deleted-quota-releases
    await releaseLeftBehind(deps, context, name);
    return undefined;
  }

  // The audit does this for all quotas. A child that leaves, or changes its selector, takes its namespaces with it.
  if (snapshot === undefined && enrolment.record.descendants !== undefined) {
    for (const fault of await recountChangedSelections(context, enrolment.record)) throw fault;
    enrolment.figures = await settle(context, enrolment.record.applied.ledger);
  }
  const { grants = [] } = enrolment.quota;
  await deps.status.writeGrants(grants, enrolment, context.now());

  // An edit can take namespaces out of the quota, or leave it with no limit on pods.
  const { status, metadata } = enrolment.quota.object;
  if (status?.waiting && status.observedGeneration !== metadata.generation)
    await releaseLeftBehind(deps, context, name);

  const written = await writeCurrentStatus(deps, context, enrolment);
  const counting = written === undefined || readiness(written).reason === 'Counting';
  let mirrorsLeft = false;
  if (!counting) {
    const request = { ...written, survey: true };
    const mirrors = await deps.mirrors(context, request);
    // A refresh does not look for the mirrors of a quota that should have none.
    mirrorsLeft = mirrors.unfinished && !hasMirrors(written.quota);
    await deps.waker.afterSettle(context, written.record, written.figures, written.quota);
    const unfinished = await writeCopies(deps, context, request, written.status, mirrors);
    // The audit releases pods itself, once for all its quotas.
    const toRelease = snapshot === undefined && hasWaitingPods(written);
    if (unfinished || toRelease || (await mayBeOutdated(context, written.figures, written.changed))) {
      await scheduleRefresh(context, [written.record]);
    }
  }
  const again = counting || mirrorsLeft;
  const waiting =
    enrolment.unlistable.size > 0 || enrolment.treeProblem !== undefined || enrolment.record.released !== undefined;
  const delay = again
    ? 0
    : waiting
      ? WAITING_HEARTBEATS * deps.timing.heartbeatSeconds * 1000
      : Number.POSITIVE_INFINITY;
  // Grants and periods bind by the clock alone. This shows them, and releases or wakes what they make room for.
  const budgetChange = written
    ? nextBudgetChange(written.figures, written.quota.mode, context.now())
    : Number.POSITIVE_INFINITY;
  const dueAt = Math.min(context.now() + delay, nextGrantChange(grants, context.now()), budgetChange);
  if (dueAt < context.now() + AUDIT_GAP_MS)
    await schedule(context, context.cluster.name, { kind: 'quota', quota: name }, dueAt);
  return enrolment;
}

async function releaseLeftBehind({ gates }: Dependencies, context: ClusterContext, quota: string): Promise<void> {
  if (!(await releaseUnselected(gates, context)))
    await schedule(context, context.cluster.name, { kind: 'quota', quota });
}

type WrittenStatus = Enrolment & { figures: Figures; status: QuotaStatus; changed: boolean };

function hasSameSpec(current: Quota, quota: Quota): boolean {
  const identity = ({ uid, object: { metadata } }: Quota): string =>
    JSON.stringify([uid, metadata.generation, metadata.annotations]);
  return identity(current) === identity(quota);
}

/**
 * Writes the status. When another worker has written it first, this settles again, so that older figures never
 * replace newer ones. Returns `undefined` when the quota has to be reconciled from the start.
 */
async function writeCurrentStatus(
  deps: Dependencies,
  context: ClusterContext,
  enrolment: Enrolment,
): Promise<WrittenStatus | undefined> {
  let { quota, figures } = enrolment;
  for (let attempt = 1; figures !== undefined; attempt++) {
    const current = { ...enrolment, quota, figures };
    const { outcome, status } = await deps.status.write(context, current);
    if (outcome !== 'conflict') return { ...current, status, changed: outcome === 'written' };

    const reread = attempt < STATUS_ATTEMPTS ? await context.cluster.readQuota(quota.name) : undefined;
    if (reread === undefined || !hasSameSpec(reread, quota)) break;
    quota = { ...reread, grants: quota.grants };
    figures = await settle(context, enrolment.record.applied.ledger);
  }
  return undefined;
}
