// A namespace that is restored from a backup brings copies of its mirror and its view. Their quota may be gone, or in
// another cluster, so that no quota's own loop finds them, and the mirror would cap the namespace for ever.

import type { Telemetry } from '../../aws/telemetry.ts';
import { QUOTA_LABEL } from '../../deployment/kubernetes-names.ts';
import { APPLIED_QUOTAS, NATIVE_QUOTAS, pathOf, TENANT_QUOTAS } from '../../kubernetes/addresses.ts';
import { hasStatus, type Kube, METADATA_ONLY } from '../../kubernetes/client.ts';
import { readMetadata } from '../../kubernetes/metadata.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { looksLikeMirror } from '../mirrors/mirror-object.ts';
import type { OwnedObjects } from '../status/owned-objects.ts';

export type StrayDependencies = { kube: Kube; owned: OwnedObjects; telemetry: Pick<Telemetry, 'info' | 'fault'> };

const REMOVALS_PER_AUDIT = 500;

/** Bursar's CRDs have been deleted, and their objects with them. */
function noneIfUnserved(fault: unknown): never[] {
  if (hasStatus(fault, 404)) return [];
  throw fault;
}

/**
 * Deletes the mirrors and views whose label names no TenantQuota of this cluster. `known` has the uids of quotas that
 * were just seen. What cannot be deleted is logged, and fails nothing.
 */
export async function removeStrays(
  { kube, owned, telemetry }: StrayDependencies,
  known: readonly string[],
): Promise<void> {
  const uids = new Set<string | undefined>(known);
  const [mirrors = [], views = []] = await Promise.all(
    [NATIVE_QUOTAS, APPLIED_QUOTAS].map((kind) => owned.all(kind).catch(noneIfUnserved)),
  );
  const copies = [
    ...mirrors.filter(looksLikeMirror).map((object) => ({ kind: NATIVE_QUOTAS, object })),
    ...views.map((object) => ({ kind: APPLIED_QUOTAS, object })),
  ];
  const strays = (): typeof copies => copies.filter(({ object }) => !uids.has(object.metadata.labels?.[QUOTA_LABEL]));
  if (strays().length === 0) return;
  // The quotas are listed after the copies, so the copies of a new quota are not taken for strays.
  const quotas = await kube.list(pathOf(TENANT_QUOTAS), { accept: METADATA_ONLY.list }).catch(noneIfUnserved);
  for (const quota of quotas) uids.add(readMetadata(quota).uid);

  // A random start keeps those that cannot be deleted from taking every turn.
  const all = strays();
  const start = Date.now() % Math.max(1, all.length);
  await mapConcurrently([...all.slice(start), ...all.slice(0, start)].slice(0, REMOVALS_PER_AUDIT), async (stray) => {
    const { kind, object } = stray;
    const { namespace, name, resourceVersion } = object.metadata;
    const where = { resource: kind.plural, namespace, name };
    try {
      // A quota of the same name may have taken it over since it was listed.
      const current = await owned.get({ ...kind, namespace, name });
      if (current?.metadata.resourceVersion !== resourceVersion) return;
      await owned.remove(kind, object);
      telemetry.info('Deleted a copy that belongs to no quota', where);
    } catch (fault) {
      telemetry.fault('A copy that belongs to no quota was not deleted', fault, where);
    }
  });
}
