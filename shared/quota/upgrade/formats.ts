/**
 * This format kept all of a cluster's holds, subtotals and objects in three partitions, named for the cluster alone.
 */
export const SHARED_FORMAT = 1;

/** An item as it was read. It is `earlier` while its row is in an earlier format, which that release can still use. */
export type Found<Item> = Item & { earlier?: true };
