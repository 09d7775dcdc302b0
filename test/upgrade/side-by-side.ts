// The promises that a release can run beside today's code, and that the first release can be rolled back to for an
// hour. Nothing else in the upgrade test depends on them, or knows how today's code lays out the table.
import { expect } from 'vitest';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { relistEverywhere } from './installation.ts';

/** With this mix of old and new functions, a heartbeat goes through, an audit passes, and every item can be read. */
export async function expectMixToWork(sandbox: Sandbox): Promise<void> {
  for (const { name } of sandbox.clusters) {
    const heartbeats = sandbox.queue(name).consumed('Heartbeat');
    await eventually(() => expect(sandbox.queue(name).consumed('Heartbeat')).toBeGreaterThan(heartbeats));
  }
  await relistEverywhere(sandbox);
  expect(sandbox.functions.flatMap(({ log }) => log.lines()).join('\n')).not.toContain('cannot be read');
}

/** Shows that the first release could still read the table, and then lets the hour pass after which quotas move. */
export async function passRollbackHour(sandbox: Sandbox): Promise<void> {
  expect((await sandbox.dynamodb.items()).filter(({ f }) => Number(f?.N) > 1)).toEqual([]);
  for (const { name } of sandbox.clusters) {
    const { store } = probeLedger(sandbox, name);
    expect((await store.get('upgrade', { clusterName: name })).moveAt).toBeGreaterThan(Date.now());
    await store.put('upgrade', { clusterName: name, moveAt: 0 });
    await expectMixToWork(sandbox);
  }
  await expectMixToWork(sandbox);
  const keys = await probeLedger(sandbox).keysWith('');
  expect(keys.filter((key) => /^(hold|subtotal|claim)#[^# ]+ /.test(key))).toEqual([]);
}
