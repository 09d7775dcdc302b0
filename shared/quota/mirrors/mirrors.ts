// Decides which of a quota's mirrors are written now. It goes by their records in the table, so that an event lists
// nothing in the cluster. A mirror that stands in the way is raised at once, and the rest follow at a bounded pace.

import { isDeepStrictEqual } from 'node:util';
import { NATIVE_QUOTAS } from '../../kubernetes/addresses.ts';
import { toMilli } from '../../kubernetes/quantity.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import { MIRROR_RECORD } from '../admission/mirror-record.ts';
import { MIRROR_PREFIX } from '../spec/mirror-name.ts';
import { hasMirrors } from '../spec/quota.ts';
import type { OwnedObject } from '../status/owned-objects.ts';
import { queryReadable } from '../table/store.ts';
import {
  type CopyDependencies,
  type CopyOutcome,
  type CopyRequest,
  isRemoved,
  TURN_MS,
  takeTurnAlone,
} from '../views/copies.ts';
import { compare, limitsInForce, looksLikeMirror, wantedLimits } from './mirror-object.ts';
import { type MirrorJob, mark, type Slot, syncMirror } from './sync-mirror.ts';
import { wantedMirrors } from './wanted-mirrors.ts';

/** `edited` names the namespaces in which a ResourceQuota has just changed. */
export type Mirrors = (
  context: ClusterContext,
  request: CopyRequest,
  edited?: readonly string[],
) => Promise<CopyOutcome>;

export type MirrorDependencies = CopyDependencies & Pick<MirrorJob, 'quotaList'>;

/** `urgent` is a mirror that offers under half the room that the tenant has, or that limits something else. */
type Need = 'remove' | 'urgent' | 'raise' | 'lower' | 'retry' | 'none';

const REMOVALS_PER_TURN = 200;
const URGENT_PER_TURN = 50;
const RAISES_PER_HEARTBEAT = 50;
const LOWERINGS_PER_HEARTBEAT = 20;
const RETRIES_PER_TURN = 20;
/** A turn of more mirrors than this is a long one. Beside another worker's, only its first few are written. */
const SHORT_TURN = 20;
const BESIDE_A_TURN = 4;
/** A write to a mirror can make a create in its namespace conflict, so while requests are under way they are rarer. */
const BUSY_HEARTBEATS = 5;

function needOf({ wanted, noted }: Slot): Need {
  if (noted?.failure !== undefined) return 'retry';
  if (wanted === undefined) return noted === undefined ? 'none' : 'remove';
  if (noted === undefined) return 'raise';
  if (noted.limits.size !== wanted.limits.length) return 'urgent';
  const gaps = wanted.limits.map(({ tag, hard, left }) => {
    const offered = noted.limits.get(tag);
    return { left, behind: offered === undefined ? undefined : toMilli(hard) - offered };
  });
  if (gaps.some(({ left, behind }) => behind === undefined || 2n * behind > left)) return 'urgent';
  if (gaps.some(({ behind = 0n }) => behind > 0n)) return 'raise';
  return isDeepStrictEqual(noted.limits, wantedLimits(wanted)) ? 'none' : 'lower';
}

/** The need of a mirror that has been listed, which can differ from its record after a lost event or a crash. */
function listedNeedOf({ quota }: MirrorJob, slot: Slot): Need {
  const { wanted, noted, listed } = slot;
  if (noted?.failure !== undefined) return 'retry';
  if (wanted === undefined) return listed && looksLikeMirror(listed) ? 'remove' : needOf(slot);
  if (listed === undefined || compare(listed, wanted, quota) === 'wrong') return 'urgent';
  if (!isDeepStrictEqual(limitsInForce(listed, wanted), noted?.limits)) return 'urgent';
  return compare(listed, wanted, quota) === 'higher' ? 'lower' : needOf(slot);
}

async function readSlots(job: MirrorJob, request: CopyRequest, listed: readonly OwnedObject[]): Promise<Slot[]> {
  const slots = new Map<string, Slot>();
  const add = (slot: Slot): void => {
    const key = `${slot.namespace}/${slot.name}`;
    slots.set(key, { ...slots.get(key), ...slot });
  };
  const { items } = await queryReadable(job.context.store, MIRROR_RECORD, job.record.member);
  for (const noted of items) add({ namespace: noted.namespace, name: noted.name, noted });
  for (const wanted of wantedMirrors(job.quota, job.record, request.figures)) {
    add({ namespace: wanted.namespace, name: wanted.name, wanted });
  }
  for (const object of listed)
    add({ namespace: object.metadata.namespace ?? '', name: object.metadata.name, listed: object });
  // Namespaces whose workloads wait for room come first, and then the mirrors that have gone longest without a write.
  const waiting = new Set(job.quota.object.status?.blocked?.map(({ namespace }) => namespace));
  const rank = ({ namespace, noted }: Slot): number => (waiting.has(namespace) ? -1 : (noted?.at ?? 0));
  return [...slots.values()].sort((a, b) => rank(a) - rank(b));
}

