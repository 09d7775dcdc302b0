// The promises of parents, guarantees and grants: each level's limit holds, a refusal leaves nothing reserved, siblings
// never take a guarantee, and a grant binds by the clock.

import { HOLD } from '../../shared/quota/ledger/holds.ts';
import { placeOf, quotaPartition } from '../../shared/quota/ledger/places.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import type { ApiServer, Result } from './api-server.ts';
import { liveQuotas } from './convergence.ts';
import type { Spec, Thing } from './model.ts';
import { must } from './must.ts';
import { isSaidToBeGuaranteed } from './reports.ts';
import { applyQuotas, expectThat, type Story } from './story.ts';
import { CALM } from './weather.ts';

const team = (tenant: string, pods: number, more: Partial<Spec> = {}): Spec => ({
  tenants: [tenant],
  hard: { pods },
  parent: 'p',
  ...more,
});
const podsIn = ({ things }: ApiServer, namespace: string): Thing[] =>
  [...things.values()].filter((thing) => thing.namespace === namespace);
const pause = ({ world, self }: Story, ms = 1500): Promise<void> => world.scheduler.sleep(self, ms);

async function applyTree(story: Story, quotas: Record<string, Spec>): Promise<void> {
  await applyQuotas(story, quotas);
  const isReady = (): boolean => liveQuotas(story.world).every((quota) => story.world.oracle.isReady(quota));
  for (let waited = 0; !isReady() && waited < 10; waited++) await pause(story, 3000);
  if (!isReady()) story.world.scheduler.fail('No convergence: a tree is not Ready without an audit');
  await pause(story, 4000);
}

/** Creates at once, one for each name of a namespace. Gives how many were stored. */
async function createAll({ world, server }: Story, namespaces: readonly string[], spreadMs = 0): Promise<number> {
  const create = (namespace: string) =>
    new Promise<Result>((resolve) =>
      world.start('create', async (self) => {
        await world.scheduler.sleep(self, world.dice.between(0, spreadMs));
        resolve(await server.create(self, namespace, 'pods', world.unique(), { size: 1 }));
      }),
    );
  return (await Promise.all(namespaces.map(create))).filter((result) => result === 'stored').length;
}

async function expectStored(story: Story, namespaces: readonly string[], expected: number): Promise<void> {
  const stored = await createAll(story, namespaces);
  const what = `${stored} of the creates in ${namespaces} were stored, and ${expected} should be`;
  if (stored !== expected) story.world.scheduler.fail(`${stored > expected ? 'Overshoot' : 'False denial'}: ${what}`);
  await pause(story);
}

const times = (count: number, ...namespaces: string[]): string[] => Array<string[]>(count).fill(namespaces).flat();

function expectNoHolds({ world }: Story): void {
  expectThat(world, world.table.all(HOLD).length === 0, 'a refusal at one level has left room reserved at another');
}

