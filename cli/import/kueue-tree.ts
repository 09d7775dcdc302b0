// Kueue's queues and cohorts as a tree, and how much of each flavor each of them can have.

import { NAMESPACE_NAME_LABEL } from '../../shared/kubernetes/namespace-exclusion.ts';
import { addQuantities, type Quantity, remainder, ZERO } from '../../shared/kubernetes/quantity.ts';
import type { LabelSelector, Labels } from '../../shared/kubernetes/selector.ts';
import { type Source, selectsAll } from './conversion.ts';
import { flavorSchema, localQueueSchema, type QuotaSpec, quotaSchemaOf } from './kueue-objects.ts';

/** What a queue, or a cohort with all that is in it, has of one resource in one flavor. */
export type Share = {
  flavor: string;
  resource: string;
  /** The sum of the nominal quotas. */
  nominal: Quantity;
  /** The part of that which is never lent. */
  kept: Quantity;
  /** The most that it can use, with all that it may borrow. */
  most: Quantity;
  borrowingLimit?: Quantity;
};

export type Member = {
  isCohort: boolean;
  /** Its name in Kueue, and that of its TenantQuota. A cohort and a queue can have the same name. */
  name: string;
  quotaName: string;
  /** A cohort needs no object of its own. */
  source?: Source;
  spec: QuotaSpec;
  parent?: Member;
  children: Member[];
  /** By flavor and resource. */
  shares: Map<string, Share>;
  /** The namespaces that a queue's TenantQuota is to select. */
  selector?: LabelSelector;
  /** The namespaces that have a LocalQueue for it. */
  users: string[];
};

export type Forest = { queues: Map<string, Member>; cohorts: Map<string, Member>; nodeLabels: Map<string, Labels> };

/** Far more than a TenantQuota's tree can have. It only ends the walk round a circle. */
const MAX_STEPS = 64;

/** The member and the cohorts above it, nearest first. It is `undefined` if they go round in a circle. */
export function lineageOf(member: Member): Member[] | undefined {
  const lineage: Member[] = [];
  for (let next: Member | undefined = member; next !== undefined; next = next.parent) {
    if (lineage.push(next) > MAX_STEPS) return undefined;
  }
  return lineage;
}

export function isSet(policy: string | undefined): boolean {
  return policy !== undefined && policy !== 'Never';
}

/** Whether a queue lends some of its nominal quota, and takes it back when it needs it. */
export function lends({ spec, parent, shares }: Member): boolean {
  const hasLoans = [...shares.values()].some(({ nominal, kept }) => nominal.nanos > kept.nanos);
  return parent !== undefined && hasLoans && isSet(spec.preemption?.reclaimWithinCohort);
}

function addUp(member: Member): void {
  const { shares, children, spec } = member;
  const shareOf = (flavor: string, resource: string): Share => {
    const key = JSON.stringify([flavor, resource]);
    const share = shares.get(key) ?? { flavor, resource, nominal: ZERO, kept: ZERO, most: ZERO };
    shares.set(key, share);
    return share;
  };
  for (const child of children) {
    addUp(child);
    // A queue that admits no namespace only lends, so nobody can use what it keeps.
    const onlyLends = !child.isCohort && child.spec.namespaceSelector === undefined;
    for (const part of child.shares.values()) {
      if (onlyLends) Object.assign(part, { nominal: remainder(part.nominal, part.kept), kept: ZERO });
      const share = shareOf(part.flavor, part.resource);
      share.nominal = addQuantities(share.nominal, part.nominal);
      share.kept = addQuantities(share.kept, part.kept);
    }
  }
  for (const flavor of spec.resourceGroups.flatMap(({ flavors }) => flavors)) {
    for (const { name, nominalQuota, borrowingLimit, lendingLimit } of flavor.resources) {
      const share = shareOf(flavor.name, name);
      share.nominal = addQuantities(share.nominal, nominalQuota);
      share.borrowingLimit = borrowingLimit;
      const unlent = lendingLimit ? remainder(share.nominal, lendingLimit) : ZERO;
      if (unlent.nanos > share.kept.nanos) share.kept = unlent;
    }
  }
}

/** A member can reach what its cohort can, less what the others never lend, and up to its own borrowing limit. */
function handDown({ shares, parent, children }: Member): void {
  for (const [key, share] of shares) {
    const above = parent?.shares.get(key);
    const ofOthers = (parent?.children ?? []).flatMap((other) =>
      other.shares === shares ? [] : (other.shares.get(key)?.kept ?? []),
    );
    const reach = above ? remainder(above.most, ofOthers.reduce(addQuantities, ZERO)) : share.nominal;
    const cap = share.borrowingLimit && addQuantities(share.nominal, share.borrowingLimit);
    share.most = cap && cap.nanos < reach.nanos ? cap : reach;
  }
  for (const child of children) handDown(child);
}

/** A selector says who may use a queue. Where it lets everybody, the LocalQueues say who does. */
function selectorOf({ spec: { namespaceSelector }, users }: Member, isOnlyQueue: boolean): LabelSelector | undefined {
  if (namespaceSelector === undefined || !selectsAll(namespaceSelector)) return namespaceSelector;
  if (users.length > 0) return { matchExpressions: [{ key: NAMESPACE_NAME_LABEL, operator: 'In', values: users }] };
  return isOnlyQueue ? {} : undefined;
}

function newMember(name: string, isCohort: boolean, spec: QuotaSpec, source?: Source): Member {
  return { isCohort, name, quotaName: name, source, spec, children: [], shares: new Map(), users: [] };
}

/** Of two objects with one name the last is taken, and one that cannot be read is passed over. */
export function forestOf(input: readonly Source[]): Forest {
  const byKind = Map.groupBy(input, ({ kind }) => kind);
  const membersOf = (kind: string): Map<string, Member> =>
    new Map(
      (byKind.get(kind) ?? []).flatMap((source) => {
        const spec = quotaSchemaOf(source).safeParse(source.spec).data;
        return spec ? [[source.name, newMember(source.name, kind === 'Cohort', spec, source)]] : [];
      }),
    );
  const [queues, cohorts] = [membersOf('ClusterQueue'), membersOf('Cohort')];
  for (const member of [...cohorts.values(), ...queues.values()]) {
    const name = member.spec.parent;
    if (name === undefined) continue;
    member.parent = cohorts.get(name) ?? newMember(name, true, { resourceGroups: [] });
    member.parent.children.push(member);
    cohorts.set(name, member.parent);
  }
  for (const cohort of cohorts.values()) if (queues.has(cohort.name)) cohort.quotaName = `${cohort.name}-cohort`;
  for (const root of [...cohorts.values(), ...queues.values()].filter(({ parent }) => parent === undefined)) {
    addUp(root);
    handDown(root);
  }

  for (const { namespace, spec } of byKind.get('LocalQueue') ?? []) {
    const queue = queues.get(localQueueSchema.safeParse(spec).data?.clusterQueue ?? '');
    if (queue && namespace) queue.users = [...new Set([...queue.users, namespace])].sort();
  }
  for (const queue of queues.values()) queue.selector = selectorOf(queue, queues.size === 1);
  const flavors = (byKind.get('ResourceFlavor') ?? []).flatMap(({ name, spec }) => {
    const flavor = flavorSchema.safeParse(spec).data;
    return flavor ? [[name, flavor.nodeLabels ?? {}] as const] : [];
  });
  return { queues, cohorts, nodeLabels: new Map(flavors) };
}
