import { createHash, hash } from 'node:crypto';
import { identityOf, type Limit } from '../spec/limits.ts';

export function memberIdOf(cluster: string, uid: string): string {
  return createHash('sha256').update(`${cluster}/${uid}`).digest('base64url').slice(0, 14);
}

const FLEET_PREFIX = 'fleet/';

export function fleetLedger(fleet: string): string {
  return FLEET_PREFIX + fleet;
}

export function fleetOf(ledger: string): string | undefined {
  return ledger.startsWith(FLEET_PREFIX) ? ledger.slice(FLEET_PREFIX.length) : undefined;
}

/** A short stand-in for a text. Two texts can have the same one, so nothing that must be exact rests on it. */
export function tagOf(text: string): string {
  return hash('sha256', text).slice(0, 8);
}

/** Eight digits in base 4, so that each digit of a prefix picks a quarter of a namespace's objects or holds. */
export function nameTagOf({ resource, name = '' }: { resource: string; name?: string }): string {
  return Number.parseInt(tagOf(`${resource}/${name}`).slice(0, 4), 16)
    .toString(4)
    .padStart(8, '0');
}

/** How a mirror's record names a limit. */
export function limitTagOf(limit: Limit): string {
  return tagOf(identityOf(limit));
}
