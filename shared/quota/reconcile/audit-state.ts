import type { Timing } from '../../deployment/environment.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { AUDIT_STATE, type AuditState } from '../accounting/audit-state.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import { HEARTBEAT, isStale } from '../accounting/heartbeat.ts';
import { QUOTA_RECORD, type QuotaRecord } from '../ledger/quota-record.ts';
import { readDeleted } from '../meter/namesakes.ts';
import { queryReadable, type Readable } from '../table/store.ts';
import { CHECKPOINT } from '../watch/checkpoint.ts';
import { pruneCluster } from './prune.ts';

/** What an audit reads before it lists anything. */
export type AuditPlan = {
  startedAt: number;
  state: AuditState | undefined;
  records: Readable<QuotaRecord>;
  /** The kinds that the cluster's quotas count. */
  counted: string[];
  /** For each watched kind, the `rv` from which its watch has missed nothing. */
  watchStarts: ReadonlyMap<string, bigint>;
  /** Events may have been missed since the last relist. */
  gap: boolean;
  /** They are not arriving now. */
  stale: boolean;
  relistDue: boolean;
};

/** After a cluster is rebuilt, events of the old one can still be delivered, and write items, for this long. */
const FORMER_CLUSTER_MS = 24 * 3600_000;

export async function planAudit(context: ClusterContext, timing: Timing): Promise<AuditPlan> {
  const { store, cluster } = context;
  const clusterName = cluster.name;
  const state = await store.get(AUDIT_STATE, { clusterName });
  const heartbeat = await store.get(HEARTBEAT, { clusterName });
  // The checkpoint is read before the lists, so the lists make up for every gap that it records.
  const positions = (await store.get(CHECKPOINT, { cluster: cluster.id }))?.positions ?? [];
  const watchStarts = new Map([...positions].map(([resource, { since }]) => [resource, since]));
  const records = await queryReadable(store, QUOTA_RECORD, clusterName);
  const counted = records.items.flatMap((record) => (record.cluster === cluster.id ? record.counted : []));

  const startedAt = context.now();
  const stale = isStale(heartbeat, counted, startedAt, timing.staleAfterSeconds * 1000);
  const gap =
    state?.cluster !== cluster.id ||
    stale ||
    [...watchStarts].some(([resource, since]) => since > (state.covered.get(resource) ?? -1n));
  const relistDue = gap || startedAt - state.relistedAt >= timing.relistSeconds * 1000;
  return { startedAt, state, records, counted, watchStarts, gap, stale, relistDue };
}

/** Remembers that a relist has finished, and which gaps it has made up for. */
export async function recordRelist(context: ClusterContext, plan: AuditPlan): Promise<void> {
  const { name: clusterName, id: cluster } = context.cluster;
  const former = await pruneFormerClusters(context, plan);
  const next = { clusterName, cluster, relistedAt: plan.startedAt, covered: plan.watchStarts, former };
  await context.store.put(AUDIT_STATE, { ...next, version: context.random() }, { version: plan.state?.version });
}

/** Deletes the items of earlier clusters of this name, and returns the clusters that must be looked at again. */
async function pruneFormerClusters(
  context: ClusterContext,
  { state, records }: AuditPlan,
): Promise<AuditState['former']> {
  const { id } = context.cluster;
  const rebuilt = state !== undefined && state.cluster !== id;
  const former = [...(state?.former ?? []), ...(rebuilt ? [{ cluster: state.cluster, at: context.now() }] : [])];
  const kept = await mapConcurrently(
    former.filter(({ cluster }) => cluster !== id),
    async (entry) => {
      // A quota of the earlier cluster may still be in a ledger or have unrecorded time, and then needs these items.
      const quotas = [...records.items, ...(await readDeleted(context.store, context.cluster.name))];
      if (!records.complete || quotas.some(({ cluster }) => cluster === entry.cluster)) return [entry];
      await pruneCluster(context, entry.cluster);
      return context.now() - entry.at < FORMER_CLUSTER_MS ? [entry] : [];
    },
  );
  return kept.flat();
}
