import type { LabelSelector, Labels } from '../../kubernetes/selector.ts';
import type { Rates } from '../../offerings/model/rates.ts';
import type { Quota } from '../spec/quota.ts';
import type { QuotaGrant } from '../spec/quota-grant.ts';
import type { Store } from '../table/store.ts';
import type { ObservedNamespace, ObservedNode, ObservedObject } from './items.ts';

/** All that the protocol knows of the world, so that a simulation can stand in for each part. */
export type Context = {
  store: Store;
  now(): number;
  /** A short string that was never returned before, without `#`. */
  random(): string;
  sleep(ms: number): Promise<void>;
  /** Only the simulator sets these. It lowers them, so that a few objects take the paths meant for many. */
  thresholds?: Partial<Thresholds>;
};

/** The sizes at which the protocol changes its method. */
const THRESHOLDS = {
  /** Above each of these numbers of observed objects, a subtotal has more parts: 16, 64 and 256. */
  splitAboveObjects: [24, 256, 8192],
  /** A count saves its progress after this many namespaces, and leaves the rest to a task after this long. */
  countStepNamespaces: 100,
  countTurnMs: 12_000,
  /** Up to this many namespaces of one quota in a batch, each has its subtotal read by itself. */
  batchReadsAboveNamespaces: 8,
  /** Every settle reads each subtotal and hold, so these are far below what an item can take. */
  narrowSubtotalAboveBytes: 64_000,
  narrowHoldAboveBytes: 2000,
};
export type Thresholds = typeof THRESHOLDS;

export function thresholdsOf({ thresholds }: Context): Thresholds {
  return { ...THRESHOLDS, ...thresholds };
}

/** Why a kind cannot be listed. */
export type ListFailure = 'unserved' | 'forbidden' | 'failing';
export type Listing = { objects: ObservedObject[]; rv: bigint };

/** Consistent reads of one cluster. Each throws when the cluster does not answer. */
export type Cluster = {
  readonly name: string;
  readonly id: string;
  /** A tombstone when there is no such namespace. */
  readNamespace(namespace: string): Promise<ObservedNamespace>;
  listNamespaces(selector?: LabelSelector): Promise<{ namespaces: ObservedNamespace[]; rv: bigint }>;
  readNode(name: string): Promise<ObservedNode | undefined>;
  listNodes(): Promise<ObservedNode[]>;
  readObject(resource: string, namespace: string, name: string): Promise<ObservedObject | undefined>;
  /** In one namespace, or in all. */
  listObjects(resource: string, namespace?: string): Promise<Listing | ListFailure>;
  /** What, if anything, keeps a kind from being listed in every namespace. */
  probe(resource: string): Promise<ListFailure | undefined>;
  readQuota(name: string): Promise<Quota | undefined>;
  /** The grants of one quota, or of all. */
  readGrants(quota?: string): Promise<QuotaGrant[]>;
};

/** The nodes of one cluster. Neither method throws: what is not known of a node only makes its pods count for more. */
export type Nodes = {
  labelsOf(node: string): Promise<Labels | undefined>;
  ratesOf(node: string): Promise<Rates | undefined>;
};

export type ClusterContext = Context & {
  cluster: Cluster;
  nodes: Nodes;
  /** How long tombstones are kept, which must be longer than any function runs. */
  retentionMs: number;
  /** Runs a job unless another worker is known to be running it, and then gives `undefined`. It only saves work. */
  exclusively<Result>(job: string, run: () => Promise<Result>): Promise<Result | undefined>;
};
