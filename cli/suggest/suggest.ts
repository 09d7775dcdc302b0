import * as z from 'zod';
import { SYSTEM_NAMESPACES } from '../../shared/deployment/kubernetes-names.ts';
import { pathOf, TENANT_QUOTAS } from '../../shared/kubernetes/addresses.ts';
import { hasStatus, type Kube } from '../../shared/kubernetes/client.ts';
import { NAMESPACE_NAME_LABEL } from '../../shared/kubernetes/namespace-exclusion.ts';
import { labelOf } from '../../shared/kubernetes/selector.ts';
import { templateOf } from '../../shared/quota/spec/quota-template.ts';
import { type Namespace, readNamespaces } from '../cluster/list.ts';
import { readTemplates } from '../cluster/templates.ts';
import { some } from '../doctor/finding.ts';
import { warnQuotaYaml } from '../quota-yaml.ts';
import { type NamespaceFigures, readFigures } from './figures.ts';
import { quotaNames } from './quota-names.ts';
import { sizeQuota } from './size.ts';
import { draftTemplate, type Tenant } from './template.ts';

export type Suggestion = { yaml: string; notes: string[] };

const existingSchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({ mode: z.string(), fleet: z.string().optional(), parent: z.string().optional() }),
});
type Existing = ReadonlyMap<string, z.output<typeof existingSchema>['spec'] & { template: string | undefined }>;

/** The TenantQuotas, by name. Whoever may not list them is unlikely to be allowed to replace one. */
async function readExisting(kube: Kube): Promise<Existing> {
  const objects = await kube.list(pathOf(TENANT_QUOTAS)).catch((fault: unknown) => {
    if (!hasStatus(fault, 403, 404)) throw fault;
    return [];
  });
  return new Map(
    objects.map((object) => {
      const { metadata, spec } = existingSchema.parse(object);
      return [metadata.name, { ...spec, template: templateOf(object) }];
    }),
  );
}

/** A suggestion is in Warn mode, and is sized from its own namespaces in one cluster. */
function whyNotReplace(name: string, existing: Existing): string | undefined {
  const spec = existing.get(name);
  if (spec === undefined) return undefined;
  if (spec.template !== undefined) return `is made by the template ${spec.template}`;
  if (spec.mode === 'Enforce') return 'is enforced already';
  if (spec.fleet !== undefined) return `shares its limits with the other clusters of the fleet ${spec.fleet}`;
  const isInTree = spec.parent !== undefined || [...existing.values()].some(({ parent }) => parent === name);
  return isInTree ? 'is part of a tree' : undefined;
}

function noSuchLabel(label: string, namespaces: readonly Namespace[]): string {
  const keys = namespaces.flatMap(({ labels }) => Object.keys(labels)).filter((key) => key !== NAMESPACE_NAME_LABEL);
  const commonest = [...Map.groupBy(keys, (key) => key)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([key]) => key);
  return `no namespace has the label ${label}${keys.length > 0 ? `. The labels in use are ${some(commonest)}` : ''}`;
}

export type SuggestOptions = { label: string; parentLabel?: string; headroom: number };
type Setting = SuggestOptions & { existing: Existing; note(text: string): void };

const commentedOut = (yaml: string): string => yaml.replace(/^(?=.)/gm, '# ');

/** One TenantQuota, sized for these namespaces. */
function quotaDocument(name: string, spec: object, own: readonly NamespaceFigures[], setting: Setting): string {
  const { headroom, existing } = setting;
  const note = (text: string): void => setting.note(`${name}: ${text}`);
  const yaml = warnQuotaYaml(name, { ...spec, hard: sizeQuota(own, headroom, note) });
  const heading = `---\n# For ${some(own.map((each) => each.name))}, with ${headroom}% headroom\n`;
  const why = whyNotReplace(name, existing);
  if (why === undefined) {
    if (existing.has(name)) note('a TenantQuota of this name exists, and applying this one replaces its spec');
    return heading + yaml;
  }
  note(`a TenantQuota of this name ${why}, so this one is commented out`);
  return heading + commentedOut(yaml);
}

