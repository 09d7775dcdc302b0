import * as z from 'zod';
import { ONE, type Quantity, roundUpToWhole, ZERO } from '../../../kubernetes/quantity.ts';
import { CEILING, resourceListSchema, resourcesSchema } from '../../../kubernetes/resource-list.ts';
import { readFields } from '../../../plumbing/field-error.ts';
import { STORAGE_CLASS_INFIX } from '../../spec/keys.ts';
import type { Footprint } from '../footprint.ts';
import { countedFootprint } from './count-only.ts';
import { type CountedKind, changed, limitsCount } from './counted-kind.ts';

const text = z.string().nullish();

const CLASS_ANNOTATION = 'volume.beta.kubernetes.io/storage-class';

const volumeClaimSchema = z.object({
  metadata: z.object({ annotations: z.object({ [CLASS_ANNOTATION]: text }).nullish() }).nullish(),
  spec: z.object({ storageClassName: text, volumeAttributesClassName: text, resources: resourcesSchema.nullish() }),
  status: z
    .object({
      allocatedResources: resourceListSchema,
      currentVolumeAttributesClassName: text,
      modifyVolumeStatus: z.object({ targetVolumeAttributesClassName: text }).nullish(),
    })
    .nullish(),
});

function readFootprint(object: unknown): Footprint {
  const { metadata, spec, status } = readFields(volumeClaimSchema, object);
  const requested = spec.resources?.requests.get('storage') ?? ZERO;
  const allocated = status?.allocatedResources.get('storage') ?? ZERO;
  // A request can be lowered after a failed expansion, while the volume keeps the larger size.
  const storage = roundUpToWhole(allocated.nanos > requested.nanos ? allocated : requested);
  const entries: [string, Quantity][] = [['requests.storage', storage]];
  const storageClass = metadata?.annotations?.[CLASS_ANNOTATION] ?? spec.storageClassName;
  if (storageClass) {
    const prefix = storageClass + STORAGE_CLASS_INFIX;
    entries.push([`${prefix}persistentvolumeclaims`, ONE], [`${prefix}requests.storage`, storage]);
  }
  const attributesClasses = [
    spec.volumeAttributesClassName,
    status?.currentVolumeAttributesClassName,
    status?.modifyVolumeStatus?.targetVolumeAttributesClassName,
  ].flatMap((name) => name || []);
  const volumeClasses = [...new Set(attributesClasses)].sort();
  return {
    usage: countedFootprint('persistentvolumeclaims', entries).usage,
    traits: volumeClasses.length === 0 ? { kind: 'pvc' } : { kind: 'pvc', volumeClasses },
  };
}

function worstFootprint(readable?: Footprint): Footprint {
  const count = `${STORAGE_CLASS_INFIX}persistentvolumeclaims`;
  const classes = [...(readable?.usage.keys() ?? [])].filter((key) => key.endsWith(count));
  const keys = [
    'requests.storage',
    ...classes.map((key) => key.replace(count, `${STORAGE_CLASS_INFIX}requests.storage`)),
  ];
  const { usage } = countedFootprint(
    'persistentvolumeclaims',
    keys.map((key) => [key, CEILING] as const),
  );
  return { usage, traits: { kind: 'pvc' } };
}

export const PERSISTENT_VOLUME_CLAIM: CountedKind = {
  resource: 'persistentvolumeclaims',
  rbac: { apiGroup: '', resources: ['persistentvolumeclaims'] },
  readFootprint,
  worstFootprint,
  growingUpdates: [
    {
      grows: (limit) => !limitsCount(limit) || Boolean(limit.scope?.requirements.length),
      test: changed(
        'spec.?resources',
        'spec.?storageClassName',
        'spec.?volumeAttributesClassName',
        `metadata.?annotations[?"${CLASS_ANNOTATION}"]`,
      ),
    },
  ],
};
