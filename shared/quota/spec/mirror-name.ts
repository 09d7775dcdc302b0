import { hash } from 'node:crypto';

export const MIRROR_PREFIX = 'bursar-';

/** The name of the mirror for one set of a quota's limits. */
export function mirrorName(quota: string, set: string): string {
  if (set === '') return MIRROR_PREFIX + quota;
  // The digest keeps it apart from the mirror of a quota whose own name ends in the set's.
  return `${MIRROR_PREFIX}${quota}-${set.slice(0, 30)}-${hash('sha256', `${quota}/${set}`).slice(0, 6)}`;
}
