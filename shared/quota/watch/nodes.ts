import { NODES, pathOf } from '../../kubernetes/addresses.ts';
import { METADATA_ONLY } from '../../kubernetes/client.ts';
import { readMetadata } from '../../kubernetes/metadata.ts';
import type { Labels } from '../../kubernetes/selector.ts';
import { offeringOfNode } from '../../offerings/karpenter.ts';
import { type NodePrices, ratesOfNode } from '../../offerings/model/node-prices.ts';
import type { Nodes } from '../accounting/cluster-context.ts';
import type { ClusterAccess } from './cluster.ts';

/** Room does not come back while a node is being read. */
const TIMEOUT_MS = 2000;

/** Reads each node at most once, so it is made anew for each invocation. */
export function kubeNodes(
  { kube, telemetry }: ClusterAccess,
  readPrices: () => Promise<NodePrices | undefined>,
): Nodes {
  const known = new Map<string, Promise<Labels | undefined>>();

  async function read(name: string): Promise<Labels | undefined> {
    try {
      const node = await kube.get(pathOf({ ...NODES, name }), { accept: METADATA_ONLY.object, timeoutMs: TIMEOUT_MS });
      return node === undefined ? undefined : (readMetadata(node).labels ?? {});
    } catch (fault) {
      telemetry?.fault('A node was not read', fault, { node: name });
      return undefined;
    }
  }

  function labelsOf(name: string): Promise<Labels | undefined> {
    const labels = known.get(name) ?? read(name);
    known.set(name, labels);
    return labels;
  }

  return {
    labelsOf,
    async ratesOf(name) {
      const prices = await readPrices();
      const labels = prices && (await labelsOf(name));
      const offering = labels && offeringOfNode({ metadata: { name, labels } });
      return prices && offering && ratesOfNode(prices, offering);
    },
  };
}
