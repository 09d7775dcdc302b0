import { nameTagOf } from './ids.ts';
import type { Items, Kind, ObservedObject, TaskSpec } from './items.ts';

/** Kinds never share a partition. No part of a sort key but the last can contain `#`. */
export type Key = { partition: string; sort: string };

type KeyFields = {
  ledger: 'id';
  quota: 'clusterName' | 'quota';
  hold: 'cluster' | 'member' | 'namespace' | 'token';
  object: 'cluster' | 'namespace' | 'uid' | 'resource' | 'name';
  tombstone: 'cluster' | 'namespace' | 'uid' | 'resource' | 'name';
  departure: 'member' | 'namespace' | 'since';
  meterDay: 'clusterName' | 'quota' | 'date';
  meter: 'clusterName' | 'quota';
  budgetTotal: 'account' | 'clusterName' | 'quota';
  namespace: 'cluster' | 'namespace';
  node: 'cluster' | 'name';
  subtotal: 'cluster' | 'member' | 'namespace';
  task: 'clusterName' | 'work';
  warning: 'cluster' | 'member' | 'namespace';
  checkpoint: 'cluster';
  heartbeat: 'clusterName';
  quotaListVersion: 'clusterName';
  auditState: 'clusterName';
  release: 'ledger' | 'clusterName' | 'at';
  lease: 'clusterName' | 'job';
  endpoint: 'clusterName';
  formerMember: 'clusterName' | 'member';
  fleetSummary: 'ledger';
  waiter: 'cluster' | 'namespace' | 'shape' | 'since' | 'uid';
  refusal: 'member' | 'namespace' | 'uid';
  blockedQuota: 'clusterName' | 'quota' | 'member';
  mirror: 'member' | 'namespace' | 'name';
  viewIndex: 'member';
  missingObjects: 'member' | 'namespace' | 'user' | 'source';
};
/** The fields that tell an item from the others of its kind. */
export type Identity = { [K in Kind]: Pick<Items[K], KeyFields[K] & keyof Items[K]> };

const ONLY = '-';
const TIME_DIGITS = 14;

function nameOf(work: TaskSpec): string {
  if (work.kind === 'grace') return `grace#${work.quota}#${work.namespace}#${work.expiresAt}#${work.prefixes.join('')}`;
  if (work.kind === 'holds') return `holds#${work.quota}`;
  return work.kind === 'quota' ? `${work.refresh ? 'refresh' : 'quota'}#${work.quota}` : `ledger#${work.ledger}`;
}

/** The partition of a quota's holds or subtotals. */
export function quotaPartition({ cluster, member }: { cluster: string; member: string }): string {
  return `${cluster}#${member}`;
}

/** The partition of a namespace's objects, tombstones or waiters. */
export function namespacePartition({ cluster, namespace }: { cluster: string; namespace: string }): string {
  return `${cluster}#${namespace}`;
}

const KEYS: { [K in Kind]: (item: Identity[K]) => Key } = {
  ledger: ({ id }) => ({ partition: id, sort: ONLY }),
  quota: ({ clusterName, quota }) => ({ partition: clusterName, sort: quota }),
  hold: (hold) => ({ partition: quotaPartition(hold), sort: `${hold.namespace}#${hold.token}` }),
  object: (object) => ({ partition: namespacePartition(object), sort: `${nameTagOf(object)}#${object.uid}` }),
  // A pod's is sorted by its name tag too, because a recount for a budget reads it with the objects.
  tombstone: (object) => ({
    partition: namespacePartition(object),
    sort: `${object.resource === 'pods' ? nameTagOf(object) : ''}#${object.uid}`,
  }),
  departure: ({ member, namespace, since }) => ({ partition: member, sort: `${namespace}#${since}` }),
  meterDay: ({ clusterName, quota, date }) => ({ partition: `${clusterName}#${quota}`, sort: date }),
  meter: ({ clusterName, quota }) => ({ partition: clusterName, sort: quota }),
  budgetTotal: ({ account, clusterName, quota }) => ({ partition: account, sort: `${clusterName}#${quota}` }),
  namespace: ({ cluster, namespace }) => ({ partition: cluster, sort: namespace }),
  node: ({ cluster, name }) => ({ partition: cluster, sort: name }),
  subtotal: (subtotal) => ({ partition: quotaPartition(subtotal), sort: subtotal.namespace }),
  task: ({ clusterName, work }) => ({ partition: clusterName, sort: nameOf(work) }),
  warning: ({ cluster, member, namespace }) => ({ partition: cluster, sort: `${member}#${namespace}` }),
  checkpoint: ({ cluster }) => ({ partition: cluster, sort: ONLY }),
  heartbeat: ({ clusterName }) => ({ partition: clusterName, sort: ONLY }),
  quotaListVersion: ({ clusterName }) => ({ partition: clusterName, sort: ONLY }),
  auditState: ({ clusterName }) => ({ partition: clusterName, sort: ONLY }),
  release: ({ ledger, clusterName, at }) => ({ partition: ledger, sort: `${at}#${clusterName}` }),
  lease: ({ clusterName, job }) => ({ partition: clusterName, sort: job }),
  endpoint: ({ clusterName }) => ({ partition: clusterName, sort: ONLY }),
  formerMember: ({ clusterName, member }) => ({ partition: clusterName, sort: member }),
  waiter: ({ shape, since, uid, ...place }) => ({
    partition: namespacePartition(place),
    sort: `${shape}#${String(since).padStart(TIME_DIGITS, '0')}#${uid}`,
  }),
  fleetSummary: ({ ledger }) => ({ partition: ledger, sort: ONLY }),
  refusal: ({ member, namespace, uid }) => ({ partition: member, sort: `${namespace}#${uid}` }),
  blockedQuota: ({ clusterName, quota, member }) => ({ partition: clusterName, sort: `${quota}#${member}` }),
  mirror: ({ member, namespace, name }) => ({ partition: member, sort: `${namespace}#${name}` }),
  viewIndex: ({ member }) => ({ partition: member, sort: ONLY }),
  missingObjects: ({ member, namespace, user, source }) => ({
    partition: member,
    sort: under(namespace, user) + source,
  }),
};

export function keyOf<K extends Kind>(kind: K, item: Identity[K] | Items[K]): Key {
  return KEYS[kind](item as Identity[K]);
}

/** The prefix of the sort keys that start with these whole parts. */
export function under(...parts: string[]): string {
  return parts.map((part) => `${part}#`).join('');
}

const RANKS_PER_RV = 1000n;

/** At one `rv`, a newer usage function beats an older one, and a tombstone beats both. */
export function rankOfObject({ rv, footprint, usageVersion }: ObservedObject): bigint {
  return rv * RANKS_PER_RV + (footprint === undefined ? RANKS_PER_RV - 1n : BigInt(usageVersion));
}

const RANKS: { [K in Kind]?: (item: Items[K]) => bigint } = {
  object: rankOfObject,
  tombstone: rankOfObject,
  namespace: ({ rv, labels }) => rv * RANKS_PER_RV + (labels === undefined ? 1n : 0n),
  node: ({ rv }) => rv,
  heartbeat: ({ sentAt }) => BigInt(sentAt),
  meter: ({ recordedUntil }) => BigInt(recordedUntil),
  budgetTotal: ({ recordedUntil }) => BigInt(recordedUntil),
};

/** For the kinds that only move forward, which of two states is the later. */
export function rankOf<K extends Kind>(kind: K, item: Items[K]): bigint | undefined {
  return RANKS[kind]?.(item);
}
