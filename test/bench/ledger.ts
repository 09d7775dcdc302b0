import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { ROOMY } from './load.ts';
import { replaceOne } from './replace-pod.ts';
import { createRig, inSandbox, type Plan, progress, type Rig, scaled } from './rig.ts';
import { median, percentile, range, sum } from './statistics.ts';

const FULL_AT = 10;
const SWAPS_PER_ROUND = 40;

const TWELVE_LIMITS = {
  ...ROOMY,
  'requests.ephemeral-storage': '10Ti',
  'limits.ephemeral-storage': '20Ti',
  'requests.nvidia.com/gpu': '64',
  'requests.storage': '100Ti',
  persistentvolumeclaims: '500',
  services: '200',
  'services.loadbalancers': '10',
  'count/deployments.apps': '500',
};

/** The DynamoDB actions of `admission` for each of some creates, once every process has met the quota. */
export async function requestsPerCreate({ sandbox, load }: Rig, namespace: string, creates = 4) {
  await load.createMany([namespace], 2 * sandbox.function('admission').processes.length, 1);
  const counts = [];
  for (const _ of range(creates)) {
    await sandbox.calls.start();
    const { status } = await load.create(namespace);
    const calls = (await sandbox.calls.read()).filter((call) => call.function === 'admission');
    counts.push({ status, actions: calls.map(({ action }) => action).filter((name) => name.startsWith('dynamodb:')) });
  }
  await sandbox.calls.stop();
  return counts;
}

async function mostRequests(rig: Rig, namespace: string, status: number) {
  const counts = await requestsPerCreate(rig, namespace);
  if (counts.some((each) => each.status !== status)) throw new Error(`Expected ${status}: ${JSON.stringify(counts)}`);
  return Math.max(...counts.map(({ actions }) => actions.length));
}

/** Every name and value as text, which overstates the numbers: DynamoDB packs two digits into a byte. */
async function ledgerBytes({ sandbox, cluster, store }: Rig, quota: string) {
  const { applied } = await store.get(QUOTA_RECORD, { clusterName: cluster.name, quota });
  const item = (await sandbox.dynamodb.items()).find(({ pk }) => pk.S === `ledger#${applied.ledger}`);
  return sum(Object.entries(item).map(([name, value]) => Buffer.byteLength(name + Object.values(value)[0])));
}

/** What one admission asks of the table, and how soon deleted pods make room. */
export function benchLedger(plan: Plan) {
  return inSandbox('ledger', {}, async (sandbox) => {
    const rig = createRig(sandbox);
    const [[roomy], [full]] = await Promise.all([rig.createNamespaces('roomy', 1), rig.createNamespaces('full', 1)]);
    await Promise.all([rig.addQuota('roomy', TWELVE_LIMITS), rig.addQuota('full', { ...ROOMY, pods: FULL_AT })]);
    const pods = await rig.load.createAll([full], FULL_AT);
    await rig.counted('full', FULL_AT);
    const requests = {
      allowed: await mostRequests(rig, roomy, 201),
      full: await mostRequests(rig, full, 403),
    };

    progress('ledger: replacing pods of a full tenant');
    const times = [];
    for (const _ of range(plan.rounds * scaled(SWAPS_PER_ROUND, plan))) {
      const { ms, errors } = await replaceOne(rig, full, pods);
      if (errors > 0) throw new Error(`${errors} creates were neither admitted nor denied`);
      times.push(ms);
    }
    return {
      requests,
      itemBytes: await ledgerBytes(rig, 'roomy'),
      release: { samples: times.length, medianMs: median(times), p99Ms: percentile(times, 0.99) },
    };
  });
}
