// Reads and writes Bursar's webhook configurations. Every write is conditional on the resource version that was read.

import * as z from 'zod';
import { MANAGED_SELECTOR } from '../../deployment/kubernetes-names.ts';
import { type Address, MUTATING_CONFIGURATIONS, pathOf, WEBHOOK_CONFIGURATIONS } from '../../kubernetes/addresses.ts';
import { hasStatus, type Kube, KubeError } from '../../kubernetes/client.ts';
import { saveObject } from '../../kubernetes/save-object.ts';
import { withoutTokens } from '../spec/webhook.ts';

const strings = z.record(z.string(), z.string()).default({});
const ownerSchema = z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string() });

const configurationSchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    resourceVersion: z.string(),
    generation: z.number().default(0),
    labels: strings,
    annotations: strings,
    ownerReferences: z.array(ownerSchema).default([]),
  }),
  webhooks: z.array(z.looseObject({ name: z.string() })).default([]),
});
export type Configuration = z.output<typeof configurationSchema>;

/** What Bursar decides of a configuration. Labels and annotations that others have added are kept. */
export type Content = Pick<Configuration['metadata'], 'name' | 'labels' | 'annotations' | 'ownerReferences'> &
  Pick<Configuration, 'webhooks'>;

export type Configurations = {
  /** Those that Bursar manages, as they were at one moment. A label selector narrows them. */
  list(selector?: string): Promise<Configuration[]>;
  get(name: string): Promise<Configuration | undefined>;
  /** `undefined` when the configuration is no longer as `old` has it. */
  write(old: Configuration | undefined, content: Content): Promise<Configuration | undefined>;
  /** False when the configuration has changed since it was read. */
  remove(old: Configuration): Promise<boolean>;
};

/** A refusal can quote the URL, and ends up in logs and in the quota's status. */
function withoutToken(fault: unknown): never {
  if (!hasStatus(fault, 400, 403, 422)) throw fault;
  throw new KubeError(fault.status, withoutTokens(fault.message));
}

function kubeConfigurations(kube: Kube, collection: Address, kind: string): Configurations {
  return {
    async list(labelSelector = MANAGED_SELECTOR) {
      return z.array(configurationSchema).parse(await kube.list(pathOf(collection), { query: { labelSelector } }));
    },
    get: async (name) => configurationSchema.optional().parse(await kube.get(pathOf({ ...collection, name }))),
    async write(old, { name, labels, annotations, ownerReferences, webhooks }) {
      const metadata = {
        labels: { ...old?.metadata.labels, ...labels },
        annotations: { ...old?.metadata.annotations, ...annotations },
        ownerReferences,
      };
      const saving = saveObject(kube, { ...collection, name }, old?.metadata.resourceVersion, metadata, {
        kind,
        webhooks,
      });
      return configurationSchema.optional().parse(await saving.catch(withoutToken));
    },
    remove: ({ metadata: { name, uid, resourceVersion } }) =>
      kube.call('DELETE', pathOf({ ...collection, name }), { body: { preconditions: { uid, resourceVersion } } }).then(
        () => true,
        (fault: unknown) => (hasStatus(fault, 404, 409) ? fault.status === 404 : Promise.reject(fault)),
      ),
  };
}

export function validatingConfigurations(kube: Kube): Configurations {
  return kubeConfigurations(kube, WEBHOOK_CONFIGURATIONS, 'ValidatingWebhookConfiguration');
}

export function mutatingConfigurations(kube: Kube): Configurations {
  return kubeConfigurations(kube, MUTATING_CONFIGURATIONS, 'MutatingWebhookConfiguration');
}

/** An annotation in which Bursar keeps JSON. One that is missing or damaged gives `undefined`. */
export function readAnnotation<Value>(
  annotations: Readonly<Record<string, string>> | null | undefined,
  key: string,
  schema: z.ZodType<Value>,
): Value | undefined {
  try {
    return schema.parse(JSON.parse(annotations?.[key] ?? ''));
  } catch {
    return undefined;
  }
}
