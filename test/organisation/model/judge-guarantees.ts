// `Guaranteed=True` means that the team can have that room now, whatever the levels above it hold.

import type { Cluster } from './cluster.ts';
import type { Finding, Judgement } from './finding.ts';
import { isTrue, numberOf } from './pods.ts';
import type { Answer, Claim } from './recording.ts';
import { usageOf } from './room.ts';

/** For each guarantee that shows true, the part that its team does not use and that its own limit allows. */
export function unusedGuarantees(cluster: Cluster): Claim[] {
  const open = [...cluster.namespaces.values()].filter(({ metadata }) => !metadata.deletionTimestamp);
  return [...cluster.quotas.values()].flatMap((quota) => {
    const { metadata, spec, status } = quota;
    const namespace = open.map((each) => each.metadata.name).find((name) => cluster.selecting(name).includes(quota));
    if (namespace === undefined || !isTrue(status?.conditions, 'Guaranteed')) return [];
    return Object.entries(spec.guaranteed ?? {}).flatMap(([key, guaranteed]) => {
      const most = Math.min(numberOf(guaranteed), numberOf(spec.hard[key] ?? guaranteed));
      const amount = most - usageOf(cluster, quota, key, cluster.charged());
      return amount > 0 ? { quota: metadata.name, namespace, key, amount } : [];
    });
  });
}

export function judgeGuarantees(cluster: Cluster, answers: readonly Answer[]): Judgement {
  const findings = answers.flatMap(({ quota, key, amount, message }): Finding[] => {
    // A pod that is refused for a budget, or for another key, says nothing of this guarantee.
    const [, refuser, requested] = /exceeded quota: ([\w.-]+), requested: (\S+)/.exec(message) ?? [];
    if (!requested?.includes(`${key}=`)) return [];
    const isNear = refuser === quota || refuser === cluster.quotas.get(quota)?.spec.parent;
    const evidence = `${quota} asked for the ${amount} ${key} left of its guarantee, and got: ${message}`;
    return [{ kind: isNear ? 'guarantee-refused' : 'guarantee-lost-above-parent', evidence }];
  });
  return { findings, cases: answers.filter(({ status }) => status === 201 || status === 403).length };
}
