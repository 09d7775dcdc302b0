// Adds up the meter's hours for each budget, so that a settle need read only one total for each quota.

import { isDeepStrictEqual } from 'node:util';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import type { Context } from '../ledger/context.ts';
import { type Series, seriesFor } from '../ledger/flows.ts';
import { fleetOf } from '../ledger/ids.ts';
import { readScopeTest } from '../ledger/label-sets.ts';
import { LEDGER, type Ledger } from '../ledger/ledger.ts';
import { type AppliedRecord, countedLimitsOf, type QuotaName, type QuotaRecord } from '../ledger/quota-record.ts';
import { accountOf, BUDGET_TOTAL, type BudgetTotal, isSameQuota } from '../ledger/spending.ts';
import { budgetsAmong } from '../limits/budget.ts';
import type { Limit } from '../spec/limits.ts';
import { periodAt, type Window } from '../spec/periods.ts';
import { query } from '../table/store.ts';
import { hourEntriesOf, scopeIdOf } from './entries.ts';
import { type Metered, meteredOf, quotasOf, readDeleted, readNamesakes } from './namesakes.ts';
import { HOURS_KEPT_MS, type HourEntry, METER_HOUR, readRecordedUntil, readRecords } from './records.ts';
import { readStretches, storedSources } from './stretches.ts';

type Identity = Pick<BudgetTotal, 'account' | 'clusterName' | 'quota'>;

/** Whose total it is: the `member` that has the name now, and the `deleted` quotas that had it, if those have been read. */
type Owner = { identity: Identity; member: string; deleted?: readonly Metered[] };

function identityIn(ledger: string, name: QuotaName): Identity {
  return { account: accountOf(ledger, name), clusterName: name.clusterName, quota: name.quota };
}

function spentSeriesOf(limits: readonly Limit[]): Series[] {
  return seriesFor(budgetsAmong(limits)).filter(({ of }) => of === 'spent');
}

function limitsIn(ledger: Ledger | undefined): Limit[] {
  return ledger?.counters.map(({ limit }) => limit) ?? [];
}

async function readFleet({ store }: Context, ledger: string): Promise<Ledger | undefined> {
  return fleetOf(ledger) === undefined ? undefined : store.get(LEDGER, { id: ledger });
}

/** Gives what some entries come to for any of these series, from a given time on. */
async function readSummer(
  { store }: Context,
  clusterName: string,
  series: readonly Series[],
  entries: readonly HourEntry[],
): Promise<(series: Series, start: number) => bigint> {
  const all = entries.map((entry) => ({ ...entry, node: { labels: entry.node } }));
  const isIn = await readScopeTest(
    store,
    clusterName,
    series.map(({ limit }) => limit.scope),
    all,
  );
  return ({ limit: { scope }, key }, start) => {
    const id = scope ? scopeIdOf(scope) : '';
    const own = all.filter((entry) => entry.from >= start && (entry.scopes.includes(id) || isIn(scope, entry)));
    return own.reduce((sum, { amounts }) => sum + (amounts.get(key) ?? 0n), 0n);
  };
}

/** Gives what the pods of some quotas used in a time that the meter has yet to record, from a given time on. */
async function readUnrecorded(
  context: Context,
  quotas: readonly Metered[],
  series: readonly Series[],
  window: Window,
): Promise<(series: Series, start: number) => bigint> {
  const [first] = quotas;
  if (first === undefined || series.length === 0) return () => 0n;
  const stretches = await readStretches(context, quotas, window, storedSources(context.store));
  const keys = series.map(({ key }) => key);
  return readSummer(context, first.clusterName, series, hourEntriesOf(stretches, window, keys));
}

/** A total that goes at least as far as `until`. For a series that `old` has, only the hours since then are read. */
async function readTotal(
  context: Context,
  { identity, member, deleted: known }: Owner,
  series: readonly Series[],
  old: BudgetTotal | undefined,
  until: number,
): Promise<BudgetTotal> {
  const kept = old?.leftAt === undefined ? old : undefined;
  const baseOf = ({ name, limit }: Series, time: number): { start: number; from: number; amount: bigint } => {
    const [{ start }, total] = [periodAt(limit, time), kept?.totals.get(name)];
    return kept && total?.start === start
      ? { start, from: kept.recordedUntil, amount: total.amount }
      : { start, from: start, amount: 0n };
  };
  const [least, now] = [Math.max(until, old?.recordedUntil ?? 0), context.now()];
  const start = Math.max(now - HOURS_KEPT_MS, Math.min(least, ...series.map((each) => baseOf(each, least).from)));
  const hours = await readRecords(context.store, METER_HOUR, identity, { start, end: Math.max(least, now) });
  // Another worker may have written hours and not yet moved the meter. The total must cover that time too, or its flows
  // would be counted again.
  const recordedUntil = hours.reduce((latest, hour) => Math.max(latest, hour.recordedUntil), least);
  const sumOf = await readSummer(
    context,
    identity.clusterName,
    series,
    hours.flatMap(({ entries }) => entries),
  );
  const deleted = (known ?? (await readDeleted(context.store, identity.clusterName))).filter(
    (each) => each.quota === identity.quota && each.member !== member && each.until > recordedUntil,
  );
  const restOf = await readUnrecorded(context, deleted, series, { start: recordedUntil, end: now });
  const totals = series.map((each) => {
    const { start, from, amount } = baseOf(each, recordedUntil);
    const latest = periodAt(each.limit, now).start;
    const rest = deleted.length > 0 && { ofDeleted: { start: latest, amount: restOf(each, latest) } };
    return [each.name, { start, amount: amount + sumOf(each, from), ...rest }] as const;
  });
  // The ledger may still have the budgets from before an edit.
  const others = kept?.recordedUntil === recordedUntil ? kept.totals : [];
  const final = deleted.length === 0 && { finalFor: member };
  return { ...identity, ...final, recordedUntil, totals: new Map([...others, ...totals]) };
}

