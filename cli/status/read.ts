import pMap from 'p-map';
import * as z from 'zod';
import { API_VERSION } from '../../shared/deployment/kubernetes-names.ts';
import { NAMESPACES, pathOf } from '../../shared/kubernetes/addresses.ts';
import { hasStatus, type Kube } from '../../shared/kubernetes/client.ts';
import { type Limit, limitsOf } from '../../shared/quota/spec/limits.ts';
import { saysOff } from '../../shared/quota/spec/quota.ts';
import { templateOf } from '../../shared/quota/spec/quota-template.ts';
import { quotaStatusSchema, tenantQuotaSpecSchema } from '../../shared/quota/spec/tenant-quota.ts';
import { readClaims } from '../cluster/claims.ts';
import { queueOf, readGatedPods } from './queue.ts';
import { fractionOf, type QuotaReport } from './report.ts';
import { groupPods, type PodGroup, podKeysOf, rankWorkloads } from './workloads.ts';

export type Target = {
  quota?: string | undefined;
  namespace?: string | undefined;
  selector?: string | undefined;
  template?: string | undefined;
};
export type StoredQuota = Omit<QuotaReport, 'workloads' | 'hiddenNamespaces' | 'waitingPods'> & { spec?: unknown };

const CONCURRENT_LISTS = 8;
/** With more than these, one list of the cluster's pods is quicker than one for each namespace. */
const FEW_NAMESPACES = 50;
const MAX_NAMES_IN_ERROR = 10;

const storedSchema = z.object({
  metadata: z.object({
    name: z.string(),
    generation: z.number().optional(),
    annotations: z.record(z.string(), z.string()).optional(),
  }),
  spec: z
    .looseObject({ parent: z.string().optional(), guaranteed: z.record(z.string(), z.coerce.string()).optional() })
    .optional(),
  status: quotaStatusSchema.optional(),
});

function explain(fault: unknown, { namespace }: Target): unknown {
  if (hasStatus(fault, 404)) return new Error('Bursar is not installed in this cluster. Is --context right?');
  if (!hasStatus(fault, 403)) return fault;
  return new Error(
    namespace === undefined
      ? "You may not read TenantQuotas. Add -n NAMESPACE to see a quota with a tenant's rights."
      : `You may not read AppliedTenantQuotas in "${namespace}". The built-in role "view" there is enough.`,
  );
}

async function listQuotas(kube: Kube, target: Target): Promise<StoredQuota[]> {
  const { quota, namespace, selector: labelSelector } = target;
  const plural = namespace === undefined ? 'tenantquotas' : 'appliedtenantquotas';
  const query = { labelSelector, fieldSelector: quota === undefined ? undefined : `metadata.name=${quota}` };
  const objects = await kube.list(pathOf({ apiVersion: API_VERSION, plural, namespace }), { query }).catch((fault) => {
    throw explain(fault, target);
  });
  return objects.map((object) => {
    const { metadata, spec, status } = storedSchema.parse(object);
    const current =
      status !== undefined && (namespace !== undefined || status.observedGeneration === metadata.generation);
    return {
      name: metadata.name,
      current,
      status: status ?? {},
      parent: spec?.parent ?? status?.parents?.[0]?.name,
      guaranteed: spec?.guaranteed,
      switchedOff: (spec && saysOff(metadata.annotations)) || undefined,
      template: templateOf(object),
      spec,
    };
  });
}

/** A list in a namespace that does not exist is empty, like that of one with no quota. */
async function checkNamespace(kube: Kube, name: string): Promise<void> {
  await kube.call('GET', pathOf({ ...NAMESPACES, name })).catch((fault: unknown) => {
    if (hasStatus(fault, 404)) throw new Error(`There is no namespace "${name}".`);
    if (!hasStatus(fault, 403)) throw fault;
  });
}

export async function readQuotas(kube: Kube, target: Target): Promise<StoredQuota[]> {
  const { quota, namespace, template } = target;
  const quotas = (await listQuotas(kube, target)).filter(
    (each) => template === undefined || each.template === template,
  );
  if (namespace !== undefined && quotas.length === 0) await checkNamespace(kube, namespace);
  if (quota === undefined || quotas.length > 0) return quotas;
  const names = (await listQuotas(kube, { namespace }).catch(() => [])).map(({ name }) => name);
  const missing =
    namespace === undefined
      ? `There is no TenantQuota "${quota}".`
      : `No quota "${quota}" applies to the namespace "${namespace}".`;
  const others = names.length > 0 && names.length <= MAX_NAMES_IN_ERROR ? ` Found: ${names.join(', ')}.` : '';
  throw new Error(missing + others);
}

/** The caller's own namespace always, so that its pods show before Bursar has counted them. */
function namespacesToList({ status }: StoredQuota, own: string | undefined): string[] {
  const keys = podKeysOf(status.hard);
  if (keys.length === 0) return [];
  const charged = (status.namespaces ?? []).filter(({ used }) => keys.some((key) => fractionOf(used?.[key], '1') > 0));
  return [...new Set([...(own === undefined ? [] : [own]), ...charged.map(({ name }) => name)])].sort();
}

function limitsIn({ spec }: StoredQuota): Limit[] {
  const { data } = tenantQuotaSpecSchema.safeParse(spec);
  return data === undefined ? [] : limitsOf(data);
}

/** The pods of each namespace, or `undefined` where the caller may not list them. */
async function readGroups(
  kube: Kube,
  namespaces: readonly string[],
  ofAllQuotas: boolean,
): Promise<Map<string, PodGroup[] | undefined>> {
  function list(namespace?: string): Promise<PodGroup[] | undefined> {
    const pages = kube.pages(pathOf({ apiVersion: 'v1', plural: 'pods', namespace }));
    return groupPods(pages, Date.now(), () => readClaims(kube, namespace)).catch((fault: unknown) => {
      if (!hasStatus(fault, 403)) throw fault;
      return undefined;
    });
  }
  const whole = ofAllQuotas && namespaces.length > FEW_NAMESPACES ? await list() : undefined;
  const found = whole && Map.groupBy(whole, ({ namespace }) => namespace);
  const read = async (name: string) => [name, found ? (found.get(name) ?? []) : await list(name)] as const;
  return new Map(await pMap(namespaces, read, { concurrency: CONCURRENT_LISTS }));
}

/** Adds what takes a list of pods: the workloads and, if a quota or a namespace is named, the whole queue. */
export async function addPods(
  kube: Kube,
  quotas: readonly StoredQuota[],
  { quota: named, namespace: own, selector, template }: Target,
): Promise<QuotaReport[]> {
  const all = [...new Set(quotas.flatMap((quota) => namespacesToList(quota, own)))];
  const groupsIn = await readGroups(kube, all, (named ?? own ?? selector ?? template) === undefined);
  const complete = async (quota: StoredQuota): Promise<QuotaReport> => {
    const { spec: _spec, ...shown } = quota;
    const { status } = quota;
    const namespaces = namespacesToList(quota, own);
    const groups = namespaces.flatMap((namespace) => groupsIn.get(namespace) ?? []);
    const readsQueue = (named ?? own) !== undefined && Boolean(status.waiting?.count);
    return {
      ...shown,
      workloads: rankWorkloads(groups, status.hard),
      hiddenNamespaces: namespaces.filter((namespace) => groupsIn.get(namespace) === undefined),
      ...(readsQueue && {
        waitingPods: queueOf(quota.name, status, await readGatedPods(kube, status, own), limitsIn(quota)),
      }),
    };
  };
  return pMap(quotas, complete, { concurrency: 1 });
}
