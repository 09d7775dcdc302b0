import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

/** In the deployed stack, a message that keeps failing is delivered for this long before it is a dead letter. */
const DELIVERING_SECONDS = 9 * 60;

/** Kills every part once in each round, in a random order, until `isOver`. Gives how often each was killed. */
export async function killAtRandom(sandbox, isOver: () => boolean) {
  // The sandbox delivers a failed message again within seconds, so a few kills would use up its four deliveries.
  const { spec } = sandbox.queue();
  spec.maxReceives = DELIVERING_SECONDS / spec.visibilitySeconds;
  const functions = ['forwarder', 'events', 'audit'].map((name) => [name, sandbox.function(name)]);
  const admission = sandbox.function('admission').processes.map((each) => ['admission', each]);
  const [round, kills] = [[], {}];
  while (!isOver()) {
    if (round.length === 0) round.push(...functions, ...admission, ['dynamodb', sandbox.dynamodb]);
    const [name, part] = round.splice(randomInt(round.length), 1)[0];
    await sleep(randomInt(1000, 6000));
    if (name === 'audit') {
      // It is idle for most of a minute, so give it something to die in.
      part.run({ relist: true }).catch(() => {});
      await sleep(randomInt(1500));
    }
    await part.kill();
    kills[name] = (kills[name] ?? 0) + 1;
  }
  return kills;
}
