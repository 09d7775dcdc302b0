import type { Quantity } from '../../kubernetes/quantity.ts';
import type { ObservedObject } from '../ledger/observed-objects.ts';
import { countedLimitsOf, type QuotaRecord } from '../ledger/quota-record.ts';
import { classesOf } from '../limits/resource.ts';
import { DOLLARS, UNPRICED } from '../spec/budgets.ts';
import { classified, labelsAtPin } from '../spec/node-classes.ts';
import { type Footprint, usageOf } from '../usage/footprint.ts';
import { meteredUsage, withEarlierRun } from '../usage/runs.ts';
import type { ClusterContext } from './cluster-context.ts';

/** The footprint with its hourly price, while it runs. */
function priced(footprint: Footprint): Footprint {
  const { run, usage } = footprint;
  const requests = run?.sizes.at(-1)?.requests;
  if (requests === undefined || !usage.has('pods')) return footprint;
  const isPrice = ([key]: readonly [string, Quantity]): boolean => key === DOLLARS || key === UNPRICED;
  const price = [...meteredUsage(requests, run?.rates)].filter(isPrice);
  return { ...footprint, usage: usageOf([...[...usage].filter((entry) => !isPrice(entry)), ...price]) };
}

/**
 * An observation of a pod as it is stored: with the node classes that it is outside, its node's price, and all that the
 * `stored` state knew of its run. `records` are the quotas that select its namespace.
 */
export async function locatePod(
  { nodes }: ClusterContext,
  records: readonly QuotaRecord[],
  seen: ObservedObject,
  stored: ObservedObject | undefined,
): Promise<ObservedObject> {
  const part = seen.footprint ? 'footprint' : 'last';
  const footprint = withEarlierRun(stored, seen)[part];
  if (footprint === undefined || seen.resource !== 'pods') return seen;
  const classes = classesOf(records.flatMap(countedLimitsOf));
  if (footprint.run === undefined) {
    const { pin, ...unbound } = footprint;
    if (pin === undefined && unbound.traits.terms === undefined) return seen;
    const ofPin = pin && classes.length > 0 ? labelsAtPin(pin, await nodes.labelsOf(pin.node)) : undefined;
    return {
      ...seen,
      [part]: { ...unbound, traits: classified(unbound.traits, classes, /* rule: classes-of-pin */ ofPin) },
    };
  }

  const { node, ...run } = footprint.run;
  if (node === undefined) return { ...seen, [part]: priced(footprint) };
  const known = stored?.footprint ?? stored?.last;
  const labels = classes.length > 0 ? /* rule: classes-of-node */ await nodes.labelsOf(node) : undefined;
  // A pod keeps its classes when its node has gone.
  const outside = known?.run && labels === undefined ? known.traits.outside : undefined;
  const traits = classified(
    known?.run ? { ...footprint.traits, terms: undefined, outside } : footprint.traits,
    classes,
    labels,
  );
  const rates = run.rates ?? (await nodes.ratesOf(node));
  return { ...seen, [part]: priced({ ...footprint, traits, run: { ...run, ...(rates && { rates }) } }) };
}
