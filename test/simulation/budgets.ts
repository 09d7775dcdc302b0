// The promises of budgets: no Reserve budget is overspent in any period, and no pod is metered twice.

import { HEARTBEAT } from '../../shared/quota/accounting/heartbeat.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { METER_DAY } from '../../shared/quota/meter/records.ts';
import type { ApiServer, Result } from './api-server.ts';
import { beatEverywhere, expectConvergence, rest } from './convergence.ts';
import { deletedQuotaHearsOfItsLastPods } from './deleted-quotas.ts';
import { connectEventPath } from './event-path.ts';
import { runAuditOf, runEvents } from './functions.ts';
import type { Spec } from './model.ts';
import { must } from './must.ts';
import { pinnedPodsCountOnTheirNodes } from './pinned-pods.ts';
import { reportedSpending, reportedUsage } from './reports.ts';
import type { Process } from './scheduler.ts';
import { addCluster, applyQuotas, expectThat, holdBackChanges, type Story } from './story.ts';
import { CALM, type Weather } from './weather.ts';
import type { World } from './world.ts';

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3600_000, 86_400_000];

type Size = [since: number, cpu: number];
/** What really happened to a pod. `sizes` has each size with the time from which it held. */
type Life = { uid?: string; admittedAt: number; from?: number; until?: number; sizes: [Size, ...Size[]] };

/** In cpu times milliseconds. */
function usedBy({ from, until, sizes }: Life, start: number, end: number): number {
  if (from === undefined) return 0;
  return sizes.reduce((sum, [at, size], index) => {
    const [begin, finish] = [Math.max(start, from, at), Math.min(end, until ?? end, sizes[index + 1]?.[0] ?? end)];
    return sum + size * Math.max(0, finish - begin);
  }, 0);
}

/** Creates a pod and plays scheduler and kubelet for it, which ends it by its deadline. */
function runPod(world: World, server: ApiServer, lives: Life[], mayResize: boolean): void {
  const { dice, scheduler } = world;
  world.start('pod', async (self) => {
    const [name, size] = [world.unique(), dice.between(1, 2)];
    const deadlineSeconds = dice.pick([600, 1200, 1200, 3600, undefined]);
    const life: Life = { admittedAt: scheduler.now, sizes: [[0, size]] };
    if ((await server.create(self, dice.pick(['a', 'b']), 'pods', name, { size, deadlineSeconds })) !== 'stored')
      return;
    life.uid = server.find(name)?.uid;
    lives.push(life);
    await scheduler.sleep(self, dice.pick([1, 50, 5 * MINUTE]));
    if (!server.find(name)) return;
    const from = scheduler.now;
    life.from = from;
    server.report(server.get(name), { node: 'node', boundAt: from });
    const lifetime = Math.min(
      dice.pick([SECOND, MINUTE, 20 * MINUTE, 70 * MINUTE]),
      (deadlineSeconds ?? 1e6) * SECOND - SECOND,
    );
    await scheduler.sleep(self, lifetime / 2);
    if (
      mayResize &&
      dice.chance(0.3) &&
      server.find(name) &&
      (await server.update(self, server.get(name), { size: size + 1 })) === 'stored'
    )
      life.sizes.push([scheduler.now, size + 1]);
    await scheduler.sleep(self, Math.max(0, from + lifetime - scheduler.now));
    if (!server.find(name)) return;
    life.until = scheduler.now;
    if (dice.chance(0.5)) server.report(server.get(name), { finished: true, endedAt: life.until });
    else server.remove(server.get(name));
  });
}

/** A tenant cannot wipe its spending by deleting its namespace. */
async function deleteNamespace(world: World, server: ApiServer, self: Process, lives: readonly Life[]): Promise<void> {
  world.count('meteredNamespacesDeleted');
  for (const thing of [...server.things.values()].filter(({ namespace }) => namespace === 'b')) {
    const life = lives.find(({ uid }) => uid === thing.uid);
    if (life !== undefined) life.until ??= world.scheduler.now;
    server.remove(thing);
  }
  await world.scheduler.sleep(self, 1);
  if ([...server.things.values()].every(({ namespace }) => namespace !== 'b')) server.label('b');
}

