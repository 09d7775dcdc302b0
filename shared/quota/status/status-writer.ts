import type { Telemetry } from '../../aws/telemetry.ts';
import type { Timing } from '../../deployment/environment.ts';
import { webhookConfigurationName } from '../../deployment/kubernetes-names.ts';
import { pathOf, TENANT_QUOTAS, WEBHOOK_CONFIGURATIONS } from '../../kubernetes/addresses.ts';
import { hasStatus, type Kube, METADATA_ONLY } from '../../kubernetes/client.ts';
import type { PriceBook } from '../../offerings/price-book.ts';
import { mapConcurrently } from '../../plumbing/concurrency.ts';
import { describeFault } from '../../plumbing/describe-fault.ts';
import { FieldError } from '../../plumbing/field-error.ts';
import { HEARTBEAT, type Heartbeat, isStale } from '../accounting/heartbeat.ts';
import { WARNING } from '../admission/warning.ts';
import { type Enrolment, StillCountingError } from '../enrolment/enrolment.ts';
import { type Figures, ownSubtotals, usagesIn } from '../ledger/figures.ts';
import type { QuotaRecord } from '../ledger/quota-record.ts';
import { resourcesToCount } from '../limits/resource.ts';
import { appliesTo } from '../spec/limits.ts';
import { makesPodsWait, type Quota, saysOff } from '../spec/quota.ts';
import type { QuotaGrant } from '../spec/quota-grant.ts';
import { saysInForce } from '../spec/readiness.ts';
import { type QuotaStatus, tenantQuotaSchema } from '../spec/tenant-quota.ts';
import { under } from '../table/item-kind.ts';
import { ContentionError, query, type StoreReader, UnreadableItemError } from '../table/store.ts';
import { isPinRefusal, type Route } from '../webhooks/pin.ts';
import { budgetCondition, budgetFigures } from './budgets.ts';
import {
  ENFORCEMENT_OFF,
  fleetConflict,
  type NewCondition,
  notReady,
  overQuota,
  readiness,
  selectsNothing,
  staleness,
  switchedOff,
} from './conditions.ts';
import { changedConditions, type FailedCopies } from './failed-copies.ts';
import { type FigureSources, type ListedWaiting, statusFigures, usageBalances } from './figures.ts';
import { activeGrants, writeGrantStatuses } from './grants.ts';
import { guaranteeCondition } from './guaranteed.ts';
import { loanFigures } from './loans.ts';
import { unlessPricesMissing } from './missing-prices.ts';
import { nearLimit, reportThresholds } from './near-limit.ts';
import { missingNodeLabels, nodeFinder } from './node-labels.ts';
import { unpinned, waitingForPin } from './pin.ts';
import { isInForce, nextStatus, readyOf, type StatusHolder, type WriteOutcome, writeStatus } from './status-object.ts';
import { childFigures, contactOf, parentFigures, readParents } from './tree.ts';
import { reportWarnings } from './warning-events.ts';

/** A context whose store can only be read. */
export type StatusContext = { store: StoreReader; now(): number };

/** Shows the ledger in the cluster. Nothing in the protocol depends on it. */
export type StatusWriter = {
  /** Writes the figures and every condition of a quota that has just been enrolled. */
  write(
    context: StatusContext,
    enrolment: Enrolment & { figures: Figures },
  ): Promise<{ outcome: WriteOutcome; status: QuotaStatus }>;
  /** Writes new figures, unless the status was written a moment ago, or is left to the enrolment of a new spec. */
  writeFigures(
    context: StatusContext,
    quota: Quota,
    record: QuotaRecord,
    figures: Figures,
    listed: ListedWaiting,
  ): Promise<{ outcome: WriteOutcome; status: QuotaStatus } | 'paced' | 'enrolling'>;
  /** Without an enrolment, the grants' quota does not exist. */
  writeGrants(grants: readonly QuotaGrant[], enrolment: Enrolment | undefined, now: number): Promise<void>;
  /** Says in `Ready` why the quota could not be enrolled. It never throws. */
  writeFailure(name: string, fault: unknown): Promise<void>;
  /** Tells of the views and mirrors that cannot be written. Returns true when `status` did not say so already. */
  writeFailedCopies(quota: Quota, status: QuotaStatus, failed: FailedCopies): Promise<boolean>;
};

