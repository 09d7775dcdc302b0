// A controller whose pods were refused backs off for up to 17 minutes, and nothing tells it that the webhook is gone.

import { SYSTEM_NAMESPACES } from '../../shared/deployment/kubernetes-names.ts';
import { pathOf } from '../../shared/kubernetes/addresses.ts';
import type { Kube, Page } from '../../shared/kubernetes/client.ts';
import { readMetadata } from '../../shared/kubernetes/metadata.ts';
import { WAKEABLE_KINDS, type WorkloadKind } from '../../shared/kubernetes/workload-kinds.ts';
import { describeFault } from '../../shared/plumbing/describe-fault.ts';
import { kubeWorkloads, type Workload } from '../../shared/quota/waking/workloads.ts';
import { printable } from '../status/layout.ts';
import { writeAll } from './quotas.ts';
import { listWithin, type Reach } from './reach.ts';

type Options = { reach: Reach; dryRun: boolean | undefined };
type Outcome = { woken: number; problems: string[] };

async function wakeKind(kube: Kube, kind: WorkloadKind, { reach, dryRun }: Options): Promise<Outcome> {
  const lacking = (page: Page): Workload[] =>
    page.items.flatMap((object) => {
      const { namespace, name, uid, deletionTimestamp } = readMetadata(object);
      if (deletionTimestamp !== undefined || SYSTEM_NAMESPACES.includes(namespace)) return [];
      return (kind.missingPods?.(object) ?? 0) > 0 ? { kind: kind.kind, namespace, name, uid } : [];
    });
  const items = await listWithin(
    reach,
    async (namespace) => (await kube.snapshot(pathOf({ ...kind, namespace }), lacking)).items,
  );
  const { failed, problems } = await writeAll(
    dryRun ? [] : items,
    `wake the ${kind.kind}`,
    ({ namespace, name }) => `${namespace}/${name}`,
    (workload) => kubeWorkloads(kube).wake(workload, Date.now()),
  );
  return { woken: items.length - failed.length, problems };
}

/** Makes the controller of each workload that lacks pods, in these namespaces, try again now. */
export async function wakeAll(kube: Kube, options: Options): Promise<Outcome> {
  const outcomes = await Promise.all(
    [...WAKEABLE_KINDS.values()].map((kind) =>
      wakeKind(kube, kind, options).catch((fault: unknown) => ({
        woken: 0,
        problems: [printable(`Cannot list ${kind.resource}, so none was woken: ${describeFault(fault)}`)],
      })),
    ),
  );
  return {
    woken: outcomes.reduce((sum, { woken }) => sum + woken, 0),
    problems: outcomes.flatMap(({ problems }) => problems),
  };
}
