import type { ClusterSettings } from '../../deployment/environment.ts';
import { ENFORCEMENT_ANNOTATION, SYSTEM_NAMESPACES } from '../../deployment/kubernetes-names.ts';
import { readMetadata } from '../../kubernetes/metadata.ts';
import { NAMESPACE_NAME_LABEL, withoutNamespaces } from '../../kubernetes/namespace-exclusion.ts';
import type { LabelSelector } from '../../kubernetes/selector.ts';
import { readFields } from '../../plumbing/field-error.ts';
import { type Limit, type LimitsSpec, limitsOf } from './limits.ts';
import type { QuotaGrant } from './quota-grant.ts';
import { type TenantQuota, tenantQuotaSchema } from './tenant-quota.ts';

/** A TenantQuota that has been read and checked. */
export type Quota = {
  name: string;
  uid: string;
  /** Its `metadata.generation`. */
  generation: number;
  /** Its namespace selector, with the excluded namespaces taken out. */
  selector: LabelSelector;
  limits: readonly Limit[];
  mode: LimitsSpec['mode'];
  fleet?: string;
  parent?: string;
  /** Only on a quota that was read for its enrolment. `limits` does not include them. */
  grants?: readonly QuotaGrant[];
  object: TenantQuota;
};

/** Selects nothing, since every namespace has this label. */
export const NO_NAMESPACE: LabelSelector = {
  matchExpressions: [{ key: NAMESPACE_NAME_LABEL, operator: 'DoesNotExist' }],
};

export function excludedNamespaces(settings: ClusterSettings): string[] {
  return [...SYSTEM_NAMESPACES, ...settings.excludedNamespaces];
}

/** `undefined` for a quota that is being deleted. Throws a FieldError for one that this version cannot read. */
export function toQuota(raw: unknown, settings: ClusterSettings): Quota | undefined {
  if (readMetadata(raw).deletionTimestamp !== undefined) return undefined;
  const object = readFields(tenantQuotaSchema, raw);
  const { metadata, spec } = object;
  // The webhook and the recount share this one selector, so they cannot disagree about a namespace.
  const selector = withoutNamespaces(spec.namespaceSelector ?? NO_NAMESPACE, excludedNamespaces(settings));
  return {
    name: metadata.name,
    uid: metadata.uid,
    generation: metadata.generation,
    selector,
    limits: limitsOf(spec),
    mode: spec.mode,
    fleet: spec.fleet,
    parent: spec.parent,
    object,
  };
}

/** Whether a quota's annotations switch it off. */
export function saysOff(annotations: Readonly<Record<string, string>> | undefined): boolean {
  return annotations?.[ENFORCEMENT_ANNOTATION]?.toLowerCase() === 'off';
}

export function isSwitchedOff({ object }: Quota): boolean {
  return saysOff(object.metadata.annotations);
}

/** Whether new pods are given the gate. */
export function makesPodsWait(quota: Quota): boolean {
  return quota.object.spec.whenFull === 'Wait' && quota.mode === 'Enforce' && !isSwitchedOff(quota);
}

/** Whether a request must be refused when Bursar cannot check this quota. */
export function failsClosed({ mode, object }: Quota): boolean {
  return mode === 'Enforce' && object.spec.failurePolicy === 'Fail';
}

export function hasMirrors(quota: Quota): boolean {
  return quota.object.spec.mirror && quota.mode === 'Enforce' && !isSwitchedOff(quota);
}
