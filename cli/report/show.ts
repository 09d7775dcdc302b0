// This comes first, so that the schemas of the items are compiled. A large report reads a million entries.
import 'zod/compile';
import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { installationResources } from '../../shared/deployment/resource-names.ts';
import { HEARTBEAT } from '../../shared/quota/accounting/heartbeat.ts';
import { FORMER_MEMBER } from '../../shared/quota/ledger/former-member.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { systemContext } from '../../shared/quota/ledger/system-context.ts';
import { listClustersSince } from '../../shared/quota/meter/clusters.ts';
import { METER } from '../../shared/quota/meter/records.ts';
import { findPartitions } from '../../shared/quota/table/find-partitions.ts';
import { openTable } from '../../shared/quota/upgrade/open-table.ts';
import { printable } from '../status/layout.ts';
import { explainTableFault } from '../table-fault.ts';
import { chooseDays, type DayOptions, windowAround } from './days.ts';
import type { Format } from './formats.ts';
import type { Grouping } from './groupings.ts';
import { writeReport } from './write.ts';

export type ReportOptions = DayOptions & {
  quota?: string;
  cluster?: string[];
  by: Grouping[];
  output: Format;
  installation: string;
};

/** Every cluster that has a quota or has been metered. One that has left the config still has its spending. */
async function findClusters(table: string): Promise<string[]> {
  const clusters = await findPartitions(table, [METER, QUOTA_RECORD, FORMER_MEMBER]);
  if (clusters === undefined) throw new Error('It is too large to search. Name the clusters with --cluster');
  return clusters;
}

function tuneForLargeReports(): void {
  // A report reads far more than it keeps. V8 would let its heap grow to four times that, and add 128 MB for new objects.
  setFlagsFromString('--heap-growing-percent=30');
  setFlagsFromString('--semi-space-growth-factor=1');
  // The SDK takes a stack trace for every request, and the command prints none.
  Error.stackTraceLimit = 0;
}

export async function showReport({
  quota,
  cluster,
  by,
  output,
  installation,
  ...options
}: ReportOptions): Promise<void> {
  tuneForLargeReports();
  const days = chooseDays(options, Date.now());
  const { table } = installationResources(installation);
  const store = openTable(table);
  // This read comes first, so that a wrong installation is not mistaken for anything else.
  await store.get(HEARTBEAT, { clusterName: cluster?.[0] ?? '' }).catch(explainTableFault(table));
  const clusters =
    cluster ??
    (await listClustersSince(store, windowAround(days).start)) ??
    (await findClusters(table).catch((cause: unknown) => {
      throw new Error(`Cannot scan ${table} for its clusters, which --cluster makes needless`, { cause });
    }));
  const request = { ...days, clusters, quota, by };
  const { text, notes } = await writeReport(systemContext(store), request, { format: output, installation });
  for (const piece of text) if (!process.stdout.write(piece)) await once(process.stdout, 'drain');
  for (const note of notes) console.error(printable(note));
}
