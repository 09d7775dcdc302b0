import type { Telemetry } from '../../shared/aws/telemetry.ts';
import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { WATCHED_ONLY } from '../../shared/quota/watch/watched-kinds.ts';
import type { Batch, Outbox } from './outbox.ts';
import { FIRST_RETRY_MS, LAST_RETRY_MS, pause } from './pause.ts';

export type Courier = {
  outbox: Pick<Outbox, 'take'>;
  /** Makes one attempt, and throws unless the bus accepts every batch. */
  send(batches: Batch[]): Promise<void>;
  telemetry: Pick<Telemetry, 'fault'>;
  signal: AbortSignal;
};

/** Halving reaches a single change of a full batch in 8 rounds. */
const MAX_ROUNDS = 12;
const EMPTY: Batch = { quotas: [], namespaces: [] };

/** The batch in two halves, or itself if it has one change. */
function halvesOf(batch: Batch): Batch[] {
  const changes: Batch[] = [
    ...batch.quotas.map((quota) => ({ ...EMPTY, quotas: [quota] })),
    ...(batch.nodes ?? []).map((node) => ({ ...EMPTY, nodes: [node] })),
    ...batch.namespaces
      .flatMap(({ name, state, objects }) => [
        ...(state ? [{ name, state, objects: [] }] : []),
        ...objects.map((object) => ({ name, objects: [object] })),
      ])
      .map((change) => ({ ...EMPTY, namespaces: [change] })),
  ];
  if (changes.length < 2) return [batch];
  const middle = Math.floor(changes.length / 2);
  return [changes.slice(0, middle), changes.slice(middle)].map((half) => ({
    quotas: half.flatMap(({ quotas }) => quotas),
    namespaces: half.flatMap(({ namespaces }) => namespaces),
    ...(batch.nodes && { nodes: half.flatMap(({ nodes = [] }) => nodes) }),
  }));
}

function kindsIn({ quotas, namespaces, nodes = [] }: Batch): string[] {
  return [
    ...quotas.map(() => WATCHED_ONLY.quotas),
    ...nodes.map(() => WATCHED_ONLY.nodes),
    ...namespaces.flatMap(({ state, objects }) => [
      ...(state ? [WATCHED_ONLY.namespaces] : []),
      ...objects.map(({ resource }) => resource),
    ]),
  ];
}

function isAccepted({ send, telemetry }: Courier, batches: Batch[]): Promise<boolean> {
  return send(batches).then(
    () => true,
    (fault: unknown) => {
      telemetry.fault('Changes were not sent', fault);
      return false;
    },
  );
}

/** An event with no changes tells a bus that is down from one that refuses some events. Throws once the run is over. */
async function waitForBus(courier: Courier): Promise<void> {
  for (let waitMs = FIRST_RETRY_MS; !courier.signal.aborted; waitMs = Math.min(2 * waitMs, LAST_RETRY_MS)) {
    if (await isAccepted(courier, [EMPTY])) return;
    await pause(waitMs, courier.signal);
  }
  await courier.send([EMPTY]);
}

/**
 * Sends what is in the outbox, and waits out an outage of the bus. A change that a working bus keeps refusing is set
 * apart from the others, which go on, and is given up after some seconds. Returns the kinds that have lost a change.
 */
export async function deliver(courier: Courier): Promise<Set<string>> {
  let pending = courier.outbox.take();
  if (await isAccepted(courier, pending)) return new Set();
  for (let round = 1; round <= MAX_ROUNDS && pending.length > 0; round++) {
    await pause(FIRST_RETRY_MS, courier.signal);
    await waitForBus(courier);
    const batches = [...courier.outbox.take(), ...pending.flatMap(halvesOf)];
    const accepted = await mapConcurrently(batches, (batch) => isAccepted(courier, [batch]));
    pending = batches.filter((_, index) => !accepted[index]);
  }
  return new Set(pending.flatMap(kindsIn));
}
