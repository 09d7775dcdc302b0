// The promises of a guarantee: it holds at every level above it, and `Guaranteed=True` means that the team can have
// that room now.

import { reportFinding } from '../findings.ts';
import type { TenantQuota } from '../model.ts';
import { isSaidToBeGuaranteed } from '../reports.ts';
import { ancestorsBySpec } from '../tree.ts';
import type { Day } from './day.ts';
import { guaranteeOf, hardOf, Room } from './room.ts';

/** The quotas that have room for every guarantee below them. */
export function quotasThatKeepGuarantees({ server }: Day): TenantQuota[] {
  const room = new Room(server, server.things.values());
  return [...server.quotas.values()].filter((quota) => room.taken(quota) <= hardOf(quota));
}

/** `kept` are the quotas that had room for every guarantee at some time since the last edit. They must still have. */
export async function judgeGuarantees({ world, server }: Day, kept: readonly TenantQuota[]): Promise<void> {
  const room = new Room(server, server.things.values());
  for (const quota of kept.filter((each) => room.taken(each) > hardOf(each))) {
    const inParent = room.taken(quota, 1) > hardOf(quota);
    const evidence = `pods and guarantees take ${room.taken(quota)} of the ${hardOf(quota)} cpu of ${quota.name}`;
    reportFinding(
      world,
      inParent ? 'guarantee-is-broken-in-its-parent' : 'guarantee-is-taken-above-its-parent',
      evidence,
    );
  }
  for (const quota of server.quotas.values()) {
    const owed = Math.min(guaranteeOf(quota), hardOf(quota)) - room.used(quota);
    if (owed <= 0) continue;
    world.count('idleGuarantees');
    const full = ancestorsBySpec(world, quota).findIndex((above) => hardOf(above) - room.used(above) < owed);
    if (full < 0 || !(await isSaidToBeGuaranteed(server, quota))) continue;
    const evidence = `${quota.name} is Guaranteed, and cannot have ${owed} more cpu`;
    reportFinding(
      world,
      full === 0 ? 'guarantee-is-broken-in-its-parent' : 'guaranteed-is-true-without-room-above',
      evidence,
    );
  }
}
