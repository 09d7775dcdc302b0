import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import { recountChangedSelections } from '../accounting/relist-cluster.ts';
import { scheduleReconcile, scheduleRefresh, setTimer } from '../accounting/tasks.ts';
import { joiningDescendants } from '../enrolment/descendants.ts';
import { enrol, type QuotaSnapshot } from '../enrolment/enrol.ts';
import { type Enrolment, StillCountingError } from '../enrolment/enrolment.ts';
import type { Figures } from '../ledger/figures.ts';
import { settle } from '../ledger/settle.ts';
import { hasMirrors, type Quota } from '../spec/quota.ts';
import type { QuotaStatus } from '../spec/tenant-quota.ts';
import { nextBudgetChange } from '../status/budgets.ts';
import { readiness } from '../status/conditions.ts';
import { nextGrantChange } from '../status/grants.ts';
import { ContentionError } from '../table/store.ts';
import { hasWaitingPods } from '../waiting/queues.ts';
import { releaseUnselected } from '../waiting/unselected.ts';
import { isPinRefusal } from '../webhooks/pin.ts';
import type { Dependencies } from './dependencies.ts';
import { followUp, mayBeOutdated, writeCopies } from './refresh.ts';

/** How many heartbeats pass before a quota that waits for an administrator is looked at again. */
const WAITING_HEARTBEATS = 3;
const STATUS_ATTEMPTS = 3;
/** Enrolling a new quota is mostly a wait for its webhook to load. */
const QUOTAS_AT_ONCE = 20;
/** A move takes the child, its new ancestors, the child again, its former ancestors, and the child once more. */
const ROUNDS = 5;

/** `counting` says that a task will go on with the work. A quota that has been deleted gives `undefined`. */
type Outcome = Enrolment | 'counting' | undefined;

/**
 * Brings one quota's ledger, webhook, status, mirrors and views in line with its spec, and queues the next steps of its
 * tree. Safe to repeat, and to run twice at once.
 */
export async function reconcileQuota(deps: Dependencies, name: string, snapshot?: QuotaSnapshot): Promise<Outcome> {
  const outcome = await reconcileOrDefer(deps, name, snapshot);
  await defer(deps, nextAfter(outcome));
  return outcome;
}

/**
 * Reconciles a batch of quotas, and then those of their trees that have the next step. So a parent takes one turn for
 * all the children in the batch. What there is no time for is left to tasks. Returns the fault of each quota that
 * failed.
 */
export async function reconcileQuotas(deps: Dependencies, names: ReadonlySet<string>): Promise<Map<string, unknown>> {
  const faults = new Map<string, unknown>();
  if (names.size === 0) return faults;
  const { now } = deps.contextFor(await deps.identify());
  const deferred = new Set<string>();
  let due = names;
  for (let round = 1; round <= ROUNDS; round++) {
    async function reconcile(name: string): Promise<string[]> {
      try {
        if (now() <= deps.until) return nextAfter(await reconcileOrDefer(deps, name));
      } catch (fault) {
        if (round === 1) {
          faults.set(name, fault);
          return [];
        }
        // No event is about this step, so none can be delivered again for it.
        deps.logFault('A quota was not updated', fault, { quota: name });
      }
      deferred.add(name);
      return [];
    }
    due = new Set((await mapConcurrently(due, reconcile, QUOTAS_AT_ONCE)).flat());
  }
  await defer(deps, [...deferred, ...due]);
  return faults;
}

function nextAfter(outcome: Outcome): string[] {
  return typeof outcome === 'object' ? (outcome.next ?? []) : [];
}

/** Leaves these quotas to the next heartbeat. */
async function defer(deps: Dependencies, names: readonly string[]): Promise<void> {
  if (names.length === 0) return;
  const context = deps.contextFor(await deps.identify());
  await scheduleReconcile(
    context,
    [...new Set(names)].map((quota) => ({ clusterName: context.cluster.name, quota })),
  );
}

/** A long count, a race with other workers and a wait for the pin are no faults, so no event is delivered again. */
async function reconcileOrDefer(deps: Dependencies, name: string, snapshot?: QuotaSnapshot): Promise<Outcome> {
  try {
    return await reconcileOnce(deps, name, snapshot);
  } catch (fault) {
    if (isPinRefusal(fault)) await lookAgainSoon(deps, name);
    else if (fault instanceof StillCountingError || fault instanceof ContentionError) await defer(deps, [name]);
    else throw fault;
    return 'counting';
  }
}

function waitingMs({ timing }: Dependencies): number {
  return WAITING_HEARTBEATS * timing.heartbeatSeconds * 1000;
}

/** No event tells that the pin has been set. */
async function lookAgainSoon(deps: Dependencies, quota: string): Promise<void> {
  const context = deps.contextFor(await deps.identify());
  await setTimer(context, { clusterName: context.cluster.name, quota }, context.now() + waitingMs(deps));
}

async function reconcileOnce(
  deps: Dependencies,
  name: string,
  snapshot?: QuotaSnapshot,
): Promise<Enrolment | undefined> {
  const context = deps.contextFor(await deps.identify());
  const enrolment = await enrol(context, deps, name, snapshot).catch(async (fault: unknown) => {
    await deps.status.writeFailure(name, fault);
    throw fault;
  });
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
    if (unfinished || (await mayBeOutdated(context, written.figures, written.changed)))
      await scheduleRefresh(context, [written.record]);
    // The audit releases pods itself, once for all its quotas.
    if (snapshot === undefined && hasWaitingPods(written)) await followUp(deps, context, [written]);
  }
  const again = (counting && !(written && enrolment.awaitsAncestors)) || mirrorsLeft;
  const waiting =
    enrolment.unlistable.size > 0 ||
    enrolment.treeProblem !== undefined ||
    enrolment.record.removed !== undefined ||
    joiningDescendants(enrolment.record).length > 0;
  const delay = waiting ? waitingMs(deps) : Number.POSITIVE_INFINITY;
  // Grants and periods bind by the clock alone. This shows them, and releases or wakes what they make room for.
  const budgetChange = written
    ? nextBudgetChange(written.figures, written.quota.mode, context.now())
    : Number.POSITIVE_INFINITY;
  const dueAt = Math.min(context.now() + delay, nextGrantChange(grants, context.now()), budgetChange);
  if (again) await scheduleReconcile(context, [enrolment.record]);
  else await setTimer(context, enrolment.record, dueAt);
  return enrolment;
}

async function releaseLeftBehind({ gates }: Dependencies, context: ClusterContext, quota: string): Promise<void> {
  if (!(await releaseUnselected(gates, context)))
    await scheduleReconcile(context, [{ clusterName: context.cluster.name, quota }]);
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
