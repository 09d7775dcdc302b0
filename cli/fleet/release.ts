import { createInterface } from 'node:readline';
import { callerArn } from '../../shared/aws/cluster-account.ts';
import { REMOVAL, removeMember } from '../../shared/quota/enrolment/remove-member.ts';
import { clusterNames, describeClusterUsage, openFleet, readClusterUsage } from './cluster-usage.ts';

export type ReleaseOptions = { cluster: string; yes?: boolean; installation: string };

/** A few heartbeats. */
const RECENT_MS = 15_000;

/** The end of input is a no. */
async function confirm(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin });
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!process.stdin.isTTY) process.stderr.write('\n');
  return /^y(es)?$/i.test(value.trim());
}

export async function removeCluster(name: string, { cluster, yes, installation }: ReleaseOptions): Promise<void> {
  const fleet = await openFleet(name, installation);
  const known = clusterNames(fleet);
  if (!known.includes(cluster)) {
    throw new Error(
      `The fleet ${name} has no share of ${JSON.stringify(cluster)}. Its clusters: ${known.join(', ') || 'none'}.`,
    );
  }
  const by = await callerArn();
  const usage = await readClusterUsage(fleet, cluster);
  console.log(`This frees the share of ${describeClusterUsage(usage)}`);
  if (usage.heardAt !== undefined && Date.now() - usage.heardAt < RECENT_MS) {
    console.log('The cluster seems to be alive. Its next heartbeat would undo the release.');
  }
  if (!yes && !(await confirm(`Release ${cluster} from the fleet ${name}?`))) {
    console.error('Nothing was released. Add --yes to release without being asked.');
    process.exitCode = 1;
    return;
  }

  const { context, ledger } = fleet;
  const freed = usage.rows.map(({ label, used }) => `${label}=${used}`).join(', ');
  // The record comes first, so that no release goes unrecorded.
  await context.store.put(REMOVAL, { ledger: ledger.id, clusterName: cluster, by, at: context.now(), freed });
  for (const member of usage.members) await removeMember(context, ledger.id, member, by);
  console.log(`Released ${cluster} from the fleet ${name}, as ${by}.`);
}
