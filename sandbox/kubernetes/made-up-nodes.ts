import { createHash } from 'node:crypto';
import { REGION } from '../aws/identities.ts';
import { NODE_SHAPES, type Shape } from '../offerings/made-up-region.ts';

type Labels = Record<string, string>;
type Kind = { manager: 'karpenter' | 'auto-mode' | 'managed-group'; shape: Shape; zone: string; spot?: true };

/** A cluster starts with one node of each kind, which has the kind's name. */
export const NODE_KINDS = {
  karpenter: { manager: 'karpenter', shape: NODE_SHAPES.general, zone: 'a' },
  'karpenter-spot': { manager: 'karpenter', shape: NODE_SHAPES.compute, zone: 'b', spot: true },
  'karpenter-a10g': { manager: 'karpenter', shape: NODE_SHAPES.a10g, zone: 'a' },
  'karpenter-h100': { manager: 'karpenter', shape: NODE_SHAPES.h100, zone: 'b' },
  'auto-mode': { manager: 'auto-mode', shape: NODE_SHAPES.compute, zone: 'c' },
  'managed-group': { manager: 'managed-group', shape: NODE_SHAPES.general, zone: 'c' },
} satisfies Record<string, Kind>;

/** `labels` are set over those of the kind. */
export type NodeSpec = { name: string; like: keyof typeof NODE_KINDS; labels?: Labels };

const MAX_PODS = '110';
/** What the kubelet and the system keep for themselves. */
const RESERVED = { milliCpus: 110, memoryMiB: 2048 };

/** Karpenter and Auto Mode give the same labels, each under its own prefix. */
function hardwareLabels(prefix: string, { name, cpus, memoryGiB, gpus, gpuName = '' }: Shape): Labels {
  const [family = '', size = ''] = name.split('.');
  const labels = {
    category: family.charAt(0),
    generation: family.charAt(1),
    family,
    size,
    cpu: cpus,
    memory: memoryGiB * 1024,
    ...(gpus && { 'gpu-name': gpuName.toLowerCase(), 'gpu-manufacturer': 'nvidia', 'gpu-count': gpus }),
  };
  return Object.fromEntries(Object.entries(labels).map(([key, value]) => [`${prefix}/instance-${key}`, `${value}`]));
}

function managerLabels({ manager, shape, spot }: Kind): Labels {
  const inPool = (pool: string): Labels => ({
    'karpenter.sh/nodepool': pool,
    'karpenter.sh/capacity-type': spot ? 'spot' : 'on-demand',
    'karpenter.sh/registered': 'true',
    'karpenter.sh/initialized': 'true',
  });
  switch (manager) {
    case 'karpenter':
      return { ...inPool('example'), ...hardwareLabels('karpenter.k8s.aws', shape) };
    case 'auto-mode':
      return {
        ...inPool('general-purpose'),
        ...hardwareLabels('eks.amazonaws.com', shape),
        'eks.amazonaws.com/compute-type': 'auto',
      };
    case 'managed-group':
      return {
        'eks.amazonaws.com/nodegroup': 'example',
        'eks.amazonaws.com/capacityType': spot ? 'SPOT' : 'ON_DEMAND',
      };
  }
}

/** A Node as it is once it has joined the cluster and become Ready. */
export function madeUpNode({ name, like, labels }: NodeSpec): object {
  if (!Object.hasOwn(NODE_KINDS, like)) {
    throw new Error(`No kind of node is called "${like}". There are: ${Object.keys(NODE_KINDS).join(', ')}.`);
  }
  const kind: Kind = NODE_KINDS[like];
  const { cpus, memoryGiB, gpus } = kind.shape;
  const zone = REGION + kind.zone;
  const instanceId = `i-${createHash('sha256').update(name).digest('hex').slice(0, 17)}`;
  const less = ({ milliCpus, memoryMiB }: typeof RESERVED): Record<string, string> => ({
    cpu: `${cpus * 1000 - milliCpus}m`,
    memory: `${memoryGiB * 1024 - memoryMiB}Mi`,
    'ephemeral-storage': '100Gi',
    pods: MAX_PODS,
    ...(gpus && { 'nvidia.com/gpu': `${gpus}` }),
  });
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name,
      labels: {
        'kubernetes.io/hostname': name,
        'kubernetes.io/os': 'linux',
        'kubernetes.io/arch': 'amd64',
        'node.kubernetes.io/instance-type': kind.shape.name,
        'topology.kubernetes.io/region': REGION,
        'topology.kubernetes.io/zone': zone,
        ...managerLabels(kind),
        ...labels,
      },
    },
    spec: { providerID: `aws:///${zone}/${instanceId}` },
    status: {
      capacity: less({ milliCpus: 0, memoryMiB: 0 }),
      allocatable: less(RESERVED),
      conditions: [{ type: 'Ready', status: 'True', reason: 'KubeletReady', lastTransitionTime: new Date() }],
    },
  };
}
