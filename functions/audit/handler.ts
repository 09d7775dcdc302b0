import type middy from '@middy/core';
import * as z from 'zod';
import { lambdaHandler } from '../../shared/aws/handler.ts';
import { describeFault } from '../../shared/plumbing/describe-fault.ts';
import type { ProfileSettings } from '../../shared/profiles/settings.ts';
import { reconcileProfilesWebhook } from '../../shared/profiles/webhook.ts';
import { reconcileCluster } from '../../shared/quota/reconcile/audit.ts';
import type { Connections } from '../../shared/quota/reconcile/connect.ts';
import { removeStrays } from '../../shared/quota/reconcile/strays.ts';
import { deleteLeftovers } from '../../shared/quota/upgrade/leftovers.ts';
import { isPinRefusal } from '../../shared/quota/webhooks/pin.ts';
import { listQuotas } from './list-quotas.ts';
import { probeWebhook } from './probe-webhook.ts';
import { publishBudgets } from './publish-budgets.ts';
import { publishUsage } from './publish-usage.ts';
import { publishWaiting } from './publish-waiting.ts';

export type AuditResult = { relisted: boolean; quotas: number; drift: number };

/** An operator can ask for a relist now. Schedules and rules send other payloads. */
const relistRequest = z.object({ relist: z.literal(true) });
const MAX_LOGGED_FAULTS = 20;

export function createHandler(
  connections: Connections,
  profiles: ProfileSettings,
): middy.MiddyfiedHandler<unknown, AuditResult> {
  const { telemetry } = connections;
  return lambdaHandler<unknown, AuditResult>().handler(async (event, context) => {
    const deps = connections.forInvocation(context.getRemainingTimeInMillis());
    // First and apart, so that neither a long audit nor a fault in one part holds up the other.
    const profileFaults = await deps
      .route()
      .then(({ destination }) => reconcileProfilesWebhook({ ...connections, destination, settings: profiles }))
      .then(
        () => [],
        (cause: unknown) =>
          isPinRefusal(cause) ? [] : [new Error('The profiles webhook was not brought up to date', { cause })],
      );
    await probeWebhook({ ...connections, route: deps.route });
    const templateFaults: Error[] = [];
    const syncTemplates = (): Promise<unknown> =>
      deps
        .identify()
        .then((cluster) => deps.templates(deps.contextFor(cluster)))
        .catch((cause: unknown) => templateFaults.push(new Error('The templates were not updated', { cause })));
    const templates = await syncTemplates();
    const force = relistRequest.safeParse(event).success;
    const outcome = await reconcileCluster(deps, () => listQuotas(connections, deps.validating), force).catch(
      (fault: unknown) => {
        // The runtime logs an error's properties, which may hold a request, and not its causes, which name the cure.
        throw new Error(`The audit failed: ${describeFault(fault)}`);
      },
    );
    // Even without events, one audit makes a new tenant's quota, counts it, and lets the tenant in.
    if (templates === 'unfinished') await syncTemplates();
    const seen = outcome.enrolments.map(({ quota }) => quota.uid);
    const strayFaults = await removeStrays({ ...connections, owned: deps.owned }, seen).then(
      () => [],
      (cause: unknown) => [new Error('The copies that belong to no quota were not listed', { cause })],
    );
    if (outcome.relisted) {
      await deleteLeftovers(deps.contextFor(await deps.identify()), connections.environment.BURSAR_TABLE).catch(
        (fault: unknown) => telemetry.fault('The rows that an upgrade left behind were not deleted', fault),
      );
    }
    await publishUsage(connections, outcome);
    publishWaiting(connections, outcome, Date.now());
    await publishBudgets(connections, outcome, Date.now());
    telemetry.flush();

    const { relisted, enrolments, drift } = outcome;
    const faults = [...profileFaults, ...templateFaults, ...outcome.faults, ...strayFaults];
    for (const fault of faults.slice(0, MAX_LOGGED_FAULTS)) telemetry.fault('Part of the audit failed', fault);
    if (faults.length > 0) throw new Error(`${faults.length} parts of the audit failed; the rest is done`);
    return { relisted, quotas: enrolments.length, drift };
  });
}
