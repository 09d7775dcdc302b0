import { expect } from 'vitest';
import { API_VERSION } from '../../shared/deployment/kubernetes-names.ts';
import { eventually } from './eventually.ts';
import { uniqueName } from './objects.ts';

/** A zone in which midnight is many hours away, so that no test meets the end of a day. */
export const FAR_FROM_MIDNIGHT = `Etc/GMT${new Date().getUTCHours() >= 12 ? '+' : '-'}${Math.abs(new Date().getUTCHours() - 12)}`;

/** A quota with no namespaces of its own. */
export async function createParent(cluster: TestCluster, spec: object, name = uniqueName('parent')) {
  await cluster.applyQuota(name, { namespaceSelector: undefined, ...spec });
  return name;
}

export function quotaGrant(quota: string, spec: object) {
  return {
    apiVersion: API_VERSION,
    kind: 'QuotaGrant',
    metadata: { name: uniqueName('grant') },
    spec: { quota, ...spec },
  };
}

/** Waits until the quota has this condition, and gives it. */
export function untilCondition(cluster: TestCluster, quota: string, type: string, expected: object) {
  return eventually(async () => {
    const condition = (await cluster.status(quota)).condition(type);
    expect(condition).toMatchObject(expected);
    return condition;
  });
}