export const TREE_STORIES: Record<string, (story: Story) => Promise<void>> = {
  async ownBorrowersUseNoGuarantee(story) {
    const { world, server, self } = story;
    await applyQuotas(story, {
      p: { tenants: [], hard: { cpu: 8 }, classes: { h100: { model: 'h100', pods: 9, cpu: 8 } } },
      x: team('oil', 9, { guaranteedIn: { h100: 2 } }),
      y: team('gas', 9, { guaranteed: { cpu: 5 }, lend: true }),
    });
    await pause(story, 12_000);
    const create = async (name: string, state: { size: number; model: string; borrows?: true }): Promise<Result> => {
      const result = await server.create(self, 'a', 'pods', name, { ...state, workload: { kind: 'Pod', name } });
      await pause(story);
      return result;
    };
    const isGuaranteed = (): Promise<boolean> => isSaidToBeGuaranteed(server, must(server.quotas.get('x')));
    expectThat(world, (await create('borrower', { size: 2, model: 'h100', borrows: true })) === 'stored', 'no loan');
    expectThat(world, await isGuaranteed(), 'x is not Guaranteed, though its borrower would make way');
    expectThat(world, (await create('outside', { size: 3, model: 'a10' })) === 'stored', 'a pod that fits was refused');
    expectThat(world, !(await isGuaranteed()), 'x is Guaranteed, though its other pod has taken that room');
  },

  async guaranteeIsKept(story) {
    const { world, server } = story;
    server.label('c', 'ore');
    const [shared, kept] = [world.dice.between(1, 4), world.dice.between(1, 3)];
    const tenants = world.dice.pick([[], ['oil', 'gas', 'ore']]);
    const third = team('ore', 9, { guaranteed: { pods: kept } });
    await applyTree(story, {
      p: { tenants, hard: { pods: shared + kept } },
      x: team('oil', 9),
      y: team('gas', 9),
      z: third,
    });
    await expectStored(story, times(shared + 1, 'a', 'b'), shared);
    await expectStored(story, times(kept + 2, 'c'), kept);
    expectNoHolds(story);
  },

  async guaranteeHoldsUnderChurn(story) {
    const { world, server } = story;
    const guaranteed = { pods: 2 };
    await applyTree(story, {
      p: { tenants: [], hard: { pods: 5 } },
      x: team('oil', 9, { guaranteed }),
      y: team('gas', 9, { guaranteed }),
    });
    world.weather = { ...CALM, stall: 0.05, lateEvent: 0.3, slowWrite: 0.2, repeatedEvent: 0.2 };
    const creating: Promise<unknown>[] = [];
    for (let round = 0; round < 12; round++) {
      const check = (): void => {
        const pods = podsIn(server, 'a').length;
        if (pods > 3)
          world.scheduler.fail(`Overshoot: one child has ${pods} pods, and so some of its sibling's guarantee`);
      };
      creating.push(createAll(story, times(2, 'a'), 50).then(check));
      const pod = world.dice.pick(podsIn(server, 'a'));
      if (pod !== undefined && world.dice.chance(0.6)) server.remove(pod);
      await pause(story, world.dice.between(10, 150));
    }
    await Promise.all(creating);
    world.weather = CALM;
  },

  async freedRoomGoesToTheGuarantee(story) {
    const { server } = story;
    await applyTree(story, { p: { tenants: [], hard: { pods: 3 } }, x: team('oil', 9), y: team('gas', 9) });
    await expectStored(story, times(3, 'a'), 3);
    await applyTree(story, { y: team('gas', 9, { guaranteed: { pods: 2 } }) });
    await expectStored(story, ['b'], 0);
    server.remove(must(podsIn(server, 'a')[0]));
    await pause(story);
    await expectStored(story, ['a'], 0);
    await expectStored(story, ['b'], 1);
  },

  async formerParentDeniesNothing(story) {
    const { admissionCaches } = story.world;
    await applyTree(story, {
      p: { tenants: [], hard: { pods: 2 } },
      q: { tenants: [], hard: { pods: 200 } },
      x: team('oil', 200),
      y: team('gas', 200),
    });
    await expectStored(story, ['a', 'b'], 2);
    const cached = admissionCaches.flatMap(({ memberships }) => [...memberships]);
    await applyTree(story, { x: team('oil', 200, { parent: 'q' }) });
    await expectStored(story, ['b'], 1);
    // By what every environment remembers, the team is still under the parent that is now full.
    for (const { memberships } of admissionCaches) for (const entry of cached) memberships.set(...entry);
    await expectStored(story, ['a'], 1);
  },

  async teamMovesWithItsUsage(story) {
    const { server } = story;
    await applyTree(story, {
      p: { tenants: [], hard: { pods: 3 } },
      q: { tenants: [], hard: { pods: 3 } },
      x: team('oil', 9),
      y: team('gas', 9),
    });
    await expectStored(story, times(2, 'a'), 2);
    await applyTree(story, { x: team('oil', 9, { parent: 'q' }) });
    await expectStored(story, times(2, 'a'), 1);
    await expectStored(story, times(4, 'b'), 3);
    server.apply('p');
    await pause(story, 300);
    await expectStored(story, ['b'], 1);
  },

  async formerParentLetsGoBeforeTeamIsReady(story) {
    const { world, server } = story;
    const parent = { tenants: [], hard: { pods: 3 } };
    await applyTree(story, { p: parent, q: parent, x: team('oil', 9) });
    const isReady = (): boolean => world.oracle.isReady(must(server.quotas.get('x')));
    const isMeteredByP = (): boolean =>
      world.table.get(QUOTA_RECORD, { clusterName: server.name, quota: 'p' })?.timeline?.at(-1)?.below !== undefined;
    server.apply('x', team('oil', 9, { parent: 'q' }));
    for (let waited = 0; !isReady() && waited < 20_000; waited += 5) await pause(story, 5);
    if (!isReady()) world.scheduler.fail('No convergence: a team that has moved is not Ready without an audit');
    if (isMeteredByP()) world.scheduler.fail('Wrong spending: a team is Ready while its former parent pays for it');
  },

  async teamJoinsWithRequestsUnderWay(story) {
    const { world, server } = story;
    const p = { tenants: [], hard: { pods: 3 } };
    await applyTree(story, { p, x: team('oil', 9, { parent: undefined }), y: team('gas', 9) });
    world.weather = { ...CALM, slowWrite: 1, slowWriteMs: world.dice.pick([undefined, 25_000]) };
    const slow = createAll(story, times(3, 'a'));
    await pause(story, 500);
    // The parent's first attempt to copy the team's holds may fail.
    const place = placeOf(must(world.table.get(QUOTA_RECORD, { clusterName: server.name, quota: 'x' })));
    world.weather = { ...CALM, failing: world.dice.pick([undefined, `page hold ${quotaPartition(place)}/a`]) };
    await applyTree(story, { x: team('oil', 9) });
    await Promise.all([slow, createAll(story, times(2, 'a', 'b'))]);
    const pods = server.things.size;
    if (pods > 3) world.scheduler.fail(`Overshoot: a parent of 3 that a team has joined has ${pods} pods`);
  },

  async parentIsReadyOnceItsChildrenFollow(story) {
    const { world, server, self } = story;
    await applyTree(story, { p: { tenants: [], hard: { pods: 3 } }, x: team('oil', 9) });
    await pause(story, world.dice.between(0, 3000));
    const countOfParent = () => world.table.get(QUOTA_RECORD, { clusterName: server.name, quota: 'p' })?.enforcing?.id;
    const earlier = countOfParent();
    server.apply('p', { tenants: [], hard: { pods: 3, storage: 3 } });
    // A volume gets in after the parent's own count and before the child's webhook covers it, and its event is lost.
    for (let waited = 0; (countOfParent() ?? earlier) === earlier && waited < 2000; waited++) await pause(story, 5);
    world.weather = { ...CALM, lostEvent: 1 };
    await server.create(self, 'a', 'persistentvolumeclaims', 'u', { size: 2 });
    await pause(story, 20);
    world.weather = CALM;
    for (let waited = 0; !world.oracle.isReady(must(server.quotas.get('p'))) && waited < 200; waited++)
      await pause(story, 100);
    const result = await server.create(self, 'a', 'persistentvolumeclaims', 'v', { size: 2 });
    if (result !== 'denied') world.scheduler.fail(`Overshoot: a volume over the parent's new limit was ${result}`);
  },

  async releaseIsInOrderAcrossTeams(story) {
    const { world, server, self } = story;
    const waits = { maxWaiting: 100 };
    await applyTree(story, {
      p: { tenants: [], hard: { pods: 1 } },
      x: team('oil', 9, waits),
      y: team('gas', 9, waits),
    });
    await expectStored(story, ['a'], 1);
    for (const namespace of ['b', 'a'])
      await server.create(self, namespace, 'pods', namespace, { size: 1, priority: 0, gatedAt: world.clock() });
    await pause(story);
    server.remove(must(podsIn(server, 'a')[0]));
    await pause(story);
    expectThat(
      world,
      server.get('b').state.gatedAt === undefined,
      "the team that freed the parent's room kept it from an older pod",
    );
  },

  async grantBindsByTheClock(story) {
    const { world, server, path } = story;
    const from = world.scheduler.now + 10_000;
    const until = from + 6000;
    server.grants.push({ quota: 'x', pods: 40, from, until });
    await applyQuotas(story, { x: { tenants: ['oil'], hard: { pods: 1 } } });
    await expectStored(story, ['a'], 1);
    path.downUntil = until + 3000;
    await expectStored(story, ['a'], 0);
    await pause(story, from - world.scheduler.now);
    await expectStored(story, ['a', 'a'], 2);
    await pause(story, until - world.scheduler.now);
    await expectStored(story, ['a'], 0);
  },
};
