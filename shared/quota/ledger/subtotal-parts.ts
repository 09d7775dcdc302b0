// Adds up a namespace's observed objects, one part at a time. A recount stores these sums, and a settle works out a
// part again when a hold and an object have the same name.

import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { type ScopedUsage, scopedUsageAt, sumByScope } from '../usage/scoped-usage.ts';
import { type Context, thresholdsOf } from './context.ts';
import { type Following, flowsOf, readScopesOf } from './flows.ts';
import { nameTagOf } from './ids.ts';
import { latestOf, type ObservedObject, readEndedPods, readObjects } from './observed-objects.ts';
import type { NamespacePlace } from './places.ts';
import type { Subtotal } from './subtotal.ts';

export const WHOLE = '';

/** With more prefixes than this touched, or more than half of them, one query for the namespace costs less. */
const FEW_PREFIXES = 32;

/**
 * A namespace's size is only estimated from a few parts. So it is divided again only when it seems this many times too
 * large.
 */
const OUTGROWN_TIMES = 4;

/** The observed objects that were read, and the subtotal's sums as of `now`. */
export type Reading = Pick<Subtotal, 'parts' | 'spending'> & { objects: ObservedObject[]; now: number };

/** The name tags of these objects, or the first `digits` of each. */
export function prefixesOf(objects: readonly Pick<ObservedObject, 'resource' | 'name'>[], digits?: number): string[] {
  return [...new Set(objects.map((object) => nameTagOf(object).slice(0, digits)))];
}

/** How many digits of the name tags divide a namespace. More parts make a recount read less, and write more. */
function digitsFor(context: Context, objects: number): number {
  return [0, 2, 3, 4][thresholdsOf(context).splitAboveObjects.filter((above) => objects > above).length] ?? 0;
}

async function sumParts(
  { store }: Context,
  objects: readonly ObservedObject[],
  digits: number,
  now: number,
  following: Following | undefined,
): Promise<Omit<Reading, 'objects'>> {
  const counted = objects.filter(({ footprint }) => footprint !== undefined || following !== undefined);
  const byPart = [...Map.groupBy(counted, (object) => (digits === 0 ? WHOLE : nameTagOf(object).slice(0, digits)))];
  const usagesOf = (own: readonly ObservedObject[]): ScopedUsage[] =>
    sumByScope(own.flatMap(({ footprint }) => (footprint ? scopedUsageAt(footprint, now) : [])));
  const parts = new Map(byPart.map(([prefix, own]) => [prefix, usagesOf(own)]));
  if (following === undefined) return { parts, now };
  const isIn = await readScopesOf(store, following, objects);
  const flows = byPart.map(([prefix, own]) => [prefix, flowsOf(following, own, now, isIn)] as const);
  return { parts, now, spending: { series: namesOf(following.series), parts: new Map(flows) } };
}

export function namesOf(series: Following['series']): string {
  return series.map(({ name }) => name).join();
}

/** Adds up a namespace. In a large one it rereads only the `touched` prefixes, and keeps the other parts of `old`. */
export async function readParts(
  context: Context,
  place: NamespacePlace,
  old: Subtotal | undefined,
  touched: readonly string[] | undefined,
  following?: Following,
): Promise<Reading> {
  async function read(prefix: string): Promise<ObservedObject[]> {
    const objects = await readObjects(context.store, place, prefix);
    // A pod's tombstone is written before its object is deleted, so in this order its run is found in one of them.
    return /* rule: ended-pods-stay-spent */ following
      ? latestOf([...objects, ...(await readEndedPods(context.store, place, prefix))])
      : objects;
  }
  const now = context.now();
  const [anyPrefix = WHOLE] = old?.parts.keys() ?? [];
  const digits = anyPrefix.length;
  const prefixes = [...new Set(touched?.map((prefix) => prefix.slice(0, digits)))];
  if (touched !== undefined && digits > 0 && prefixes.length <= Math.min(FEW_PREFIXES, 4 ** digits / 2)) {
    const objects = (await mapConcurrently(prefixes, read)).flat();
    const fresh = await sumParts(context, objects, digits, now, following);
    const besideKept = <Sum>(
      was: ReadonlyMap<string, Sum> | undefined,
      is: ReadonlyMap<string, Sum>,
    ): Map<string, Sum> => {
      const kept = [...(was ?? [])].filter(([part]) => !prefixes.some((prefix) => part.startsWith(prefix)));
      return new Map([/* rule: untouched-prefixes-kept */ ...kept, ...is]);
    };
    const spending = fresh.spending && {
      ...fresh.spending,
      parts: besideKept(old?.spending?.parts, fresh.spending.parts),
    };
    // A namespace that has grown far past its parts is divided again.
    const size = objects.length / prefixes.reduce((share, { length }) => share + 4 ** -length, 0) / OUTGROWN_TIMES;
    if (!(digitsFor(context, size) > digits))
      return { objects, now, parts: besideKept(old?.parts, fresh.parts), ...(spending && { spending }) };
  }
  const objects = await read(WHOLE);
  return { objects, ...(await sumParts(context, objects, digitsFor(context, objects.length), now, following)) };
}
