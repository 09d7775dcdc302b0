// What one tenant can do that must not delay another. Each trouble sets itself up, and gives the step that is then
// repeated for as long as the quiet tenant is timed.

import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { waitFor } from '../../sandbox/wait-for.ts';
import { APPLIED_QUOTAS, pathOf } from '../../shared/kubernetes/addresses.ts';
import { METADATA_ONLY } from '../../shared/kubernetes/client.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { volumeClaim } from '../support/counted-objects.ts';
import { pod, tenantQuota, uniqueName } from '../support/objects.ts';
import { BURST, ROOMY } from './load.ts';
import { LONG_WAIT_MS, type Plan, type Rig, scaled } from './rig.ts';
import { range } from './statistics.ts';

type Step = () => Promise<unknown>;

const NOISY = 'noisy';
const BREATH_MS = 500;
const A_DAY_SECONDS = 86_400;

async function addNoisy(rig: Rig, hard: object = ROOMY, namespaces = 1, spec = {}) {
  const [first] = await rig.createNamespaces(NOISY, namespaces);
  await rig.addQuota(NOISY, hard, spec);
  return first;
}

async function runPod({ load }: Rig, namespace: string) {
  const created = await load.createAll([namespace], 1);
  await sleep(BREATH_MS);
  await load.removeAll(created);
  await sleep(BREATH_MS);
}

/** An audit that fails is the noisy tenant's loss, unless it shows in the quiet one's times. */
const audit = ({ sandbox }: Rig, relist: boolean) =>
  sandbox
    .function('audit')
    .run({ relist })
    .catch(() => {});

/** The annotation is not validated, so it can name a class of any length and in any characters. */
async function oddClaims(rig: Rig, storageClass: string, meanwhile: Step): Promise<Step> {
  const namespace = await addNoisy(rig, { 'requests.storage': '1Pi' });
  return async () => {
    const claim = volumeClaim(namespace, '1Gi');
    claim.metadata.annotations = { 'volume.beta.kubernetes.io/storage-class': storageClass };
    await rig.cluster.create(claim);
    await sleep(BREATH_MS);
    await meanwhile();
    await rig.cluster.remove(claim);
  };
}

async function wideQuota(rig: Rig, plan: Plan): Promise<Step> {
  const namespaces = await rig.createNamespaces(NOISY, scaled(1000, plan));
  async function hasAllViews() {
    await sleep(2 * BREATH_MS);
    const views = await rig.cluster.kube.list(pathOf(APPLIED_QUOTAS), { accept: METADATA_ONLY.list });
    return views.filter(({ metadata }) => metadata.name === NOISY).length === namespaces.length;
  }
  let enrolled = false;
  return async () => {
    if (enrolled) return runPod(rig, namespaces[0]);
    await rig.cluster.create(tenantQuota(NOISY, { hard: ROOMY }));
    await waitFor('every view to be written', hasAllViews, LONG_WAIT_MS);
    enrolled = true;
  };
}

async function mirrors(rig: Rig, plan: Plan): Promise<Step> {
  const namespace = await addNoisy(rig, { pods: 1000 }, scaled(200, plan), { mirror: true });
  return () => runPod(rig, namespace);
}

async function history(rig: Rig, plan: Plan): Promise<Step> {
  const namespace = await addNoisy(rig);
  for (const _ of range(20)) {
    const created = await rig.load.createAll([namespace], scaled(200, plan));
    await rig.counted(NOISY, created.length);
    await rig.load.removeAll(created);
  }
  await rig.counted(NOISY, 0);
  return () => runPod(rig, namespace);
}

async function fleet(rig: Rig, plan: Plan): Promise<Step> {
  const namespace = await addNoisy(rig, ROOMY, 1, { fleet: NOISY });
  for (const index of range(scaled(19, plan))) await rig.addQuota(`member-${index}`, ROOMY, { fleet: NOISY });
  return () => runPod(rig, namespace);
}

async function longGraces(rig: Rig, plan: Plan): Promise<Step> {
  const { cluster } = rig;
  return async () => {
    const tenant = uniqueName(NOISY);
    const [namespace] = await rig.createNamespaces(tenant, 1);
    await rig.addQuota(tenant, { pods: 1000 });
    const path = `/api/v1/namespaces/${namespace}/pods`;
    // Only a pod that is bound to a node is given its grace.
    async function createAndDelete(index: number) {
      const { metadata } = await cluster.create(pod(namespace, { spec: { nodeName: 'absent' } }));
      const body = { gracePeriodSeconds: A_DAY_SECONDS + index };
      await cluster.kube.call('DELETE', `${path}/${metadata.name}`, { body });
    }
    await pMap(range(scaled(200, plan)), createAndDelete, { concurrency: 4 });
    await sleep(2 * BREATH_MS);
    await cluster.kube.call('DELETE', path, { body: { gracePeriodSeconds: 0 } });
    await cluster.remove(tenantQuota(tenant, {}));
  };
}

/** Its charges are throttled, and so are the settles that its deletes cause. */
async function throttled(rig: Rig): Promise<Step> {
  const { sandbox, cluster, store, load } = rig;
  const namespace = await addNoisy(rig);
  const running = await load.createAll([namespace], BURST);
  await rig.counted(NOISY, BURST);
  const { applied } = await store.get(QUOTA_RECORD, { clusterName: cluster.name, quota: NOISY });
  await sandbox.dynamodb.throttlePartitions({ read: 3000, write: 0, keysWith: `ledger#${applied.ledger}` });
  return async () => {
    await load.removeAll(running.splice(0, 1));
    const replies = await load.createMany([namespace], 4);
    if (replies.some(({ status }) => status === 201)) throw new Error('The ledger is not throttled');
    await sleep(2 * BREATH_MS);
  };
}

async function fullQuota(rig: Rig, plan: Plan): Promise<Step> {
  const namespace = await addNoisy(rig, { pods: 10 });
  return async () => {
    await rig.load.createMany([namespace], scaled(100, plan));
    await sleep(2 * BREATH_MS);
  };
}

async function refusedView(rig: Rig): Promise<Step> {
  const [namespace] = await rig.createNamespaces(NOISY, 1);
  await rig.addNativeQuota(namespace, { 'count/appliedtenantquotas.bursar.dev': 0 });
  await rig.cluster.create(tenantQuota(NOISY, { hard: ROOMY }));
  await waitFor('the quota to have figures', async () => (await rig.cluster.read(tenantQuota(NOISY, {}))).status?.used);
  return async () => {
    await runPod(rig, namespace);
    await audit(rig, false);
  };
}

export const TROUBLES: Record<string, (rig: Rig, plan: Plan) => Promise<Step>> = {
  oddClaim: (rig) => oddClaims(rig, '\u0001'.repeat(100_000), () => sleep(BREATH_MS)),
  hugeClaim: (rig) => oddClaims(rig, 'a'.repeat(210_000), () => audit(rig, true)),
  wideQuota,
  mirrors,
  history,
  fleet,
  longGraces,
  throttled,
  fullQuota,
  refusedView,
};
