import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { type Context, thresholdsOf } from '../ledger/context.ts';
import { usagesIn } from '../ledger/figures.ts';
import { flowsOf, seriesFor } from '../ledger/flows.ts';
import { nameTagOf } from '../ledger/ids.ts';
import type { ObservedObject, QuotaRecord, Subtotal } from '../ledger/items.ts';
import type { NamespacePlace } from '../ledger/places.ts';
import { budgetsAmong } from '../limits/budget.ts';
import { readTotalledUntil } from '../meter/totals.ts';
import type { Limit } from '../spec/limits.ts';
import { estimateBytes, narrowedSum } from '../usage/narrowing.ts';
import { type ScopedUsage, scopedUsageAt, sumByScope } from '../usage/scoped-usage.ts';
import { countedLimitsOf } from './locate-pods.ts';
import { latestOf, readEndedPods, readObjects } from './observe.ts';

const WHOLE = '';
/** With more prefixes than this touched, or more than half of them, one query for the namespace costs less. */
const FEW_PREFIXES = 32;
/** A part's size only hints at the namespace's, so that must seem this many times too large for its parts. */
const OUTGROWN_TIMES = 4;

/** The observed objects that were read, and the subtotal's sums as of `now`. */
export type Reading = Pick<Subtotal, 'parts' | 'spending'> & { objects: ObservedObject[]; now: number };

/** For a quota with budgets: its series, and the time from which a namespace's flows are needed. */
type Following = { series: ReturnType<typeof seriesFor>; start: number };

/** The name tags of these objects, or the first `digits` of each. */
export function prefixesOf(objects: readonly Pick<ObservedObject, 'resource' | 'name'>[], digits?: number): string[] {
  return [...new Set(objects.map((object) => nameTagOf(object).slice(0, digits)))];
}

/** How many digits of the name tags divide a namespace. More parts make a recount read less, and write more. */
function digitsFor(context: Context, objects: number): number {
  return [0, 2, 3, 4][thresholdsOf(context).splitAboveObjects.filter((above) => objects > above).length] ?? 0;
}

function sumParts(
  objects: readonly ObservedObject[],
  digits: number,
  now: number,
  following: Following | undefined,
): Omit<Reading, 'objects'> {
  const counted = objects.filter(({ footprint }) => footprint !== undefined || following !== undefined);
  const byPart = [...Map.groupBy(counted, (object) => (digits === 0 ? WHOLE : nameTagOf(object).slice(0, digits)))];
  const usagesOf = (own: readonly ObservedObject[]): ScopedUsage[] =>
    sumByScope(own.flatMap(({ footprint }) => (footprint ? scopedUsageAt(footprint, now) : [])));
  const parts = new Map(byPart.map(([prefix, own]) => [prefix, usagesOf(own)]));
  if (following === undefined) return { parts, now };
  const window = { start: following.start, end: Number.POSITIVE_INFINITY };
  const flows = byPart.map(([prefix, own]) => [prefix, flowsOf(following.series, own, window, now)] as const);
  return { parts, now, spending: { series: namesOf(following.series), parts: new Map(flows) } };
}

function namesOf(series: Following['series']): string {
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
    const fresh = sumParts(objects, digits, now, following);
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
  return { objects, ...sumParts(objects, digitsFor(context, objects.length), now, following) };
}

/** What a quota's budgets need of a subtotal. `whole` says that the old one followed other series. */
async function followingOf(
  context: Context,
  listed: QuotaRecord,
  old: Subtotal | undefined,
  since: number,
): Promise<{ following?: Following; whole: boolean }> {
  const seriesIn = (record: QuotaRecord): Following['series'] => seriesFor(budgetsAmong(countedLimitsOf(record)));
  const followed = old?.spending?.series ?? '';
  // The caller's copy of the record may be old, and must not undo the count for a new budget.
  const record =
    namesOf(seriesIn(listed)) === followed ? listed : ((await context.store.get('quota', listed)) ?? listed);
  const series = seriesIn(record);
  const whole = namesOf(series) !== followed;
  return series.length === 0
    ? { whole }
    : { whole, following: { series, start: Math.max(since, await readTotalledUntil(context, record)) } };
}

/** Every limit that a quota's objects can have been granted under. The caller's copy of the record may be old. */
export async function readLimits({ store }: Context, listed: QuotaRecord): Promise<Limit[]> {
  // rule: narrowing-rereads-record
  const { applied, leaving = [] } = (await store.get('quota', listed)) ?? {};
  const ledgers = await mapConcurrently([...leaving, ...(applied ? [applied.ledger] : [])], (id) =>
    store.get('ledger', { id }),
  );
  return [
    ...(applied?.limits ?? []),
    // rule: narrowing-keeps-fleet
    ...ledgers.flatMap((ledger) => ledger?.counters.map(({ limit }) => limit) ?? []),
  ];
}

/** Adds up a namespace (R3), in a size that can be stored. */
export async function sumObjects(
  context: Context,
  record: QuotaRecord,
  place: NamespacePlace,
  old: Subtotal | undefined,
  touched: readonly string[] | undefined,
): Promise<Reading & Pick<Subtotal, 'since'>> {
  const since = old?.since ?? context.now();
  const { following, whole } = await followingOf(context, record, old, since);
  const reading = {
    ...(await readParts(context, place, old, whole ? undefined : touched, following)),
    since,
  };
  const usages = usagesIn([reading]);
  if (estimateBytes(usages) <= thresholdsOf(context).narrowSubtotalAboveBytes) return reading;
  // A narrowed sum is stored as one part, so that the recount after a new limit is added rereads every object.
  return { ...reading, parts: new Map([[WHOLE, narrowedSum(await readLimits(context, record), usages)]]) };
}
