import { once } from '../../shared/plumbing/once.ts';
import { type Branch, commonBranchOf, longestOf } from '../../shared/quota/spec/branch.ts';
import type { TenantQuota } from '../../shared/quota/spec/tenant-quota.ts';
import { ofAllAutoscalers } from './autoscaler-findings.ts';
import type { Finding, Report } from './finding.ts';
import type { Level } from './level.ts';
import { quotaFindings } from './quota-findings.ts';
import { type Cluster, lineageOf, scopeOf } from './read-cluster.ts';
import { branchIn, guaranteedBelow, limitsInForce, roomIn } from './room.ts';
import { templateFindings } from './template-findings.ts';
import { workloadFindings } from './workload-findings.ts';

const nameOf = ({ metadata }: TenantQuota): string => metadata.name;

/** Gives every quota that a namespace counts against, once each, from those that select it themselves. */
function levelsAmong(byName: ReadonlyMap<string, TenantQuota>): (selecting: readonly TenantQuota[]) => Level[] {
  const below = once(nameOf, (quota) => guaranteedBelow(quota, byName));
  function levelsOver(selecting: readonly TenantQuota[]): Level[] {
    const lineages = selecting.map((quota) => lineageOf(quota, byName));
    const branchesIn = (quota: TenantQuota): Branch[] => longestOf(lineages.map((lineage) => branchIn(quota, lineage)));
    const waits = selecting.some(({ spec }) => spec.whenFull === 'Wait');
    return [...new Set(lineages.flat())].map((quota) => ({
      quota: nameOf(quota),
      limits: limitsInForce(quota),
      // A namespace that two siblings select cannot count on the guarantee of either.
      room: roomIn(quota, byName, commonBranchOf(branchesIn(quota)), below(quota)),
      gates: quota.spec.whenFull === 'Wait' && selecting.includes(quota),
      waits,
    }));
  }
  return once((selecting) => selecting.map(nameOf).join(), levelsOver);
}

/**
 * What would break if every quota were enforced. With `given` names, only what those quotas and their parents would. A denial
 * that Warn mode recorded before `since` is only a warning.
 */
export function judge(cluster: Cluster, given: readonly string[], since: number): Report {
  const { names, templates } = scopeOf(cluster, given);
  const { quotas, makers, unreadable, edits, selectedBy, workloads, nodes, outage } = cluster;
  const byName = new Map(quotas.map((quota) => [nameOf(quota), quota]));
  const selecting = new Set([...selectedBy.values()].flat());
  const parents = new Set(quotas.map(({ spec }) => spec.parent));
  const ofQuotas = quotas.flatMap((quota) =>
    quotaFindings(quota, {
      // A template removes its own quota once that has selected nothing for a while.
      selects: selecting.has(quota) || makers.has(nameOf(quota)),
      isParent: parents.has(nameOf(quota)),
      editedAt: edits.get(nameOf(quota)) ?? 0,
      since,
      outage,
    }),
  );
  const ofUnreadable = [...unreadable].map(
    ([quota, why]): Finding => ({ result: 'fail', quota, reason: 'NotReady', message: `It cannot be read: ${why}` }),
  );

  const isNamed = (quota: string): boolean => names.length === 0 || names.includes(quota);
  const levelsOver = levelsAmong(byName);
  const cases = [...Map.groupBy(workloads, ({ namespace }) => namespace)].flatMap(([namespace, own]) => {
    const levels = levelsOver(selectedBy.get(namespace) ?? []);
    if (!levels.some(({ quota }) => isNamed(quota))) return [];
    return own.flatMap((workload) => levels.map((level) => ({ workload, level })));
  });
  const ofWorkloads = [...Map.groupBy(cases, ({ level }) => level.quota)].flatMap(([quota, own]) => {
    const each = own.flatMap(({ workload, level }) => workloadFindings(workload, level, nodes));
    if (each.some(({ reason }) => reason === 'NoRoomToScale')) return each;
    return [...each, ...ofAllAutoscalers(own, nodes).map((found) => ({ quota, ...found }))];
  });

  const checked = [...byName.keys(), ...unreadable.keys()].filter(isNamed).sort();
  const reported = new Set([...checked, ...checked.flatMap((name) => lineageOf(byName.get(name), byName).map(nameOf))]);
  const byQuota = Map.groupBy([...ofUnreadable, ...ofQuotas, ...ofWorkloads], ({ quota }) => quota);
  const findings = [
    ...templates.flatMap(templateFindings),
    ...[...reported].sort().flatMap((name) => byQuota.get(name) ?? []),
  ];
  return {
    ok: findings.every(({ result }) => result !== 'fail'),
    quotas: checked,
    findings,
    namespacesWithoutQuota: [...selectedBy].flatMap(([name, found]) => (found.length === 0 ? name : [])),
  };
}
