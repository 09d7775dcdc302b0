import { groupNameOf, groupOf, type Limit, type LimitsSpec, usageKeyOf } from '../spec/limits.ts';
import { formatAmount, labelOf } from './labels.ts';

export type FleetMember = { name: string; mode: LimitsSpec['mode']; limits: readonly Limit[] };
export type Conflict = { reason: 'ModesDiffer' | 'ScopesDiffer' | 'LimitsDiffer'; message: string };

/** Undefined when every member gives the same answer. */
function disagreement(members: readonly FleetMember[], answer: (member: FleetMember) => string): string | undefined {
  const answers = members.map(answer);
  if (new Set(answers).size <= 1) return undefined;
  return members.map(({ name }, index) => `${answers[index]} in ${name}`).join(', ');
}

function scopeConflicts(members: readonly FleetMember[]): Conflict[] {
  const groups = new Set(members.flatMap(({ limits }) => limits.flatMap((limit) => groupNameOf(limit) || [])));
  return [...groups].flatMap((group) => {
    const stating = members.filter(({ limits }) => limits.some((limit) => groupNameOf(limit) === group));
    const scopes = stating.map(({ limits }) =>
      groupOf({ ...(limits.find((limit) => groupNameOf(limit) === group) as Limit), enforced: true }),
    );
    if (new Set(scopes).size <= 1) return [];
    const names = stating.map(({ name }) => name).join(', ');
    return {
      reason: 'ScopesDiffer',
      message: `the scopes of "${group}" differ between ${names}, so each version is in force`,
    };
  });
}

function limitConflicts(members: readonly FleetMember[]): Conflict[] {
  const nameOf = (limit: Limit): string => JSON.stringify([limit.kind, groupNameOf(limit), usageKeyOf(limit)]);
  const all = new Map(members.flatMap(({ limits }) => limits.map((limit) => [nameOf(limit), limit] as const)));
  return [...all].flatMap(([name, example]) => {
    const lowest = ({ limits }: FleetMember): Limit | undefined =>
      limits.filter((limit) => nameOf(limit) === name).sort((a, b) => (a.hard.nanos < b.hard.nanos ? -1 : 1))[0];
    // Amounts are compared, so that 1Gi and 1024Mi agree.
    if (new Set(members.map((member) => lowest(member)?.hard.nanos)).size <= 1) return [];
    const values = disagreement(members, (member) => {
      const limit = lowest(member);
      return limit === undefined ? 'unlimited' : formatAmount(limit, limit.hard);
    });
    return { reason: 'LimitsDiffer', message: `${labelOf(example)} is ${values}` };
  });
}

/** Where the quotas of a fleet disagree, the most serious first. */
export function fleetConflicts(members: readonly FleetMember[]): Conflict[] {
  const modes = disagreement(members, ({ mode }) => mode);
  return [
    ...(modes === undefined ? [] : [{ reason: 'ModesDiffer', message: `the mode is ${modes}` } as const]),
    ...scopeConflicts(members),
    ...limitConflicts(members),
  ];
}
