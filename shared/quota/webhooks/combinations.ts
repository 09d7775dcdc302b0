// The API server calls every webhook entry that matches a request. So that it calls only one, each combination of
// quotas that share a namespace gets an entry which names them all, and each quota's own entries leave that region out.

import { canAllHold, intersection, type Region, regionOf, subtract } from '../../kubernetes/label-regions.ts';
import { NAMESPACE_NAME_LABEL } from '../../kubernetes/namespace-exclusion.ts';
import { type LabelSelector, type Labels, matchesSelector } from '../../kubernetes/selector.ts';
import { MAX_QUOTAS_PER_CALL } from '../spec/webhook.ts';

/** The API server matches a request against a thousand entries in about the time that it takes for one. */
const MAX_COMBINATIONS = 500;
/** One combination may have this many regions, and so may what is left to one quota. */
const MAX_REGIONS = 32;

export type Selecting = { name: string; selector: LabelSelector; ancestors: readonly string[] };

/** Two or more quotas, by name, and where one call reviews them together. */
export type Combination = { quotas: readonly string[]; regions: readonly Region[] };

/** The API server gives every namespace this label, and a quota with no namespaces selects those that lack it. */
const ANY_NAMESPACE: Region = [{ key: NAMESPACE_NAME_LABEL, operator: 'Exists' }];

export function canShareNamespace(one: LabelSelector, other: LabelSelector): boolean {
  return canAllHold([...ANY_NAMESPACE, ...regionOf(one), ...regionOf(other)]);
}

/** The regions that a quota's own entries must still cover. `undefined` when they are too many. */
export function ownRegions(
  selector: LabelSelector,
  joint: readonly Pick<Combination, 'regions'>[],
): Region[] | undefined {
  return subtract(
    regionOf(selector),
    joint.flatMap(({ regions }) => regions),
    MAX_REGIONS,
  );
}

/**
 * The sets of quotas that select one namespace, largest first. A quota and its parents count even before there is such
 * a namespace, because apart they would charge the parents twice.
 */
function wantedSets(quotas: readonly Selecting[], namespaces: readonly Labels[]): Selecting[][] {
  const families = quotas.map((child) =>
    quotas.filter(
      (each) =>
        each === child || (child.ancestors.includes(each.name) && canShareNamespace(each.selector, child.selector)),
    ),
  );
  const sharing = namespaces.map((labels) => quotas.filter(({ selector }) => matchesSelector(selector, labels)));
  const sets = [...families, ...sharing].filter(({ length }) => length > 1 && length <= MAX_QUOTAS_PER_CALL);
  return [...new Map(sets.map((set) => [set.map(({ name }) => name).join(), set]))]
    .slice(0, MAX_COMBINATIONS)
    .sort(([a, one], [b, other]) => other.length - one.length || (a < b ? -1 : 1))
    .map(([, set]) => set);
}

/** Each set gets what its quotas all select, less what an earlier set has taken of any of them. */
function divideAmong(sets: readonly Selecting[][]): Combination[] {
  const shared = sets.map((set) => intersection(set.map(({ selector }) => regionOf(selector))));
  return sets.flatMap((set, index) => {
    const taken = shared.filter((_, at) => at < index && sets[at]?.some((quota) => set.includes(quota)));
    const region = shared[index] ?? [];
    const regions = canAllHold(region) ? (subtract(region, taken, MAX_REGIONS) ?? []) : [];
    return regions.length === 0 ? [] : { quotas: set.map(({ name }) => name), regions };
  });
}

/**
 * The combinations for these quotas and the labels of the namespaces that exist. No two of them name one quota for the
 * same labels. A quota whose own entries would be too many is in none, and is reviewed apart, which is safe.
 */
export function planCombinations(quotas: readonly Selecting[], namespaces: readonly Labels[]): Combination[] {
  const inOrder = quotas.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const combinations = divideAmong(wantedSets(inOrder, namespaces));
  const fitting = inOrder.filter(({ name, selector }) =>
    ownRegions(
      selector,
      combinations.filter(({ quotas }) => quotas.includes(name)),
    ),
  );
  return fitting.length === quotas.length ? combinations : planCombinations(fitting, namespaces);
}
