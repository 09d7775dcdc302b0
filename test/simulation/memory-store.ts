import type { Items, Kind, Ledger, Warning } from '../../shared/quota/ledger/items.ts';
import { type Identity, type Key, keyOf, rankOf } from '../../shared/quota/ledger/keys.ts';
import { settled } from '../../shared/quota/ledger/settle.ts';
import type { Charge, Charged, Guard, Page, Settlement, Store } from '../../shared/quota/table/store.ts';
import { must } from './must.ts';

/** An item that an earlier release has `shared` is in its cluster's partition, sorted by its quota or namespace. */
function placeOf<K extends Kind>(kind: K, item: Identity[K] | Items[K]): Key {
  const key = keyOf(kind, item);
  if (!('shared' in item)) return key;
  const [partition = '', owner] = key.partition.split('#');
  return { partition, sort: `${owner}#${key.sort}` };
}

function versionOf(item: object | undefined): unknown {
  return item !== undefined && 'version' in item ? item.version : undefined;
}

function allows<K extends Kind>(kind: K, stored: Items[K] | undefined, item: Items[K], guard?: Guard): boolean {
  if (guard === undefined) return true;
  if (guard === 'unversioned') return versionOf(stored) === undefined;
  if (typeof guard === 'object' && guard.version === undefined) return stored === undefined;
  if (typeof guard === 'object') return versionOf(stored) === guard.version;
  if (stored === undefined) return guard !== 'same';
  const [was, is] = [rankOf(kind, stored) ?? 0n, rankOf(kind, item) ?? 0n];
  return { newer: was < is, current: was <= is, same: was === is }[guard];
}

/** The table, with each request applied at once. Stored items are never changed in place. */
export class MemoryTable {
  private readonly partitions = new Map<Kind, Map<string, Map<string, unknown>>>();
  private readonly pageSize: number;
  onLedger: (ledger: Ledger, old: Ledger | undefined) => void = () => {};

  constructor(pageSize: number) {
    this.pageSize = pageSize;
  }

  private rows<K extends Kind>(kind: K, { partition }: Pick<Key, 'partition'>): Map<string, Items[K]> {
    const ofKind = this.partitions.get(kind) ?? new Map();
    const rows = ofKind.get(partition) ?? new Map();
    if (rows.size === 0) this.partitions.set(kind, ofKind.set(partition, rows));
    return rows;
  }

  /** The items in today's places. */
  all<K extends Kind>(kind: K): Items[K][] {
    return this.anywhere(kind).filter((item) => !('shared' in item));
  }

  shared<K extends Kind>(kind: K): Items[K][] {
    return this.anywhere(kind).filter((item) => 'shared' in item);
  }

  private anywhere<K extends Kind>(kind: K): Items[K][] {
    return [...(this.partitions.get(kind)?.values() ?? [])].flatMap((rows) => [...rows.values()] as Items[K][]);
  }

  everything(): unknown[] {
    return [...this.partitions.keys()].flatMap((kind) => this.all(kind));
  }

  get<K extends Kind>(kind: K, identity: Identity[K]): Items[K] | undefined {
    const key = placeOf(kind, identity);
    return this.rows(kind, key).get(key.sort);
  }

  page<K extends Kind>(kind: K, partition: string, prefix: string, after = '', limit = this.pageSize): Page<Items[K]> {
    const size = Math.min(limit, this.pageSize);
    const rows = this.rows(kind, { partition });
    const keys = [...rows.keys()].filter((key) => key > after && key.startsWith(prefix)).sort();
    // Like DynamoDB, it does not look past a full page to see whether that was the last.
    return { items: keys.slice(0, size).map((key) => must(rows.get(key))), next: keys[size - 1] };
  }

  put<K extends Kind>(kind: K, item: Items[K], guard?: Guard): boolean {
    const key = placeOf(kind, item);
    const rows = this.rows(kind, key);
    const old = rows.get(key.sort);
    if (!allows(kind, old, item, guard)) return false;
    rows.set(key.sort, item);
    if (kind === 'ledger') this.onLedger(item as Ledger, old as Ledger | undefined);
    return true;
  }

