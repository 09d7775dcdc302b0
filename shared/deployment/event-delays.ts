/**
 * How long the forwarder gathers changes before it sends them. Each batch costs a recount and a settle, whatever its
 * size, but at a full quota room lies idle for half of the `usual` delay on average.
 */
export const BATCH_DELAY_MS = { usual: 100, storm: 450, onlyNew: 900 } as const;

/** The bus and the queue take about this long together for one event in a hundred. */
const DELIVERY_MS = 600;

/** A new object is normally seen within this long. A hold that is older is late, and worth asking the cluster about. */
export const USUALLY_SEEN_MS = BATCH_DELAY_MS.onlyNew + DELIVERY_MS;
