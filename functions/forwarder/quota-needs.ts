import * as z from 'zod';
import { pathOf, TENANT_QUOTAS } from '../../shared/kubernetes/addresses.ts';
import type { Kube } from '../../shared/kubernetes/client.ts';
import { readMetadata } from '../../shared/kubernetes/metadata.ts';
import type { LabelSelector } from '../../shared/kubernetes/selector.ts';
import { labelSelectorSchema } from '../../shared/kubernetes/selector-schema.ts';
import { CLAIM_TEMPLATES, RESOURCE_CLAIMS, resourceOfKey, VOLUME_CLAIMS } from '../../shared/quota/spec/keys.ts';
import { POD_COUNT, RESOURCE_QUOTAS } from '../../shared/quota/spec/limits.ts';
import { type NodeClass, nodeClassOf } from '../../shared/quota/spec/node-classes.ts';
import { NO_NAMESPACE } from '../../shared/quota/spec/quota.ts';
import { saysInForce } from '../../shared/quota/spec/readiness.ts';
import { WATCHED_ONLY } from '../../shared/quota/watch/watched-kinds.ts';

const hard = z.record(z.string(), z.unknown()).default({});
const limits = z
  .object({
    hard,
    scoped: z.array(z.object({ hard })).default([]),
    whenFull: z.string().optional(),
    budgets: z.array(z.unknown()).optional(),
  })
  .optional();
const quotaSchema = z.object({ spec: limits, status: limits });

/** The status counts too: it shows the limits that other members of a fleet bring. */
function kindsOf(quota: unknown): string[] {
  // One that got past an older CRD must not stop the forwarding for every other. Its status says what is wrong.
  const { spec, status } = quotaSchema.safeParse(quota).data ?? {};
  const keys = [spec, status]
    .flatMap((part) => (part ? [part, ...part.scoped] : []))
    .flatMap((set) => Object.keys(set.hard));
  if (spec?.whenFull === 'Wait' || spec?.budgets || status?.budgets) keys.push(POD_COUNT);
  const kinds = keys.flatMap((key) => resourceOfKey(key) ?? []);
  // Every quota that counts pods meters their GPUs and its volume claims, whether or not it limits them.
  const metered = kinds.includes('pods')
    ? [RESOURCE_CLAIMS, CLAIM_TEMPLATES, WATCHED_ONLY.deviceClasses, VOLUME_CLAIMS]
    : [];
  return [RESOURCE_QUOTAS, ...kinds, ...metered];
}

const selectingSchema = z.object({
  metadata: z.object({ generation: z.number() }),
  spec: z.object({ namespaceSelector: labelSelectorSchema.default(NO_NAMESPACE) }),
  status: z.object({
    observedGeneration: z.number(),
    conditions: z.array(z.object({ type: z.string(), status: z.string(), reason: z.string().optional() })),
  }),
});
const EVERY_NAMESPACE: LabelSelector = {};

/** Until a quota is Ready, the ledger may still be counting by an earlier selector, which could have been any. */
function selectorOf(quota: unknown): LabelSelector {
  const read = selectingSchema.safeParse(quota).data;
  if (read === undefined || read.status.observedGeneration !== read.metadata.generation) return EVERY_NAMESPACE;
  return read.status.conditions.some(saysInForce) ? read.spec.namespaceSelector : EVERY_NAMESPACE;
}

const classesSchema = z.object({
  spec: z.object({ scoped: z.array(z.object({ nodeSelector: labelSelectorSchema.optional() })) }),
});

const named = z.array(z.object({ name: z.string() })).default([]);
const entries = z.object({ scoped: named, budgets: named });
const fleetMemberSchema = z.object({ spec: entries.extend({ fleet: z.string() }), status: entries });

/** The status names what only other members of a fleet state, but does not say whether that is for a node class. */
function mayHaveFleetClass(quota: unknown): boolean {
  const { spec, status } = fleetMemberSchema.safeParse(quota).data ?? {};
  return (['scoped', 'budgets'] as const).some((list) =>
    status?.[list].some(({ name }) => !spec?.[list].some((own) => own.name === name)),
  );
}

type Need = { kinds: string[]; selector: LabelSelector; classes: NodeClass[] };

function needOf(quota: unknown): Need {
  const scoped = classesSchema.safeParse(quota).data?.spec.scoped ?? [];
  const classes = scoped.flatMap(({ nodeSelector }) => (nodeSelector ? nodeClassOf(nodeSelector) : []));
  const kinds = [...kindsOf(quota), ...(classes.length > 0 || mayHaveFleetClass(quota) ? [WATCHED_ONLY.nodes] : [])];
  return { kinds, selector: selectorOf(quota), classes };
}

/**
 * A quota is metered until its deletion has been handled, which can be later than the forwarder sees it. So its pods are
 * followed until the quotas are next listed, or the meter would miss the ends of those that stop meanwhile.
 */
function needOfDeleted(quota: unknown): Need {
  return { kinds: kindsOf(quota).filter((kind) => kind === 'pods'), selector: selectorOf(quota), classes: [] };
}

/** The kinds that the cluster's quotas limit and the namespaces that they select, kept current from their watch. */
export type QuotaNeeds = {
  load(): Promise<void>;
  see(deleted: boolean, quota: unknown): void;
  kinds(): Set<string>;
  selectors(): LabelSelector[];
  classes(): NodeClass[];
};

export function trackQuotaNeeds(kube: Kube, onKindsChange: () => void): QuotaNeeds {
  let byQuota = new Map<string, Need>();
  let listedRv = 0n;
  return {
    async load() {
      const { items, resourceVersion } = await kube.snapshot(pathOf(TENANT_QUOTAS), (page) =>
        page.items.map((quota) => [readMetadata(quota).name, needOf(quota)] as const),
      );
      byQuota = new Map(items);
      listedRv = BigInt(resourceVersion);
      onKindsChange();
    },
    see(deleted, quota) {
      const { name, resourceVersion } = readMetadata(quota);
      // A watch from the checkpoint first replays what the list has already shown.
      if (resourceVersion <= listedRv) return;
      const before = byQuota.get(name)?.kinds.join();
      byQuota.set(name, deleted ? needOfDeleted(quota) : needOf(quota));
      if (before !== byQuota.get(name)?.kinds.join()) onKindsChange();
    },
    kinds: () => new Set([...byQuota.values()].flatMap(({ kinds }) => kinds)),
    classes: () => [...byQuota.values()].flatMap(({ classes }) => classes),
    selectors: () => [...byQuota.values()].map(({ selector }) => selector),
  };
}
