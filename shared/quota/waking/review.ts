import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { firstThatFit } from '../../plumbing/json-size.ts';
import type { QuotaStatus } from '../spec/tenant-quota.ts';
import { timeText } from '../status/figures.ts';
import { MAX_REFUSALS } from './note-refusal.ts';
import type { Refusal } from './refusal.ts';
import { fits, type Room } from './room.ts';
import { MAX_FRUITLESS_WAKES, type Pass, readWorkloads, removeRefusal, wakeThoseThatFit } from './wake.ts';

export type Blocked = Pick<QuotaStatus, 'blocked' | 'blockedCount'>;

export const MAX_LISTED = 20;
const MAX_LISTED_BYTES = 32_000;
/** A controller that still wants a pod asks again within 1,000 s. */
const MAX_AGE_MS = 30 * 60_000;
/** Longer than a client repeats a paused request, so that the last wake does not lead to a new note. */
const GIVEN_UP_AGE_MS = 2 * 60_000;
const MAX_REMOVALS = 100;

function isSpent({ at, woken }: Refusal, now: number): boolean {
  if (now - at > MAX_AGE_MS) return true;
  return woken !== undefined && woken.times >= MAX_FRUITLESS_WAKES && now - Math.max(at, woken.at) > GIVEN_UP_AGE_MS;
}

/** A workload that has been woken, and still has room, is not waiting for this quota. */
function isBlocked(pass: Pass, refusal: Refusal, room: Room): boolean {
  if (refusal.shortOf.length === 0 || pass.removed.has(refusal) || pass.missing.get(refusal) === 0) return false;
  return !fits(room, refusal) || (refusal.woken === undefined && !pass.woken.has(refusal));
}

function entryOf({
  namespace,
  kind,
  name,
  requested,
  shortOf,
  since,
}: Refusal): NonNullable<Blocked['blocked']>[number] {
  const amounts = Object.entries(requested).filter(([label]) => shortOf.includes(label));
  return { namespace, kind, name, shortOf: Object.fromEntries(amounts), since: timeText(since) };
}

/**
 * Wakes the workloads that fit, deletes the notes that are no longer needed, and says which workloads are still
 * blocked. No event tells of a workload that is scaled down or deleted while it has no pods, so they are read here.
 */
export async function reviewRefusals(pass: Pass, all: readonly Refusal[], room: Room): Promise<Blocked> {
  const now = pass.context.now();
  const refusals = all.filter((refusal) => !isSpent(refusal, now)).slice(0, MAX_REFUSALS);
  await wakeThoseThatFit(pass, refusals, room);

  const blocked = (): Refusal[] => refusals.filter((refusal) => isBlocked(pass, refusal, room));
  await readWorkloads(pass, blocked().slice(0, MAX_LISTED));
  // Those that are not listed take turns.
  const unread = refusals.filter((refusal) => !pass.missing.has(refusal));
  const start = now % Math.max(1, unread.length);
  await readWorkloads(pass, [...unread.slice(start), ...unread.slice(0, start)].slice(0, MAX_LISTED));

  const kept = new Set(refusals);
  const spent = all.filter((refusal) => !kept.has(refusal)).slice(0, MAX_REMOVALS);
  await mapConcurrently(spent, (refusal) => removeRefusal(pass, refusal));

  const left = blocked();
  const listed = firstThatFit(left.slice(0, MAX_LISTED).map(entryOf), MAX_LISTED_BYTES);
  return left.length === 0 ? {} : { blockedCount: left.length, blocked: listed };
}