/** The mirrors of this turn, in order. The pace holds across workers, because it goes by the records' own times. */
function choose(needs: ReadonlyMap<Slot, Need>, request: CopyRequest, now: number, heartbeatMs: number): Slot[] {
  const slots = [...needs.keys()];
  const rested = (heartbeats: number) => (slot: Slot) =>
    slot.noted === undefined || now - slot.noted.at >= heartbeats * heartbeatMs;
  const recent = slots.length - slots.filter(rested(1)).length;
  const inNeed = (need: Need): Slot[] => slots.filter((slot) => needs.get(slot) === need);
  const quiet = rested(request.figures.ledger.holds > 0n ? BUSY_HEARTBEATS : 1);
  return [
    ...inNeed('urgent').slice(0, URGENT_PER_TURN),
    ...inNeed('remove').slice(0, REMOVALS_PER_TURN),
    ...inNeed('raise').slice(0, Math.max(0, RAISES_PER_HEARTBEAT - recent)),
    ...inNeed('lower')
      .filter((slot) => request.survey || quiet(slot))
      .slice(0, Math.max(0, LOWERINGS_PER_HEARTBEAT - recent)),
    ...inNeed('retry')
      .filter((slot) => request.survey || rested(1)(slot))
      .slice(0, RETRIES_PER_TURN),
  ];
}

type Turn = { turn: ReadonlySet<Slot>; synced: boolean[] };

async function takeTurn(job: MirrorJob, checked: readonly Slot[], chosen: readonly Slot[]): Promise<Turn> {
  const { now } = job.context;
  const until = now() + TURN_MS;
  const turn = new Set([...checked, ...chosen]);
  const sync = async (slot: Slot): Promise<boolean> => now() <= until && syncMirror(job, slot, chosen.includes(slot));
  return { turn, synced: await mapConcurrently(turn, sync) };
}

/** Keeps the quota's native mirrors, or removes them. */
export async function reconcileMirrors(
  { owned, quotaList, heartbeatMs }: MirrorDependencies,
  context: ClusterContext,
  request: CopyRequest,
  edited: readonly string[] = [],
): Promise<CopyOutcome> {
  const { quota, record, survey } = request;
  if (isRemoved(request) || (!hasMirrors(quota) && !survey)) return { unfinished: false };
  const labelled = survey ? await owned.of(NATIVE_QUOTAS, quota) : [];
  // rule: mirror-by-name
  const listed = labelled.filter(({ metadata }) => metadata.name.startsWith(MIRROR_PREFIX));
  if (!hasMirrors(quota) && listed.length === 0) return { unfinished: false, failures: [] };

  const job: MirrorJob = { context, owned, quotaList, quota, record };
  const slots = await readSlots(job, request, listed);
  const needs = new Map(slots.map((slot) => [slot, survey ? listedNeedOf(job, slot) : needOf(slot)]));
  const due = choose(needs, request, context.now(), heartbeatMs);
  const checked = slots.filter((slot) => edited.includes(slot.namespace) && needs.get(slot) !== 'retry');

  const hadFailed = new Set(slots.filter(({ noted }) => noted?.failure !== undefined));
  const sync = (chosen: readonly Slot[]): Promise<Turn> => takeTurn(job, checked.slice(0, URGENT_PER_TURN), chosen);
  const { turn, synced } =
    due.length <= SHORT_TURN
      ? await sync(due)
      : ((await takeTurnAlone(context, request, () => sync(due))) ?? (await sync(due.slice(0, BESIDE_A_TURN))));
  // A worker may have died between writing a mirror and marking it.
  const marked = await mapConcurrently(
    slots.filter((slot) => ['none', 'lower'].includes(needs.get(slot) ?? '') && !turn.has(slot)),
    async (slot) =>
      // rule: only-wanted-marked
      slot.wanted !== undefined && slot.listed !== undefined && mark(job, slot.listed),
  );

  const failures = slots.flatMap(({ namespace, noted }) => (noted?.failure ? { namespace, cause: noted.failure } : []));
  // A mirror that fails asks for no further turn, unless another that had failed has just been written.
  const recovering = failures.length > 0 && [...hadFailed].some(({ noted }) => noted?.failure === undefined);
  const pending = slots.some(
    (slot) => !['none', 'retry'].includes(needOf(slot)) || (needs.get(slot) === 'remove' && !turn.has(slot)),
  );
  return { unfinished: pending || recovering || synced.includes(false) || marked.includes(true), failures };
}
