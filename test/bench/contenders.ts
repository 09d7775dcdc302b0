import { createEnvironmentPool } from '../../sandbox/processes/environment-pool.ts';
import { createLambda } from '../../sandbox/processes/lambda.ts';
import { openLog } from '../../sandbox/processes/log.ts';
import type { Controls } from '../../sandbox/processes/supervisor.ts';
import { bundleWebhook } from './bundle.ts';
import type { Rig } from './rig.ts';

function registerWebhook({ sandbox, cluster }: Rig, tenant: string, url: string) {
  return cluster.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: tenant },
    webhooks: [
      {
        name: `${tenant}.bench.example`,
        admissionReviewVersions: ['v1'],
        clientConfig: { url, caBundle: Buffer.from(sandbox.gateway.ca).toString('base64') },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
        namespaceSelector: { matchLabels: { tenant } },
        sideEffects: 'NoneOnDryRun',
        timeoutSeconds: 30,
      },
    ],
  });
}

/**
 * Behind the same gateway as `admission`, in as many processes, with its environment and its bundler. It signs as the
 * operator, because `admission` may not write the floor's items.
 */
async function asAdmissionRuns(rig: Rig, name: string) {
  const { sandbox } = rig;
  const { spec, processes } = sandbox.function('admission');
  const log = openLog(sandbox.dir, name);
  const environment = { ...spec.environment, ...sandbox.env };
  const own = { ...spec, lambdaName: name, bundle: await bundleWebhook(name), environment, log, onPidChange() {} };
  const lambda = (process.env.BURSAR_LIKE_AWS ? createEnvironmentPool : createLambda)(own, processes.length);
  await lambda.start();
  sandbox.gateway.route(`/${name}`, lambda.invoke);
  await registerWebhook(rig, name, `${sandbox.gateway.url}/${name}`);
  return lambda;
}

async function floor(rig: Rig) {
  const lambda = await asAdmissionRuns(rig, 'floor');
  await lambda.invoke({ opening: true });
  return lambda;
}

async function native({ addNativeQuota }: Rig, namespaces: string[]) {
  for (const namespace of namespaces) await addNativeQuota(namespace);
}

async function bursar({ sandbox, addQuota }: Rig) {
  await addQuota('bursar');
  return sandbox.function('admission');
}

/** Each puts itself in front of the namespaces labelled `tenant: NAME`, and returns its webhook's processes, if any. */
export const CONTENDERS: Record<string, (rig: Rig, namespaces: string[]) => Promise<Controls | undefined>> = {
  none: async () => undefined,
  native,
  nothing: (rig) => asAdmissionRuns(rig, 'nothing'),
  floor,
  bursar,
};
