import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { thresholdsOf } from '../ledger/context.ts';
import type { Covered } from '../ledger/holds.ts';
import { placeOf, readAt } from '../ledger/places.ts';
import type { QuotaRecord } from '../ledger/quota-record.ts';
import { SUBTOTAL, type Subtotal } from '../ledger/subtotal.ts';
import type { ClusterContext } from './cluster-context.ts';
import { type RecountHints, writeSubtotal } from './recount.ts';

/**
 * Writes the subtotals of several namespaces of one quota, each of which can fail alone (R2 to R4). The caller deletes
 * the holds that they cover. DynamoDB charges a query by its size and not by its items, so for more than a few
 * namespaces one query reads all the subtotals, unless the caller has `stored` them already.
 */
export async function recountMany(
  context: ClusterContext,
  record: QuotaRecord,
  namespaces: ReadonlyMap<string, RecountHints>,
  onFault: (namespace: string, fault: unknown) => void,
  stored?: readonly Subtotal[],
): Promise<Covered> {
  const place = placeOf(record);
  const many = namespaces.size > thresholdsOf(context).batchReadsAboveNamespaces;
  // If that query fails, each namespace reads its own, and so one unreadable subtotal does not stop the others.
  const all = stored ?? (many ? await readAt(context.store, SUBTOTAL, place).catch(() => undefined) : undefined);
  const subtotals = all && new Map(all.map((subtotal) => [subtotal.namespace, subtotal]));
  const covered = await mapConcurrently(namespaces, ([namespace, known]) =>
    writeSubtotal(context, record, namespace, { ...known, subtotals }).catch((fault) => void onFault(namespace, fault)),
  );
  return { place, objects: covered.flatMap((objects) => objects ?? []) };
}
