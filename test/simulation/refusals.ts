// The promise that a request which is refused holds next to no room. Each scene has a client that is refused and tries
// again, and a neighbour who must still get the room that is free.

import { HOLD } from '../../shared/quota/ledger/holds.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import type { ApiServer, Result } from './api-server.ts';
import type { Spec } from './model.ts';
import { must } from './must.ts';
import { applyQuotas, expectThat, type Story } from './story.ts';
import type { World } from './world.ts';

/** Within this time no hold is old enough to be checked, so all room that comes back was never reserved. */
const SCENE_MS = 30_000;
/** How long a client with no owner can go on before a heartbeat shows that its holds are overdue. */
const EVIDENCE_MS = 6000;

function podsIn({ things }: ApiServer, namespace: string): number {
  return [...things.values()].filter((thing) => thing.namespace === namespace).length;
}

function reservedOf({ table }: World, quota: string): number {
  const { counters } = must(table.all(LEDGER).find(({ members }) => members[0]?.quota === quota));
  const { charged, used } = must(counters[0]);
  return Number(charged) / 1000 - Number(used.nanos) / 1e9;
}

function createPod({ world, server }: Story, namespace: string, name: string, owner?: string): Promise<Result> {
  return new Promise((resolve) =>
    world.start('create', async (self) =>
      resolve(await server.create(self, namespace, 'pods', name, { size: 1 }, owner)),
    ),
  );
}

/** As a ReplicaSet does: batches of 1, 2, 4 under new names, and after a refusal a back-off and a new start. */
async function scale(scene: Story, namespace: string, replicas: number, ms: number, owner = namespace): Promise<void> {
  const { world, server, self } = scene;
  const until = world.scheduler.now + ms;
  let [batch, backOffMs] = [1, 5];
  while (podsIn(server, namespace) < replicas && world.scheduler.now < until) {
    const length = Math.min(batch, replicas - podsIn(server, namespace));
    const results = await Promise.all(Array.from({ length }, () => createPod(scene, namespace, world.unique(), owner)));
    batch = results.every((result) => result === 'stored') ? batch * 2 : 1;
    if (batch > 1) continue;
    await world.scheduler.sleep(self, backOffMs);
    backOffMs = Math.min(backOffMs * 2, 2000);
  }
}

/** The neighbour's namespace gets this many pods, one by one and each at the first try. */
async function expectRoom(scene: Story, pods: number): Promise<void> {
  for (let made = 0; made < pods; made++) {
    const result = await createPod(scene, 'b', scene.world.unique());
    expectThat(scene.world, result === 'stored', `the neighbour's pod ${made + 1} of ${pods} was ${result}`);
  }
}

const shareOf = (free: number): number => Math.max(2, Math.floor(free / 10));
const both = (pods: number): Spec => ({ tenants: ['oil', 'gas'], hard: { pods } });