/** Pods come and go around midnight, under faults, while audits record what they used. */
export async function budgets(world: World): Promise<void> {
  const { dice, scheduler } = world;
  const path = connectEventPath(world);
  const hours = dice.between(1, 3);
  const enforcement = dice.pick(['Reserve', 'Reserve', 'Stop', undefined] as const);
  const clusters = dice.pick([['one'], ['one'], ['one', 'two']]);
  await rest(world, DAY - dice.between(20, 70) * MINUTE - scheduler.now);
  for (const name of clusters) {
    const spec = { tenants: ['oil', 'gas'], hard: { pods: 100 }, fleet: clusters.length > 1 ? 'east' : undefined };
    addCluster(world, name).apply('x', { ...spec, budget: enforcement && { hours, enforcement } });
  }
  await scheduler.drain();
  await beatEverywhere(world);
  await beatEverywhere(world);

  const lives: Life[] = [];
  const lostEvent = dice.pick([0, 0, 0.2]);
  const faults = dice.pick<Partial<Weather>>([
    {},
    { stall: 0.02, mishap: 0.01, crash: 0.004, lateEvent: 0.3, repeatedEvent: 0.3, repeatedReview: 0.1 },
  ]);
  world.weather = { ...CALM, ...faults, lostEvent };
  await world.finish('users', async (self) => {
    for (let step = 0; step < 14; step++) {
      const server = dice.pick(world.servers);
      for (let pods = dice.between(0, 3); pods > 0; pods--)
        runPod(world, server, lives, lostEvent === 0 && !faults.crash);
      if (dice.chance(0.1)) path.downUntil = scheduler.now + 10 * MINUTE;
      if (dice.chance(0.05) && lostEvent === 0 && scheduler.now >= path.downUntil)
        await deleteNamespace(world, server, self, lives);
      await scheduler.sleep(self, dice.pick([30, MINUTE, 8 * MINUTE, 16 * MINUTE]));
      if (scheduler.now >= path.downUntil)
        world.table.put(HEARTBEAT, { clusterName: server.name, sentAt: world.clock(), unwatched: [] });
      for (let audits = dice.pick([0, 1, 1, 2]); audits > 0; audits--)
        world.start('audit', (other) => runAuditOf(server, other, true));
    }
  });
  await expectConvergence(world);
  if (scheduler.failure !== undefined) return;

  const sum = (some: readonly Life[], start: number, end: number): number =>
    some.reduce((all, life) => all + usedBy(life, start, end), 0);
  // A pod of which nothing is ever heard cannot be told from a request that something else refused, which must cost nothing.
  const shown = lives.filter(({ uid }) => lostEvent === 0 || world.shownOnNodes.has(must(uid)));
  for (const start of enforcement === 'Reserve' ? [0, DAY] : []) {
    const spent = sum(shown, start, start + DAY);
    if (spent > 0.8 * hours * HOUR) world.count('budgetsNearlySpent');
    // A resize is metered from when it is seen, which here is a step after it was stored.
    if (spent > hours * HOUR + lives.length * 10)
      scheduler.fail(`Overshoot: pods used ${spent / HOUR} hours of a Reserve budget of ${hours}`);
  }

  const truth = sum(lives, 0, scheduler.now);
  const reports = await Promise.all(world.servers.map((server) => reportedUsage(server, 'x')));
  const total = reports.flatMap((report) => [...report.values()]).reduce((a, b) => a + b, 0);
  if (world.table.all(METER_DAY).some(({ date }) => date === '1970-01-02')) world.count('meteredAcrossMidnight');
  // The end of a pod whose event is lost, or is given up on, is guessed.
  if (lostEvent > 0 || faults.crash) return expectNoneMeteredTwice(world, lives);
  world.count('exactMeters');
  if (Math.abs(total - truth) > lives.length * 20)
    scheduler.fail(`No convergence: the meter has ${total / HOUR} hours, and pods used ${truth / HOUR}`);
  const { counters, asOf = 0 } = must(world.table.all(LEDGER)[0]);
  const spent = Number(counters.find(({ limit }) => limit.kind === 'budget')?.charged ?? 0n);
  // Midnight can fall between the last audit's settle and its end.
  const used = sum(lives, DAY * Math.floor(Math.max(asOf, scheduler.now - 1000) / DAY), scheduler.now);
  if (enforcement && Math.abs(used - spent) > lives.length * 20) {
    scheduler.fail(`No convergence: the budget is charged ${spent / HOUR} hours, and pods used ${used / HOUR}`);
  }
}

/** Whatever ends were guessed, no day can have more than if every pod had run from its start until the guess. */
function expectNoneMeteredTwice(world: World, lives: readonly Life[]): void {
  const days = world.table.all(METER_DAY);
  const recorded = days
    .flatMap(({ entries }) => entries)
    .reduce((sum, { amounts }) => sum + Number(amounts.get('pods') ?? 0n), 0);
  const until = Math.max(0, ...days.map((day) => day.recordedUntil));
  const most = lives.reduce((sum, { from = until }) => sum + Math.max(0, until - from), 0);
  if (recorded > most)
    world.scheduler.fail(
      `No convergence: ${recorded / HOUR} pod hours are recorded, and at most ${most / HOUR} can have been used`,
    );
}

