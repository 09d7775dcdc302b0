import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../../shared/kubernetes/client.ts';
import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { describeFault } from '../../shared/plumbing/describe-fault.ts';
import { kubeGates, type PodName, type ReleaseResult } from '../../shared/quota/waiting/gates.ts';
import { some } from '../doctor/finding.ts';
import { printable } from '../status/layout.ts';
import { counted } from './quotas.ts';
import { listWithin, type Reach } from './reach.ts';

/** API servers go on calling a webhook, and so on giving pods the gate, for a moment after it is deleted. */
export const UNLOAD_MS = 1000;
const MAX_ROUNDS = 8;
const CONCURRENT_RELEASES = 16;

export function listGated(kube: Kube, freed: Reach): Promise<PodName[]> {
  return listWithin(freed, kubeGates(kube).list);
}

/** Takes Bursar's gate, and no other, off every pod in the freed namespaces. It ends on a list that finds none. */
export async function releaseAll(kube: Kube, freed: Reach): Promise<{ released: number; problems: string[] }> {
  const gates = kubeGates(kube);
  const release = (pod: PodName): Promise<ReleaseResult> =>
    gates.release(pod).catch((fault: unknown) => ({ kind: 'refused', message: describeFault(fault) }));
  let [released, cause] = [0, 'a webhook of Bursar still answers for them'];
  for (let round = 1; ; round++) {
    if (round > 1) await sleep(UNLOAD_MS);
    const pods = await listGated(kube, freed);
    if (pods.length === 0) return { released, problems: [] };
    if (round > MAX_ROUNDS) {
      const names = some(pods.map(({ namespace, name }) => `${namespace}/${name}`));
      return { released, problems: [printable(`Cannot release ${counted(pods.length, 'pod')} (${names}): ${cause}`)] };
    }
    for (const result of await mapConcurrently(pods, release, CONCURRENT_RELEASES)) {
      if (result.kind === 'released') released++;
      if (result.kind === 'refused') cause = result.message;
    }
  }
}
