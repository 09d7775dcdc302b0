// What Bursar tells its users, read at no cost in steps. The judges learn nothing else from the product.

import { usagesIn } from '../../shared/quota/ledger/figures.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { settle } from '../../shared/quota/ledger/settle.ts';
import { SUBTOTAL } from '../../shared/quota/ledger/subtotal.ts';
import { measureUnrecorded } from '../../shared/quota/meter/meter.ts';
import { readNamesakes } from '../../shared/quota/meter/namesakes.ts';
import { type DayEntry, METER, METER_DAY } from '../../shared/quota/meter/records.ts';
import { storedSources } from '../../shared/quota/meter/stretches.ts';
import { budgetFigures } from '../../shared/quota/status/budgets.ts';
import { guaranteeCondition } from '../../shared/quota/status/guaranteed.ts';
import { readParents } from '../../shared/quota/status/tree.ts';
import type { ApiServer } from './api-server.ts';
import { onlookerOf } from './functions.ts';
import type { TenantQuota } from './model.ts';
import { toQuota } from './translate.ts';

/** All that `bursar report` adds up for a quota's name. */
export async function reportedEntries({ world, name: clusterName }: ApiServer, quota: string): Promise<DayEntry[]> {
  const name = { clusterName, quota };
  const meter = world.table.get(METER, name);
  const days = world.table.all(METER_DAY).filter((day) => day.clusterName === clusterName && day.quota === quota);
  const until = Math.max(meter?.recordedUntil ?? 0, ...days.map((day) => day.recordedUntil));
  const onlooker = onlookerOf(world);
  const recent = await measureUnrecorded(
    onlooker,
    await readNamesakes(onlooker.store, name),
    until,
    storedSources(onlooker.store),
  );
  return [...days.flatMap((day) => day.entries), ...recent.entries];
}

/** Each namespace's cpu times milliseconds. */
export async function reportedUsage(server: ApiServer, quota: string): Promise<Map<string, number>> {
  const usage = new Map<string, number>();
  for (const { namespace, amounts } of await reportedEntries(server, quota))
    usage.set(namespace, (usage.get(namespace) ?? 0) + Number(amounts.get('requests.cpu') ?? 0n));
  return usage;
}

/** The hours of cpu that the status would show as spent, for a quota with a budget. */
export async function reportedSpending(
  { world, name: clusterName }: ApiServer,
  { name }: TenantQuota,
): Promise<number> {
  const ledger = world.table.get(QUOTA_RECORD, { clusterName, quota: name })?.applied?.ledger;
  const figures = ledger === undefined ? undefined : await settle(onlookerOf(world), ledger);
  return Number(figures && budgetFigures(figures, 'Enforce', world.clock()).budgets?.[0]?.spent.hours?.cpu);
}

/** Whether the status would say `Guaranteed=True`. */
export async function isSaidToBeGuaranteed(
  { world, name: clusterName }: ApiServer,
  quota: TenantQuota,
): Promise<boolean> {
  const record = world.table.get(QUOTA_RECORD, { clusterName, quota: quota.name });
  if (record?.applied === undefined) return false;
  const parents = await readParents(onlookerOf(world), world.table.all(QUOTA_RECORD), record);
  const members = world.table.get(LEDGER, { id: record.applied.ledger })?.members.map(({ id }) => id) ?? [];
  const usages = usagesIn(world.table.all(SUBTOTAL).filter(({ member }) => members.includes(member)));
  return guaranteeCondition(toQuota(quota), record, parents, usages).status === 'True';
}
