import * as z from 'zod';
import { QUOTA_LABEL, SYSTEM_NAMESPACES, webhookConfigurationName } from '../../shared/deployment/kubernetes-names.ts';
import {
  type Address,
  MUTATING_CONFIGURATIONS,
  NATIVE_QUOTAS,
  pathOf,
  WEBHOOK_CONFIGURATIONS,
} from '../../shared/kubernetes/addresses.ts';
import { type Kube, METADATA_ONLY } from '../../shared/kubernetes/client.ts';
import { readMetadata } from '../../shared/kubernetes/metadata.ts';
import { withoutNamespaces } from '../../shared/kubernetes/namespace-exclusion.ts';
import type { LabelSelector } from '../../shared/kubernetes/selector.ts';
import { labelSelectorSchema } from '../../shared/kubernetes/selector-schema.ts';
import { looksLikeMirror } from '../../shared/quota/mirrors/mirror-object.ts';
import { NO_NAMESPACE } from '../../shared/quota/spec/quota.ts';
import { readOwn } from '../../shared/quota/webhooks/own-configuration.ts';
import type { SwitchedQuota } from './quotas.ts';

/** A webhook configuration or a mirror. One whose quota has been deleted has no `quota`. */
export type Enforcer = { address: Address; uid: string; quota: string | undefined; selector?: LabelSelector };

const configurationSchema = z.object({ webhooks: z.array(z.object({ namespaceSelector: labelSelectorSchema })) });

export async function readWebhooks(kube: Kube, quotas: readonly SwitchedQuota[]): Promise<Enforcer[]> {
  const byName = new Map(quotas.map(({ name }) => [webhookConfigurationName(name), name]));
  const read = async (kind: Address): Promise<Enforcer[]> =>
    (await kube.list(pathOf(kind))).flatMap((object) => {
      const metadata = readMetadata(object);
      const { name, uid, labels } = metadata;
      if (!byName.has(name) && labels?.[QUOTA_LABEL] === undefined) return [];
      const selector =
        readOwn({ metadata })?.coverage.selector ??
        configurationSchema.safeParse(object).data?.webhooks[0]?.namespaceSelector;
      return { address: { ...kind, name }, uid, quota: byName.get(name), selector };
    });
  return (await Promise.all([WEBHOOK_CONFIGURATIONS, MUTATING_CONFIGURATIONS].map(read))).flat();
}

export async function readMirrors(kube: Kube, quotas: readonly SwitchedQuota[]): Promise<Enforcer[]> {
  const byUid = new Map(quotas.map(({ uid, name }) => [uid, name]));
  const objects = await kube.list(pathOf(NATIVE_QUOTAS), {
    query: { labelSelector: QUOTA_LABEL },
    accept: METADATA_ONLY.list,
  });
  return objects.map(readMetadata).flatMap(({ namespace, name, uid, labels: stored }) => {
    const labels = stored ?? {};
    if (!looksLikeMirror({ metadata: { name, uid, labels, resourceVersion: '' } })) return [];
    return { address: { ...NATIVE_QUOTAS, namespace, name }, uid, quota: byUid.get(labels[QUOTA_LABEL] ?? '') };
  });
}

/** The webhook's selector is what the API server goes by. While Bursar is down it can differ from the spec's. */
export function selectorInForce({ name, selector }: SwitchedQuota, webhooks: readonly Enforcer[]): LabelSelector {
  const own = webhooks.find(({ quota }) => quota === name);
  return own?.selector ?? withoutNamespaces(selector ?? NO_NAMESPACE, SYSTEM_NAMESPACES);
}
