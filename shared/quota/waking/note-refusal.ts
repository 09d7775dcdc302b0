import { formatQuantity } from '../../kubernetes/quantity.ts';
import { WAKEABLE_KINDS } from '../../kubernetes/workload-kinds.ts';
import type { Outcome } from '../admission/review.ts';
import type { Context } from '../ledger/context.ts';
import type { Membership } from '../ledger/membership.ts';
import type { Owner, Request } from '../ledger/request.ts';
import { canRefuse } from '../limits/budget.ts';
import { growthOf } from '../limits/growth.ts';
import { guaranteeOf } from '../limits/guarantee.ts';
import { labelOf } from '../limits/labels.ts';
import { BLOCKED_QUOTA, REFUSAL, type Refusal } from './refusal.ts';
import { roomLabelOf } from './room.ts';

/**
 * One process notes a workload's refusal at most this often. So a workload can have been refused again, unnoted, for
 * this long after the time in its note, and the note must be kept until then.
 */
export const NOTE_INTERVAL_MS = 5000;
/** Bounds what waking reads for one quota, and what a leaked webhook URL can add to the table. */
export const MAX_REFUSALS = 500;
const MAX_REQUESTED_BYTES = 600;
const ATTEMPTS = 2;

/** When this process last noted each workload. It may forget any of them. */
export type RecentRefusals = { get(key: string): number | undefined; set(key: string, at: number): unknown };

/** A tenant can put anything in an owner reference, and the name goes into a path and the uid into a key. */
function isWorkload({ apiVersion, kind, name, uid }: Owner): boolean {
  return (
    WAKEABLE_KINDS.get(kind)?.apiVersion === apiVersion &&
    /^[a-z0-9][-.a-z0-9]{0,252}$/.test(name) &&
    /^[\w-]{1,128}$/.test(uid)
  );
}

/** The limits that refused a request, or none if it was paused. `undefined` when more room would not help it. */
function limitsInTheWay(outcome: Outcome): string[] | undefined {
  if (outcome.kind === 'paused') return [];
  if (outcome.kind !== 'denied' || outcome.denial.kind !== 'exceeds') return undefined;
  return outcome.denial.shortfalls.map(({ limit }) =>
    labelOf(limit.kind === 'shared' ? { ...limit, kind: 'resource' } : limit),
  );
}

/**
 * What the request asks of each limit, with those that refused it first. Limits that do not fit in the note are left
 * out, and the worst that follows is a workload that is woken and refused again.
 */
function requestedOf({ ledger }: Membership, request: Request, shortOf: readonly string[]): Record<string, string> {
  const amounts = ledger.counters
    .filter(({ limit }) => {
      if (!canRefuse(limit, request.after.traits)) return false;
      if (limit.kind === 'guarantee') return limit.branch === request.branch;
      // The room of a child's guarantee already includes the shared part.
      return limit.kind !== 'shared' || guaranteeOf(ledger.counters, limit, request.branch) === undefined;
    })
    .map(({ limit }) => ({ label: roomLabelOf(limit), amount: growthOf(limit, request) }))
    .filter(({ amount }) => amount.nanos > 0n)
    .map(({ label, amount }) => [label, formatQuantity(amount)] as const)
    .sort(([left], [right]) => Number(shortOf.includes(right)) - Number(shortOf.includes(left)));
  let bytes = 0;
  return Object.fromEntries(
    amounts.filter((entry) => {
      bytes += JSON.stringify(entry).length;
      return bytes <= MAX_REQUESTED_BYTES;
    }),
  );
}

/** Asks the heartbeat to look at the quota's refusals. Returns false when the quota has too many for one more. */
async function markBlocked(context: Context, { member }: Membership, added: number): Promise<boolean> {
  const identity = { clusterName: member.clusterName, quota: member.quota, member: member.id };
  // Two processes can both count from the same figure. The heartbeat counts again, and deletes any excess.
  const refusals = ((await context.store.get(BLOCKED_QUOTA, identity))?.refusals ?? 0) + added;
  if (added > 0 && refusals > MAX_REFUSALS) return false;
  const times = { changedAt: context.now(), checkedAt: 0 };
  return context.store.put(BLOCKED_QUOTA, { ...identity, ...times, refusals, version: context.random() });
}

/** Notes that a workload's new pod was denied for want of room, or paused, so that the workload can be woken later. */
export async function noteRefusal(
  context: Context,
  recent: RecentRefusals,
  membership: Membership,
  request: Request,
  outcome: Outcome,
): Promise<void> {
  const { owner, namespace } = request;
  const inTheWay = limitsInTheWay(outcome);
  const isNewPod = request.resource === 'pods' && request.before === undefined && !request.dryRun;
  if (inTheWay === undefined || owner === undefined || !isNewPod) return;
  if (!isWorkload(owner)) return;

  const identity = { member: membership.member.id, namespace, uid: owner.uid };
  const key = `${identity.member}/${namespace}/${owner.uid}/${outcome.kind}`;
  const at = context.now();
  if (at - (recent.get(key) ?? Number.NEGATIVE_INFINITY) < NOTE_INTERVAL_MS) return;
  recent.set(key, at);

  const denied = outcome.kind === 'denied';
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const old = await context.store.get(REFUSAL, identity);
    // The mark comes first, or a crash could leave a note that nothing ever reads.
    const isNews = old === undefined || (denied && (old.shortOf.length === 0 || old.woken !== undefined));
    if (isNews && !(await markBlocked(context, membership, Number(old === undefined)))) return;

    const shortOf = denied ? inTheWay : (old?.shortOf ?? []);
    const requested = requestedOf(membership, request, shortOf);
    const refusal: Refusal = {
      ...identity,
      kind: owner.kind,
      name: owner.name,
      requested,
      shortOf: shortOf.filter((label) => Object.hasOwn(requested, label)),
      since: old?.since ?? at,
      at,
      // A pause does not restart the back-off between wakes, or a workload that something else refuses would never
      // rest.
      woken: denied ? undefined : old?.woken,
      version: context.random(),
    };
    if (await context.store.put(REFUSAL, refusal, { version: old?.version })) return;
  }
}