async function runFor({ world, server, self }: Story, namespace: string, ms: number): Promise<void> {
  await server.create(self, namespace, 'pods', 'spender', { size: 1 });
  server.report(server.get('spender'), { node: 'node', boundAt: world.clock() });
  await world.scheduler.sleep(self, ms);
  server.remove(server.get('spender'));
}

export const CLASS_STORIES: Record<string, (story: Story) => Promise<void>> = {
  async podsCountAgainstTheClassesTheyCouldUse(story) {
    const { world, server, self } = story;
    server.nodes.set('small-node', { model: 'small' });
    await applyQuotas(story, {
      x: {
        tenants: ['oil'],
        hard: { pods: 9 },
        classes: { large: { model: 'large', pods: 1 }, small: { model: 'small', pods: 2 } },
      },
    });
    async function expectCreate(name: string, model: string | undefined, expected: Result): Promise<void> {
      const result = await server.create(self, 'a', 'pods', name, { size: 1, model });
      if (result !== expected)
        world.scheduler.fail(`${result === 'stored' ? 'Overshoot' : 'False denial'}: the pod ${name} was ${result}`);
      await world.scheduler.sleep(self, world.dice.pick([0, 500]));
    }
    await expectCreate('anywhere', undefined, 'stored');
    await expectCreate('large', 'large', 'denied');
    await expectCreate('small', 'small', 'stored');
    await expectCreate('third-small', 'small', 'denied');
    server.report(server.get('anywhere'), { node: 'small-node', boundAt: world.clock() });
    await world.scheduler.sleep(self, 1000);
    await expectCreate('vague', undefined, 'denied');
    await expectCreate('large', 'large', 'stored');
  },

  pinnedPodsCountOnTheirNodes,

  async reserveBudgetHoldsAfterMidnight(story) {
    const { world, server, self } = story;
    world.scheduler.now += DAY - 10 * MINUTE - world.clock();
    await applyQuotas(story, { x: { tenants: ['oil'], hard: {}, budget: { hours: 30, enforcement: 'Reserve' } } });
    async function admits(name: string, size: number, hours?: number): Promise<boolean> {
      const result = await server.create(self, 'a', 'pods', name, { size, deadlineSeconds: hours && hours * 3600 });
      if (result === 'stored' && world.dice.chance(0.5))
        server.report(server.get(name), { node: 'node', boundAt: world.clock() });
      await world.scheduler.sleep(self, 2000);
      return result === 'stored';
    }
    const refuses = async (name: string, size: number, hours?: number): Promise<void> => {
      if (await admits(name, size, hours))
        world.scheduler.fail(`Overshoot: the pod ${name} can overspend tomorrow's budget`);
    };
    await refuses('too-large', 2, 300);
    expectThat(world, await admits('endless', 1), 'a pod that needs 24 of 30 hours a day was refused');
    await refuses('long', 1, 7);
    expectThat(world, await admits('short', 1, 6), 'a pod that needs the other 6 hours was refused');
    await refuses('brief', 1, 1);
  },

  async newBudgetOfFleetCountsEveryMemberAtOnce(story) {
    const { world, server, self, path } = story;
    const member = (tenant: string): Spec => ({ tenants: [tenant], hard: { pods: 9 }, fleet: 'east' });
    await applyQuotas(story, { x: member('oil'), y: member('gas') });
    await server.create(self, 'b', 'pods', 'spender', { size: 1 });
    server.report(server.get('spender'), { node: 'node', boundAt: world.clock() });
    await world.scheduler.sleep(self, 2000);
    world.scheduler.now += HOUR;
    await world.scheduler.sleep(self, 4000);
    world.start('audit', (other) => runAuditOf(server, other, true));
    // With no heartbeat, y does not hear of the budget. Neither what is recorded nor the rest would spend it alone.
    path.downUntil = world.scheduler.now + MINUTE;
    await world.scheduler.sleep(self, 5000);
    server.apply('x', { ...member('oil'), budget: { hours: 0.9, enforcement: 'Stop' } });
    world.start('events', (other) => runEvents(server, other, [{ quota: 'x' }]));
    await world.scheduler.sleep(self, 4000);
    if ((await server.create(self, 'a', 'pods', 'late', { size: 1 })) !== 'denied')
      world.scheduler.fail("Overshoot: a pod was admitted although the fleet's other member had spent the budget");
  },

  async fleetKeepsWhatLeavingMemberSpent(story) {
    const { world, server, self } = story;
    const budget = { hours: 0.002, enforcement: 'Stop' } as const;
    const leaver = { tenants: ['gas'], hard: { pods: 9 } };
    await applyQuotas(story, {
      x: { tenants: ['oil'], hard: {}, budget, fleet: 'east' },
      y: { ...leaver, fleet: 'east' },
    });
    await runFor(story, 'b', 10_000);
    await applyQuotas(story, { y: leaver });
    if ((await server.create(self, 'a', 'pods', 'late', { size: 1 })) !== 'denied')
      world.scheduler.fail('Overshoot: a member took what it had spent out of its fleet');
  },

  async eventsOfPassingNamespaceComeInAnyOrder(story) {
    const { world, server, self } = story;
    await applyQuotas(story, { x: { tenants: ['oil'], hard: {}, budget: { hours: 9, enforcement: 'Stop' } } });
    const changes = await holdBackChanges(world, async () => {
      server.label('passing', 'oil');
      await runFor(story, 'passing', 10_000);
      server.label('passing', 'none');
    });
    while (changes.length > 0)
      await runEvents(server, self, changes.splice(world.dice.between(0, changes.length - 1), 1));
    const seconds = 3600 * (await reportedSpending(server, must(server.quotas.get('x'))));
    if (Math.abs(seconds - 10) > 1)
      world.scheduler.fail(`No convergence: ${seconds} s are spent, and a pod ran for 10`);
  },

  async lateEventsReachTheParentOfADeletedTeam(story) {
    const { world, server, self } = story;
    const p: Spec = { tenants: [], hard: { pods: 9 }, budget: { hours: 9, enforcement: 'Stop' } };
    await applyQuotas(story, { p, x: { tenants: ['oil'], hard: { pods: 9 }, parent: 'p' } });
    await world.scheduler.sleep(self, 12_000);
    const changes = await holdBackChanges(world, () => runFor(story, 'a', 10_000));
    server.apply('x');
    await world.scheduler.sleep(self, 12_000);
    await runEvents(server, self, changes);
    const seconds = 3600 * (await reportedSpending(server, must(server.quotas.get('p'))));
    if (Math.abs(seconds - 10) > 1)
      world.scheduler.fail(`No convergence: the parent has spent ${seconds} s, and a pod ran for 10`);
  },

  deletedQuotaHearsOfItsLastPods,

  async podThatNeverRanGivesAllBack(story) {
    const { world, server, self } = story;
    await applyQuotas(story, { x: { tenants: ['oil'], hard: {}, budget: { hours: 0.1, enforcement: 'Reserve' } } });
    const create = (name: string): Promise<Result> =>
      server.create(self, 'a', 'pods', name, { size: 1, deadlineSeconds: 360 });
    await create('first');
    await world.scheduler.sleep(self, 10_000);
    const changes = await holdBackChanges(world, async () => server.remove(server.get('first')));
    // With another change in between, the list is newer than the pod's last event.
    server.label('b', 'gas');
    await runAuditOf(server, self, true);
    await runEvents(server, self, changes);
    expectThat(world, (await create('second')) === 'stored', 'a pod that never had a node kept some of a budget');
  },

  async stopBudgetRefusesUntilItsPeriodEnds(story) {
    const { world, server, self, path } = story;
    await applyQuotas(story, { x: { tenants: ['oil'], hard: {}, budget: { hours: 0.002, enforcement: 'Stop' } } });
    const create = (name: string): Promise<Result> => server.create(self, 'a', 'pods', name, { size: 1 });
    await create('first');
    server.report(server.get('first'), { node: 'node', boundAt: world.clock() });
    await world.scheduler.sleep(self, 2000);
    expectThat(world, (await create('early')) === 'stored', 'a pod was refused before the budget was spent');
    await world.scheduler.sleep(self, 12_000);
    if ((await create('late')) !== 'denied')
      world.scheduler.fail('Overshoot: a pod was admitted after the budget was spent');
    server.remove(server.get('first'));
    await world.scheduler.sleep(self, 1000);
    // No heartbeat comes in the rest of the day, so the new period starts by the clock alone.
    world.scheduler.now += DAY;
    path.downUntil = world.scheduler.now + 5000;
    expectThat(world, (await create('tomorrow')) === 'stored', 'a pod was refused in a new period');
  },
};
