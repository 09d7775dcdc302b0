import type { Manifest } from '../../../sandbox/kubernetes/client.ts';
import type { NodeSpec } from '../../../sandbox/kubernetes/made-up-nodes.ts';
import type { Labels } from '../model/recording.ts';

/** One thing that someone does to the cluster, or that happens to it. */
export type Step =
  /** These are sent at the same moment. A bare pod may be refused. */
  | { do: 'submit'; objects: Manifest[] }
  | { do: 'apply' | 'delete'; object: Manifest }
  | { do: 'patch'; object: Manifest; changes: object }
  | { do: 'open-namespace'; name: string; labels: Labels }
  | { do: 'add-node'; node: NodeSpec }
  | { do: 'lose-node'; name: string }
  /** `which` picks among the pods that run at that moment. */
  | { do: 'evict'; which: number }
  | { do: 'wait'; ms: number };

/** After each round the cluster comes to rest, and is judged. */
export type PlannedRound = { steps: Step[]; pausesEvents: boolean };

export type Plan = { opening: Step[]; rounds: PlannedRound[]; closing: Step[] };
