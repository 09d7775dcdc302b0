import { placeOf } from '../ledger/places.ts';
import type { Request } from '../ledger/request.ts';
import type { ScopedUsage } from '../usage/scoped-usage.ts';
import type { Level, ReviewContext } from './review.ts';

/**
 * A pod that is resized on its node is charged to that node's classes alone, which only its observed object tells. A pod
 * that cannot be located is charged to every class that it could run on.
 */
export async function locateOnNode(
  { store }: ReviewContext,
  request: Request,
  readLevels: () => Promise<Level[]>,
): Promise<Request> {
  const { before, after, resource } = request;
  if (before === undefined || before.traits.gated || resource !== 'pods') return request;
  const level = (await readLevels()).find(({ membership }) =>
    membership.ledger.counters.some(({ limit }) => limit.scope?.nodeClass),
  );
  const identity = level && { ...request, ...placeOf(level.membership.member) };
  const stored = identity && (await store.get('object', identity).catch(() => undefined))?.footprint;
  if (stored?.run === undefined) return request;
  const located = ({ traits, usage }: ScopedUsage): ScopedUsage => ({
    traits: { ...traits, terms: undefined, outside: stored.traits.outside },
    usage,
  });
  return { ...request, before: located(before), after: located(after) };
}
