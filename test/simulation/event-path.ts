import type { ApiServer, Change } from './api-server.ts';
import { runEvents } from './functions.ts';
import { longWhile } from './weather.ts';
import type { World } from './world.ts';

const MAX_RECEIVES = 3;

/** An outage ends by itself at `downUntil`. A pause lasts until it is ended. Neither loses an event. */
export type EventPath = {
  downUntil: number;
  pausedAt?: number;
  /** Changes are this late, while heartbeats are not. */
  lateMs?: number;
  pause(): void;
  resume(): void;
};

/** The forwarder, the bus and the queue: they batch changes, and delay, reorder, repeat and lose the batches. */
export function connectEventPath(world: World): EventPath {
  const { scheduler, dice } = world;
  const queued: [ApiServer, Change[]][] = [];
  const path: EventPath = {
    downUntil: 0,
    pause() {
      world.count('eventPauses');
      path.pausedAt ??= scheduler.now;
    },
    resume() {
      path.pausedAt = undefined;
      for (const [server, batch] of queued.splice(0)) deliver(server, batch, 1);
    },
  };
  const unsent = new Map<ApiServer, Change[]>();

  function deliver(server: ApiServer, batch: Change[], receive: number): void {
    if (path.pausedAt !== undefined) {
      queued.push([server, batch]);
      return;
    }
    const late = receive > 1 || dice.chance(world.weather.lateEvent);
    const outage = Math.max(0, path.downUntil - scheduler.now);
    const retry = (succeeded: boolean): void => {
      if (!succeeded && receive < MAX_RECEIVES) deliver(server, batch, receive + 1);
    };
    scheduler.after(
      outage + (path.lateMs ?? 0) + (late ? longWhile(dice) : 1),
      () => `delivers events of ${server.name}`,
      () => world.start('events', (self) => runEvents(server, self, batch), retry),
    );
  }

  function flush(server: ApiServer): void {
    const batch = unsent.get(server) ?? [];
    unsent.delete(server);
    if (dice.chance(world.weather.lostEvent)) {
      world.count('lostEvents');
      return;
    }
    for (const change of batch) for (const object of 'objects' in change ? change.objects : []) world.show(object);
    deliver(server, batch, 1);
    if (!dice.chance(world.weather.repeatedEvent)) return;
    world.count('repeatedEvents');
    deliver(server, batch, 2);
  }

  world.onChange = (server, change) => {
    if (!unsent.has(server)) {
      scheduler.after(
        dice.between(1, 15),
        () => `forwards changes of ${server.name}`,
        () => flush(server),
      );
    }
    unsent.set(server, [...(unsent.get(server) ?? []), change]);
  };
  return path;
}
