// Small cases in which one function of the first release is in mid-step during the upgrade.

import { recount } from '../../shared/quota/accounting/recount.ts';
import { relistNamespace } from '../../shared/quota/accounting/relist.ts';
import { publish } from '../../shared/quota/enrolment/publish.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { settle } from '../../shared/quota/ledger/settle.ts';
import { EarlierRelease } from './earlier-release.ts';
import { contextOf, dependenciesOf, workerOf } from './functions.ts';
import { must } from './must.ts';
import type { SmallCase } from './scene.ts';

const BEFORE_THE_UPGRADE: Omit<SmallCase, 'race'> = {
  prepare(world) {
    world.earlier = new EarlierRelease(world, 'shared', ['one']);
  },
  quotas: { x: { hard: { pods: 50 } } },
  pods: [1],
  constant: [],
};

export const UPGRADE_CASES: Record<string, SmallCase> = {
  'upgrade-during-earlier-review': {
    ...BEFORE_THE_UPGRADE,
    race: {
      review: (scene, self) => scene.interrupt(self, () => scene.create(self, 'p')),
      async upgrade({ server: { world } }, self) {
        const context = workerOf(world, contextOf(world, self));
        await settle(context, must(await context.store.get(QUOTA_RECORD, { clusterName: 'one', quota: 'x' })).member);
      },
    },
  },
  'upgrade-during-earlier-recount': {
    ...BEFORE_THE_UPGRADE,
    race: {
      async earlier(scene, self) {
        const { server } = scene;
        const { world } = server;
        const context = dependenciesOf(server, self).contextFor(server.id);
        const record = must(world.table.all(QUOTA_RECORD)[0]);
        await scene.interrupt(self, async () => {
          await scene.create(self, 'p');
          await relistNamespace(context, { cluster: server.id, namespace: 'a' }, ['pods'], [record]);
        });
        world.scheduler.spawn('upgrade', (other) => settle(workerOf(world, contextOf(world, other)), record.member));
        await scene.interrupt(self, () => recount(context, record, 'a'));
      },
    },
  },
  'review-during-earlier-publish': {
    ...BEFORE_THE_UPGRADE,
    race: {
      async earlier(scene, self) {
        const { server } = scene;
        const { world } = server;
        const context = dependenciesOf(server, self).contextFor(server.id);
        const record = must(world.table.all(QUOTA_RECORD)[0]);
        world.earlier?.finish();
        world.scheduler.spawn('review', (other) => scene.interrupt(other, () => scene.create(other, 'p')));
        await publish(context, record.member, [record], true);
        await settle(context, record.member);
      },
    },
  },
};
