import { expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { pod } from '../../support/objects.ts';
import { isGated } from '../../support/pod-witness.ts';
import type { TestCluster } from '../../support/test-cluster.ts';
import { createPods, type Installation, type Tenants } from '../installation.ts';

const MAX_WAITING = 5;

/** A quota of one pod, which `first` has taken while `second` and `third` wait. Later pods fill the queue behind them. */
export async function waitingTenant({ one }: Installation): Promise<Tenants> {
  const spec = { hard: { pods: 1 }, whenFull: 'Wait', maxWaiting: MAX_WAITING };
  const { name, namespace } = await one.createTenant(spec, { name: 'waiting' });
  const released = async (cluster: TestCluster): Promise<string[]> =>
    (await cluster.pods(namespace)).filter((each) => !isGated(each)).map(({ metadata }) => metadata.name);
  const queue = async (cluster: TestCluster): Promise<string[]> =>
    (await cluster.status(name)).waiting.pods.map((each: { name: string }) => each.name);

  const first = await one.create(pod(namespace, { name: 'first' }));
  await one.settled(name, { pods: '1' });
  const second = await one.create(pod(namespace, { name: 'second' }));
  await one.create(pod(namespace, { name: 'third' }));
  await eventually(async () => expect(await queue(one)).toEqual(['second', 'third']));

  return {
    create: ({ one }) => createPods(one, namespace, 1),

    async expectWhole({ one }) {
      expect(await released(one)).toEqual(['first']);
      expect(await one.pods(namespace)).toHaveLength(1 + MAX_WAITING);
      await eventually(async () => expect(await queue(one)).toHaveLength(MAX_WAITING));
      expect((await queue(one)).slice(0, 2)).toEqual(['second', 'third']);
    },

    async expectWorking({ one }) {
      await one.remove(first);
      await eventually(async () => expect(await released(one)).toEqual(['second']));
      await one.remove(second);
      await eventually(async () => expect(await released(one)).toEqual(['third']));
    },
  };
}