export const REFUSAL_STORIES: Record<string, (scene: Story) => Promise<void>> = {
  async refusedController(scene) {
    const { world, server } = scene;
    const pods = world.dice.pick([4, 8, 12, 40]);
    await applyQuotas(scene, { x: both(pods) });
    server.nativeLimits.set('a', 0);
    await scale(scene, 'a', world.dice.between(1, 5), 15_000);
    const reserved = reservedOf(world, 'x');
    expectThat(world, reserved <= shareOf(pods), `a controller that is refused holds ${reserved} of ${pods}`);
    await expectRoom(scene, Math.min(pods - shareOf(pods), 4));
  },

  async manyRefusedControllers(scene) {
    const { world, server, self } = scene;
    await applyQuotas(scene, { x: both(12) });
    server.nativeLimits.set('a', 0);
    for (const owner of ['p', 'q', 'r']) await scale(scene, 'a', 1, 100, owner);
    await world.scheduler.sleep(self, EVIDENCE_MS);
    for (const owner of ['s', 't', 'u']) await scale(scene, 'a', 1, 100, owner);
    await expectRoom(scene, 6);
  },

  async refusedClient(scene) {
    const { world, server, self } = scene;
    await applyQuotas(scene, { x: both(12) });
    server.nativeLimits.set('a', 0);
    for (let attempt = 0; attempt < 8; attempt++) {
      await createPod(scene, 'a', world.unique());
      await world.scheduler.sleep(self, attempt === 1 ? EVIDENCE_MS : 500);
    }
    expectThat(world, reservedOf(world, 'x') <= 2, `a client that is refused holds ${reservedOf(world, 'x')}`);
  },

  async refusedClientBesideAnother(scene) {
    const { world, server, self } = scene;
    await applyQuotas(scene, { x: both(12) });
    const create = (size: number): Promise<Result> =>
      new Promise((resolve) =>
        world.start('create', async (other) =>
          resolve(await server.create(other, 'a', 'pods', world.unique(), { size })),
        ),
      );
    server.nativeLimits.set('a', 0);
    for (let attempt = 0; attempt < 3; attempt++) await create(2);
    await world.scheduler.sleep(self, EVIDENCE_MS);
    server.nativeLimits.delete('a');
    const results = [await create(2), await create(1), await create(1)];
    expectThat(world, results.join() === 'paused,stored,stored', `a refused client and then another were ${results}`);
  },

  async eventsThatHeartbeatsOvertake(scene) {
    const { world, path, self } = scene;
    await applyQuotas(scene, { x: both(8) });
    path.lateMs = 2 * EVIDENCE_MS;
    for (let made = 0; made < 8; made++) {
      const result = await createPod(scene, 'a', world.unique());
      expectThat(world, result === 'stored', `with late events, pod ${made + 1} of 8 was ${result}`);
      await world.scheduler.sleep(self, 1500);
    }
    path.lateMs = 0;
  },

  async teamLeavesFullParent(scene) {
    const { world, self } = scene;
    const y = { tenants: ['oil'], hard: { pods: 200 } };
    await applyQuotas(scene, { p: { tenants: [], hard: { pods: 1 } }, y: { ...y, parent: 'p' } });
    await world.scheduler.sleep(self, 9000);
    for (let attempt = 0; attempt < 4; attempt++) await createPod(scene, 'a', world.unique());
    await applyQuotas(scene, { y });
    await world.scheduler.sleep(self, 9000);
    const result = await createPod(scene, 'a', world.unique());
    expectThat(world, result === 'stored', `the pod of a team that has left its full parent was ${result}`);
  },

  async controllerUnderLateEvents(scene) {
    const { world, path, self } = scene;
    await applyQuotas(scene, { x: both(8) });
    path.downUntil = world.scheduler.now + SCENE_MS;
    await world.scheduler.sleep(self, 3000);
    for (let made = 0; made < 3; made++) {
      const result = await createPod(scene, 'a', world.unique(), 'web');
      expectThat(world, result === 'stored', `with late events, a controller's pod ${made + 1} was ${result}`);
    }
    // By now the event path counts as down, so there is nothing to wait for.
    await world.scheduler.sleep(self, EVIDENCE_MS);
    const asked = world.scheduler.now;
    await createPod(scene, 'a', world.unique(), 'web');
    expectThat(world, world.scheduler.now - asked < 1000, 'with events stopped, a controller still waits for them');
  },

  async stoppedEvents(scene) {
    const { world, server, path } = scene;
    const pods = world.dice.between(3, 9);
    await applyQuotas(scene, { x: both(pods) });
    path.downUntil = world.scheduler.now + 2 * SCENE_MS;
    await scale(scene, 'a', pods, SCENE_MS);
    expectThat(
      world,
      podsIn(server, 'a') === pods,
      `with events stopped, ${podsIn(server, 'a')} of ${pods} pods start`,
    );
  },

  async overlappingQuotas(scene) {
    const { world, server, self } = scene;
    const team = world.dice.between(1, 4);
    await applyQuotas(scene, { x: both(2 * team), y: { tenants: ['oil'], hard: { pods: team } } });
    // With no first pod, the race meets empty ledgers and environments that know of no overlap.
    if (world.dice.chance(0.5)) await createPod(scene, 'a', world.unique());
    await Promise.all(Array.from({ length: 2 * team }, () => createPod(scene, 'a', world.unique())));
    await scale(scene, 'a', team + 1, 3000);
    expectThat(world, podsIn(server, 'a') === team, `the team gets ${podsIn(server, 'a')} of ${team} pods`);
    await world.scheduler.sleep(self, 200);
    await expectRoom(scene, team);
  },

  async deniedByAnotherQuota(scene) {
    const { world, server, self } = scene;
    const tenants = ['oil'];
    const byParent = {
      p: { tenants: [], hard: { pods: 1 } },
      y: { tenants, hard: world.dice.pick([{ pods: 9 }, { storage: 9 }]), parent: 'p' },
    };
    await applyQuotas(scene, { x: both(2), ...world.dice.pick([{ y: { tenants, hard: { pods: 1 } } }, byParent]) });
    await world.scheduler.sleep(self, 9000);
    await createPod(scene, 'a', 'first');
    await world.scheduler.sleep(self, 1000);
    // The room comes back while the reviews run, so no ledger shows why the request was denied.
    const second = createPod(scene, 'a', 'second');
    await world.scheduler.sleep(self, world.dice.between(0, 40));
    server.remove(server.get('first'));
    await world.scheduler.sleep(self, 1000);
    await expectRoom(scene, 2 - podsIn(server, 'a'));
    await second;
  },

  async raceForAnotherQuotasParent(scene) {
    const { world, server, self } = scene;
    const y = { tenants: ['oil'], hard: { pods: 9 }, parent: 'p' };
    await applyQuotas(scene, { x: both(3), p: { tenants: [], hard: { pods: 1 } }, y });
    await world.scheduler.sleep(self, 9000);
    for (let round = 0; round < 4; round++) {
      // Each request has a hold in the child for a moment, although the parent has room for only one of them.
      await Promise.all(Array.from({ length: 3 }, () => createPod(scene, 'a', world.unique())));
      for (const pod of [...server.things.values()]) server.remove(pod);
      await world.scheduler.sleep(self, 1000);
    }
    await expectRoom(scene, 3);
  },

  async deniedBesideRoomyQuota(scene) {
    const { world, self } = scene;
    const y = { tenants: ['oil'], hard: { pods: 200 }, parent: 'p' };
    await applyQuotas(scene, { x: both(200), p: { tenants: [], hard: { pods: 1 } }, y });
    await world.scheduler.sleep(self, 9000);
    await createPod(scene, 'a', world.unique());
    await createPod(scene, 'a', world.unique());
    await world.scheduler.sleep(self, 1000);
    const before = reservedOf(world, 'x');
    const result = await createPod(scene, 'a', world.unique());
    const added = reservedOf(world, 'x') - before;
    expectThat(world, added <= 0, `a roomy quota holds ${added} more for a pod that was ${result}`);
  },

  async shortJobsInsideAnotherQuota(scene) {
    const { world, server, self } = scene;
    const parent = world.dice.pick([undefined, 'x']);
    await applyQuotas(scene, { x: both(world.dice.pick([4, 8])), y: { tenants: ['oil'], hard: { pods: 2 }, parent } });
    await world.scheduler.sleep(self, 9000);
    await createPod(scene, 'a', world.unique());
    const creating: Promise<Result>[] = [];
    for (let round = 0; round < 30; round++) {
      creating.push(createPod(scene, 'a', world.unique()));
      const pod = world.dice.pick([...server.things.values()]);
      if (pod !== undefined && world.dice.chance(0.3)) server.remove(pod);
      await world.scheduler.sleep(self, world.dice.between(0, 60));
    }
    await Promise.all(creating);
    await world.scheduler.sleep(self, 1000);
    const left = world.table.all(HOLD).length;
    expectThat(world, left === 0, `${left} holds are left by requests that the other quota refused`);
  },

  async resizeThatIsSentAgain(scene) {
    const { world, server, self } = scene;
    const ofCpu = (cpu: number): Spec => ({ tenants: ['oil'], hard: { cpu } });
    await applyQuotas(scene, { x: ofCpu(9), y: ofCpu(2) });
    await createPod(scene, 'a', 'p');
    await world.scheduler.sleep(self, 1000);
    await server.update(self, server.get('p'), { size: 3 });
    await applyQuotas(scene, { y: ofCpu(3) });
    const result = await server.update(self, server.get('p'), { size: 3 });
    expectThat(world, result === 'stored', `a resize that fits at its second try was ${result}`);
  },

  async pausedByAnotherQuota(scene) {
    const { world, server } = scene;
    await applyQuotas(scene, { x: both(30), y: { tenants: ['oil'], hard: { pods: 8 } } });
    server.nativeLimits.set('a', 0);
    await scale(scene, 'a', 1, 15_000);
    const [outer, inner] = [reservedOf(world, 'x'), reservedOf(world, 'y')];
    expectThat(world, outer <= inner, `a quota holds ${outer} for a controller that another paused at ${inner}`);
  },

  async restoredBackup(scene) {
    const { world, self } = scene;
    const names = Array.from({ length: world.dice.between(1, 5) }, () => world.unique());
    await applyQuotas(scene, { x: both(names.length + 1) });
    for (const name of names) await createPod(scene, 'a', name);
    await world.scheduler.sleep(self, world.dice.pick([0, 1000]));
    for (const name of [...names, ...names]) {
      const result = await createPod(scene, 'a', name);
      expectThat(world, result === 'conflict', `a create under a name that is taken was ${result}`);
    }
    await expectRoom(scene, 1);
  },

  async backupRestoredAtOnce(scene) {
    const { world, self } = scene;
    const names = Array.from({ length: 4 }, () => world.unique());
    await applyQuotas(scene, { x: both(names.length + 3) });
    for (const name of names) await createPod(scene, 'a', name);
    await world.scheduler.sleep(self, 2000);
    // A hold that is not late makes the copies look like a burst.
    await createPod(scene, 'a', world.unique());
    const results = await Promise.all(names.map((name) => createPod(scene, 'a', name)));
    expectThat(
      world,
      results.every((result) => result === 'conflict'),
      `creates under names that are taken were ${results}`,
    );
    await expectRoom(scene, 2);
  },

  async collidingResize(scene) {
    const { world, server, self } = scene;
    const cpu = world.dice.between(2, 9);
    await applyQuotas(scene, { x: { tenants: ['oil'], hard: { cpu } } });
    await createPod(scene, 'a', 'p');
    await world.scheduler.sleep(self, 1000);
    const resizing = server.update(self, server.get('p'), { size: cpu });
    world.start('status', (other) => server.update(other, server.get('p'), {}));
    const result = await resizing;
    expectThat(world, result === 'stored', `a resize that fits and collides was ${result}`);
  },
};

