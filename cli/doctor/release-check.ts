import * as z from 'zod';
import { pathOf, TENANT_QUOTAS } from '../../shared/kubernetes/addresses.ts';
import type { Kube } from '../../shared/kubernetes/client.ts';
import { tenantQuotaSchema } from '../../shared/quota/spec/tenant-quota.ts';
import { CHANGED_BY_WEBHOOK, WEBHOOK_CURE } from '../../shared/quota/waiting/mutating-webhooks.ts';
import { fail, type Outcome, some } from './finding.ts';

const quotasSchema = z.array(tenantQuotaSchema.omit({ spec: true }));

/** This says nothing unless a quota's status has pods that a mutating webhook keeps from being released. */
export async function checkReleases(kube: Kube): Promise<Outcome[]> {
  // `checkQuotas` reports quotas that cannot be listed.
  const quotas = quotasSchema.parse(await kube.list(pathOf(TENANT_QUOTAS)).catch(() => []));
  const stuck = quotas
    .flatMap(({ status }) => status?.waiting?.pods ?? [])
    .filter(({ message }) => message.includes(CHANGED_BY_WEBHOOK));
  const causeIn = (message: string): string =>
    message.slice(message.indexOf(CHANGED_BY_WEBHOOK)).replace(WEBHOOK_CURE, '');
  return [...Map.groupBy(stuck, ({ message }) => causeIn(message))].map(([cause, pods]) => {
    const namespaces = some([...new Set(pods.map(({ namespace }) => namespace))]);
    return fail(`${cause}So pods stay gated in ${namespaces}.`, WEBHOOK_CURE);
  });
}
