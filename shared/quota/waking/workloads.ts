import { FIELD_MANAGER, WOKEN_ANNOTATION } from '../../deployment/kubernetes-names.ts';
import { pathOf } from '../../kubernetes/addresses.ts';
import { hasStatus, type Kube } from '../../kubernetes/client.ts';
import { readMetadata } from '../../kubernetes/metadata.ts';
import { WAKEABLE_KINDS } from '../../kubernetes/workload-kinds.ts';
import type { Refusal } from './refusal.ts';

export type Workload = Pick<Refusal, 'namespace' | 'kind' | 'name' | 'uid'>;

/** The workloads of one cluster, reached through their status subresource alone. */
export type Workloads = {
  /** How many more pods the workload wants. `undefined` when it is gone, or is being deleted. */
  missingPods(workload: Workload): Promise<number | undefined>;
  /** Makes its controller try again now, whatever its back-off. */
  wake(workload: Workload, now: number): Promise<void>;
};

/** A tenant's own webhook can hold up a write to its workloads, and other tenants' events wait behind this one. */
const TIMEOUT_MS = 2000;

export function kubeWorkloads(kube: Kube): Workloads {
  function statusPath({ kind, namespace, name }: Workload): string | undefined {
    const address = WAKEABLE_KINDS.get(kind);
    return address && `${pathOf({ ...address, namespace, name })}/status`;
  }

  return {
    async missingPods(workload) {
      const path = statusPath(workload);
      const object = path && (await kube.get(path, { timeoutMs: TIMEOUT_MS }));
      if (object === undefined) return undefined;
      const { uid, deletionTimestamp } = readMetadata(object);
      if (uid !== workload.uid || deletionTimestamp !== undefined) return undefined;
      return Math.max(0, WAKEABLE_KINDS.get(workload.kind)?.missingPods?.(object) ?? 0);
    },

    async wake(workload, now) {
      const path = statusPath(workload);
      if (path === undefined) return;
      // The status subresource stores an annotation and leaves `generation` alone, so this starts no rollout.
      const body = { metadata: { annotations: { [WOKEN_ANNOTATION]: new Date(now).toISOString() } } };
      const contentType = 'application/merge-patch+json';
      await kube
        .call('PATCH', path, { body, contentType, query: { fieldManager: FIELD_MANAGER }, timeoutMs: TIMEOUT_MS })
        .catch((fault: unknown) => {
          if (!hasStatus(fault, 404)) throw fault;
        });
    },
  };
}
