// A flavor's quotas become a node class, and the sum over the flavors becomes `hard`.

import { addQuantities, formatQuantity, type Quantity, ZERO } from '../../shared/kubernetes/quantity.ts';
import { isCountableKey } from '../../shared/quota/spec/keys.ts';
import { MAX_SCOPED, type ScopedLimits } from '../../shared/quota/spec/tenant-quota.ts';
import type { Draft } from './conversion.ts';
import { type Forest, lends, type Member, type Share } from './kueue-tree.ts';

type LeaveOut = (why: string) => void;

const MAX_CLASS_NAME_LENGTH = 63;

function keyOf({ resource }: Share): string {
  return resource === 'pods' ? resource : `requests.${resource}`;
}

function countableShares({ shares }: Member): Share[] {
  return [...shares.values()].filter((share) => isCountableKey(keyOf(share)));
}

function sums(shares: readonly Share[], amountOf: (share: Share) => Quantity): Record<string, string> {
  const entries = [...Map.groupBy(shares, keyOf)].map(
    ([key, parts]) => [key, parts.map(amountOf).reduce(addQuantities, ZERO)] as const,
  );
  return Object.fromEntries(entries.map(([key, amount]) => [key, formatQuantity(amount)]));
}

function classNameOf(flavor: string): string {
  return flavor.replaceAll('.', '-').slice(0, MAX_CLASS_NAME_LENGTH).replace(/-+$/, '');
}

function hasOtherFlavors(share: Share, { shares }: Member): boolean {
  return [...shares.values()].some(({ flavor, resource }) => resource === share.resource && flavor !== share.flavor);
}

function nodeClassesOf(member: Member, shares: readonly Share[], forest: Forest, leaveOut: LeaveOut): ScopedLimits[] {
  const classes: ScopedLimits[] = [];
  for (const [flavor, own] of Map.groupBy(shares, (share) => share.flavor)) {
    const matchLabels = forest.nodeLabels.get(flavor);
    const onlyInSum = (why: string): void =>
      leaveOut(`the flavor ${flavor} is limited only as part of the total, because ${why}`);
    if (matchLabels === undefined) onlyInSum('the input has no ResourceFlavor of that name that can be read');
    else if (Object.keys(matchLabels).length === 0) {
      if (own.some((share) => hasOtherFlavors(share, member))) onlyInSum('it has no nodeLabels');
    } else if (classes.length === MAX_SCOPED) onlyInSum(`a quota has at most ${MAX_SCOPED} node classes`);
    else
      classes.push({ name: classNameOf(flavor), nodeSelector: { matchLabels }, hard: sums(own, ({ most }) => most) });
  }
  return classes;
}

/**
 * What a member can always have is its guarantee: all of its nominal quota if it reclaims that, and otherwise what it
 * never lends. It is kept within each flavor that is a node class of the parent.
 */
function guaranteesOf(
  member: Member,
  shares: readonly Share[],
  forest: Forest,
  leaveOut: LeaveOut,
): Record<string, string> {
  const { parent } = member;
  if (parent === undefined) return {};
  const amountOf = (share: Share): Quantity => (lends(member) ? share.nominal : share.kept);
  const kept = shares.filter((share) => amountOf(share).nanos > 0n);
  const classes = nodeClassesOf(parent, countableShares(parent), forest, () => {}).map(({ name }) => name);
  const isInClass = (share: Share): boolean =>
    hasOtherFlavors(share, parent) && classes.includes(classNameOf(share.flavor));
  for (const { flavor, resource } of kept.filter((share) => hasOtherFlavors(share, parent) && !isInClass(share))) {
    leaveOut(`its ${resource} is guaranteed in the total, but not within the flavor ${flavor}`);
  }
  const inTotal = new Set(kept.filter((share) => !isInClass(share)).map(keyOf));
  const scoped = kept
    .filter(isInClass)
    .map((share) => [`${classNameOf(share.flavor)}/${keyOf(share)}`, formatQuantity(amountOf(share))]);
  const totals = sums(
    kept.filter((share) => inTotal.has(keyOf(share))),
    amountOf,
  );
  return { ...totals, ...Object.fromEntries(scoped) };
}

/** Kueue gives a queue no device that it does not list, however many its cohorts have. */
function unlistedDevices(shares: readonly Share[], root: Member): Share[] {
  const listed = new Set(shares.map(({ resource }) => resource));
  return [...root.shares.values()]
    .filter((share) => share.resource.includes('/') && !listed.has(share.resource) && isCountableKey(keyOf(share)))
    .map((share) => ({ ...share, most: ZERO }));
}

/** `undefined` when no limit is left. */
export function limitsOfMember(
  member: Member,
  root: Member,
  forest: Forest,
  leaveOut: LeaveOut,
): Draft['spec'] | undefined {
  const all = [...member.shares.values()];
  const shares = countableShares(member);
  for (const resource of new Set(all.filter((share) => !isCountableKey(keyOf(share))).map((share) => share.resource))) {
    leaveOut(`${resource} is not a resource that pods request`);
  }
  if (shares.length === 0) return undefined;
  const scoped = nodeClassesOf(member, shares, forest, leaveOut);
  const guaranteed = guaranteesOf(member, shares, forest, leaveOut);
  return {
    hard: sums([...shares, ...unlistedDevices(shares, root)], ({ most }) => most),
    ...(scoped.length > 0 && { scoped }),
    ...(Object.keys(guaranteed).length > 0 && { guaranteed, ...(lends(member) && { lend: true }) }),
  };
}
