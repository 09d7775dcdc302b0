// When one of the quotas over a namespace refuses a request, the others would keep room for an object that is never
// stored. So each review learns what the others have decided before it answers: a hold shows a grant, and a note a refusal.

import { checkLimits } from './check-limits.ts';
import { readDenial } from './denial-notes.ts';
import { holdsNear, MAX_HOLDS, onName } from './holds.ts';
import type { Counter, Hold, Member } from './items.ts';
import { cacheKeyOf, chargesFor, type Membership, readMembership } from './membership.ts';
import { type Caches, knownSelection, surelySelects } from './overlap.ts';
import { termsFarFromLimit } from './pacing.ts';
import { eventsFlow, type PatientContext, poll } from './patience.ts';
import type { Denied, Refused, Request } from './request.ts';
import { smaller } from './settlement.ts';

/** Two reviews whose caches disagree could each let the other go first, so neither does for longer than this. */
const GIVING_WAY_MS = 1000;
/** Another review has normally decided by then. Looking sooner would add reads to every denial. */
export const DECIDED_MS = 45;

/** One ledger that another review has to charge, and the request as that ledger sees it. */
type Level = Membership & { request: Request };

/** Whether the request can be stored only with a hold in this ledger. */
function hasSay({ ledger, member, request }: Level): boolean {
  if (member.mode !== 'Enforce' || !ledger.open || ledger.outdated) return false;
  const denial = checkLimits(ledger.counters, member, request);
  // What becomes of a kind that it cannot count depends on that quota's failure policy.
  return denial ? denial.kind !== 'uncounted' : chargesFor({ ledger, member }, request).length > 0;
}

/** How many requests like this one the ledger has room for. */
function roomOf(level: Level): bigint {
  const rooms = chargesFor(level, level.request).flatMap(({ index, add, atMost }) =>
    atMost === undefined ? [] : (atMost + add - (level.ledger.counters[index] as Counter).charged) / add,
  );
  return rooms.reduce(smaller, MAX_HOLDS);
}

/** Whether `other` is so much nearer its limits that it would be the one to refuse. */
function isTighter(other: Level, own: Level): boolean {
  const terms = { charges: chargesFor(other, other.request), maxHolds: MAX_HOLDS };
  return termsFarFromLimit(other.ledger, terms) === undefined && 2n * (roomOf(other) + 1n) <= roomOf(own);
}

/** The ledgers of these quotas and of their parents, as they are now. A fault in one must not fail this review. */
async function readLevels(
  context: PatientContext,
  { memberships }: Caches,
  quotas: readonly string[],
  asked: Request,
): Promise<Level[]> {
  async function read(quota: string, branch?: string): Promise<Level[]> {
    const request = { ...asked, quota, branch };
    const key = cacheKeyOf(request);
    const membership = await readMembership(context, request, memberships.get(key)).catch(() => undefined);
    if (membership !== undefined) memberships.set(key, membership);
    return membership ? [{ ...membership, request }] : [];
  }
  const own = (await Promise.all(quotas.map((quota) => read(quota)))).flat();
  const ancestors = own.flatMap(({ member }) => member.ancestors ?? []);
  const above = (await Promise.all(ancestors.map(({ quota, branch }) => read(quota, branch)))).flat();
  return [...own, /* rule: others-parents */ ...above].filter(hasSay);
}

async function hasGranted(context: PatientContext, { member, request }: Level): Promise<boolean> {
  const isGrant = ({ uid, baseRv, pending }: Hold): boolean =>
    uid === request.uid && baseRv === request.baseRv && /* rule: pending-is-no-grant */ !pending;
  return (await holdsNear(context, member, request).catch(() => undefined))?.some(isGrant) ?? true;
}

type Look = () => Promise<Refused | 'granted' | undefined>;

/**
 * Makes the function that looks for a refusal of the request, or for its grant by each of the levels. Where a grant is
 * `likely`, it looks for a refusal only every second time.
 */
function lookAt(context: PatientContext, levels: Level[], request: Request, likely: 'refusal' | 'grant'): Look {
  let [left, looks] = [levels, 0];
  return async () => {
    const refused = ++looks % 2 === 0 || likely === 'refusal' ? await readDenial(context, request) : undefined;
    if (refused !== undefined) return refused;
    const granted = await Promise.all(left.map((level) => hasGranted(context, level)));
    left = left.filter((_, index) => !granted[index]);
    return left.length === 0 ? 'granted' : undefined;
  };
}

/** What the quotas that went first have decided. `granted` names those whose grant has been seen. */
type FirstDecisions = { refused?: Refused; granted: readonly string[] };

