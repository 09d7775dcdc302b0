import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import pMap from 'p-map';
import { pathOf } from '../../shared/kubernetes/addresses.ts';
import { hasStatus, type Kube } from '../../shared/kubernetes/client.ts';
import { describeFault } from '../../shared/plumbing/describe-fault.ts';
import type { Log } from '../processes/log.ts';
import { startInformer } from './informer.ts';
import { adopt, advance, type Life } from './pod-life.ts';
import { statusOf } from './pod-status.ts';

/** Set a field to false to hold that duty back, and to true to let it happen. */
export type Duties = { resizes: boolean; deletions: boolean };
export type Kubelet = Duties & {
  /** Has the next pass evict this pod, as a node that is short of disk does. */
  evict(uid: string): void;
  stop(): Promise<void>;
};

/** The pods that a kubelet runs. Where there is no scheduler, it takes whole namespaces and binds their pods itself. */
export type Scope = { namespaces: readonly string[] } | { hasNode(name: string): boolean };

const NODE_WITHOUT_SCHEDULER = 'sandbox-node';
const PASS_MS = 100;
const WRITES_AT_ONCE = 16;

export function isFinished({ status }: V1Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

/** Stands in for the kubelets of all nodes. It runs no image, and only reports what the containers would do. */
export function startKubelet(kube: Kube, log: Log, scope: Scope, duties: Partial<Duties> = {}): Kubelet {
  const stopping = new AbortController();
  const informers = ('namespaces' in scope ? scope.namespaces : [undefined]).map((namespace) =>
    startInformer<V1Pod>(kube, pathOf({ apiVersion: 'v1', plural: 'pods', namespace }), stopping.signal),
  );
  const known = new Map<string, { life: Life; reported?: Life }>();
  const evictions = new Set<string>();
  const kubelet: Kubelet = {
    resizes: true,
    deletions: true,
    ...duties,
    evict: (uid) => void evictions.add(uid),
    async stop() {
      stopping.abort();
      await Promise.all([loop, ...informers.map(({ stopped }) => stopped)]);
    },
  };

  /** Takes a pod one step on. Like a real kubelet, it ends a deletion only after it has stored a final phase. */
  async function tend(pod: V1Pod): Promise<void> {
    const { name, namespace, uid = '', deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata ?? {};
    const nodeName = pod.spec?.nodeName;
    if (stopping.signal.aborted || (deletionTimestamp !== undefined && !kubelet.deletions)) return;
    if ('hasNode' in scope && (nodeName === undefined || !scope.hasNode(nodeName))) return;
    const path = pathOf({ apiVersion: 'v1', plural: 'pods', namespace, name });

    if (isFinished(pod)) {
      if (!deletionGracePeriodSeconds) return;
      await kube.call('DELETE', path, { body: { gracePeriodSeconds: 0, preconditions: { uid } } });
    } else if (nodeName === undefined) {
      if (deletionTimestamp !== undefined || pod.spec?.schedulingGates?.length) return;
      const body = { metadata: { name, uid }, target: { name: NODE_WITHOUT_SCHEDULER } };
      await kube.call('POST', `${path}/binding`, { body });
    } else {
      const now = Date.now();
      const entry = known.get(uid) ?? { life: adopt(pod, now) };
      known.set(uid, entry);
      entry.life = advance(pod, entry.life, { now, resizes: kubelet.resizes, evict: evictions.has(uid) });
      if (entry.life === entry.reported) return;
      await kube.call('PUT', `${path}/status`, { body: { ...pod, status: statusOf(pod, entry.life, now) } });
      entry.reported = entry.life;
    }
  }

  async function pass(): Promise<void> {
    const pods = informers.flatMap(({ items }) => [...items.values()]);
    // The next pass tries every failed write again. Only a pod that has changed or gone since the watch saw it is normal.
    const note = ({ metadata }: V1Pod, fault: unknown): void => {
      if (!hasStatus(fault, 404, 409)) log.write(`${metadata?.namespace}/${metadata?.name}: ${describeFault(fault)}`);
    };
    await pMap(pods, (pod) => tend(pod).catch((fault) => note(pod, fault)), { concurrency: WRITES_AT_ONCE });
    for (const uid of known.keys()) {
      if (informers.some(({ items }) => items.has(uid))) continue;
      known.delete(uid);
      evictions.delete(uid);
    }
  }

  async function run(): Promise<void> {
    while (!stopping.signal.aborted) {
      await pass();
      await sleep(PASS_MS);
    }
  }

  const loop = run();
  return kubelet;
}
