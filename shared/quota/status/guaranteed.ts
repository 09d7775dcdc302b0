// The condition `Guaranteed`. It is true only while the quota can have all that it is guaranteed, at every level.

import { formatQuantity, type Quantity, remainder } from '../../kubernetes/quantity.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { QuotaRecord } from '../ledger/quota-record.ts';
import { atRest, available, type Counter } from '../limits/available.ts';
import { branchOfPart, fullDivisionOf, partsBelow, partsOpenTo, sumOf } from '../limits/guarantee.ts';
import { labelOf } from '../limits/labels.ts';
import { type Branch, branchText } from '../spec/branch.ts';
import { type Guarantee, guaranteesOf, isKeptIn } from '../spec/guarantees.ts';
import { canonicalLimitName } from '../spec/limit-names.ts';
import { isScopeWithin, type Limit, MAX_LIMITS } from '../spec/limits.ts';
import type { Quota } from '../spec/quota.ts';
import { measure, type ScopedUsage } from '../usage/scoped-usage.ts';
import { absent, condition, type NewCondition } from './conditions.ts';
import type { Parent } from './tree.ts';

type Problem = [reason: string, message: string];

/** The parts of a limit as they would be if nothing were reserved, and the branch's own among them. */
function partsOf(counters: readonly Counter[], whole: Limit, branch: Branch): { parts: Counter[]; own?: Counter } {
  const parts = fullDivisionOf(counters, whole).map(atRest);
  return { parts, own: parts.find(({ limit }) => branchText(branchOfPart(limit)) === branchText(branch)) };
}

/** How much of a guarantee is unused, if this ledger has a limit with its very scope. A wider one cannot tell. */
export function unusedIn({ counters }: Ledger, guarantee: Guarantee): Quantity | undefined {
  const whole = counters.find(({ limit }) => isKeptIn(guarantee, limit) && isScopeWithin(limit.scope, guarantee.scope));
  if (whole === undefined) return undefined;
  const { parts, own } = partsOf(counters, whole.limit, guarantee.branch);
  return own ? sumOf([own, ...partsBelow(parts, own.limit)].map(available)) : guarantee.amount;
}

/** What is known of a guarantee's use: how much a ledger has `unused`, and the usage of its quota. */
export type GuaranteeUse = { unused: Quantity; usages: readonly ScopedUsage[] };

/** Where a limit is lent, the quota's own borrowers use none of its guarantee, though a narrower limit may count them. */
function unusedInPart(part: Limit, { scope, amount }: Guarantee, { unused, usages }: GuaranteeUse): Quantity {
  if (!part.withoutBorrowers) return unused;
  const byOwners = remainder(amount, measure({ ...part, scope }, usages));
  return byOwners.nanos > unused.nanos ? /* rule: own-borrowers-use-no-guarantee */ byOwners : unused;
}

/** Why a guarantee cannot be had in one limit of one parent. */
function problemIn(
  { name, ledger: { counters } }: Pick<Parent, 'name' | 'ledger'>,
  whole: Limit,
  guarantee: Guarantee,
  use: GuaranteeUse,
): Problem | undefined {
  const label = labelOf(whole);
  const { parts, own } = partsOf(counters, whole, guarantee.branch);
  if (own === undefined) {
    return [
      'TooManyGuarantees',
      `${name} cannot keep more than ${MAX_LIMITS} limits and guarantees together. Take some out.`,
    ];
  }
  const promised = sumOf(parts.flatMap(({ limit }) => (limit.kind === 'guarantee' ? limit.hard : [])));
  if (promised.nanos > whole.hard.nanos) {
    const amounts = `${formatQuantity(promised)} of its ${formatQuantity(whole.hard)} ${label}`;
    return [
      'GuaranteesExceedLimit',
      `The quotas below ${name} are guaranteed ${amounts}. Raise the limit, or lower a guarantee.`,
    ];
  }
  const unused = unusedInPart(own.limit, guarantee, use);
  const excess = sumOf(parts.map(({ limit, used }) => remainder(used, limit.hard)));
  if (unused.nanos > 0n && excess.nanos > 0n) {
    const inUse = `Others use ${formatQuantity(excess)} ${label} of the room that ${name} guarantees.`;
    return ['RoomInUse', `${inUse} Room that they free goes to the guarantees first.`];
  }
  const free = [...partsOpenTo(parts, guarantee.branch), ...partsBelow(parts, own.limit)].map(available);
  const lacking = remainder(unused, ...free);
  if (lacking.nanos === 0n) return undefined;
  const amounts = `${formatQuantity(lacking)} of the ${label} that ${name} keeps for it`;
  return [
    'UsedOutsideScope',
    `The quota uses ${amounts} outside ${guarantee.scope?.name}, and the rest is full. Guarantee it more ${label} too.`,
  ];
}

/** For each limit of a parent in which the guarantee is kept, why it cannot be had there, if it cannot. */
export function problemsIn(
  parent: Pick<Parent, 'name' | 'ledger'>,
  guarantee: Guarantee,
  use: GuaranteeUse,
): (Problem | undefined)[] {
  const wholes = parent.ledger.counters.map(({ limit }) => limit).filter((limit) => isKeptIn(guarantee, limit));
  return wholes.map((whole) => problemIn(parent, whole, guarantee, use));
}

function switchedOffIn({ name, hasFreed }: Parent): Problem | undefined {
  return hasFreed
    ? ['SiblingSwitchedOff', `Another quota below ${name} is switched off, and can take this room.`]
    : undefined;
}

/** For a quota with no guarantee it is absent. */
export function guaranteeCondition(
  { object, parent: nearest }: Quota,
  { lineage }: QuotaRecord,
  parents: readonly Parent[],
  usages: readonly ScopedUsage[],
): NewCondition {
  const { guaranteed = {} } = object.spec;
  if (Object.keys(guaranteed).length === 0) return absent('Guaranteed');
  if (parents[0]?.name !== nearest) {
    const message = `The quota is not charged to ${nearest}. Its Ready condition, or that of ${nearest}, says why.`;
    return condition('Guaranteed', false, 'NoParent', message);
  }
  const problems = Object.keys(guaranteed).flatMap((name): Problem[] => {
    const levels = parents.flatMap((parent) => {
      const limits = parent.ledger.counters.map(({ limit }) => limit);
      return guaranteesOf({ branch: parent.branch, guaranteed, scopes: lineage?.scopes }, limits)
        .filter((guarantee) => guarantee.name === canonicalLimitName(name))
        .map((guarantee) => ({ parent, guarantee }));
    });
    const [unused] = levels.flatMap(({ parent, guarantee }) => unusedIn(parent.ledger, guarantee) ?? []);
    if (unused !== undefined) {
      return levels.flatMap(({ parent, guarantee }) =>
        problemsIn(parent, guarantee, { unused, usages })
          .map((problem) => problem ?? switchedOffIn(parent))
          .filter((problem) => problem !== undefined),
      );
    }
    const message = `No parent enforces a limit on ${name}, so there is no room to keep. Add one to ${nearest}.`;
    return [['ParentHasNoLimit', message]];
  });
  const [first] = problems;
  if (first === undefined) return condition('Guaranteed', true, 'RoomKept', 'No other quota can take this room.');
  return condition('Guaranteed', false, first[0], [...new Set(problems.map(([, message]) => message))].join(' '));
}
