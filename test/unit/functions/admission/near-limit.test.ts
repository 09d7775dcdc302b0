import { expect, test } from 'vitest';
import { pod } from '../../../support/objects.ts';
import { podReview } from '../../../support/webhook-call.ts';
import { quotaWith } from './quota-rig.ts';

/** A quota on pods whose clock moves only when the test says so. */
async function limitedTo(pods: number, used = 0) {
  const clock = { time: Date.now() };
  const quota = await quotaWith({ hard: { pods } }, { used: { pods: String(used) }, now: () => clock.time });
  const create = (name?: string) => quota.call(podReview(pod('dev', { name })));
  async function createMany(count: number, name?: string) {
    const answers = [];
    for (let made = 0; made < count; made++) answers.push(await create(name));
    quota.takeRequests();
    return answers;
  }
  return { ...quota, clock, create, createMany };
}

test("a client's burst reads no holds but those on its own name, up to the last room", async () => {
  const { create, createMany, takeRequests } = await limitedTo(40);
  await createMany(39);
  expect(await create()).toMatchObject({ allowed: true });
  expect(takeRequests().filter((request) => request === 'page hold')).toHaveLength(1);
  expect(await create()).toMatchObject({ status: { code: 403 } });
});

test('late holds alone pause no client, and have one heartbeat asked to check them', async () => {
  const { create, createMany, takeRequests, clock } = await limitedTo(40);
  await createMany(10);
  clock.time += 10_000;
  expect([await create(), await create()]).toMatchObject([{ allowed: true }, { allowed: true }]);
  expect(takeRequests().filter((request) => request === 'put task')).toHaveLength(1);
});

test("a controller's generated name is not looked for", async () => {
  const { call, createMany, takeRequests } = await limitedTo(2);
  await createMany(1);
  const owned = pod('dev', { name: 'web-x7k2p' });
  const ownerReferences = [{ controller: true, apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: 'u' }];
  Object.assign(owned.metadata, { generateName: 'web-', ownerReferences });
  expect(await call(podReview(owned))).toMatchObject({ allowed: true });
  expect(takeRequests()).toEqual(['get ledger', 'put hold', 'charge']);
});

test('a client that repeats one name is charged once, and is paused in the end', async () => {
  const { createMany, ledger } = await limitedTo(10);
  const answers = await createMany(40, 'again');
  expect(answers.at(-1)).toMatchObject({ status: { code: 429 } });
  expect((await ledger()).counters[0].charged).toBe(1000n);
});
