import * as z from 'zod';
import { MANAGED_SELECTOR } from '../../shared/deployment/kubernetes-names.ts';
import { pathOf } from '../../shared/kubernetes/addresses.ts';
import type { Kube } from '../../shared/kubernetes/client.ts';
import { labelSelectorSchema } from '../../shared/kubernetes/selector-schema.ts';
import { LIST_SEPARATOR } from '../../shared/quota/spec/webhook.ts';
import { QUOTA_ENTRY } from '../../shared/quota/webhooks/entries.ts';

const webhookSchema = z.object({
  name: z.string(),
  clientConfig: z.object({ url: z.string().optional(), caBundle: z.string().optional() }),
  failurePolicy: z.string(),
  namespaceSelector: labelSelectorSchema,
  rules: z.array(z.object({ resources: z.array(z.string()) })).default([]),
});
const configurationSchema = z.object({
  metadata: z.object({ name: z.string() }),
  webhooks: z.array(webhookSchema).default([]),
});

export type Webhook = z.output<typeof webhookSchema> & { configuration: string };

/** One entry of each configuration that has quotas reviewed. */
export async function readWebhooks(kube: Kube): Promise<Webhook[]> {
  const path = pathOf({ apiVersion: 'admissionregistration.k8s.io/v1', plural: 'validatingwebhookconfigurations' });
  const configurations = z
    .array(configurationSchema)
    .parse(await kube.list(path, { query: { labelSelector: MANAGED_SELECTOR } }));
  return configurations.flatMap(({ metadata, webhooks }) =>
    webhooks
      .filter(({ name }) => QUOTA_ENTRY.test(name))
      .slice(0, 1)
      .map((webhook) => ({ ...webhook, configuration: metadata.name })),
  );
}

/** Bursar's name for the cluster, as it stands in a webhook's URL. */
export function clusterNameIn({ clientConfig }: Webhook): string | undefined {
  return /\/validate\/([^/]+)\//.exec(clientConfig.url ?? '')?.[1];
}

export function quotasIn({ clientConfig }: Webhook): string[] {
  return clientConfig.url?.split('/').at(-2)?.split(LIST_SEPARATOR) ?? [];
}