export type StatusDependencies = {
  telemetry: Pick<Telemetry, 'fault'>;
  kube: Kube;
  timing: Timing;
  ownUrl: string;
  route(): Promise<Route>;
  /** The quota records of the cluster, of which only the names, members and ledgers need be current. */
  listRecords(): Promise<QuotaRecord[]>;
  prices: PriceBook;
  /** False for a quota whose status this process wrote so recently that it can wait for the next heartbeat. */
  isDue(quota: string): boolean;
};

/** A heartbeat that has been read is used for this long, so that an audit reads it once and not for every quota. */
const HEARTBEAT_REUSE_MS = 1000;

const holderSchema = tenantQuotaSchema.omit({ spec: true });

export function createStatusWriter(deps: StatusDependencies): StatusWriter {
  const { kube, telemetry } = deps;
  const staleAfterMs = deps.timing.staleAfterSeconds * 1000;
  const heartbeats = new Map<string, { at: number; read: Promise<Heartbeat | undefined> }>();
  const hasNode = nodeFinder(kube);

  async function hasWebhook(quota: string): Promise<boolean> {
    const path = pathOf({ ...WEBHOOK_CONFIGURATIONS, name: webhookConfigurationName(quota) });
    return (await kube.get(path, { accept: METADATA_ONLY.object })) !== undefined;
  }

  /** `undefined` when `Ready` is still true as it stands. */
  async function readyAfter(fault: unknown, quota: StatusHolder): Promise<NewCondition | undefined> {
    if (fault instanceof FieldError) return notReady('InvalidSpec', `${describeFault(fault)}. Correct the quota.`);
    if (isPinRefusal(fault)) return waitingForPin(deps.ownUrl);
    const { name, annotations, generation } = quota.metadata;
    const off = saysOff(annotations);
    // The fault may be that Bursar may not read the webhook, and that must still be reported.
    const installed = await hasWebhook(name).catch(() => true);
    if (off && !installed) return switchedOff(name);
    // A passing fault does not undo a quota that is in force: its webhook and its ledger are as they were.
    const lasting = fault instanceof UnreadableItemError || hasStatus(fault, 403, 422);
    const outdated =
      quota.status?.observedGeneration !== generation ||
      readyOf(quota)?.reason === ENFORCEMENT_OFF ||
      (isInForce(quota) && (off || !installed));
    if (!lasting && !outdated) return undefined;
    return fault instanceof StillCountingError || fault instanceof ContentionError
      ? notReady('Counting', "Bursar is still counting the quota's objects.")
      : notReady('UpdateFailed', `${describeFault(fault)}. Bursar keeps trying. If this stays, run: bursar doctor`);
  }

  async function staleClusters(
    context: StatusContext,
    record: QuotaRecord,
    { ledger }: Figures,
    quota: Quota,
  ): Promise<string[]> {
    const resources = resourcesToCount(
      ledger.counters.map(({ limit }) => limit).filter((limit) => appliesTo(quota.mode, limit)),
    );
    const names = new Set([record.clusterName, ...ledger.members.map(({ clusterName }) => clusterName)].sort());
    const stale = await mapConcurrently(names, async (clusterName) => {
      const known = heartbeats.get(clusterName);
      const usable = known !== undefined && context.now() - known.at < HEARTBEAT_REUSE_MS;
      const entry = usable ? known : { at: context.now(), read: context.store.get(HEARTBEAT, { clusterName }) };
      heartbeats.set(clusterName, entry);
      return isStale(await entry.read, resources, entry.at, staleAfterMs) ? [clusterName] : [];
    });
    return stale.flat();
  }

  async function compose(
    context: StatusContext,
    quota: Quota,
    record: QuotaRecord,
    figures: Figures,
    known: Pick<FigureSources, 'staleClusters' | 'listed'> & Pick<QuotaStatus, 'grants'>,
    updates: NewCondition[],
  ): Promise<QuotaStatus> {
    const { mode } = quota;
    const warnings = mode === 'Warn' ? await query(context.store, WARNING, record.cluster, under(record.member)) : [];
    const hasPrices = (await deps.prices.coverage()) !== 'none';
    const parents = record.lineage ? await readParents(context, await deps.listRecords(), record) : [];
    const shown = {
      ...statusFigures({ record, mode, figures, warnings, hasPrices, waits: makesPodsWait(quota), ...known }),
      ...parentFigures(parents),
      ...contactOf(quota, parents),
      ...loanFigures(figures, parents),
      ...budgetFigures(figures, mode, context.now()),
      ...childFigures(record, figures, usageBalances(figures, mode)),
      ...(known.grants?.length && { grants: known.grants }),
    };
    const conditions = [
      ...updates,
      overQuota(figures, mode),
      selectsNothing(quota, record, figures),
      nearLimit(quota, figures),
      budgetCondition(figures, mode),
      guaranteeCondition(quota, record, parents, usagesIn(figures.subtotals)),
    ];
    const status = nextStatus(quota.object, shown, conditions, context.now());
    // The Events are written before the status, because the status records that they were reported.
    const log = (fault: unknown): void => telemetry.fault('An Event was not written', fault, { quota: quota.name });
    await reportWarnings(kube, quota, status).catch(log);
    const namespaces = ownSubtotals(figures, record).map(({ namespace }) => namespace);
    await reportThresholds(kube, quota, namespaces, status, context.now()).catch(log);
    return status;
  }

  return {
    async write(context, enrolment) {
      const { quota, record, figures } = enrolment;
      const stale = await staleClusters(context, record, figures, quota);
      const labels = await missingNodeLabels(quota, hasNode).catch((fault: unknown) => {
        deps.telemetry.fault('The nodes were not listed', fault, { quota: quota.name });
        return [];
      });
      const ready = unlessPricesMissing(readiness(enrolment), enrolment, await deps.prices.coverage());
      // The quota may have been switched off and on again since this worker saw its webhook.
      const comesIntoForce = saysInForce(ready) && !isInForce(quota.object);
      if (comesIntoForce && !(await hasWebhook(quota.name))) return { outcome: 'conflict', status: {} };
      const pin = unpinned(deps.ownUrl, await deps.route());
      const updates = [ready, fleetConflict(enrolment, context.now()), staleness(stale), labels, pin].flat();
      // The list of waiting pods stays until the next release.
      const { count: _count, requests: _requests, ...listed } = quota.object.status?.waiting ?? {};
      const status = await compose(
        context,
        quota,
        record,
        figures,
        { staleClusters: stale, listed, grants: activeGrants(enrolment, context.now()) },
        updates,
      );
      return { outcome: await writeStatus(kube, quota.object, status), status };
    },

    async writeFailedCopies({ name, uid }, status, failed) {
      const updates = changedConditions(failed, status.conditions);
      if (updates.length === 0) return false;
      const quota = holderSchema.optional().parse(await kube.get(pathOf({ ...TENANT_QUOTAS, name })));
      if (quota?.metadata.uid === uid)
        await writeStatus(kube, quota, nextStatus(quota, undefined, updates, Date.now()));
      return true;
    },

    async writeFigures(context, quota, record, figures, listed) {
      const { metadata, status: old } = quota.object;
      if (old?.observedGeneration !== metadata.generation) return 'enrolling';
      if (!deps.isDue(record.quota)) return 'paced';
      // A heartbeat or an audit reconciles the quota when a cluster turns stale or comes back.
      const stale = old.clusters?.flatMap(({ name, stale }) => (stale ? name : [])) ?? [];
      const grants = old.grants?.filter(({ until }) => Date.parse(until) > context.now());
      const status = await compose(context, quota, record, figures, { staleClusters: stale, listed, grants }, []);
      return { outcome: await writeStatus(kube, quota.object, status), status };
    },

    writeGrants: (...args) => writeGrantStatuses(kube, ...args),

    async writeFailure(name, fault) {
      try {
        const quota = holderSchema.optional().parse(await kube.get(pathOf({ ...TENANT_QUOTAS, name })));
        if (quota === undefined) return;
        const ready = await readyAfter(fault, quota);
        if (ready !== undefined) await writeStatus(kube, quota, nextStatus(quota, undefined, [ready], Date.now()));
      } catch {
        // The fault that is being reported is logged by the caller, and this one most likely has the same cause.
      }
    },
  };
}
