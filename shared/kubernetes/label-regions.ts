// A region is all the label sets that meet some requirements, which is what one selector can say. Taking one region out
// of another leaves a shape that needs several.

import { type LabelSelector, matchesSelector, type SelectorRequirement } from './selector.ts';

export type Region = readonly SelectorRequirement[];

/** No label has this value, so it stands for every value that no requirement names. */
const OTHER = '*';

/** A label's value, or `undefined` for a label that is absent. */
type Value = string | undefined;

export function regionOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Region {
  const labels = Object.entries(matchLabels).map(
    ([key, value]): SelectorRequirement => ({ key, operator: 'In', values: [value] }),
  );
  return [...labels, ...matchExpressions];
}

/** One value for each way in which these requirements can judge a key. */
function valuesOf(key: string, requirements: Region): Value[] {
  const named = requirements.flatMap((each) => (each.key === key ? (each.values ?? []) : []));
  return [undefined, OTHER, ...[...new Set(named)].sort()];
}

function accepts(region: Region, key: string, value: Value): boolean {
  const matchExpressions = region.filter((each) => each.key === key);
  return matchesSelector({ matchExpressions }, value === undefined ? {} : { [key]: value });
}

/** Whether any set of labels meets all these requirements. */
export function canAllHold(region: Region): boolean {
  return region.every(({ key }) => valuesOf(key, region).some((value) => accepts(region, key, value)));
}

function textOf({ key, operator, values }: SelectorRequirement): string {
  return `${key} ${operator} ${JSON.stringify(values)}`;
}

export function intersection(regions: readonly Region[]): Region {
  return [...new Map(regions.flat().map((each) => [textOf(each), each])).values()];
}

/** The regions that together take in exactly the `chosen` among `all` the values of a key. */
function regionsFor(key: string, chosen: readonly Value[], all: readonly Value[]): Region[] {
  const named = all.filter((value): value is string => value !== undefined && value !== OTHER);
  const [inside, outside] = [
    named.filter((value) => chosen.includes(value)),
    named.filter((value) => !chosen.includes(value)),
  ];
  if (chosen.includes(OTHER)) {
    const present: Region = chosen.includes(undefined) ? [] : [{ key, operator: 'Exists' }];
    return [outside.length === 0 ? present : [...present, { key, operator: 'NotIn', values: outside }]];
  }
  const absent: Region[] = chosen.includes(undefined) ? [[{ key, operator: 'DoesNotExist' }]] : [];
  return inside.length === 0 ? absent : [[{ key, operator: 'In', values: inside }], ...absent];
}

function commonestKey(regions: readonly Region[]): string {
  const counts = new Map<string, number>();
  for (const { key } of regions.flat()) counts.set(key, (counts.get(key) ?? 0) + 1);
  return [...counts].sort(([a, one], [b, other]) => other - one || (a < b ? -1 : 1))[0]?.[0] ?? '';
}

/** Some selectors make the work grow exponentially, although few regions come of it. */
const STEPS_PER_REGION = 100;

/**
 * Regions that do not overlap, and that together take in all of `base` that is in none of the `holes`. Gives `undefined`
 * if that takes more than `most` of them.
 */
export function subtract(base: Region, holes: readonly Region[], most: number): Region[] | undefined {
  let steps = most * STEPS_PER_REGION;

  // It divides by one key, and joins the values for which the same is left under the other keys.
  function divide(region: Region, cuts: readonly Region[]): Region[] | undefined {
    if (cuts.length === 0) return [region];
    if (cuts.some((cut) => cut.length === 0)) return [];
    if (--steps < 0) return undefined;
    const key = commonestKey(cuts);
    const withoutKey = (each: Region): Region => each.filter((requirement) => requirement.key !== key);
    const values = valuesOf(key, [...region, ...cuts.flat()]);
    const groups = new Map<string, { left: Region[]; chosen: Value[] }>();
    for (const value of values.filter((each) => accepts(region, key, each))) {
      const left = divide(withoutKey(region), cuts.filter((cut) => accepts(cut, key, value)).map(withoutKey));
      if (left === undefined) return undefined;
      const text = JSON.stringify(left);
      groups.set(text, { left, chosen: [...(groups.get(text)?.chosen ?? []), value] });
    }
    const regions = [...groups.values()].flatMap(({ left, chosen }) =>
      regionsFor(key, chosen, values).flatMap((onKey) => left.map((rest) => [...onKey, ...rest])),
    );
    return regions.length > most ? undefined : regions;
  }

  const implied = new Set(base.map(textOf));
  const cuts = holes.filter((hole) => canAllHold([...base, ...hole]));
  return divide(
    base,
    cuts.map((cut) => cut.filter((each) => !implied.has(textOf(each)))),
  );
}
