import { expect } from 'vitest';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { HEARTBEAT } from '../../shared/quota/accounting/heartbeat.ts';
import { createDynamoStore } from '../../shared/quota/ledger/dynamo-store.ts';
import { FORMER_MEMBER } from '../../shared/quota/ledger/former-member.ts';
import { HOLD } from '../../shared/quota/ledger/holds.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { placeOf, readAt } from '../../shared/quota/ledger/places.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { query } from '../../shared/quota/table/store.ts';
import { eventually } from './eventually.ts';

/** Reads what the table holds about one cluster. */
export function probeLedger(sandbox: Sandbox, clusterName = 'cluster-1') {
  const client = { ...sandbox.aws, endpoint: sandbox.dynamodb.endpoint };
  const store = createDynamoStore(sandbox.installation.table, { client });
  const record = (quota: string) => store.get(QUOTA_RECORD, { clusterName, quota });

  async function holds(quota: string) {
    return readAt(store, HOLD, placeOf(await record(quota)));
  }

  /** The counters of the limits that the quota states, in thousandths. */
  async function charged(quota: string) {
    const { counters } = await store.get(LEDGER, { id: (await record(quota)).applied.ledger });
    const stated = counters.filter(({ limit }) => limit.kind === 'resource' || limit.kind === 'allocation');
    return Object.fromEntries(stated.map((counter) => [counter.limit.key, Number(counter.charged)]));
  }

  async function nextHeartbeat() {
    const now = Date.now();
    await eventually(async () => expect((await store.get(HEARTBEAT, { clusterName })).sentAt).toBeGreaterThan(now));
  }

  /** Has the audit make up for the gap that each new watch starts with, so that none is left to start a relist. */
  async function closeGaps() {
    // The second was begun after this call, and so follows a checkpoint that was too.
    await nextHeartbeat();
    await nextHeartbeat();
    const audit = sandbox.function('audit', clusterName);
    await audit.kill();
    await audit.start();
    // An audit that was killed may have left its lease, and only a forced relist does not give way to that.
    await audit.run({ relist: true });
  }

  /** A deleted quota's items are kept until the meter has recorded its last time. This brings that forward. */
  async function ageDeletedQuotas() {
    for (const former of await query(store, FORMER_MEMBER, clusterName)) {
      const timeline = former.timeline?.map((facts) => ({ ...facts, at: 0 }));
      await store.put(FORMER_MEMBER, { ...former, at: 0, timeline });
    }
  }

  /** The keys of the items that have this text in them. */
  async function keysWith(text: string) {
    const keys = (await sandbox.dynamodb.items()).map(({ pk, sk }) => `${pk.S} ${sk.S}`);
    return keys.filter((key) => key.includes(text));
  }

  return { store, record, holds, charged, nextHeartbeat, closeGaps, ageDeletedQuotas, keysWith };
}
