import { quotaOfWebhookConfiguration } from '../../shared/deployment/kubernetes-names.ts';
import { pathOf, TENANT_QUOTAS } from '../../shared/kubernetes/addresses.ts';
import { hasStatus } from '../../shared/kubernetes/client.ts';
import { readMetadata } from '../../shared/kubernetes/metadata.ts';
import { type Quota, toQuota } from '../../shared/quota/spec/quota.ts';
import type { ClusterAccess } from '../../shared/quota/watch/cluster.ts';
import type { Collection } from '../../shared/quota/webhooks/install.ts';

/** Every quota, and the name of every quota that still has a webhook. */
export async function listQuotas(
  { kube, settings }: ClusterAccess,
  validating: Collection,
): Promise<Map<string, Quota | undefined>> {
  const objects = await kube.list(pathOf(TENANT_QUOTAS)).catch((fault: unknown) => {
    // The CRD has been deleted, and its quotas with it.
    if (hasStatus(fault, 404)) return [];
    throw fault;
  });
  const webhooks = await (validating.known ?? validating.list)();
  const names = webhooks.flatMap(({ metadata }) => quotaOfWebhookConfiguration(metadata.name) ?? []);
  const quotas = new Map<string, Quota | undefined>(names.map((name) => [name, undefined]));
  for (const object of objects) {
    const { name } = readMetadata(object);
    try {
      quotas.set(name, toQuota(object, settings));
    } catch {
      // Its own enrolment meets the same fault and reports it, without stopping the others.
      quotas.set(name, undefined);
    }
  }
  return quotas;
}
