import type { Quantity } from '../../kubernetes/quantity.ts';
import type { Items, Kind, Ledger, Warning } from '../ledger/items.ts';
import type { Identity } from '../ledger/keys.ts';
import type { Correction } from '../ledger/settlement.ts';

export type Guard =
  /** The stored item has this version; `undefined` means that there is none. */
  | { version: string | undefined }
  /** There is no stored item, or it has no version. */
  | 'unversioned'
  /** There is no stored item, or its rank is lower than this one's. */
  | 'newer'
  /** There is no stored item, or its rank is not higher than this one's. */
  | 'current'
  /** The stored item's rank is this one's. */
  | 'same';

/** An addition to the counter at `index`, provided that it is at most `atMost` beforehand. */
export type Charge = { index: number; add: bigint; atMost?: bigint };

/** A ledger's figures just after a charge. `counters` has only those that were charged. */
export type Charged = Pick<Ledger, 'holds' | 'heldSince'> & { counters: ReadonlyMap<number, bigint> };

export type Settlement = {
  version: string;
  /** One for each counter. */
  corrections: readonly Correction[];
  used: readonly Quantity[];
  holds: Correction;
  /** Left out when there is no hold. */
  heldSince?: number;
  /** Only for a ledger with budgets. */
  asOf?: number;
};

/** A row that is damaged, or that a later release wrote in a format which this one does not know. */
export class UnreadableItemError extends Error {
  override readonly name = 'UnreadableItemError';
}

/** The table answered that it did not carry out a charge, as when it throttles, so the charge can be sent again. */
export class ChargeNotAppliedError extends Error {
  override readonly name = 'ChargeNotAppliedError';
}

/** Other workers kept writing an item first. Nothing is wrong, so the work is left to a task and no event fails. */
export class ContentionError extends Error {
  override readonly name = 'ContentionError';
}

/** `unreadable` has an error for each row of the page that is not among its `items`. */
export type Page<Item> = { items: Item[]; unreadable?: UnreadableItemError[]; next?: string };

/** Each method is one strongly consistent request. When it throws, a write may have been applied, or may yet be. */
export type Store = {
  get<K extends Kind>(kind: K, identity: Identity[K]): Promise<Items[K] | undefined>;
  /** Items in the order of their sort keys. The pages of one query are not a snapshot. */
  page<K extends Kind>(
    kind: K,
    partition: string,
    prefix: string,
    after?: string,
    limit?: number,
  ): Promise<Page<Items[K]>>;
  /** False when the guard does not hold. */
  put<K extends Kind>(kind: K, item: Items[K], guard?: Guard): Promise<boolean>;
  remove<K extends Kind>(kind: K, item: Items[K], guard?: Guard): Promise<boolean>;
  /** Removes up to `BATCH_SIZE` items, each on its own and unguarded. False when some may be left. */
  removeBatch<K extends Kind>(kind: K, items: readonly Items[K][]): Promise<boolean>;
  /**
   * Applies every charge and counts one more hold (A3), provided that the generation is unchanged, every `atMost` holds
   * and there are fewer than `maxHolds` holds. A ledger that has no `heldSince` gets `heldAt`. Returns `undefined` when
   * it is refused. The store never repeats it, because a second copy would charge twice.
   */
  charge(ledger: Ledger, charges: readonly Charge[], maxHolds: bigint, heldAt: number): Promise<Charged | undefined>;
  /**
   * Applies the settlement and opens the ledger (S4), provided that the version is unchanged and no counter being
   * raised has already passed its target.
   */
  applySettlement(ledger: Ledger, settlement: Settlement): Promise<boolean>;
  /** Stores a ledger with the same limits as `old`, and keeps its figures, provided that the version is unchanged. */
  amend(old: Ledger, ledger: Ledger): Promise<boolean>;
  /** Stores the warning, adding its count to the stored one. */
  addWarning(warning: Warning): Promise<void>;
};

/** The most that DynamoDB takes in one request. */
export const BATCH_SIZE = 25;
const MAX_PAGES = 10_000;

/** For code that must not write, such as that which writes a quota's status. */
export type StoreReader = Pick<Store, 'get' | 'page'>;

/** Unless it is `complete`, an item that is not among `items` may still exist. */
export type Readable<Item> = { items: Item[]; complete: boolean };

async function* pages<K extends Kind>(
  store: StoreReader,
  kind: K,
  partition: string,
  prefix: string,
): AsyncGenerator<Page<Items[K]>> {
  let after: string | undefined;
  for (let count = 0; count < MAX_PAGES; count++) {
    const page = await store.page(kind, partition, prefix, after);
    yield page;
    after = page.next;
    if (after === undefined) return;
  }
  throw new Error(`The ${kind} items of ${partition} fill over ${MAX_PAGES} pages`);
}

/** Every item under a prefix. It throws if one cannot be read, since a sum without it would give back room in use. */
export async function query<K extends Kind>(
  store: StoreReader,
  kind: K,
  partition: string,
  prefix = '',
): Promise<Items[K][]> {
  const items: Items[K][][] = [];
  for await (const page of pages(store, kind, partition, prefix)) {
    if (page.unreadable?.[0] !== undefined) throw page.unreadable[0];
    items.push(page.items);
  }
  return items.flat();
}

/** The items that can be read. For work over many quotas, which one unreadable item must not stop. */
export async function queryReadable<K extends Kind>(
  store: StoreReader,
  kind: K,
  partition: string,
  prefix = '',
): Promise<Readable<Items[K]>> {
  const items: Items[K][][] = [];
  let complete = true;
  for await (const page of pages(store, kind, partition, prefix)) {
    complete &&= !page.unreadable?.length;
    items.push(page.items);
  }
  return { items: items.flat(), complete };
}
