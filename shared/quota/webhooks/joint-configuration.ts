// A joint configuration has the entries of one combination of quotas. Its owners are those quotas' own configurations,
// so the garbage collector deletes it with the last of them, and not before.

import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import {
  API_GROUP,
  JOINT_LABEL,
  jointConfigurationName,
  MANAGED_LABELS,
  webhookConfigurationName,
} from '../../deployment/kubernetes-names.ts';
import { WEBHOOK_CONFIGURATIONS } from '../../kubernetes/addresses.ts';
import type { Region } from '../../kubernetes/label-regions.ts';
import { type Configuration, type Content, readAnnotation } from './configurations.ts';
import { askedSchema, type Destination, quotaEntries } from './entries.ts';

const COMBINATION_ANNOTATION = `${API_GROUP}/combination`;

/** `uid` is that of the quota's own configuration. */
const participantSchema = askedSchema.extend({ uid: z.string() });
export type Participant = z.output<typeof participantSchema>;

const jointSchema = z.object({ quotas: z.array(participantSchema), regions: z.array(z.custom<Region>(Array.isArray)) });
export type Joint = z.output<typeof jointSchema> & { name: string };

/** The name changes with the regions, so a quota that relies on a name can rely on its regions too. */
export function jointOf(quotas: readonly Participant[], regions: readonly Region[]): Joint {
  const digest = hash('sha256', JSON.stringify([quotas.map(({ uid }) => uid), regions])).slice(0, 20);
  return { name: jointConfigurationName(digest), quotas: [...quotas], regions: [...regions] };
}

/** What a joint configuration says of itself. Any other configuration gives `undefined`. */
export function readJoint(metadata: { name: string; annotations?: Record<string, string> | null }): Joint | undefined {
  const stated = readAnnotation(metadata.annotations, COMBINATION_ANNOTATION, jointSchema);
  return stated && { ...stated, name: metadata.name };
}

export function isJoint({ metadata }: Configuration): boolean {
  return metadata.labels[JOINT_LABEL] !== undefined;
}

export function namesQuota({ metadata }: Configuration, quota: string): boolean {
  return readJoint(metadata)?.quotas.some(({ name }) => name === quota) ?? false;
}

export async function jointContent(destination: Destination, { name, quotas, regions }: Joint): Promise<Content> {
  return {
    name,
    labels: { ...MANAGED_LABELS, [JOINT_LABEL]: 'true' },
    annotations: { [COMBINATION_ANNOTATION]: JSON.stringify({ quotas, regions }) },
    ownerReferences: quotas.map(({ name: quota, uid }) => ({
      apiVersion: WEBHOOK_CONFIGURATIONS.apiVersion,
      kind: 'ValidatingWebhookConfiguration',
      name: webhookConfigurationName(quota),
      uid,
    })),
    webhooks: await quotaEntries(destination, quotas, regions),
  };
}

/** The joint configurations whose entries are what their annotations say, and so can be relied on. */
export async function soundJoints(destination: Destination, stored: readonly Configuration[]): Promise<Joint[]> {
  const checked = await Promise.all(
    stored.map(async ({ metadata, webhooks }) => {
      const joint = readJoint(metadata);
      const wanted = joint && (await quotaEntries(destination, joint.quotas, joint.regions));
      return joint && isDeepStrictEqual(webhooks, wanted) ? [joint] : [];
    }),
  );
  return checked.flat();
}
