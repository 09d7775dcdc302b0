// Whose turn it is: by priority, then the quota with the lowest share of what it competes for, and then oldest first.

import { releaseOf } from '../accounting/waiters.ts';
import { usagesIn } from '../ledger/figures.ts';
import { namespacePartition } from '../ledger/places.ts';
import { resourceOfLimit } from '../limits/resource.ts';
import { type Limit, POD_COUNT } from '../spec/limits.ts';
import { measure, type ScopedUsage } from '../usage/scoped-usage.ts';
import { type Account, bindingQuotas, isReserved, type Queue, type QueueQuota } from './queue.ts';
import { oldestFirst, type Unit } from './units.ts';

/** One side in a contest for room: a quota, or the namespaces that a parent has beside its children. */
class Party {
  readonly #weight: number;
  readonly #namespaces: ReadonlySet<string>;
  /** For each ledger that it competes in, the fraction that it has of each limit. */
  readonly #fractions = new Map<Account, { limit: Limit; fraction: number }[]>();

  constructor(weight: number, namespaces: readonly string[]) {
    this.#weight = weight;
    this.#namespaces = new Set(namespaces);
  }

  #fractionsOf(account: Account): { limit: Limit; fraction: number }[] {
    const known = this.#fractions.get(account);
    if (known !== undefined) return known;
    const { ledger, subtotals, holds } = account;
    const isOwn = (item: Parameters<typeof namespacePartition>[0]): boolean =>
      this.#namespaces.has(namespacePartition(item));
    // A pod that has just been released is only in a hold.
    const released = holds.filter((hold) => hold.ahead && isOwn(hold)).map(({ after }) => after);
    const usages = [...usagesIn(subtotals.filter(isOwn)), ...released];
    const fractions = ledger.counters
      .filter(({ limit }) => isContested(limit))
      .map(({ limit }) => ({ limit, fraction: fractionOf(limit, usages) }));
    this.#fractions.set(account, fractions);
    return fractions;
  }

  /** The largest fraction that it has of any limit of these ledgers, divided by its weight. */
  shareOf(accounts: readonly Account[]): number {
    let largest = 0;
    for (const account of accounts)
      for (const { fraction } of this.#fractionsOf(account)) largest = Math.max(largest, fraction);
    return largest / /* rule: share-by-weight */ this.#weight;
  }

  add(account: Account, usages: readonly ScopedUsage[]): void {
    for (const each of this.#fractionsOf(account)) each.fraction += fractionOf(each.limit, usages);
  }
}

/** A pod is in `count/pods` while it waits, so that says nothing of what a quota has been given. */
function isContested(limit: Limit): boolean {
  const isOnPods = limit.kind === 'resource' && resourceOfLimit(limit) === 'pods' && limit.key !== POD_COUNT;
  return isOnPods && limit.enforced && limit.hard.nanos > 0n;
}

function fractionOf(limit: Limit, usages: readonly ScopedUsage[]): number {
  return Number(measure(limit, usages).nanos) / Number(limit.hard.nanos);
}

/** The units of all namespaces that have the same ledgers, the next one last. */
type Lane = { quotas: readonly QueueQuota[]; own: Party; units: Unit[]; contests: Map<Lane, Contest | undefined> };

/** Who stands for each of two lanes in the ledgers that they share. */
type Contest = { shared: Account[]; parties: [Party, Party] };

/** Shares that differ by less than this differ only by rounding. */
const SAME_SHARE = 1e-9;

/** A release that has begun is finished first, and then a group that runs is made whole again. */
function urgencyOf({ queue, pods, joinsRunning }: Unit): number {
  if (queue.quotas.some((quota) => pods.some((pod) => isReserved(quota, pod)))) return 2;
  return /* rule: replacement-first */ joinsRunning ? 1 : 0;
}

export class FairOrder {
  readonly #lanes = new Map<Queue, Lane>();
  readonly #parties = new Map<Account, Party>();
  readonly #ranks = new Map<Unit, number[]>();

  constructor(queues: readonly Queue[]) {
    const ledgersOf = (queue: Queue): string =>
      String(
        bindingQuotas(queue)
          .map(({ account }) => account.ledger.id)
          .sort(),
      );
    // Every cluster of a fleet must come to the same order.
    for (const [, alike] of [...Map.groupBy(queues, ledgersOf)].sort(([a], [b]) => (a < b ? -1 : 1))) {
      const own = new Party(1, alike.map(namespacePartition));
      const lane: Lane = { quotas: bindingQuotas(alike[0] as Queue), own, units: [], contests: new Map() };
      for (const queue of alike) this.#lanes.set(queue, lane);
    }
  }

  #partyOf(account: Account): Party {
    const weight = Math.min(...account.ledger.members.map(({ weight = 1 }) => weight));
    const party = this.#parties.get(account) ?? new Party(weight, account.subtotals.map(namespacePartition));
    this.#parties.set(account, party);
    return party;
  }

  /** In a tree, the two children of the lowest quota that both lanes are under compete. */
  #contestOf(one: Lane, other: Lane): Contest | undefined {
    if (one.contests.has(other)) return one.contests.get(other);
    const shared = one.quotas
      .map(({ account }) => account)
      .filter((each) => other.quotas.some(({ account }) => account === each));
    const [first, second] = [one, other].map(({ quotas }) => {
      const apart = quotas.filter(({ account }) => !shared.includes(account));
      const parentOf = ({ member }: QueueQuota): QueueQuota | undefined =>
        quotas.find((each) => each.member.quota === member.ancestors?.[0]?.quota);
      const child = apart.find((quota) => shared.some((account) => account === parentOf(quota)?.account));
      return { child, top: child ?? apart.find((quota) => parentOf(quota) === undefined) };
    });
    const partyIn = (lane: Lane, top: QueueQuota | undefined): Party => (top ? this.#partyOf(top.account) : lane.own);
    // Namespaces of one team do not compete merely because a further quota covers some of them.
    const competes = shared.length > 0 && (first?.child || second?.child || (first?.top && second?.top));
    const parties: Contest['parties'] = [partyIn(one, first?.top), partyIn(other, second?.top)];
    one.contests.set(other, competes ? { shared, parties } : undefined);
    return one.contests.get(other);
  }

  #rankOf(unit: Unit): number[] {
    const rank = this.#ranks.get(unit) ?? [
      urgencyOf(unit),
      // rule: priority-first
      Math.max(...unit.pods.map(({ priority }) => priority)),
      // The room that is kept for it makes the other quotas' shares fall, which must not cost it its turn.
      // rule: keeper-keeps-its-turn
      Number(!unit.unread && unit.pods.some(({ keepsRoom }) => keepsRoom)),
    ];
    this.#ranks.set(unit, rank);
    return rank;
  }

  /** Negative if `a` goes before `b`. */
  #compare(a: Unit, b: Unit, contest?: Contest): number {
    const ofB = this.#rankOf(b);
    for (const [index, rank] of this.#rankOf(a).entries()) if (rank !== ofB[index]) return (ofB[index] ?? 0) - rank;
    const lead = contest ? contest.parties[0].shareOf(contest.shared) - contest.parties[1].shareOf(contest.shared) : 0;
    // rule: lowest-share-next
    if (Math.abs(lead) > SAME_SHARE) return lead;
    // rule: oldest-next
    return oldestFirst(a.pods[0], b.pods[0]);
  }

  /** Puts units in line. */
  add(units: readonly Unit[]): void {
    for (const [lane, own] of Map.groupBy(units, ({ queue }) => this.#lanes.get(queue) as Lane))
      lane.units = [...lane.units, ...own].sort((a, b) => this.#compare(b, a));
  }

  /** Takes the next unit out of the line. */
  next(): Unit | undefined {
    let best: Lane | undefined;
    for (const lane of new Set(this.#lanes.values())) {
      const [unit, rival] = [lane.units.at(-1), best?.units.at(-1)];
      if (unit && (!best || !rival || this.#compare(unit, rival, this.#contestOf(lane, best)) < 0)) best = lane;
    }
    return best?.units.pop();
  }

  /** Puts the unit that was just taken back at the front of its own quota's line. */
  putBack(unit: Unit): void {
    this.#lanes.get(unit.queue)?.units.push(unit);
  }

  /** Counts a unit's pods towards the shares of its quotas. */
  count({ queue, pods }: Unit): void {
    const { quotas, own } = this.#lanes.get(queue) as Lane;
    const unreserved = pods.filter((pod) => !queue.quotas.some((quota) => isReserved(quota, pod)));
    const usages = unreserved.map((pod) => releaseOf(pod, 0).after);
    const accounts = new Set(quotas.map(({ account }) => account));
    for (const party of [own, ...[...accounts].map((account) => this.#partyOf(account))])
      for (const account of accounts) party.add(account, usages);
  }
}
