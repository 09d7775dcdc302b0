import { WAITER, type Waiter } from '../accounting/waiters.ts';
import type { Context } from '../ledger/context.ts';
import { type NamespacePlace, namespacePartition } from '../ledger/places.ts';
import { under } from '../table/item-kind.ts';
import type { Page } from '../table/store.ts';

/** How many pods of one shape are read. Those behind them cannot be next. */
const HEAD_LENGTH = 24;
const MAX_PAGE_LENGTH = 1024;
const MAX_PAGES = 200;

/** Sorts after every time. */
const PAST_THE_SHAPE = '~';

/** The oldest pods of one shape. `more` says that there may be others behind them. */
export type Head = { waiters: Waiter[]; more: boolean };

export function isPassedOver({ refused }: Waiter, now: number): boolean {
  return refused !== undefined && refused.until > now;
}

/** Reads the head of each shape in a namespace. It skips the rest, so its cost does not grow with a queue's length. */
export async function readHeads({ store, now }: Context, place: NamespacePlace): Promise<Head[]> {
  const heads = new Map<string, Head & { ready: number }>();
  let [after, length]: [string | undefined, number] = [undefined, HEAD_LENGTH];
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page: Page<Waiter> = await store.page(WAITER, namespacePartition(place), '', after, length);
    for (const waiter of page.items) {
      const head = heads.get(waiter.shape) ?? { waiters: [], more: false, ready: 0 };
      heads.set(waiter.shape, head);
      if (head.more) continue;
      head.waiters.push(waiter);
      if (!isPassedOver(waiter, now())) head.ready++;
      head.more = head.ready === HEAD_LENGTH;
    }
    if (page.next === undefined) break;
    const { shape = '' } = page.items.at(-1) ?? {};
    const skip = heads.get(shape)?.more === true;
    after = skip ? under(shape) + PAST_THE_SHAPE : page.next;
    length = skip ? HEAD_LENGTH : Math.min(2 * length, MAX_PAGE_LENGTH);
  }
  return [...heads.values()];
}
