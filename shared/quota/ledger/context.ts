import type { Store } from './store.ts';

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