  remove<K extends Kind>(kind: K, item: Items[K], guard?: Guard): boolean {
    const key = placeOf(kind, item);
    const rows = this.rows(kind, key);
    if (!allows(kind, rows.get(key.sort), item, guard)) return false;
    rows.delete(key.sort);
    return true;
  }

  charge(ledger: Ledger, charges: readonly Charge[], maxHolds: bigint, heldAt: number): Charged | undefined {
    const stored = this.get('ledger', ledger);
    if (stored?.generation !== ledger.generation || stored.holds >= maxHolds) return undefined;
    const counters = [...stored.counters];
    for (const { index, add, atMost } of charges) {
      const counter = counters[index];
      if (counter === undefined || (atMost !== undefined && counter.charged > atMost)) return undefined;
      counters[index] = { ...counter, charged: counter.charged + add };
    }
    const held = { holds: stored.holds + 1n, heldSince: stored.heldSince ?? heldAt };
    this.put('ledger', { ...stored, counters, ...held });
    return { ...held, counters: new Map(charges.map(({ index }) => [index, must(counters[index]).charged])) };
  }

  applySettlement(ledger: Ledger, settlement: Settlement): boolean {
    const stored = this.get('ledger', ledger);
    if (stored?.version !== ledger.version) return false;
    const values = [stored.holds, ...stored.counters.map(({ charged }) => charged)];
    const corrections = [settlement.holds, ...settlement.corrections];
    if (
      corrections.some(
        (one, index) =>
          one.kind === 'raise' && (must(values[index]) >= one.to || values[index] !== (one.from ?? values[index])),
      )
    )
      return false;
    return this.put('ledger', settled(stored, settlement));
  }

  amend(old: Ledger, ledger: Ledger): boolean {
    const { open, counters, holds, heldSince, asOf } = this.get('ledger', old) ?? old;
    return this.put('ledger', { ...ledger, open, counters, holds, heldSince, asOf }, { version: old.version });
  }

  addWarning(warning: Warning): void {
    this.put('warning', { ...warning, count: warning.count + (this.get('warning', warning)?.count ?? 0) });
  }
}

/** `once` is a write that the adapter never repeats. */
export type Effect = 'read' | 'write' | 'once';
export type Send = <Reply>(effect: Effect, label: () => string, apply: () => Reply) => Promise<Reply>;

function nameOf<K extends Kind>(kind: K, item: Identity[K] | Items[K]): string {
  const { partition, sort } = placeOf(kind, item);
  return `${kind} ${partition}/${sort}`;
}

/** A store whose every request goes through `send`, which decides when, and how often, it reaches the table. */
export function createMemoryStore(table: MemoryTable, send: Send = async (_effect, _label, apply) => apply()): Store {
  const store: Store = {
    get: (kind, identity) =>
      send(
        'read',
        () => `get ${nameOf(kind, identity)}`,
        () => table.get(kind, identity),
      ),
    page: (kind, partition, prefix, after, limit) =>
      send(
        'read',
        () => `page ${kind} ${partition}/${prefix} ${after ?? ''}`,
        () => table.page(kind, partition, prefix, after, limit),
      ),
    put: (kind, item, guard) =>
      send(
        'write',
        () => `put ${nameOf(kind, item)}`,
        () => table.put(kind, item, guard),
      ),
    remove: (kind, item, guard) =>
      send(
        'write',
        () => `remove ${nameOf(kind, item)}`,
        () => table.remove(kind, item, guard),
      ),
    // Each item of a batch lands, or is lost, on its own.
    async removeBatch(kind, items) {
      await Promise.all(items.map((item) => store.remove(kind, item)));
      return true;
    },
    charge: (ledger, ...terms) =>
      send(
        'once',
        () => `charge ${ledger.id}`,
        () => table.charge(ledger, ...terms),
      ),
    applySettlement: (ledger, settlement) =>
      send(
        'write',
        () => `correct ${ledger.id} ${settlement.corrections.map(({ kind }) => kind)}`,
        () => table.applySettlement(ledger, settlement),
      ),
    amend: (old, ledger) =>
      send(
        'write',
        () => `amend ${ledger.id}`,
        () => table.amend(old, ledger),
      ),
    addWarning: (warning) =>
      send(
        'once',
        () => `tally ${warning.namespace}`,
        () => table.addWarning(warning),
      ),
  };
  return store;
}
