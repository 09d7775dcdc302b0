// An earlier release, whose functions run beside today's during a deploy. It is played by today's protocol, over a
// store that keeps items as that release did and cannot read today's.

import { createQuotaListCache, type QuotaListCache } from '../../shared/quota/enrolment/update-record.ts';
import type { Items, Kind, Ledger } from '../../shared/quota/ledger/items.ts';
import { MIRROR_RV } from '../../shared/quota/ledger/items.ts';
import { type Store, UnreadableItemError } from '../../shared/quota/table/store.ts';
import { FAULT } from './network.ts';
import type { WarmCaches, World } from './world.ts';

/** What a row says of its format and its place, beside the item itself. */
type Stamped<Item> = Item & { earlier?: unknown; shared?: unknown };

/** Where the release has a quota's items: format 1 shares partitions, and format 2 moves each quota to its own. */
const LAYOUTS = ['shared', 'shared', 'moving', 'spread'] as const;
type Layout = (typeof LAYOUTS)[number];

const SHARED_KINDS: readonly Kind[] = ['hold', 'subtotal', 'object', 'tombstone'];
const UNREADABLE = new UnreadableItemError('The item is in a later format', { cause: FAULT });

function unstamped<Item extends object>({ earlier: _earlier, shared: _shared, ...item }: Stamped<Item>): Item {
  return item as Item;
}

/** Today's functions write every item in today's format and place, wherever they read it. */
export function inTodaysFormat(store: Store): Store {
  return { ...store, put: (kind, item, guard) => store.put(kind, 'earlier' in item ? unstamped(item) : item, guard) };
}

export class EarlierRelease {
  readonly admissionCaches: WarmCaches = { memberships: new Map(), holdChecks: new Map() };
  readonly quotaList: QuotaListCache = createQuotaListCache();
  private readonly world: World;
  private readonly layout: Layout;
  /** The functions that have yet to be replaced, in the order of the deploy. A cluster's go by its name. */
  private readonly remaining: string[];
  /** How often an environment of a function that has been replaced still gets a call. */
  private lingering: number;
  private stopped = false;

  constructor(
    world: World,
    layout: Layout = world.dice.pick(LAYOUTS),
    clusters = world.servers.map(({ name }) => name),
  ) {
    const { dice } = world;
    this.world = world;
    this.layout = layout;
    this.remaining = ['admission', ...clusters];
    if (dice.chance(0.3)) this.remaining.reverse();
    this.lingering = dice.pick([0, 0.2, 0.5]);
  }

  runs(name: string): boolean {
    return this.remaining.includes(name) || this.world.dice.chance(this.lingering);
  }

  deployNext(): void {
    if (this.layout === 'moving') this.finish();
    else this.remaining.shift();
  }

  /** From now on only today's functions start. */
  finish(): void {
    if (this.layout === 'moving' && !this.stopped) this.stopInMidMove();
    this.remaining.length = 0;
    this.lingering = 0;
  }

  /** Leaves some holds and usage only in the shared partitions, some only in the quotas' own, and some in both. */
  private stopInMidMove(): void {
    const { table, dice } = this.world;
    this.stopped = true;
    const own = <Item extends object>(item: Item): Item => ({ ...unstamped(item), earlier: true });
    for (const hold of table.shared('hold').filter(() => dice.chance(0.5))) {
      table.put('hold', own(hold));
      if (dice.chance(0.5)) table.remove('hold', hold);
    }
    for (const subtotal of table.shared('subtotal').filter(() => dice.chance(0.7))) {
      const [here, there] = [own(subtotal), subtotal].map((each) => ({ ...each, parts: new Map() }));
      const emptied = dice.pick([here, there, undefined]);
      table.put('subtotal', own(subtotal));
      if (emptied !== undefined) table.put('subtotal', emptied);
    }
    for (const ledger of table.all('ledger')) table.put('ledger', { ...ledger, version: this.world.unique() });
    this.world.count('upgradesInMidMove');
  }

  private isShared(kind: Kind): boolean {
    return this.layout !== 'spread' && SHARED_KINDS.includes(kind);
  }

  /** The item as upgrade/earlier-rows.ts reads it from this release's row. */
  private stamp<Item extends object>(kind: Kind, item: Item): Item {
    const spread = this.layout === 'spread';
    return {
      ...item,
      earlier: true,
      ...(this.isShared(kind) && { shared: true }),
      ...(kind === 'quota' && { upgradingFrom: spread ? 2 : 1 }),
      ...(kind === 'ledger' && !spread && (item as Partial<Ledger>).members?.length && { frozen: true }),
    };
  }

  over(store: Store): Store {
    const open = <Item extends object>(stored: Item): Item => {
      if (!('earlier' in stored) || this.stopped) throw UNREADABLE;
      const { frozen: _frozen, upgradingFrom: _from, ...item } = unstamped(stored) as Record<string, unknown>;
      return item as Item;
    };
    return {
      ...store,
      get: async (kind, identity) => {
        const item = await store.get(kind, this.stamp(kind, identity));
        return item && open(item);
      },
      page: async (kind, partition, prefix, ...rest) => {
        const [cluster = '', owner] = partition.split('#');
        const page = await (this.isShared(kind)
          ? store.page(kind, cluster, `${owner}#${prefix}`, ...rest)
          : store.page(kind, partition, prefix, ...rest));
        const readable = page.items.filter((item) => 'earlier' in item);
        const items = readable.filter((item) => kind !== 'object' || (item as Items['object']).footprint).map(open);
        return { ...page, items, ...(readable.length < page.items.length && { unreadable: [UNREADABLE] }) };
      },
      put: async (kind, item, guard) => {
        // The shared partition had the marks of mirrors among its objects.
        if (kind === 'tombstone' && this.isShared(kind) && (item as Items['object']).rv === MIRROR_RV)
          await store.put('object', this.stamp(kind, { ...(item as Items['object']), name: undefined }));
        return store.put(kind, this.stamp(kind, item), guard);
      },
      remove: (kind, item, guard) => store.remove(kind, this.stamp(kind, item), guard),
      removeBatch: (kind, items) =>
        store.removeBatch(
          kind,
          items.map((item) => this.stamp(kind, item)),
        ),
      amend: (old, ledger) => store.amend(old, this.stamp('ledger', ledger)),
      charge: async (ledger, ...terms) => {
        const charged = await store.charge(ledger, ...terms);
        const stored = this.world.table.get('ledger', ledger);
        if (!charged && stored && !('earlier' in stored)) this.world.count('earlierChargesFenced');
        return charged;
      },
    };
  }
}