function tenantDocument(name: string, { value, figures }: Tenant, setting: Setting, parent?: string): string {
  const spec = { namespaceSelector: { matchLabels: { [setting.label]: value } }, ...(parent && { parent }) };
  return quotaDocument(name, spec, figures, setting);
}

/** The parents, then the template, and then the quotas of the tenants that it has to leave out. */
async function templateDocuments(
  kube: Kube,
  tenants: readonly Tenant[],
  names: ReadonlyMap<string, string>,
  setting: Setting & { parentLabel: string },
): Promise<string[]> {
  const { existing, note, headroom } = setting;
  const { name, yaml, namePrefix, apart, parentOf } = draftTemplate(tenants, setting);
  const parents = [...Map.groupBy(tenants, ({ value }) => parentOf.get(value))].flatMap(([parent, own]) =>
    parent === undefined
      ? []
      : quotaDocument(
          parent,
          {},
          own.flatMap(({ figures }) => figures),
          setting,
        ),
  );
  const isWritten = (quota: string): boolean => existing.has(quota) && existing.get(quota)?.template === undefined;
  const written = tenants.map(({ value }) => namePrefix + value).filter(isWritten);
  if (written.length > 0) note(`the template leaves these TenantQuotas alone until you delete them: ${some(written)}`);
  const exists = (await readTemplates(kube)).some((each) => each.name === name);
  if (exists) note(`the TenantQuotaTemplate ${name} exists already, so this one is commented out`);
  const heading = `---\n# The middle size among the tenants, with ${headroom}% headroom, and an override for each that needs more\n`;
  const others = apart.map((tenant) => {
    note(
      `${JSON.stringify(tenant.value)} cannot be the name of a quota, so it is left out of the template, and gets its own`,
    );
    return tenantDocument(namePrefix + names.get(tenant.value), tenant, setting, parentOf.get(tenant.value));
  });
  return [...parents.sort(), heading + (exists ? commentedOut(yaml) : yaml), ...others];
}

export async function suggest(kube: Kube, options: SuggestOptions): Promise<Suggestion> {
  const { label, parentLabel } = options;
  const namespaces = (await readNamespaces(kube)).filter(({ name }) => !SYSTEM_NAMESPACES.includes(name));
  const byValue = Map.groupBy(namespaces, ({ labels }) => labelOf(labels, label));
  const labelled = namespaces.filter(({ labels }) => labelOf(labels, label) !== undefined);
  if (labelled.length === 0) return { yaml: '', notes: [noSuchLabel(label, namespaces)] };
  if (parentLabel !== undefined && namespaces.every(({ labels }) => labelOf(labels, parentLabel) === undefined))
    return { yaml: '', notes: [noSuchLabel(parentLabel, namespaces)] };
  const [figures, existing] = await Promise.all([
    readFigures(
      kube,
      labelled.map(({ name }) => name),
      Date.now(),
    ),
    readExisting(kube),
  ]);
  const figuresOf = new Map(figures.map((each) => [each.name, each]));
  const names = quotaNames([...byValue.keys()].filter((value) => value !== undefined).sort());
  const tenants = [...names.keys()].map((value): Tenant => {
    const own = byValue.get(value) ?? [];
    return { value, namespaces: own, figures: own.flatMap(({ name }) => figuresOf.get(name) ?? []) };
  });

  const notes: string[] = [];
  const setting = { ...options, existing, note: (text: string): void => void notes.push(text) };
  const documents =
    parentLabel === undefined
      ? tenants.map((tenant) => tenantDocument(names.get(tenant.value) ?? '', tenant, setting))
      : await templateDocuments(kube, tenants, names, { ...setting, parentLabel });
  const rest = (byValue.get(undefined) ?? []).map(({ name }) => name);
  if (rest.length > 0) notes.push(`these namespaces have no label ${label}, and get no quota: ${some(rest)}`);
  return { yaml: documents.join(''), notes };
}