function lacksSome(total: BudgetTotal | undefined, series: readonly Series[]): boolean {
  return series.some(({ name }) => !total?.totals.has(name));
}

async function updateTotal(
  context: Context,
  owner: Owner,
  series: readonly Series[],
  old: BudgetTotal | undefined,
  until: number,
): Promise<void> {
  const isFinal = old?.finalFor === owner.member && old.leftAt === undefined;
  if (isFinal && old.recordedUntil >= until && !lacksSome(old, series)) return;
  const total = await readTotal(context, owner, series, old, until);
  if (!isDeepStrictEqual(total, old)) await context.store.put(BUDGET_TOTAL, total, 'current');
}

/** Brings a quota's total up to what has just been recorded. With `afresh`, it adds up the whole period again. */
export async function updateOwnTotal(
  context: Context,
  { record, deleted }: Pick<Owner, 'deleted'> & { record: QuotaRecord },
  until: number,
  afresh = false,
): Promise<void> {
  if (record.applied === undefined) return;
  const { ledger } = record.applied;
  // The fleet may have a budget that this quota has yet to hear of.
  const series = spentSeriesOf([...countedLimitsOf(record), ...limitsIn(await readFleet(context, ledger))]);
  if (series.length === 0) return;
  const identity = identityIn(ledger, record);
  const old = afresh ? undefined : await context.store.get(BUDGET_TOTAL, identity);
  await updateTotal(context, { identity, member: record.member, deleted }, series, old, until);
}

/** Gives the total of a quota that has left a fleet the series that it lacks, for the time until it left. */
async function updateFormerTotal(context: Context, old: BudgetTotal, all: readonly Series[]): Promise<void> {
  const series = all.filter(({ name }) => !old.totals.has(name));
  const [end, now] = [old.leftAt ?? old.recordedUntil, context.now()];
  if (series.length === 0 || end < now - HOURS_KEPT_MS) return;
  const startOf = ({ limit }: Series): number => periodAt(limit, end).start;
  const window = {
    start: Math.min(...series.map(startOf)),
    end: Math.min(end, await readRecordedUntil(context.store, old)),
  };
  const entries = (await readRecords(context.store, METER_HOUR, old, window)).flatMap((hour) => hour.entries);
  const sumOf = await readSummer(
    context,
    old.clusterName,
    series,
    entries.filter(({ from }) => from < end),
  );
  const quotas = window.end < end ? quotasOf(await readNamesakes(context.store, old)) : [];
  const restOf = await readUnrecorded(context, quotas, series, { start: window.end, end });
  const added = series.map((each) => {
    const start = startOf(each);
    const unrecorded = /* rule: former-member-unrecorded */ restOf(each, start);
    return [each.name, { start, amount: sumOf(each, start), unrecorded }] as const;
  });
  const stillUsed = [...old.totals].filter(([name]) => all.some((each) => each.name === name));
  await context.store.put(BUDGET_TOTAL, { ...old, totals: new Map([...stillUsed, ...added]) }, 'current');
}

/** Sees to it, before a ledger is published, that every total which it will read has all its budgets. */
export async function prepareTotals(context: Context, record: AppliedRecord): Promise<void> {
  const { store } = context;
  const { ledger } = record.applied;
  const series = spentSeriesOf(countedLimitsOf(record));
  if (series.length === 0) return;
  const fleet = await readFleet(context, ledger);
  const totals = await query(store, BUDGET_TOTAL, accountOf(ledger, record));
  const own = { ...record, id: record.member };
  const members = [own, ...(fleet?.members ?? []).filter((member) => !isSameQuota(member, record))];
  // No total is kept up to date for a budget that the fleet does not have.
  const followed = spentSeriesOf(limitsIn(fleet)).map(({ name }) => name);
  const isNew = series.some(({ name }) => !followed.includes(name));
  await mapConcurrently(members, async (member) => {
    const old = totals.find((total) => isSameQuota(total, member));
    if (member !== own && !isNew && !lacksSome(old, series)) return;
    const until = await readRecordedUntil(store, member);
    await updateTotal(context, { identity: identityIn(ledger, member), member: member.id }, series, old, until);
  });
  const former = totals.filter((total) => !members.some((member) => isSameQuota(total, member)));
  await mapConcurrently(former, (total) => updateFormerTotal(context, total, series));
}

/** Leaves with a fleet what a quota has spent until now, so that its going gives the others nothing back. */
export async function closeTotal(context: Context, record: QuotaRecord, ledger: string): Promise<void> {
  const { store } = context;
  const fleet = await readFleet(context, ledger);
  if (!fleet?.members.some((member) => isSameQuota(member, record))) return;
  const [identity, series] = [identityIn(ledger, record), spentSeriesOf(limitsIn(fleet))];
  const old = await store.get(BUDGET_TOTAL, identity);
  const until = await readRecordedUntil(store, record);
  const recorded = await readTotal(context, { identity, member: record.member }, series, old, until);
  const window = { start: recorded.recordedUntil, end: context.now() };
  const sumOf = await readUnrecorded(context, [meteredOf(record)], series, window);
  const totals = series.map((each) => {
    const [{ start }, total] = [periodAt(each.limit, window.end), recorded.totals.get(each.name)];
    const amount = total?.start === start ? total.amount : 0n;
    return [each.name, { ...total, start, amount, unrecorded: sumOf(each, start) }] as const;
  });
  await store.put(BUDGET_TOTAL, { ...recorded, leftAt: window.end, totals: new Map(totals) }, 'current');
}
