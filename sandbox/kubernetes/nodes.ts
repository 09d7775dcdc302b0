import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { pathOf } from '../../shared/kubernetes/addresses.ts';
import { hasStatus, type Kube } from '../../shared/kubernetes/client.ts';
import type { Log } from '../processes/log.ts';
import { waitFor } from '../wait-for.ts';
import { startInformer } from './informer.ts';
import { isFinished, startKubelet } from './kubelet.ts';
import { madeUpNode, NODE_KINDS, type NodeSpec } from './made-up-nodes.ts';

export type NodeSummary = { name: string; labels: Record<string, string>; allocatable: Record<string, string> };

/** A cluster's made-up nodes. A node has a kubelet for as long as its Node exists, whoever creates or deletes it. */
export type Nodes = {
  /** By name, as a watch last saw them. What `add` and `lose` have done is always in it. */
  list(): NodeSummary[];
  add(spec: NodeSpec): Promise<NodeSummary>;
  /** Deletes the Node. Its pods stay as they are until the pod collector fails and deletes them, in 40 to 80 s. */
  lose(name: string): Promise<void>;
  /** Evicts a pod as under node pressure. Gives false if the pod is not on a node, or ends in some other way first. */
  evict(namespace: string, name: string): Promise<boolean>;
};

type RunningNodes = Nodes & { addBuiltIn(): Promise<void>; stop(): Promise<void> };

const NODES_PATH = pathOf({ apiVersion: 'v1', plural: 'nodes' });

function summaryOf({ metadata, status }: V1Node): NodeSummary {
  return { name: metadata?.name ?? '', labels: metadata?.labels ?? {}, allocatable: status?.allocatable ?? {} };
}

export function startNodes(kube: Kube, log: Log): RunningNodes {
  const stopping = new AbortController();
  const informer = startInformer<V1Node>(kube, NODES_PATH, stopping.signal);
  const hasNode = (name = ''): boolean => [...informer.items.values()].some(({ metadata }) => metadata?.name === name);
  const kubelet = startKubelet(kube, log, { hasNode });

  async function add(spec: NodeSpec): Promise<NodeSummary> {
    const node = (await kube.call('POST', NODES_PATH, { body: madeUpNode(spec) })) as V1Node;
    await waitFor(`the node ${spec.name}`, () => informer.items.has(node.metadata?.uid ?? ''));
    return summaryOf(node);
  }

  return {
    list: () => [...informer.items.values()].map(summaryOf).sort((left, right) => left.name.localeCompare(right.name)),
    add,
    async lose(name) {
      const path = pathOf({ apiVersion: 'v1', plural: 'nodes', name });
      const { metadata } = (await kube.call('GET', path)) as V1Node;
      await kube.remove(path, metadata?.uid);
      await waitFor(`the node ${name} to go`, () => !informer.items.has(metadata?.uid ?? ''));
    },
    async evict(namespace, name) {
      const path = pathOf({ apiVersion: 'v1', plural: 'pods', namespace, name });
      const read = async (): Promise<V1Pod> => ((await kube.get(path)) ?? {}) as V1Pod;
      const canRun = (pod: V1Pod): boolean => hasNode(pod.spec?.nodeName) && !isFinished(pod);
      let pod = await read();
      const uid = pod.metadata?.uid;
      if (uid === undefined || !canRun(pod)) return false;
      kubelet.evict(uid);
      await waitFor(`the eviction of ${namespace}/${name}`, async () => {
        pod = await read();
        return pod.metadata?.uid !== uid || !canRun(pod);
      });
      return pod.metadata?.uid === uid && pod.status?.reason === 'Evicted';
    },
    async addBuiltIn() {
      for (const name of Object.keys(NODE_KINDS) as NodeSpec['like'][]) {
        await add({ name, like: name }).catch(async (fault: unknown) => {
          if (!hasStatus(fault, 409)) throw fault;
          await waitFor(`the node ${name} of an earlier run`, () => hasNode(name));
        });
      }
    },
    async stop() {
      stopping.abort();
      await Promise.all([kubelet.stop(), informer.stopped]);
    },
  };
}
