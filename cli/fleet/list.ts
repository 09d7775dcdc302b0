import { scanByPrefix } from '../../shared/aws/scan.ts';
import { installationResources } from '../../shared/deployment/resource-names.ts';
import { mapConcurrently } from '../../shared/plumbing/concurrency.ts';
import { HEARTBEAT } from '../../shared/quota/accounting/heartbeat.ts';
import { fleetLedger, fleetOf } from '../../shared/quota/ledger/ids.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { fromRow, partitionOf } from '../../shared/quota/table/rows.ts';
import { readEarlier } from '../../shared/quota/upgrade/earlier-rows.ts';
import { openTable } from '../../shared/quota/upgrade/open-table.ts';
import { screenOf, table } from '../status/layout.ts';
import { explainTableFault } from '../table-fault.ts';
import { describeSilence, timeOrNull } from './cluster-usage.ts';
import type { FleetOptions } from './show.ts';

type Listed = { name: string; clusters: string[] };

/** The table has no index of ledgers, since every function knows which one it needs. */
async function scanFleets(tableName: string): Promise<Listed[]> {
  const rows = await scanByPrefix(tableName, partitionOf(LEDGER, fleetLedger('')));
  return rows
    .map((row) => fromRow(LEDGER, row, readEarlier))
    .map(({ id, members }) => ({
      name: fleetOf(id) ?? id,
      clusters: [...new Set(members.map(({ clusterName }) => clusterName))].sort(),
    }))
    .filter(({ clusters }) => clusters.length > 0)
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

export async function listFleets({ installation, output }: FleetOptions): Promise<void> {
  const tableName = installationResources(installation).table;
  const fleets = await scanFleets(tableName).catch(explainTableFault(tableName));
  const store = openTable(tableName);
  const heardAt = new Map(
    await mapConcurrently([...new Set(fleets.flatMap(({ clusters }) => clusters))], async (clusterName) => {
      const heartbeat = await store.get(HEARTBEAT, { clusterName });
      return [clusterName, heartbeat?.sentAt] as const;
    }),
  );

  if (output === 'json') {
    const describe = (name: string): object => ({ name, lastHeardAt: timeOrNull(heardAt.get(name)) });
    const listed = fleets.map(({ name, clusters }) => ({ name, clusters: clusters.map(describe) }));
    console.log(JSON.stringify({ fleets: listed }, null, 2));
  } else if (fleets.length === 0) {
    console.error(`The installation ${installation} has no fleet. A quota names its fleet in spec.fleet.`);
  } else {
    const rows = fleets.flatMap(({ name, clusters }) =>
      clusters.map((cluster) => [name, cluster, describeSilence(heardAt.get(cluster))]),
    );
    console.log(table(screenOf(process.stdout), [['FLEET', 'CLUSTER', 'LAST HEARD FROM'], ...rows], 3).join('\n'));
  }
}