/**
 * Before this review reserves anything, lets the quotas that are nearer their limits decide, since they are the ones
 * that refuse. It goes by the cache, so that following a denial takes one read.
 */
export async function giveWay(context: PatientContext, caches: Caches, asked: Request): Promise<FirstDecisions> {
  const cached = (quota: string, branch?: string): Level[] => {
    const request = { ...asked, quota, branch };
    const membership = caches.memberships.get(cacheKeyOf(request));
    return membership ? [{ ...membership, request }].filter(hasSay) : [];
  };
  const selection = knownSelection(caches, asked);
  const [own] = asked.dryRun || !selection.has(asked.quota) ? [] : cached(asked.quota);
  if (own === undefined) return { granted: [] };
  // A parent that selects the namespace too waits for this review, and a child is waited for in another way.
  const isKin = (quota: string, to: string): boolean =>
    selection.get(quota)?.some((each) => each.quota === to) ?? false;
  const others = [...selection.keys()].filter(
    (quota) => quota !== asked.quota && !isKin(quota, asked.quota) && !isKin(asked.quota, quota),
  );
  const tighter = others.flatMap((quota) => cached(quota)).filter((level) => isTighter(level, own));
  if (tighter.length === 0) return { granted: [] };
  const waitUntil = Math.min(context.waitUntil, context.now() + GIVING_WAY_MS);
  const found = await poll({ ...context, waitUntil }, lookAt(context, tighter, asked, 'refusal'), {
    firstMs: DECIDED_MS,
  });
  if (found !== 'granted') return { refused: found, granted: [] };
  // Only a quota's own hold has been seen, and its parents may have yet to decide.
  return { granted: tighter.flatMap(({ member }) => (member.ancestors ? [] : member.quota)) };
}

/** Whether the API server is asking this quota about the request, as far as the table can tell. */
async function isAsked(
  context: PatientContext,
  { cluster, clusterName, quota }: Member,
  request: Request,
): Promise<boolean> {
  const { store } = context;
  const [record, namespace, heartbeat] = await Promise.all([
    store.get('quota', { clusterName, quota }),
    store.get('namespace', { cluster, namespace: request.namespace }),
    store.get('heartbeat', { clusterName }),
  ]);
  return (
    record?.enforcing !== undefined &&
    surelySelects(record, namespace) &&
    eventsFlow(context, heartbeat, request.resource)
  );
}

/** The denial of a level that is full, for when its review has left neither a hold nor a note in all the time allowed. */
export async function presumedDenial(
  context: PatientContext,
  caches: Caches,
  quota: string,
  asked: Request,
): Promise<Denied | undefined> {
  for (const { ledger, member, request } of await readLevels(context, caches, [quota], asked)) {
    const denial = checkLimits(ledger.counters, member, request);
    // With a hold on the same name, even a full quota may grant the request.
    if (denial && onName(await holdsNear(context, member, request), request).length === 0)
      return { kind: 'denied', denial, by: member.quota };
  }
  return undefined;
}

/** Waits until each overlapping quota has granted the request too. Gives the refusal to answer with if one has not. */
export async function awaitOtherGrants(
  context: PatientContext,
  caches: Caches,
  quotas: readonly string[],
  request: Request,
  granted: readonly string[],
): Promise<Refused | undefined> {
  // A review takes its grant back if it waits for this one in vain, so near the end of the wait it is looked for again.
  const stillGranted = context.waitUntil - context.now() > GIVING_WAY_MS ? granted : [];
  async function awaitGrant(quota: string): Promise<Refused | undefined> {
    const levels = await readLevels(context, caches, [quota], request);
    if (levels.length === 0) return undefined;
    const look = lookAt(context, levels, request, 'grant');
    const found = (await look()) ?? (await poll(context, look, { firstMs: DECIDED_MS })) ?? (await look());
    if (found !== undefined) return found === 'granted' ? undefined : found;
    const member = caches.memberships.get(cacheKeyOf({ ...request, quota }))?.member;
    if (member === undefined || !(await isAsked(context, member, request))) return undefined;
    // A hold that was kept on the chance that the request is stored would take the tenant's room for 45 s.
    const paused = { kind: 'paused', unseen: 0, overdue: false, behind: quota } as const;
    return (await presumedDenial(context, caches, quota, request)) ?? /* rule: silent-quota-pauses */ paused;
  }
  const awaited = quotas.filter((quota) => !stillGranted.includes(quota));
  const refusals = await Promise.all(awaited.map((quota) => awaitGrant(quota).catch(() => undefined)));
  return refusals.find((refusal) => refusal !== undefined);
}
