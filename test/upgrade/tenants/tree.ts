import { expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { pod } from '../../support/objects.ts';
import { createParent, quotaGrant } from '../../support/organisation.ts';
import { createPods, type Installation, type Tenants } from '../installation.ts';

/**
 * A department of 7 pods with three teams. `granted` has 3, of which a grant allows 2. `greedy` has 2, and is refused
 * more only because the last 2 are guaranteed to `idle`.
 */
export async function treeWithGrant({ one }: Installation): Promise<Tenants> {
  const parent = await createParent(one, { hard: { pods: 7 } }, 'department');
  const teams = await Promise.all([
    one.createTenant({ parent, hard: { pods: 1 } }, { name: 'granted' }),
    one.createTenant({ parent, hard: { pods: 10 } }, { name: 'greedy' }),
    one.createTenant({ parent, hard: { pods: 10 }, guaranteed: { pods: 2 } }, { name: 'idle' }),
  ]);
  const [granted, greedy, idle] = teams.map(({ namespace }) => namespace);
  const until = new Date(Date.now() + 86_400_000).toISOString();
  const grant = await one.create(quotaGrant('granted', { add: { pods: 2 }, until }));
  await eventually(async () => expect((await one.status('granted')).hard).toEqual({ pods: '3' }));
  for (const namespace of [granted, granted, granted, greedy, greedy]) await one.create(pod(namespace));
  await one.settled(parent, { pods: '5' });

  return {
    create: ({ one }) => Promise.all([createPods(one, granted, 1), createPods(one, greedy, 1)]),

    async expectWhole({ one }) {
      expect([(await one.pods(granted)).length, (await one.pods(greedy)).length]).toEqual([3, 2]);
      await eventually(async () => {
        expect((await one.status(parent)).used).toEqual({ pods: '5' });
        const grants = [{ name: grant.metadata.name }];
        expect(await one.status('granted')).toMatchObject({ hard: { pods: '3' }, used: { pods: '3' }, grants });
        expect((await one.read(grant)).status.phase).toBe('Active');
      });
    },

    async expectWorking({ one }) {
      for (const namespace of [granted, greedy]) await one.remove((await one.pods(namespace))[0]);
      await Promise.all([one.settled(parent, { pods: '3' }), one.settled('granted', { pods: '2' })]);
      expect(await createPods(one, granted, 3), 'up to the grant').toBe(1);
      await one.settled(parent, { pods: '4' });
      expect(await createPods(one, greedy, 3), 'up to the guarantee of another').toBe(1);
      await one.settled(parent, { pods: '5' });
      expect(await createPods(one, idle, 3), "up to the parent's limit").toBe(2);
      await one.remove(grant);
      await eventually(async () => expect((await one.status('granted')).hard).toEqual({ pods: '1' }));
    },
  };
}
