import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BORROWING_CLASS } from '../../../../../shared/deployment/kubernetes-names.ts';
import { formatQuantity, fromCount, toMilli } from '../../../../../shared/kubernetes/quantity.ts';
import { namespacePartition } from '../../../../../shared/quota/ledger/places.ts';
import { ledgerAt } from '../../../../../shared/quota/ledger/read-ledger.ts';
import { borrowersAmong } from '../../../../../shared/quota/lending/census.ts';
import { planRecalls } from '../../../../../shared/quota/lending/plan.ts';
import { availableTo } from '../../../../../shared/quota/limits/available.ts';
import { divideUsage, withGuarantees } from '../../../../../shared/quota/limits/guarantee.ts';
import { loansIn } from '../../../../../shared/quota/limits/loans.ts';
import { countersFor } from '../../../../../shared/quota/limits/recall.ts';
import { passesThrough } from '../../../../../shared/quota/spec/branch.ts';
import { limitsOf } from '../../../../../shared/quota/spec/limits.ts';
import { measure } from '../../../../../shared/quota/usage/scoped-usage.ts';

const NOW = 1_000_000;
const TEAMS = ['owner', 'guest', 'keeper'];

const usageOf = (cpu: number, borrows = false) => ({
  traits: { kind: 'pod', ...(borrows && { priorityClass: BORROWING_CLASS }) },
  usage: new Map(Object.entries({ 'requests.cpu': fromCount(cpu), pods: fromCount(1) })),
});

/**
 * A department of 10 cpu, in which `owner` lends its guarantee of 6 and `keeper` keeps its 1. Each pod is newer than
 * those before it. Unless it says otherwise, it is a borrower of 1 cpu in `guest`.
 */
function departmentWith(pods, recalls?) {
  const objects = pods.map(({ cpu = 1, borrows = true, namespace = 'guest', ...more }, from) => {
    return {
      cluster: 'c',
      namespace,
      uid: `p${from}`,
      footprint: { ...usageOf(cpu, borrows), run: { from }, ...more },
    };
  });
  const inTeam = (team: string) => objects.filter(({ namespace }) => namespace === team);
  const subtotals = TEAMS.map((namespace) => {
    const parts = new Map([['', inTeam(namespace).map(({ footprint }) => footprint)]]);
    return { cluster: 'c', namespace, branch: [namespace], parts };
  });
  const limits = withGuarantees(limitsOf({ hard: { cpu: 10 }, scoped: [], mode: 'Enforce' }), [
    { branch: ['owner'], guaranteed: { cpu: 6 }, lends: true },
    { branch: ['keeper'], guaranteed: { cpu: 1 } },
  ]);
  const below = (upper) =>
    subtotals.flatMap(({ branch, parts }) => (passesThrough(branch, upper) ? parts.get('') : []));
  const counters = divideUsage(limits, (limit, upper) => measure(limit, below(upper))).map((used, index) => {
    return { limit: limits[index], used, charged: toMilli(used) };
  });
  const read = new Map(subtotals.map((place) => [namespacePartition(place), inTeam(place.namespace)]));
  return { account: { ledger: { counters, recalls }, holds: [], subtotals }, objects, read };
}

/** The recall for a team's pods of these sizes, and the uids of the pods that it chooses. */
function plan(pods, sizes: number[], { namespace = 'owner', recalls = undefined, now = NOW, inDoubt = false } = {}) {
  const { account, objects, read } = departmentWith(pods, recalls);
  const wants = sizes.map((cpu) => ({ changes: [{ after: usageOf(cpu) }], uids: [], inDoubt }));
  const [claim, borrowers] = [{ cluster: 'c', namespace, accounts: [account], wants }, borrowersAmong(objects, now)];
  const recall = planRecalls({ claims: [claim], objects: read, borrowers, now }).get(claim);
  const chosen = borrowers.filter(({ tag }) => recall?.chosen.includes(tag));
  return { recall, chosen: chosen.flatMap((each) => each.pods.map(({ uid }) => uid)) };
}

const times = (length: number, pod = {}) => Array.from({ length }, () => pod);

