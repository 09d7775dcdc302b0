import { afterAll, expect, test } from 'vitest';
import { parseQuantity } from '../../../../../shared/kubernetes/quantity.ts';
import { publish } from '../../../../../shared/quota/ledger/publish.ts';
import { createQuotaListCache } from '../../../../../shared/quota/ledger/quota-records.ts';
import { settle } from '../../../../../shared/quota/ledger/settle.ts';
import { query } from '../../../../../shared/quota/ledger/store.ts';
import { systemContext } from '../../../../../shared/quota/ledger/system-context.ts';
import { reserveChain } from '../../../../../shared/quota/ledger/tree/chain.ts';
import { canonicalKey } from '../../../../../shared/quota/spec/keys.ts';
import { limitsOf } from '../../../../../shared/quota/spec/limits.ts';
import { tenantQuotaSpecSchema } from '../../../../../shared/quota/spec/tenant-quota.ts';
import { createDynamoStore } from '../../../../../shared/quota/table/dynamo-store.ts';
import { startLocalTable } from '../../../../support/local-table.ts';
import { uniqueName } from '../../../../support/objects.ts';

const table = await startLocalTable();
afterAll(table.stop);
const context = systemContext(createDynamoStore(table.name, { client: table.access }));
const { store } = context;
const WAIT_MS = 2500;

/** A tight and a roomy quota over one namespace, which have reviewed one pod together and so know of each other. */
async function overlapping() {
  const cluster = uniqueName('cluster');
  for (const [quota, pods] of Object.entries({ tight: 5, roomy: 1000 })) {
    const limits = limitsOf(tenantQuotaSpecSchema.parse({ namespaceSelector: {}, hard: { pods } }));
    const applied = { ledger: cluster + quota, mode: 'Enforce', limits, uncounted: [], revision: 1 };
    const record = { clusterName: cluster, quota, cluster, member: quota, version: '1' };
    await store.put('quota', { ...record, selector: {}, counted: [], leaving: [], applied });
    await publish(context, applied.ledger, record, false);
    await settle(context, applied.ledger);
  }
  await store.put('namespace', { cluster, namespace: 'dev', rv: 1n, labels: {}, at: 0 });
  const caches = { memberships: new Map(), selections: new Map(), quotaList: createQuotaListCache() };
  const after = { traits: {}, usage: new Map([[canonicalKey('pods'), parseQuantity('1')]]) };
  const start = Date.now();

  /** Time stands still, except that the roomy quota's charge takes `chargeMs`. Gives what its review does after that. */
  async function create(chargeMs = 0) {
    const uid = uniqueName('pod');
    const pod = { resource: 'pods', namespace: 'dev', name: uid, uid, baseRv: 0n, after, unspecified: new Map() };
    const request = { ...pod, clusterName: cluster, user: 'dana' };
    let [time, requests] = [start, []];
    const logged = Object.entries(store).map(([method, send]) => [
      method,
      (...args) => {
        if (method === 'charge') [time, requests] = [time + chargeMs, []];
        else requests.push(`${method} ${args[0]}`);
        return send(...args);
      },
    ]);
    const patient = { ...context, now: () => start, heartbeatMs: 3000, waitUntil: start + WAIT_MS };
    const roomy = { ...patient, now: () => time, store: Object.fromEntries(logged) };
    const decisions = await Promise.all([
      reserveChain(patient, caches, { ...request, quota: 'tight' }),
      reserveChain(roomy, caches, { ...request, quota: 'roomy' }),
    ]);
    expect(decisions.flat().map(({ outcome }) => outcome.kind)).toEqual(['allowed', 'allowed']);
    expect((await query(store, 'hold', cluster)).filter(({ pending }) => pending)).toEqual([]);
    return requests;
  }
  return { create };
}

test('a review that has let a tighter quota go first does not look for its grant again', async () => {
  const { create } = await overlapping();
  await create();
  expect(await create()).toEqual(['put hold']);
});

test('it looks again when it is so late that the other review may have given up', async () => {
  const { create } = await overlapping();
  await create();
  expect(await create(WAIT_MS - 100)).toEqual(['put hold', 'get ledger', 'page hold']);
});
