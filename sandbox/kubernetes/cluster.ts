import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { ensureCertificate } from '../certificate.ts';
import { LOOPBACK, listen } from '../loopback.ts';
import type { Log } from '../processes/log.ts';
import { controlTogether } from '../processes/supervisor.ts';
import type { Site } from '../site.ts';
import { writePrivateFile } from '../state.ts';
import { waitFor } from '../wait-for.ts';
import { createAuthenticator } from './authenticator.ts';
import { type Client, createClient, type Manifest } from './client.ts';
import { type ControlPlane, createControlPlane } from './control-plane.ts';
import { kubeconfigText } from './kubeconfig.ts';
import { type Duties, type Kubelet, startKubelet } from './kubelet.ts';
import { type Nodes, startNodes } from './nodes.ts';
import { refuseDowngrade } from './version.ts';

export type User = Client & { user: string; token: string };

/** A control plane, and its administrator's client. */
export type Cluster = User &
  ControlPlane & {
    name: string;
    eksName: string;
    account: string;
    server: string;
    /** Base64 PEM. */
    ca: string;
    /** Kubernetes groups by role ARN. */
    accessEntries: Map<string, string[]>;
    /** A user with no role until a test binds one. */
    tenant: User;
    /** Only in a sandbox with `nodes`. */
    nodes?: Nodes;
    /** For a sandbox without `nodes`: binds and runs the pods of these namespaces. */
    kubelet(namespaces: readonly string[], duties?: Partial<Duties>): Kubelet;
    /** Starts the control plane and applies the manifests. */
    start(): Promise<void>;
    /** A new, empty cluster under the same name and address. */
    rebuild(): Promise<void>;
  };

export type ClusterSpec = { name: string; account: string; manifests: readonly object[]; withNodes: boolean };

async function isEstablished(admin: Client, definition: Manifest): Promise<boolean> {
  const { status } = (await admin.read(definition)) as { status?: { conditions?: { type: string; status: string }[] } };
  return status?.conditions?.some((each) => each.type === 'Established' && each.status === 'True') ?? false;
}

async function install(admin: Client, manifests: readonly Manifest[]): Promise<void> {
  const definitions = manifests.filter(({ kind }) => kind === 'CustomResourceDefinition');
  await Promise.all(definitions.map(admin.apply));
  for (const definition of definitions) {
    await waitFor(`the CRD ${definition.metadata.name}`, () => isEstablished(admin, definition));
  }
  for (const manifest of manifests.filter((each) => !definitions.includes(each))) {
    // Discovery lists a new kind a moment after it is established.
    await waitFor(`the kind ${manifest.kind}`, () => admin.pathOf(manifest).catch(() => undefined));
    await admin.apply(manifest);
  }
}

export async function createCluster(site: Site, spec: ClusterSpec): Promise<Cluster> {
  const { name, account, manifests, withNodes } = spec;
  const { state, tools } = site;
  const folder = join(state.dir, 'clusters', name);
  const certificate = await ensureCertificate(folder, tools);
  refuseDowngrade(folder);
  const port = (purpose: string): Promise<number> => state.port(`${name} ${purpose}`);
  const ports = {
    api: await port('API server'),
    etcd: await port('etcd'),
    peer: await port('etcd peer'),
    scheduler: withNodes ? await port('scheduler') : undefined,
  };
  const access = { name, server: `https://${LOOPBACK}:${ports.api}`, ca: certificate.base64 };

  function write(file: string, text: string): string {
    writePrivateFile(join(folder, file), text);
    return join(folder, file);
  }

  function createUser(user: string): User {
    const token = state.password(`${name} ${user}`);
    return { user, token, ...createClient(write(`${user}.kubeconfig`, kubeconfigText([{ ...access, token }])), tools) };
  }

  // Unlike Bursar's name for the cluster, so that code which mixes up the two fails here.
  const eksName = `eks-${name}`;
  const accessEntries = new Map<string, string[]>();
  const authenticatorPort = await port('authenticator');
  const log = site.openLog(`${name}-authenticator`);
  const authenticator = createAuthenticator({ clusterName: eksName, identities: site.identities, accessEntries, log });
  site.onStop(await listen(authenticator, authenticatorPort));

  const [admin, tenant] = [createUser('admin'), createUser('tenant')];
  const files = {
    etcd: join(folder, 'etcd'),
    kubeconfig: admin.kubeconfig,
    tokens: write('tokens.csv', `${admin.token},admin,admin,system:masters\n${tenant.token},tenant,tenant\n`),
    authenticator: write(
      'authenticator.yaml',
      kubeconfigText([{ name, server: `http://${LOOPBACK}:${authenticatorPort}` }]),
    ),
  };
  const plane = createControlPlane({
    tools,
    ports,
    files,
    certificate,
    admin: admin.kube,
    openLog: (program) => site.openLog(`${name}-${program}`),
    onPidChange: site.onPidChange,
  });
  const { stop } = controlTogether(Object.values(plane));
  site.onStop(stop);

  let opened: Log | undefined;
  const kubeletLog = (): Log => {
    opened ??= site.openLog(`${name}-kubelet`);
    return opened;
  };
  const nodes = withNodes ? startNodes(admin.kube, kubeletLog()) : undefined;
  if (nodes) site.onStop(nodes.stop);

  async function start(): Promise<void> {
    await plane.etcd.start();
    await plane.apiServer.start();
    await install(admin, manifests as Manifest[]);
    await nodes?.addBuiltIn();
    await plane.scheduler?.start();
    // Last, because the garbage collector looks for new kinds only every 30 s.
    await plane.controllerManager.start();
  }

  return {
    ...admin,
    ...plane,
    ...access,
    eksName,
    account,
    accessEntries,
    tenant,
    nodes,
    kubelet(namespaces, duties) {
      if (withNodes) throw new Error('A sandbox with nodes already has a kubelet, which runs every pod');
      const kubelet = startKubelet(admin.kube, kubeletLog(), { namespaces }, duties);
      site.onStop(kubelet.stop);
      return kubelet;
    },
    start,
    async rebuild() {
      await stop();
      rmSync(files.etcd, { recursive: true });
      await start();
    },
  };
}
