// A quota's records name only its own node classes. Those of its parents are in the parents' records, which have the
// same pods. The two are matched by the day in UTC, the node's labels and the namespace.

import { sumEntries } from '../../shared/quota/meter/entries.ts';
import type { DayEntry } from '../../shared/quota/meter/records.ts';

export type Part = Pick<DayEntry, 'classes' | 'amounts'>;

/** How some pods' amounts were divided among a quota's classes on one day, by node, or by node and namespace. */
export type ClassShares = Map<string, readonly Part[]>;

const NO_AMOUNTS: Part['amounts'] = new Map();

function partsOf(entries: readonly DayEntry[]): Part[] {
  const classes = entries[0]?.classes ?? [];
  const names = classes.join();
  if (entries.every((entry) => entry.classes.join() === names)) return [{ classes, amounts: NO_AMOUNTS }];
  return sumEntries(entries.map((entry) => ({ classes: entry.classes, amounts: entry.amounts })));
}

/** Nearly always all the pods of a node are in the same classes, so namespaces are kept only where they are not. */
export function classSharesOf(entries: readonly DayEntry[]): ClassShares | undefined {
  if (entries.every(({ classes }) => classes.length === 0)) return undefined;
  const shares: ClassShares = new Map();
  for (const [node, onNode] of Map.groupBy(entries, (entry) => entry.node ?? '')) {
    const parts = partsOf(onNode);
    shares.set(node, parts);
    if (parts.length === 1) continue;
    for (const [namespace, own] of Map.groupBy(onNode, (entry) => entry.namespace))
      shares.set(`${node} ${namespace}`, partsOf(own));
  }
  return shares;
}

/** Divides each amount in the proportions that `shares` have of it. The parts add up to it exactly. */
function divide(amounts: Part['amounts'], shares: readonly Part[]): Part['amounts'][] {
  const parts = shares.map(() => new Map<string, bigint>());
  for (const [key, amount] of amounts) {
    const by = [key, 'pods'].find((each) => shares.some((share) => share.amounts.get(each)));
    const weights = shares.map((share) => (by === undefined ? 1n : (share.amounts.get(by) ?? 0n)));
    let [left, weightLeft] = [amount, weights.reduce((sum, weight) => sum + weight)];
    for (const [index, weight] of weights.entries()) {
      if (weight === 0n) continue;
      const portion = (left * weight) / weightLeft;
      parts[index]?.set(key, portion);
      [left, weightLeft] = [left - portion, weightLeft - weight];
    }
  }
  return parts;
}

/** Both lists are sorted. */
function union(some: readonly string[], others: readonly string[]): readonly string[] {
  if (some.length === 0 || others.length === 0) return some.length === 0 ? others : some;
  return [...new Set([...some, ...others])].sort();
}

/** A part of an entry with another quota's classes too. It becomes several if those changed during the day. */
export function withClassesOf(other: ClassShares, { node = '', namespace }: DayEntry, part: Part): Part[] {
  // A record that grew too large has entries without a node.
  const onNode = other.has(node) ? node : '';
  const ofAll = other.get(onNode);
  if (ofAll === undefined) return [part];
  const shares = ofAll.length === 1 ? ofAll : (other.get(`${onNode} ${namespace}`) ?? ofAll);
  const amounts = shares.length === 1 ? [part.amounts] : divide(part.amounts, shares);
  return shares
    .map(({ classes }, index) => ({
      classes: union(part.classes, classes),
      amounts: amounts[index] as Part['amounts'],
    }))
    .filter((each) => each.amounts.size > 0);
}
