// The off switch is an annotation on each quota. A second one records which commands took in a quota that they did not
// name, so that undoing one of them leaves off whatever is off for another reason.

import * as z from 'zod';
import { API_GROUP, ENFORCEMENT_ANNOTATION } from '../../shared/deployment/kubernetes-names.ts';
import { type Address, pathOf, TENANT_QUOTAS } from '../../shared/kubernetes/addresses.ts';
import { hasStatus, type Kube } from '../../shared/kubernetes/client.ts';
import { readMetadata } from '../../shared/kubernetes/metadata.ts';
import type { LabelSelector } from '../../shared/kubernetes/selector.ts';
import { labelSelectorSchema } from '../../shared/kubernetes/selector-schema.ts';
import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { describeFault } from '../../shared/plumbing/describe-fault.ts';
import { saysOff } from '../../shared/quota/spec/quota.ts';
import { templateOf } from '../../shared/quota/spec/quota-template.ts';
import { withoutTokens } from '../../shared/quota/spec/webhook.ts';
import { some } from '../doctor/finding.ts';
import { printable } from '../status/layout.ts';

export type SwitchOptions = {
  quotas: string[];
  namespace?: string[];
  fleet?: string[];
  template?: string[];
  all?: boolean;
  overlapping?: boolean;
  dryRun?: boolean;
};

/** A quota that is off and has no `causes` was switched off by name or by hand. */
export type Position = { off: boolean; causes: readonly string[] };
export type SwitchedQuota = Position & {
  name: string;
  uid: string;
  selector: LabelSelector | undefined;
  warns: boolean;
  parent: string | undefined;
  fleet: string | undefined;
  template: string | undefined;
  /** The clusters of its fleet, this one included, as its status last showed them. */
  clusters: string[];
};

export const CAUSES_ANNOTATION = `${API_GROUP}/switched-off-for`;
export const FIELD_MANAGER = 'bursar-switch';
const CONCURRENT_WRITES = 16;

// A quota that Bursar cannot read must still be switched.
const text = z.string().optional();
const storedSchema = z.object({
  spec: z
    .object({ namespaceSelector: labelSelectorSchema.optional(), mode: text, parent: text, fleet: text })
    .catch({}),
  status: z.object({ clusters: z.array(z.object({ name: z.string() })) }).catch({ clusters: [] }),
});

/** `all`, `namespace/NAME`, `template/NAME`, or `quota/NAME` for a quota that is below a named one or overlaps it. */
export function causesIn({ all, namespace = [], template = [] }: SwitchOptions, named: readonly string[]): string[] {
  return [
    ...(all ? ['all'] : []),
    ...namespace.map((name) => `namespace/${name}`),
    ...template.map((name) => `template/${name}`),
    ...named.map((name) => `quota/${name}`),
  ];
}

/** `undefined` when the CRD is not installed. */
export async function readSwitchedQuotas(kube: Kube): Promise<SwitchedQuota[] | undefined> {
  const objects = await kube.list(pathOf(TENANT_QUOTAS)).catch((fault: unknown) => {
    if (!hasStatus(fault, 404)) throw fault;
    return undefined;
  });
  return objects?.map((object) => {
    const { name, uid, annotations } = readMetadata(object);
    const { spec, status } = storedSchema.parse(object);
    const { namespaceSelector: selector, mode, parent, fleet } = spec;
    const clusters = fleet === undefined ? [] : status.clusters.map((cluster) => cluster.name);
    return {
      name,
      uid,
      selector,
      warns: mode === 'Warn',
      parent,
      fleet,
      template: templateOf(object),
      clusters,
      ...positionOf(annotations ?? {}),
    };
  });
}

export function positionOf(annotations: Readonly<Record<string, string>>): Position {
  const off = saysOff(annotations);
  // The causes outlast a switch that someone took off by hand.
  return { off, causes: off ? (annotations[CAUSES_ANNOTATION]?.split(',').filter(Boolean) ?? []) : [] };
}

/** The quotas that the command names, by themselves or by their fleet. Throws if a name matches none. */
export function namedIn(quotas: readonly SwitchedQuota[], { quotas: names, fleet = [] }: SwitchOptions): string[] {
  const missing = names.filter((name) => !quotas.some((quota) => quota.name === name));
  if (missing.length > 0) throw new Error(`There is no TenantQuota ${some(missing)}. Nothing was changed.`);
  const empty = fleet.filter((name) => !quotas.some((quota) => quota.fleet === name));
  if (empty.length > 0)
    throw new Error(`No quota of this cluster is in the fleet ${some(empty)}. Nothing was changed.`);
  return quotas.flatMap(({ name, fleet: own = '' }) => (names.includes(name) || fleet.includes(own) ? name : []));
}

/** Runs every write, whichever of them fail. Gives a sentence for each distinct failure, and the items that failed. */
export async function writeAll<Item>(
  items: readonly Item[],
  verb: string,
  nameOf: (item: Item) => string,
  write: (item: Item) => Promise<unknown>,
): Promise<{ failed: Item[]; problems: string[] }> {
  const attempt = (item: Item): Promise<{ item: Item; cause: string; status?: number }[]> =>
    write(item).then(
      () => [],
      (fault) => (hasStatus(fault, 404) ? [] : [{ item, cause: describeFault(fault), status: fault?.status }]),
    );
  const failures = (await mapConcurrently(items, attempt, CONCURRENT_WRITES)).flat();
  const problems = [...Map.groupBy(failures, ({ status }) => status).values()].map((group) =>
    printable(withoutTokens(`Cannot ${verb} ${some(group.map(({ item }) => nameOf(item)))}: ${group[0]?.cause}`)),
  );
  return { failed: failures.map(({ item }) => item), problems };
}

export function writePosition(
  kube: Kube,
  { name, off, causes }: Position & { name: string },
  kind: Address = TENANT_QUOTAS,
): Promise<unknown> {
  const annotations = { [ENFORCEMENT_ANNOTATION]: off ? 'off' : null, [CAUSES_ANNOTATION]: causes.join() || null };
  return kube.call('PATCH', pathOf({ ...kind, name }), {
    body: { metadata: { annotations } },
    query: { fieldManager: FIELD_MANAGER },
    contentType: 'application/merge-patch+json',
  });
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function listed(quotas: readonly SwitchedQuota[]): string {
  return `${counted(quotas.length, 'quota')}${quotas.length > 0 ? `: ${some(quotas.map(({ name }) => name))}` : ''}`;
}
