import { type ObservedNamespace, statesOf } from '../ledger/observed-namespace.ts';
import type { ObservedObject } from '../ledger/observed-objects.ts';
import type { QuotaRecord } from '../ledger/quota-record.ts';
import { type Metered, readDeleted } from '../meter/namesakes.ts';
import type { Run } from '../usage/footprint.ts';
import type { ClusterContext } from './cluster-context.ts';
import { selectsItself } from './selection.ts';

/** The deleted quotas that go with each cached list of quotas, which every deletion renews. */
const deletedByList = new WeakMap<readonly QuotaRecord[], Metered[]>();

/** The objects that the meter needs although no quota counts their namespace now. */
export async function meteredAmong(
  { store, cluster }: ClusterContext,
  list: readonly QuotaRecord[],
  namespace: ObservedNamespace | undefined,
  objects: readonly ObservedObject[],
): Promise<ObservedObject[]> {
  const runOf = ({ footprint, last }: ObservedObject): Run | undefined => (footprint ?? last)?.run;
  if (!objects.some(runOf)) return [];
  const deleted = deletedByList.get(list) ?? (await readDeleted(store, cluster.name));
  deletedByList.set(list, deleted);
  const former = deleted.filter(({ timeline }) =>
    timeline.some(
      ({ selector }) => selector && statesOf(namespace).some((state) => selectsItself({ selector }, state)),
    ),
  );
  return objects.filter((object) => {
    const run = runOf(object);
    // No list shows a pod that has gone, so its end is stored even if it has overtaken the event of its namespace.
    const isEarlyEnd = list.length > 0 && /* rule: early-ends-stored */ run?.until !== undefined;
    return (
      isEarlyEnd || /* rule: late-events-reach-deleted-quota */ former.some(({ until }) => run && run.from < until)
    );
  });
}
