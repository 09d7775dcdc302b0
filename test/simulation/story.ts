// A story is a schedule with no faults, in which a user acts and then expects something of the room that is left.

import type { ApiServer, Change } from './api-server.ts';
import { beatEverywhere, expectConvergence } from './convergence.ts';
import type { EventPath } from './event-path.ts';
import { connectEventPath } from './event-path.ts';
import { runHeartbeat, TIMING } from './functions.ts';
import type { Spec } from './model.ts';
import type { Process } from './scheduler.ts';
import type { World } from './world.ts';

/** The namespace `a` belongs to the tenant oil, and `b` to gas. */
export type Story = { world: World; server: ApiServer; path: EventPath; self: Process };

export function expectThat({ scheduler }: World, holds: boolean, otherwise: string): void {
  if (!holds) scheduler.fail(`False denial: ${otherwise}`);
}

export async function applyQuotas({ world, server, self }: Story, quotas: Record<string, Spec>): Promise<void> {
  for (const [name, spec] of Object.entries(quotas)) server.apply(name, spec);
  await world.scheduler.sleep(self, 4000);
}

/** Gives the changes that `act` makes, of which the event path hears nothing. */
export async function holdBackChanges(world: World, act: () => Promise<void>): Promise<Change[]> {
  const [changes, forward]: [Change[], World['onChange']] = [[], world.onChange];
  world.onChange = (_server, change) => void changes.push(change);
  await act();
  world.onChange = forward;
  return changes;
}

export function addCluster(world: World, name: string): ApiServer {
  const server = world.addCluster(name);
  server.label('a', 'oil');
  server.label('b', 'gas');
  return server;
}

/** A schedule that plays one of the stories while heartbeats come. */
export function oneOf(stories: Record<string, (story: Story) => Promise<void>>): (world: World) => Promise<void> {
  return async (world) => {
    const { dice, scheduler } = world;
    const path = connectEventPath(world);
    const server = addCluster(world, 'one');
    await scheduler.drain();
    await beatEverywhere(world);

    const [name, play] = dice.pick(Object.entries(stories));
    world.story = name;
    world.count(name);
    const user = world.start('user', (self) => play({ world, server, path, self }));
    await world.finish('forwarder', async (self) => {
      while (user.alive) {
        for (const each of scheduler.now >= path.downUntil ? world.servers : []) {
          world.start('heartbeat', (other) => runHeartbeat(each, other));
        }
        await scheduler.sleep(self, TIMING.heartbeatSeconds * 1000);
      }
    });
    await expectConvergence(world);
  };
}
