import { join } from 'node:path';
import type { DynamoDb } from './aws/dynamodb.ts';
import type { Deployed } from './deploy.ts';
import type { Cluster } from './kubernetes/cluster.ts';
import { kubeconfigText } from './kubernetes/kubeconfig.ts';
import { writePrivateFile } from './state.ts';

/** Any of these would send the SDK somewhere else than the variables that the file sets. */
const OVERRIDING_VARIABLES = ['AWS_PROFILE', 'AWS_DEFAULT_PROFILE', 'AWS_IGNORE_CONFIGURED_ENDPOINT_URLS'];

export function shellQuote(text: string): string {
  return /^[\w./:@=-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

export function writeKubeconfig({ kubeconfig, clusters }: { kubeconfig: string; clusters: readonly Cluster[] }): void {
  writePrivateFile(kubeconfig, kubeconfigText(clusters));
}

export function writeEnvFile({ dir, env, tools }: { dir: string; env: Record<string, string>; tools: string }): void {
  const lines = [
    `unset ${OVERRIDING_VARIABLES.join(' ')}`,
    ...Object.entries(env).map(([name, value]) => `export ${name}=${shellQuote(value)}`),
    // Last, so that it supplies kubectl without hiding any program of the user's.
    `export PATH="$PATH":${shellQuote(tools)}`,
  ];
  writePrivateFile(join(dir, 'env'), `${lines.join('\n')}\n`);
}

type Processes = { dir: string; functions: readonly Deployed[]; dynamodb: DynamoDb; clusters: readonly Cluster[] };

export function writePids({ dir, functions, dynamodb, clusters }: Processes): void {
  const pids: Record<string, number[]> = {};
  for (const each of functions) pids[each.name] = [...(pids[each.name] ?? []), ...each.pids()];
  pids.dynamodb = dynamodb.pids();
  pids.etcd = clusters.flatMap(({ etcd }) => etcd.pids());
  pids['kube-apiserver'] = clusters.flatMap(({ apiServer }) => apiServer.pids());
  pids['kube-controller-manager'] = clusters.flatMap(({ controllerManager }) => controllerManager.pids());
  if (clusters.some(({ scheduler }) => scheduler)) {
    pids['kube-scheduler'] = clusters.flatMap(({ scheduler }) => scheduler?.pids() ?? []);
  }
  writePrivateFile(join(dir, 'pids.json'), `${JSON.stringify(pids)}\n`);
}
