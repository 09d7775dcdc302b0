import { createTelemetry } from '../../shared/aws/telemetry.ts';
import { createWebhookTokens } from '../../shared/aws/webhook-tokens.ts';
import { clusterEnvironmentSchema, readEnvironment } from '../../shared/deployment/environment.ts';
import { connectToCluster } from '../../shared/kubernetes/eks.ts';
import { LOOKUP_DEADLINE_MS, profilesEnvironmentSchema } from '../../shared/profiles/settings.ts';
import { openTable } from '../../shared/quota/upgrade/open-table.ts';
import { SAVED_ENDPOINT } from '../../shared/quota/watch/saved-endpoint.ts';
import { createHandler } from './handler.ts';
import { createProfileReader } from './reader.ts';
import { createStamper } from './stamp.ts';

const environment = readEnvironment(clusterEnvironmentSchema.extend(profilesEnvironmentSchema.shape), process.env);
const { BURSAR_CLUSTER: cluster, BURSAR_PROFILES: settings } = environment;

/** Leaves most of a lookup's time for DescribeCluster when the table does not answer. */
const STORE_TIMEOUT_MS = 300;

const store = openTable(environment.BURSAR_TABLE, { timeoutMs: STORE_TIMEOUT_MS });
const kube = connectToCluster(cluster, { read: () => store.get(SAVED_ENDPOINT, { clusterName: cluster.name }) });

export const handler = createHandler({
  cluster: cluster.name,
  tokens: createWebhookTokens(environment),
  stamp: createStamper(createProfileReader(kube, settings), settings, LOOKUP_DEADLINE_MS),
  telemetry: createTelemetry(environment.BURSAR_INSTALLATION, 'profiles'),
});
