// One TenantQuotaTemplate for all the tenants, with a TenantQuota for each of their parents.

import { parseQuantity } from '../../shared/kubernetes/quantity.ts';
import { isObjectName, labelOf } from '../../shared/kubernetes/selector.ts';
import { MAX_OVERRIDES, TEMPLATE_KIND } from '../../shared/quota/spec/quota-template.ts';
import { MAX_KEYS } from '../../shared/quota/spec/tenant-quota.ts';
import type { Namespace } from '../cluster/list.ts';
import { some } from '../doctor/finding.ts';
import { manifestYaml } from '../quota-yaml.ts';
import type { NamespaceFigures } from './figures.ts';
import { plainName, quotaNames } from './quota-names.ts';
import { canLimit, sizeQuota } from './size.ts';

export type Tenant = { value: string; namespaces: Namespace[]; figures: NamespaceFigures[] };
type Hard = Record<string, string>;
type Options = { label: string; parentLabel: string; headroom: number; note(text: string): void };

export type TemplateDraft = {
  name: string;
  yaml: string;

  namePrefix: string;
  /** The tenants whose value is no valid name, which the template leaves out. */
  apart: Tenant[];
  /** By tenant's value, the name of its parent. */
  parentOf: Map<string, string>;
};

const nanosOf = (quantity: string): bigint => parseQuantity(quantity).nanos;
const isExtended = (key: string): boolean => /^requests[.].*[/]/.test(key);

/**
 * The middle size for each key that every tenant can be limited on, because an override cannot take a key away. Of a
 * scarce resource such as GPUs, a new tenant gets none unless most tenants use some.
 */
function usualLimits(sizes: readonly Hard[], tenants: readonly Tenant[]): Hard {
  const keys = [...new Set(sizes.flatMap(Object.keys))].slice(0, MAX_KEYS);
  const entries = keys
    .filter((key) => tenants.every(({ figures }) => canLimit(key, figures)))
    .map((key) => {
      const amounts = sizes.flatMap((hard) => hard[key] ?? (isExtended(key) ? '0' : []));
      const inOrder = amounts.sort((a, b) => Number(nanosOf(a) - nanosOf(b)));
      return [key, inOrder[Math.floor((inOrder.length - 1) / 2)]];
    });
  return Object.fromEntries(entries);
}

/** The value of the parent's label that most of a tenant's namespaces have. */
function parentValueOf({ value, namespaces }: Tenant, { parentLabel, note }: Options): string | undefined {
  const votes = [...Map.groupBy(namespaces, ({ labels }) => labelOf(labels, parentLabel))];
  const [chosen] = votes.filter(([vote]) => vote !== undefined).sort(([, a], [, b]) => b.length - a.length)[0] ?? [];
  if (chosen === undefined) note(`${value}: its namespaces have no label ${parentLabel}, so it gets no parent`);
  else if (votes.length > 1) {
    const others = votes.flatMap(([vote, own]) => (vote === chosen ? [] : own.map(({ name }) => name)));
    note(`${value}: its parent is set to ${chosen}, although the label ${parentLabel} differs in ${some(others)}`);
  }
  return chosen;
}

export function draftTemplate(tenants: readonly Tenant[], options: Options): TemplateDraft {
  const { label, parentLabel, headroom, note } = options;
  const stated = new Map(tenants.map((tenant) => [tenant.value, parentValueOf(tenant, options)]));
  const parentNames = quotaNames([...new Set(stated.values())].filter((value) => value !== undefined));
  const parentOf = new Map(
    [...stated].flatMap(([value, parent]) => (parent === undefined ? [] : [[value, parentNames.get(parent) ?? '']])),
  );
  const name = plainName(label.slice(label.indexOf('/') + 1)).replaceAll('.', '-');
  const clashes = tenants.filter(({ value }) => [...parentNames.values()].includes(plainName(value)));
  const namePrefix = clashes.length > 0 ? `${name}-` : '';
  if (namePrefix)
    note(
      `a parent is named like ${some(clashes.map(({ value }) => value))}, so the tenants' quotas start with ${namePrefix}`,
    );

  const apart = tenants.filter(({ value }) => !isObjectName(value));
  const own = tenants.filter((tenant) => !apart.includes(tenant));
  const sizes = own.map(({ value, figures }) => sizeQuota(figures, headroom, (text) => note(`${value}: ${text}`)));
  const usual = { pods: '1', ...usualLimits(sizes, own) } as Hard;
  const overrides = own.flatMap(({ value, namespaces }, index) => {
    const larger = Object.entries(sizes[index] ?? {}).filter(
      ([key, amount]) => usual[key] === undefined || nanosOf(amount) > nanosOf(usual[key]),
    );
    const parent = parentOf.get(value);
    const isByLabel = namespaces.every(({ labels }) => labelOf(labels, parentLabel) === parent);
    const override = { ...(larger.length > 0 && { hard: Object.fromEntries(larger) }), ...(!isByLabel && { parent }) };
    return Object.keys(override).length > 0 ? [[value, override] as const] : [];
  });
  if (overrides.length > MAX_OVERRIDES)
    throw new Error(
      `${overrides.length} tenants need an override, and a template has at most ${MAX_OVERRIDES}. Leave out --parent-label.`,
    );

  const leftOut = { key: label, operator: 'NotIn', values: apart.map(({ value }) => value) };
  const yaml = manifestYaml(TEMPLATE_KIND, name, {
    label,
    ...(apart.length > 0 && { namespaceSelector: { matchExpressions: [leftOut] } }),
    ...(namePrefix && { namePrefix }),
    parentLabel,
    template: { hard: usual, mode: 'Warn' },
    ...(overrides.length > 0 && { overrides: Object.fromEntries(overrides) }),
  });
  return { name, yaml, namePrefix, apart, parentOf };
}
