import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import type { QuotaListCache } from '../accounting/quota-list.ts';
import type { Waiter } from '../accounting/waiters.ts';
import { type BatchDependencies, type Results, releaseBatch } from './batch.ts';
import { dropStaleEntries, noteFindings } from './entries.ts';
import type { GroupSizes } from './group-sizes.ts';
import { planReleases, type Verdict } from './plan.ts';
import type { Account, Queue } from './queue.ts';
import { readQueues, type SettledQuota } from './queues.ts';
import { readAccount } from './quota-reader.ts';
import type { Clock } from './units.ts';

export type ReleaseDependencies = BatchDependencies & {
  quotaList: QuotaListCache;
  groupSizes: GroupSizes;
  logFault(message: string, fault: unknown): void;
};

export type Releases = {
  /** The pods of this cluster that still wait, in the order of their release. */
  waiting: Verdict[];
  /** The pods that had room, whether or not they could be released. */
  hadRoom: Waiter[];
  /** Some pods should be tried again without waiting for an event. */
  unfinished: boolean;
};

/** How many pods of one shape the first round reads. While they all fit, each round reads more. */
const HEAD_LENGTH = { first: 24, growth: 4, most: 256 };
const MAX_ROUNDS = 50;
/** No round starts after this long, because other tenants' events may be waiting. The releases' own events go on. */
const PASS_MS = 3000;
/** A batch comes to nothing when someone else has taken its room since the plan. */
const MAX_VAIN_BATCHES = 3;

function isProgress(results: Results): boolean {
  return [...results.values()].some(({ kind }) => kind !== 'busy' && kind !== 'full');
}

/** No event marks the creation of the object that has a group's size. After a while, only the audit looks for it. */
function awaitsSize({ kind, pods, group }: Verdict, { now, passingMs }: Clock): boolean {
  return kind === 'incomplete' && group?.size === undefined && now - pods[0].seenAt < passingMs;
}

/**
 * Releases this cluster's pods that fit, in rounds of a plan and a batch for each namespace. Room that the plan gives to
 * another cluster's pods is left for them. With `rereadsSizes` it finds out which groups have been resized.
 */
export async function releaseWaiting(
  deps: ReleaseDependencies,
  context: ClusterContext,
  settled: readonly SettledQuota[],
  rereadsSizes: boolean,
): Promise<Releases> {
  const { timing, quotaList, groupSizes } = deps;
  const [passingMs, staleAfterMs] = [timing.passingSeconds * 1000, timing.staleAfterSeconds * 1000];
  const until = Math.min(deps.until, context.now() + PASS_MS);
  const hadRoom = new Map<string, Waiter>();
  const vainBatches = new Map<string, number>();

  /**
   * Two workers that released the same pods would only get in each other's way, and a slow webhook would keep them all
   * busy. So a namespace's batch is left to the worker that has one under way, which plans again afterwards.
   */
  async function runBatch([queue, units]: [Queue, Verdict[]]): Promise<Results | undefined> {
    const { namespace } = queue;
    const vain = vainBatches.get(namespace) ?? 0;
    if (vain >= MAX_VAIN_BATCHES) return undefined;
    const results = await context
      .exclusively(
        `release#${namespace}`,
        () => releaseBatch(deps, context, queue, units),
        timing.heartbeatSeconds * 1000,
      )
      .catch((fault: unknown) => void deps.logFault('Waiting pods were not released', fault));
    if (results === undefined || !isProgress(results))
      vainBatches.set(namespace, results?.size === 0 ? vain + 1 : MAX_VAIN_BATCHES);
    return results;
  }

  /**
   * The holds of a worker that died can make a plan give the same room twice. So the pods that a running group lacks
   * do not race with the others, which are left to the next plan.
   */
  async function runBatches(fitting: readonly Verdict[]): Promise<(Results | undefined)[]> {
    const run = (units: readonly Verdict[]): Promise<(Results | undefined)[]> =>
      mapConcurrently(
        Map.groupBy(units, ({ queue }) => queue),
        runBatch,
      );
    const joining = fitting.filter(({ joinsRunning }) => /* rule: joining-pods-do-not-race */ joinsRunning);
    const first = await run(joining);
    return first.some((results) => results !== undefined)
      ? first
      : run(fitting.filter((unit) => !joining.includes(unit)));
  }

  let accounts: Account[] = settled.map(({ figures }) => figures);
  for (let round = 1, headLength = HEAD_LENGTH.first; ; round++) {
    const sources = { quotaList, groupSizes, staleAfterMs, headLength, rereadsSizes: rereadsSizes && round === 1 };
    const queues = await readQueues(context, sources, accounts);
    const clock = { now: context.now(), passingMs };
    const plan = planReleases(queues, clock);
    const own = plan.filter(({ queue }) => queue.cluster === context.cluster.id);
    const fitting = own.filter(({ kind }) => kind === 'fits');
    for (const pod of fitting.flatMap(({ pods }) => pods)) hadRoom.set(pod.uid, pod);

    const [batches, hadStale] = await Promise.all([
      runBatches(fitting),
      noteFindings(context, plan).then(() => dropStaleEntries(context, plan)),
    ]);
    const changed = hadStale || batches.some((results) => results !== undefined);
    if (!changed || round === MAX_ROUNDS || context.now() > until) {
      const isReleased = ({ pods }: Verdict): boolean =>
        batches.some((each) => each?.get(pods[0])?.kind === 'released');
      const unfinished = changed || fitting.length > 0 || own.some((verdict) => awaitsSize(verdict, clock));
      return { waiting: own.filter((verdict) => !isReleased(verdict)), hadRoom: [...hadRoom.values()], unfinished };
    }
    if (fitting.length >= headLength) headLength = Math.min(headLength * HEAD_LENGTH.growth, HEAD_LENGTH.most);
    const ids = new Set(accounts.map(({ ledger }) => ledger.id));
    accounts = (await mapConcurrently(ids, (id) => readAccount(context, id))).flatMap((account) => account ?? []);
  }
}