/** Both namespaces have a mirror. The first takes all the room, so that the neighbour's mirror offers none. */
async function fillBesideMirror(scene: Story, pods: number): Promise<void> {
  const { world, server, self } = scene;
  server.nativeQuotas.controllerMs = world.dice.pick([20, 300, 5000]);
  await applyQuotas(scene, { x: { ...both(pods), mirror: true } });
  await scale(scene, 'a', pods, SCENE_MS);
  await world.scheduler.sleep(self, 12_000);
}

/** The neighbour keeps asking while room returns. A pod that its mirror refused would leave a hold in the way. */
async function expectRoomPastMirror(scene: Story, pods: number): Promise<void> {
  const { world, server, self } = scene;
  const until = world.scheduler.now + SCENE_MS;
  while (podsIn(server, 'b') < pods && world.scheduler.now < until) {
    const results = await Promise.all(
      Array.from({ length: pods - podsIn(server, 'b') }, () => createPod(scene, 'b', world.unique())),
    );
    expectThat(world, !results.includes('refused'), 'a mirror refuses a pod that its quota has granted');
    await world.scheduler.sleep(self, world.dice.between(1, 30));
  }
  expectThat(world, podsIn(server, 'b') === pods, `the neighbour gets ${podsIn(server, 'b')} of ${pods} freed pods`);
}

export const MIRROR_STORIES: typeof REFUSAL_STORIES = {
  async deletesBesideMirror(scene) {
    const { world, server } = scene;
    const pods = world.dice.between(1, 4);
    await fillBesideMirror(scene, pods);
    world.start('delete', async (self) => {
      for (const pod of [...server.things.values()]) {
        await world.scheduler.sleep(self, world.dice.between(1, 400));
        server.remove(pod);
      }
    });
    await expectRoomPastMirror(scene, pods);
  },

  async raisedLimitBesideMirror(scene) {
    await fillBesideMirror(scene, 2);
    scene.server.apply('x', { ...both(5), mirror: true });
    await expectRoomPastMirror(scene, 3);
  },
};
