import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { runToEnd } from '../../sandbox/kubernetes/client.ts';
import type { SandboxOptions } from '../../sandbox/options.ts';
import { type Sandbox, startSandbox } from '../../sandbox/sandbox.ts';
import { PACKAGE_ROOT } from '../../scripts/paths.mjs';
import { profilesEnvironment } from '../../shared/profiles/settings.ts';

/** Short enough to wait for in a test. */
export const TEST_TIMING = {
  heartbeatSeconds: 0.5,
  staleAfterSeconds: 6,
  holdAgeSeconds: 8,
  secretCacheSeconds: 1,
  webhookLoadSeconds: 0.5,
  passingSeconds: 4,
};

/** In a sandbox that is like AWS, only namespaces with these labels have their pods stamped. */
export const PROFILED = { profiles: 'on' };

/** A new sandbox in .sandbox/NAME, where its logs stay after the run. With BURSAR_LIKE_AWS set, it is like AWS. */
export async function startTestSandbox(name: string, options: Partial<SandboxOptions> = {}) {
  const dir = join(PACKAGE_ROOT, '.sandbox', name);
  rmSync(dir, { recursive: true, force: true });
  // A pool of `profiles` that grew with every burst, in each cluster, would take the processors from `admission`.
  const profiles = profilesEnvironment({ enabled: true, namespaceSelector: { matchLabels: PROFILED } });
  // Like AWS, a forwarder that has died waits for its schedule, which is therefore as short as the other timings.
  const harsh = process.env.BURSAR_LIKE_AWS && {
    likeAws: (await import('../../sandbox/like-aws.ts')).likeAws(),
    scheduleSeconds: { forwarder: 2, ...options.scheduleSeconds },
    environment: { profiles, audit: profiles, ...options.environment },
  };
  return startSandbox({ dir, timing: TEST_TIMING, visibilitySeconds: 1, ...options, ...harsh });
}

/** Undoes every fault that a test can switch on. */
export async function heal(sandbox: Sandbox) {
  sandbox.bus.intercept();
  sandbox.bus.delay();
  sandbox.gateway.refuse();
  await sandbox.dynamodb.start();
  await sandbox.dynamodb.throttle(0);
  await sandbox.dynamodb.throttlePartitions();
  await sandbox.calls.stop();
  for (const cluster of sandbox.clusters) {
    for (const part of [cluster.etcd, cluster.apiServer, cluster.controllerManager, cluster.scheduler])
      await part?.start();
  }
  await Promise.all(sandbox.functions.map((each) => each.start()));
  for (const { schedule, queue } of sandbox.functions) {
    schedule?.enable(true);
    queue?.purgeDeadLetters();
  }
}

/** Runs the CLI as someone would who had read DIR/env. Gives `{ code, stdout, stderr }`. */
export function bursar(sandbox: Sandbox, args: string[], { input = '', env = {} } = {}) {
  const main = join(PACKAGE_ROOT, 'cli', 'main.ts');
  return runToEnd(process.execPath, [main, ...args], { PATH: sandbox.tools, ...sandbox.env, ...env }, input);
}
