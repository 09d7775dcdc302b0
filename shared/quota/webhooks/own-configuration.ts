// A quota's own validating configuration. Its entries cover all that the quota selects, less the regions of the joint
// configurations that its annotation lists.

import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { API_GROUP } from '../../deployment/kubernetes-names.ts';
import type { LabelSelector } from '../../kubernetes/selector.ts';
import { ownRegions } from './combinations.ts';
import { type Configuration, type Content, readAnnotation } from './configurations.ts';
import { askedSchema, checkEntry, type Destination, type Entry, quotaEntries } from './entries.ts';
import type { Joint, Participant } from './joint-configuration.ts';

const COVERAGE_ANNOTATION = `${API_GROUP}/coverage`;

/** All that the API server must ask Bursar for one quota. `ancestors` are the quotas that its reviews charge too. */
const coverageSchema = askedSchema.extend({
  selector: z.custom<LabelSelector>((value) => typeof value === 'object' && value !== null),
  ancestors: z.array(z.string()),
  checksWorkloads: z.boolean(),
});
export type Coverage = z.output<typeof coverageSchema>;

/** `revision` stays the same for as long as the coverage has been the same, and has had no gap. */
const ownSchema = z.object({ coverage: coverageSchema, joints: z.array(z.string()), revision: z.string() });
export type Own = z.output<typeof ownSchema>;

export function readOwn({ metadata }: { metadata: { annotations?: Record<string, string> | null } }): Own | undefined {
  return readAnnotation(metadata.annotations, COVERAGE_ANNOTATION, ownSchema);
}

export function participantOf({ metadata: { uid } }: Configuration, coverage: Coverage): Participant {
  return { name: coverage.name, failurePolicy: coverage.failurePolicy, matches: coverage.matches, uid };
}

async function ownEntries(destination: Destination, coverage: Coverage, joints: readonly Joint[]): Promise<Entry[]> {
  const { name, selector, checksWorkloads } = coverage;
  const regions = ownRegions(selector, joints);
  if (regions === undefined) throw new Error(`The quota ${name} would need too many webhook entries`);
  const checks = checksWorkloads ? [await checkEntry(destination, name, selector)] : [];
  return [...(await quotaEntries(destination, [coverage], regions)), ...checks];
}

export async function ownContent(
  destination: Destination,
  coverage: Coverage,
  joints: readonly Joint[],
  revision: string,
): Promise<Pick<Content, 'annotations' | 'webhooks'>> {
  const own: Own = { coverage, joints: joints.map(({ name }) => name), revision };
  return {
    annotations: { [COVERAGE_ANNOTATION]: JSON.stringify(own) },
    webhooks: await ownEntries(destination, coverage, joints),
  };
}

/** Whether the configuration, with the joint ones that it lists, still covers all that it says. */
export async function isIntact(
  destination: Destination,
  stored: Configuration,
  sound: readonly Joint[],
): Promise<boolean> {
  const own = readOwn(stored);
  if (own === undefined) return false;
  const participant = participantOf(stored, own.coverage);
  const covering = sound.filter(({ quotas }) => quotas.some((each) => isDeepStrictEqual(each, participant)));
  const joints = own.joints.flatMap((name) => covering.find((joint) => joint.name === name) ?? []);
  return (
    joints.length === own.joints.length &&
    isDeepStrictEqual(stored.webhooks, await ownEntries(destination, own.coverage, joints))
  );
}
