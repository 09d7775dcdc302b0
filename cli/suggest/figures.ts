import * as z from 'zod';
import { QUOTA_LABEL } from '../../shared/deployment/kubernetes-names.ts';
import { NATIVE_QUOTAS } from '../../shared/kubernetes/addresses.ts';
import type { Kube } from '../../shared/kubernetes/client.ts';
import type { Quantity } from '../../shared/kubernetes/quantity.ts';
import { resourceListSchema } from '../../shared/kubernetes/resource-list.ts';
import { readFields } from '../../shared/plumbing/field-error.ts';
import { canonicalKey } from '../../shared/quota/spec/keys.ts';
import { readFootprint } from '../../shared/quota/usage/counted-kinds.ts';
import { maxByKey, sumByKey, type Usage } from '../../shared/quota/usage/footprint.ts';
import { listAll } from '../cluster/list.ts';
import { readRunning, type Workload } from '../cluster/workloads.ts';

/** `limits` has the lowest limit of the namespace's own unscoped ResourceQuotas. Both maps are by canonical key. */
export type NamespaceFigures = { name: string; used: Usage; limits: Usage; workloads: Workload[] };

/** The kinds whose usage is measured here. That of any other is known only from a ResourceQuota's status. */
export const MEASURED = ['pods', 'persistentvolumeclaims', 'services'];

const nativeSchema = z.object({
  spec: z.object({
    hard: resourceListSchema,
    scopes: z.array(z.unknown()).default([]),
    scopeSelector: z.object({ matchExpressions: z.array(z.unknown()).default([]) }).prefault({}),
  }),
  status: z.object({ used: resourceListSchema }).prefault({}),
});

type Native = { namespace: string; hard: [string, Quantity][]; used: Usage };

const canonical = (amounts: Usage): [string, Quantity][] =>
  [...amounts].map(([key, amount]) => [canonicalKey(key), amount]);

function readNative(kube: Kube): Promise<Native[]> {
  return listAll(kube, NATIVE_QUOTAS, (object, { namespace, labels }) => {
    const { spec, status } = readFields(nativeSchema, object);
    // A scoped quota limits only a part of its namespace, and a mirror only repeats a TenantQuota.
    if (spec.scopes.length + spec.scopeSelector.matchExpressions.length > 0 || labels?.[QUOTA_LABEL]) return [];
    return [{ namespace, hard: canonical(spec.hard), used: new Map(canonical(status.used)) }];
  });
}

export async function readFigures(kube: Kube, names: readonly string[], now: number): Promise<NamespaceFigures[]> {
  const readUsage = (plural: string): Promise<{ namespace: string; usage: Usage }[]> =>
    listAll(kube, { apiVersion: 'v1', plural }, (object, { namespace }) => [
      { namespace, usage: readFootprint(plural, object).usage },
    ]);
  const [running, native, others] = await Promise.all([
    readRunning(kube, new Set(names), now),
    readNative(kube),
    Promise.all(MEASURED.filter((plural) => plural !== 'pods').map(readUsage)),
  ]);
  const byNamespace = <Item extends { namespace: string }>(items: Item[]): Map<string, Item[]> =>
    Map.groupBy(items, ({ namespace }) => namespace);
  const [workloads, quotas, objects] = [
    byNamespace(running.workloads),
    byNamespace(native),
    byNamespace(others.flat()),
  ];

  return names.map((name) => {
    const own = quotas.get(name) ?? [];
    const measured = (objects.get(name) ?? []).reduce<Usage>(
      (sum, { usage }) => sumByKey(sum, usage),
      running.charged.get(name) ?? new Map(),
    );
    // Of two entries with one key, a Map keeps the later, which is here the lower.
    const limits = new Map(own.flatMap(({ hard }) => hard).sort(([, a], [, b]) => (a.nanos > b.nanos ? -1 : 1)));
    const used = maxByKey(measured, ...own.map((each) => each.used));
    return { name, used, limits, workloads: workloads.get(name) ?? [] };
  });
}
