import type { Timing } from '../../deployment/environment.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import type { QuotaListCache } from '../accounting/quota-list.ts';
import { isReleasable, WAITER, type Waiter } from '../accounting/waiters.ts';
import { readObject } from '../ledger/observed-objects.ts';
import { readLedger } from '../ledger/read-ledger.ts';
import type { Gates } from './gates.ts';
import { planReleases, type Releases, type Verdict } from './plan.ts';
import { readQueues, type SettledQuota } from './queues.ts';
import { explainWait } from './report.ts';

export type ReleaseDependencies = { gates: Gates; quotaList: QuotaListCache; timing: Timing };

/** How long a pod whose release was refused is passed over, in heartbeats. */
const PASSED_OVER_HEARTBEATS = 20;
const MAX_ROUNDS = 50;
/** No release starts after this long, because other tenants' events may be waiting. */
const PASS_MS = 3000;

/**
 * Removes the entry of a pod whose observed object shows that it no longer waits, so that it keeps no room from others.
 */
async function dropIfStale({ store }: ClusterContext, waiter: Waiter): Promise<boolean> {
  const object = await readObject(store, { ...waiter, resource: 'pods' });
  if (object !== undefined && isReleasable(object)) return false;
  return store.remove(WAITER, waiter);
}

/** Releases one pod. Gives what has become of it, or `undefined` if it no longer waits. */
async function releaseOne(
  { gates, timing }: ReleaseDependencies,
  context: ClusterContext,
  waiter: Waiter,
): Promise<Verdict | undefined> {
  const result = await gates.release(waiter);
  if (result.kind === 'released' || result.kind === 'gone') return void (await context.store.remove(WAITER, waiter));
  if (result.kind !== 'refused') return { waiter, kind: 'unknown' };
  const until = context.now() + PASSED_OVER_HEARTBEATS * timing.heartbeatSeconds * 1000;
  const passedOver = { ...waiter, refused: { until, message: result.message } };
  await context.store.put(WAITER, passedOver);
  const verdict = { waiter: passedOver, kind: 'passed-over' } as const;
  await gates.announce(waiter, 'ReleaseRefused', explainWait(verdict));
  return verdict;
}

/** Releases this cluster's pods that fit. Room that the plan gives to another cluster's pods is left for them. */
export async function releaseWaiting(
  deps: ReleaseDependencies,
  context: ClusterContext,
  settled: readonly SettledQuota[],
): Promise<Releases> {
  const { timing } = deps;
  const until = context.now() + PASS_MS;
  const isOwn = ({ waiter }: Verdict): boolean => waiter.cluster === context.cluster.id;
  const hadRoom: Waiter[] = [];

  for (let round = 1, current = settled; ; round++) {
    const queues = await readQueues(context, deps.quotaList, current, timing.staleAfterSeconds * 1000);
    const plan = planReleases(queues, context.now(), timing.passingSeconds * 1000);
    // A stale entry, or a pod that is refused, leaves room that the plan had given away.
    let changed = false;
    const first = plan.find(({ kind }) => kind === 'short')?.waiter;
    // Unless it holds others up, the check is left to a round with nothing to release.
    if (
      first &&
      (plan.some(({ kind }) => kind === 'behind') ||
        // rule: check-next-entry
        plan.every(({ kind }) => kind !== 'fits'))
    ) {
      const quota = queues.find(({ heads }) => heads.some(({ waiters }) => waiters.includes(first)))?.quotas[0];
      changed = quota !== undefined && (await dropIfStale(context, first));
    }

    const outcomes = new Map<Verdict, Verdict | undefined>();
    const fitting = plan.filter((verdict) => isOwn(verdict) && verdict.kind === 'fits');
    hadRoom.push(...fitting.map(({ waiter }) => waiter));
    // Each namespace has workers of its own, so that one with a slow webhook does not hold up the rest.
    await mapConcurrently(Map.groupBy(fitting, ({ waiter }) => waiter.namespace).values(), (own) =>
      mapConcurrently(own, async (verdict) => {
        if (context.now() <= until) outcomes.set(verdict, await releaseOne(deps, context, verdict.waiter));
      }),
    );
    const waiting = plan
      .filter(isOwn)
      .flatMap((verdict) => (outcomes.has(verdict) ? (outcomes.get(verdict) ?? []) : verdict));
    const progress = [...outcomes.values()].some((verdict) => verdict?.kind !== 'unknown');
    const more = queues.some(({ heads }) => heads.some((head) => head.more));
    changed ||= progress && (more || waiting.length > 0);
    if (!changed || round === MAX_ROUNDS || context.now() > until) {
      return {
        waiting,
        hadRoom,
        unfinished: changed || waiting.some(({ kind }) => kind === 'fits' || kind === 'unknown'),
      };
    }
    current = await mapConcurrently(current, async ({ record, figures }) => {
      const ledger = (await readLedger(context, figures.ledger.id)) ?? figures.ledger;
      return { record, figures: { ...figures, ledger } };
    });
  }
}
