import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { type Context, thresholdsOf } from '../ledger/context.ts';
import { usagesIn } from '../ledger/figures.ts';
import { seriesFor } from '../ledger/flows.ts';
import { LEDGER } from '../ledger/ledger.ts';
import type { NamespacePlace } from '../ledger/places.ts';
import { countedLimitsOf, QUOTA_RECORD, type QuotaRecord } from '../ledger/quota-record.ts';
import type { Subtotal } from '../ledger/subtotal.ts';
import { type Following, namesOf, type Reading, readParts, WHOLE } from '../ledger/subtotal-parts.ts';
import { budgetsAmong } from '../limits/budget.ts';
import { readTotalledUntil } from '../meter/totals.ts';
import type { Limit } from '../spec/limits.ts';
import { estimateBytes, narrowedSum } from '../usage/narrowing.ts';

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
    namesOf(seriesIn(listed)) === followed ? listed : ((await context.store.get(QUOTA_RECORD, listed)) ?? listed);
  const series = seriesIn(record);
  const whole = namesOf(series) !== followed;
  return series.length === 0
    ? { whole }
    : { whole, following: { series, start: Math.max(since, await readTotalledUntil(context, record)) } };
}

/** Every limit that a quota's objects can have been admitted under. The caller's copy of the record may be old. */
export async function readLimits({ store }: Context, listed: QuotaRecord): Promise<Limit[]> {
  // rule: narrowing-rereads-record
  const { applied, leaving = [] } = (await store.get(QUOTA_RECORD, listed)) ?? {};
  const ledgers = await mapConcurrently([...leaving, ...(applied ? [applied.ledger] : [])], (id) =>
    store.get(LEDGER, { id }),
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
