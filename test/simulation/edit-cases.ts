// Small cases in which a quota is edited. An enrolment is long, so most stop it at each step while the rest happens.
import type { Spec } from './model.ts';
import type { SmallCase } from './scene.ts';

const TWO_PODS = { x: { hard: { pods: 2 } } };

/** An edit whose worker is held up at any step while the edit is undone, and then crashes at any later step. */
function undone(changes: Partial<Spec>): SmallCase {
  return {
    quotas: TWO_PODS,
    pods: [1],
    constant: [],
    race: {
      async admin(scene, self) {
        scene.edit(changes);
        const worker = scene.deliver('edited');
        await scene.interrupt(self, async () => {
          await scene.recount(self);
          scene.edit({});
          await scene.handle(self);
        });
        await scene.pause(self);
        scene.server.world.scheduler.end(worker, false);
      },
    },
  };
}

export const EDIT_CASES: Record<string, SmallCase> = {
  'lowered-limit': {
    quotas: TWO_PODS,
    pods: [1],
    constant: [],
    race: {
      async admin(scene) {
        scene.edit({ hard: { pods: 1 } });
        scene.deliver('edited');
      },
      p: (scene, self) => scene.create(self, 'p'),
    },
  },
  'raised-and-lowered': {
    quotas: { x: { hard: { pods: 1 } } },
    constant: [],
    slow: true,
    race: {
      async admin(scene, self) {
        scene.edit({ hard: { pods: 2 } });
        scene.deliver('edited');
        await scene.pause(self);
        scene.edit({});
        scene.deliver('undone');
      },
    },
  },
  'deleted-twice': {
    quotas: TWO_PODS,
    constant: [],
    race: {
      async admin(scene) {
        scene.server.apply('x');
        scene.deliver('first', [{ quota: 'x' }]);
        scene.deliver('second', [{ quota: 'x' }]);
      },
    },
  },
  'undone-limit': undone({ hard: { pods: 3 } }),
  'undone-selector': { ...undone({ tenants: ['gas'] }), slow: true },
  'undone-move': undone({ fleet: 'east' }),
  'move-during-create': {
    quotas: TWO_PODS,
    pods: [1],
    constant: [],
    race: {
      p: (scene, self) => scene.create(self, 'p'),
      admin: (scene, self) =>
        scene.interrupt(self, () => {
          scene.edit({ fleet: 'east' });
          return scene.handle(self, [{ quota: 'x' }]);
        }),
    },
  },
  'create-during-move': {
    quotas: TWO_PODS,
    pods: [1],
    constant: [],
    race: {
      async user(scene, self) {
        scene.edit({ fleet: 'east' });
        scene.deliver('moved');
        await scene.interrupt(self, () => scene.create(self, 'p'));
      },
    },
  },
  'widened-selector': {
    quotas: { x: { tenants: ['gas'], hard: { pods: 2 } } },
    pods: [1],
    constant: [],
    race: {
      async admin(scene) {
        scene.edit({ tenants: ['oil'] });
        scene.deliver('edited');
      },
      stale: (scene, self) => scene.recount(self),
    },
  },
  'added-limit': {
    quotas: TWO_PODS,
    pods: [3],
    constant: [],
    race: {
      async user(scene, self) {
        await scene.resize(self, '0', 1);
        const late = scene.take();
        await scene.resize(self, '0', 3);
        scene.take();
        await scene.pause(self);
        scene.edit({ hard: { pods: 2, cpu: 4 } });
        scene.deliver('edited');
        await scene.interrupt(self, () => scene.handle(self, late));
      },
    },
  },
  'narrowed-under-an-old-record': {
    prepare(world) {
      world.thresholds = { ...world.thresholds, narrowSubtotalAboveBytes: 0 };
    },
    quotas: TWO_PODS,
    constant: [],
    race: {
      async stale(scene, self) {
        await scene.recount(self);
        await scene.settleAll(self);
        await scene.claim(self, 'w', 2);
      },
      admin: (scene, self) =>
        scene.interrupt(self, async () => {
          await scene.claim(self, 'v', 2);
          scene.edit({ hard: { pods: 2, storage: 2 }, fleet: 'east' });
          await scene.handle(self, [{ quota: 'x' }]);
        }),
    },
  },
  'either-side-of-the-webhook': {
    quotas: {},
    constant: [],
    slow: true,
    race: {
      async user(scene, self) {
        scene.server.apply('x', { tenants: ['oil'], hard: { storage: 4 } });
        scene.deliver('created');
        for (const name of ['v', 'w']) {
          await scene.interrupt(self, () => scene.claim(self, name));
        }
      },
    },
  },
  'unlistable-kind': {
    quotas: TWO_PODS,
    constant: [],
    race: {
      async user(scene, self) {
        scene.edit({ hard: { pods: 2, storage: 4 } });
        scene.deliver('edited');
        await scene.interrupt(self, async () => {
          await scene.claim(self, 'v');
          scene.server.forbiddenUntil = Number.POSITIVE_INFINITY;
        });
      },
    },
  },
};
