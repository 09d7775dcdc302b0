import { expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { pod } from '../../support/objects.ts';
import { bursar } from '../../support/test-sandbox.ts';
import { podReview, postTo, webhookUrl } from '../../support/webhook-call.ts';
import { createPods, type Installation, type Tenants } from '../installation.ts';

const WITH_DEADLINE = { spec: { activeDeadlineSeconds: 3600 } };

/** A scoped quota, one that warns and a fleet, which are all full, and `plain`, with room for 2 and a hold on a third. */
export async function limitedTenants({ sandbox, one, two }: Installation): Promise<Tenants> {
  const jobs = [{ name: 'jobs', hard: { pods: 2 }, scopes: ['Terminating'] }];
  const fleet = { hard: { pods: 3 }, fleet: 'shared' };
  const tenants = await Promise.all([
    one.createTenant({ hard: { pods: 5 } }, { name: 'plain' }),
    one.createTenant({ hard: { pods: 10 }, scoped: jobs, mirror: true }, { name: 'scoped' }),
    one.createTenant({ hard: { pods: 1 }, mode: 'Warn' }, { name: 'warn' }),
    one.createTenant(fleet, { name: 'east' }),
    two.createTenant(fleet, { name: 'west' }),
  ]);
  const [plain, scoped, warn, east, west] = tenants.map(({ namespace }) => namespace);
  expect(await createPods(one, plain, 2)).toBe(2);
  for (let left = 2; left > 0; left--) await one.create(pod(scoped, WITH_DEADLINE));
  expect(await createPods(one, warn, 3)).toBe(3);
  expect(await createPods(one, east, 2)).toBe(2);
  expect(await createPods(two, west, 1)).toBe(1);
  await Promise.all([one.settled('plain', { pods: '2' }), one.settled('scoped', { pods: '2' })]);
  await Promise.all([one.settled('east', { pods: '3' }), two.settled('west', { pods: '3' })]);
  await eventually(async () => expect((await one.status('warn')).warnings.count).toBe(2));

  const neverStored = JSON.stringify(podReview(pod(plain)));
  const reply = await postTo(sandbox, await webhookUrl(one, 'plain'), neverStored);
  expect(JSON.parse(reply.body).response.allowed).toBe(true);

  return {
    create: ({ one, two }) =>
      Promise.all([
        createPods(one, plain, 2),
        createPods(one, scoped, 1, WITH_DEADLINE),
        createPods(one, east, 1),
        createPods(two, west, 1),
      ]),

    async expectWhole({ sandbox, one, two }) {
      const pods = await Promise.all([one.pods(plain), one.pods(scoped), one.pods(east), two.pods(west)]);
      // The hold has kept the fifth pod of `plain` out.
      expect(pods.map(({ length }) => length)).toEqual([4, 2, 2, 1]);
      await eventually(async () =>
        expect(await one.status('plain')).toMatchObject({ used: { pods: '4' }, reserved: { pods: '1' } }),
      );
      expect((await one.status('scoped')).scoped).toMatchObject([{ name: 'jobs', used: { pods: '2' } }]);
      expect((await one.status('scoped')).allocated).toEqual({ pods: '0' });
      expect(await one.status('warn')).toMatchObject({ used: { pods: '3' }, warnings: { count: 2 } });
      expect((await bursar(sandbox, ['fleet', 'show', 'shared'])).stdout).toMatch(/pods +2 +0 +3.*pods +1 +0 +3/s);
    },

    // Today's code gives back what the release charged: the hold once it is old, and the room of a deleted pod.
    async expectWorking({ one, two }) {
      await one.settled('plain', { pods: '4' });
      expect(await createPods(one, plain, 5)).toBe(1);
      await one.remove((await one.pods(east))[0]);
      await two.settled('west', { pods: '2' });
      expect(await createPods(two, west, 5)).toBe(1);
      await one.create(pod(warn));
      await eventually(async () => expect((await one.status('warn')).warnings.count).toBe(3));
    },
  };
}