describe('which borrowers go', () => {
  test('the newest that are enough, and none while there is room', () => {
    expect(plan(times(9), [2]).chosen).toEqual(['p7', 'p8']);
    expect(plan(times(7), [2]).recall).toBeUndefined();
  });

  test('a newer one stays if a larger one has to go anyway', () => {
    expect(plan([{ cpu: 4 }, { cpu: 4 }, {}], [3]).chosen).toEqual(['p1']);
  });

  test('a group goes whole', () => {
    expect(plan([...times(6), ...times(3, { group: { kind: 'label', name: 'g' } })], [1]).chosen).toEqual([
      'p6',
      'p7',
      'p8',
    ]);
  });

  test('none for room beyond a guarantee, for a team that has none, or for pods that are in doubt', () => {
    expect(plan(times(9), [4, 3]).chosen).toHaveLength(4);
    expect(plan(times(9), [1], { namespace: 'guest' }).recall).toBeUndefined();
    expect(plan(times(9), [2], { inDoubt: true }).recall).toMatchObject({ chosen: [] });
  });

  test('none for a guarantee that a pod has taken, if only a ledger that was read later has its hold', () => {
    const {
      account: early,
      objects,
      read,
    } = departmentWith([{ namespace: 'owner', borrows: false, cpu: 5 }, ...times(3)]);
    const hold = { cluster: 'c', member: 'lower', namespace: 'owner', uid: 'new', baseRv: 0n, after: usageOf(1) };
    const counters = early.ledger.counters.filter(({ limit }) => limit.kind === 'resource');
    const lower = counters.map((counter) => ({ ...counter, limit: { ...counter.limit, hard: fromCount(9) } }));
    const subtotals = early.subtotals.map((subtotal) => ({ ...subtotal, member: 'lower' }));
    const late = { ledger: { counters: lower }, subtotals, holds: [hold] };
    const wants = [{ changes: [{ after: usageOf(1) }], uids: [] }];
    const claim = { cluster: 'c', namespace: 'owner', accounts: [early, late], wants };
    const recalls = planRecalls({ claims: [claim], objects: read, borrowers: borrowersAmong(objects, NOW), now: NOW });
    expect(recalls.get(claim)).toMatchObject({ chosen: [] });
  });

  test('no further one for those that are chosen or leaving', () => {
    const recalls = [plan(times(9), [2]).recall];
    expect(plan(times(9), [2], { recalls }).chosen).toEqual(['p7', 'p8']);
    expect(plan([...times(7), ...times(2, { expiresAt: NOW + 60_000 })], [2], { recalls }).chosen).toEqual([]);
  });

  test('only the rest, if those that are leaving are not enough', () => {
    expect(plan([...times(7), ...times(2, { expiresAt: NOW + 60_000 })], [3]).chosen).toEqual(['p6']);
  });

  test("none if ordinary pods have the guarantee's room", () => {
    expect(plan([{ cpu: 8, borrows: false }, {}], [3]).recall).toBeUndefined();
  });

  test("another namespace's, once those that were chosen have stayed too long", () => {
    const pods = [{ namespace: 'owner' }, ...times(8)];
    const recalls = [plan(pods, [1]).recall];
    expect(plan(pods, [1], { recalls, now: NOW + 31_000 }).chosen).toEqual(['p0']);
  });

  test('one that lets the first pod start, though a larger one that is stuck would make room for all', () => {
    const pods = [{ namespace: 'owner' }, { cpu: 4 }, { cpu: 4 }];
    const { recall, chosen } = plan(pods, [1, 1]);
    expect(chosen).toEqual(['p2']);
    expect(plan(pods, [1, 1], { recalls: [recall], now: NOW + 31_000 }).chosen).toEqual(['p0', 'p2']);
  });

  test('they always make room, and none of them could stay', () => {
    const pods = fc.array(fc.record({ cpu: fc.integer({ min: 1, max: 4 }), borrows: fc.boolean() }), { maxLength: 9 });
    const cpuOf = (some) => some.reduce((sum, { cpu }) => sum + cpu, 0);
    fc.assert(
      fc.property(pods, fc.integer({ min: 1, max: 6 }), (asked, size) => {
        const admitted = asked.reduce((kept, pod) => {
          const next = kept.concat(pod);
          return cpuOf(next) <= 9 && cpuOf(next.filter(({ borrows }) => !borrows)) <= 3 ? next : kept;
        }, []);
        const gone = plan(admitted, [size]).chosen.map((uid) => admitted[Number(uid.slice(1))]);
        const total = cpuOf(admitted) - cpuOf(gone) + size;
        expect(total).toBeLessThanOrEqual(9);
        for (const { cpu, borrows } of gone) expect([borrows, total + cpu > 9]).toEqual([true, true]);
      }),
    );
  });
});

test('borrowers use the room that is guaranteed to nobody before any is lent', () => {
  const lentBeside = (count: number) => {
    const { counters } = departmentWith(times(count)).account.ledger;
    return loansIn(counters, counters[0]).map(({ branch, amount }) => `${branch} ${formatQuantity(amount)}`);
  };
  expect([3, 4, 9].map(lentBeside)).toEqual([['owner 0'], ['owner 1'], ['owner 6']]);
});

test('a recall keeps the room that it frees from all but its owner and other guarantees, until it lapses', () => {
  const recall = { ...plan(times(9), [4]).recall, branch: ['owner'] };
  const { ledger } = departmentWith(times(6), [recall]).account;
  const roomOf = (team: string, borrows: boolean, now = NOW) => {
    const counters = countersFor(ledgerAt(ledger, now), { after: usageOf(1, borrows), branch: [team] });
    return formatQuantity(availableTo(counters, counters[0], { branch: [team], borrows }));
  };
  expect([roomOf('guest', true), roomOf('owner', true), roomOf('guest', false)]).toEqual(['0', '0', '0']);
  expect([roomOf('owner', false), roomOf('keeper', false)]).toEqual(['3', '4']);
  expect(roomOf('guest', true, recall.until)).toBe('3');
});
