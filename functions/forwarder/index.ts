import { createEventBus } from '../../shared/aws/event-bus.ts';
import { createTelemetry } from '../../shared/aws/telemetry.ts';
import { clusterEnvironmentSchema, readEnvironment } from '../../shared/deployment/environment.ts';
import { createDiscovery } from '../../shared/kubernetes/discovery.ts';
import { connectToCluster } from '../../shared/kubernetes/eks.ts';
import { systemContext } from '../../shared/quota/ledger/system-context.ts';
import { openTable } from '../../shared/quota/upgrade/open-table.ts';
import { isCountOnly } from '../../shared/quota/usage/counted-kinds.ts';
import { createHandler } from './handler.ts';

const environment = readEnvironment(clusterEnvironmentSchema, process.env);
const kube = connectToCluster(environment.BURSAR_CLUSTER);

export const handler = createHandler({
  kube,
  discovery: createDiscovery(kube, isCountOnly),
  settings: environment.BURSAR_CLUSTER,
  timing: environment.BURSAR_TIMING,
  context: systemContext(openTable(environment.BURSAR_TABLE)),
  bus: createEventBus(environment.BURSAR_BUS),
  telemetry: createTelemetry(environment.BURSAR_INSTALLATION, 'forwarder'),
});
