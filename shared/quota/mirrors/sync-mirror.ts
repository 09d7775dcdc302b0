// Brings one mirror in line. Its record tells admission what the mirror offers, and must not say more than that. So the
// record is lowered before the mirror, and raised only once the higher limit is seen to be in force.

import { isDeepStrictEqual } from 'node:util';
import { QUOTA_LABEL } from '../../deployment/kubernetes-names.ts';
import { NATIVE_QUOTAS } from '../../kubernetes/addresses.ts';
import { applyChanges } from '../accounting/apply-changes.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import type { QuotaListCache } from '../accounting/quota-list.ts';
import { MIRROR_RECORD, type MirrorRecord } from '../admission/mirror-record.ts';
import { MIRROR_RV, readObject } from '../ledger/observed-objects.ts';
import { placeOf } from '../ledger/places.ts';
import type { QuotaRecord } from '../ledger/quota-record.ts';
import { RESOURCE_QUOTAS } from '../spec/limits.ts';
import type { Quota } from '../spec/quota.ts';
import { causeOf } from '../status/failed-copies.ts';
import type { OwnedObject, OwnedObjects } from '../status/owned-objects.ts';
import { USAGE_VERSION } from '../usage/footprint.ts';
import {
  compare,
  hasScopes,
  type Limits,
  limitsInForce,
  looksLikeMirror,
  specOf,
  wantedLimits,
} from './mirror-object.ts';
import type { Mirror } from './wanted-mirrors.ts';

export type MirrorJob = {
  context: ClusterContext;
  quotaList: QuotaListCache;
  owned: OwnedObjects;
  quota: Quota;
  record: QuotaRecord;
};

/** A place where a mirror should be, or was, or seems to be. `noted` follows each write of the record. */
export type Slot = { namespace: string; name: string; wanted?: Mirror; noted?: MirrorRecord; listed?: OwnedObject };

/** `conflict` means that the mirror or its record changed after it was read. */
type Step = 'done' | 'conflict';

const ATTEMPTS = 3;

async function isMarked({ context, record }: MirrorJob, { metadata }: OwnedObject): Promise<boolean> {
  const { namespace = '', name, uid } = metadata;
  const identity = { ...placeOf(record), namespace, uid, name, resource: RESOURCE_QUOTAS };
  return (await readObject(context.store, identity))?.rv === MIRROR_RV;
}

/**
 * Records that an object is a mirror, by the uid that the API server gave it. A tenant can copy a mirror's name, labels
 * and owner, but not that. Its event may already have been counted, so the namespace is recounted. Returns false when
 * the object was marked already.
 */
export async function mark(job: MirrorJob, object: OwnedObject): Promise<boolean> {
  // rule: mirror-already-marked
  if (await isMarked(job, object)) return false;
  const { context, quotaList } = job;
  const { namespace = '', name, uid } = object.metadata;
  const identity = { cluster: context.cluster.id, namespace, name, uid, resource: RESOURCE_QUOTAS };
  const objects = [{ ...identity, rv: MIRROR_RV, usageVersion: USAGE_VERSION, at: context.now() }];
  for (const fault of (await applyChanges(context, quotaList, [{ namespace, objects }])).faults.values()) throw fault;
  return true;
}

async function note({ context, record }: MirrorJob, slot: Slot, limits: Limits, failure?: string): Promise<Step> {
  const identity = { member: record.member, namespace: slot.namespace, name: slot.name };
  const next = { ...identity, limits, at: context.now(), version: context.random(), ...(failure && { failure }) };
  if (!(await context.store.put(MIRROR_RECORD, next, { version: slot.noted?.version }))) return 'conflict';
  slot.noted = next;
  return 'done';
}

async function write(job: MirrorJob, mirror: Mirror, old: OwnedObject | undefined): Promise<OwnedObject | undefined> {
  const { owned, quota } = job;
  // A native quota's scopes cannot be changed.
  const replaced = old !== undefined && !hasScopes(old, mirror);
  if (replaced) await owned.remove(NATIVE_QUOTAS, old);
  const address = { ...NATIVE_QUOTAS, namespace: mirror.namespace, name: mirror.name };
  return owned.put(address, quota, replaced ? undefined : old, { kind: 'ResourceQuota', spec: specOf(mirror) });
}

async function remove(job: MirrorJob, slot: Slot, object: OwnedObject | undefined): Promise<Step> {
  const { context, owned, quota } = job;
  if (object !== undefined && (object.metadata.labels?.[QUOTA_LABEL] ?? quota.uid) === quota.uid) {
    // Any other ResourceQuota is the tenant's, and is neither deleted nor left out of `allocated`.
    if (looksLikeMirror(object) || (await isMarked(job, object))) await owned.remove(NATIVE_QUOTAS, object);
  }
  const { noted } = slot;
  if (noted !== undefined && !(await context.store.remove(MIRROR_RECORD, noted, { version: noted.version })))
    return 'conflict';
  slot.noted = undefined;
  return 'done';
}

async function keep(
  job: MirrorJob,
  slot: Slot,
  mirror: Mirror,
  object: OwnedObject | undefined,
  mayLower: boolean,
): Promise<Step> {
  const state = compare(object, mirror, job.quota);
  if (object !== undefined && (state === 'same' || (state === 'higher' && !mayLower))) {
    await mark(job, object);
    const limits = limitsInForce(object, mirror);
    const known = isDeepStrictEqual(limits, slot.noted?.limits) && slot.noted?.failure === undefined;
    return known ? 'done' : note(job, slot, limits);
  }

  const before = object && limitsInForce(object, mirror);
  const lowest = new Map(
    [...wantedLimits(mirror)].map(([tag, wanted]) => {
      const old = before?.get(tag) ?? wanted;
      return [tag, old < wanted ? old : wanted];
    }),
  );
  if ((await note(job, slot, lowest)) === 'conflict') return 'conflict';
  const written = await write(job, mirror, object);
  // A namespace that is being deleted takes no new object, however often it is asked.
  if (written === undefined) return object === undefined ? 'done' : 'conflict';
  await mark(job, written);
  return 'done';
}

/**
 * Writes, repairs or removes one mirror. Without `mayLower` it leaves a limit that is too high for a later turn. When
 * the cluster refuses, the cause goes into the mirror's record. Returns false when other workers kept getting in
 * between.
 */
export async function syncMirror(job: MirrorJob, slot: Slot, mayLower: boolean): Promise<boolean> {
  const { context, owned, record } = job;
  const { namespace, name, wanted } = slot;
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    // The record is read before the mirror, so that an older reading of the mirror cannot replace a newer one.
    if (attempt > 1) slot.noted = await context.store.get(MIRROR_RECORD, { member: record.member, namespace, name });
    let limits: Limits = slot.noted?.limits ?? new Map();
    let step: Step;
    try {
      const object = await owned.get({ ...NATIVE_QUOTAS, namespace, name });
      limits = object && wanted ? limitsInForce(object, wanted) : new Map();
      step = await (wanted ? keep(job, slot, wanted, object, mayLower) : remove(job, slot, object));
    } catch (fault) {
      step = await note(job, slot, limits, causeOf(fault));
    }
    if (step === 'done') return true;
  }
  return false;
}
