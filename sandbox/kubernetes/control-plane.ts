import { connect } from 'node:net';
import { join } from 'node:path';
import type { Kube } from '../../shared/kubernetes/client.ts';
import type { Certificate } from '../certificate.ts';
import { LOOPBACK } from '../loopback.ts';
import type { Log } from '../processes/log.ts';
import { type Controls, supervise } from '../processes/supervisor.ts';
import { betaFlags } from './version.ts';

export type ControlPlaneSpec = {
  tools: string;
  /** A control plane for nodes has a port for the scheduler, and also runs the pod collector. */
  ports: { api: number; etcd: number; peer: number; scheduler?: number };
  files: { etcd: string; tokens: string; authenticator: string; kubeconfig: string };
  certificate: Certificate;
  admin: Kube;
  openLog(program: string): Log;
  onPidChange(): void;
};
export type ControlPlane = { etcd: Controls; apiServer: Controls; controllerManager: Controls; scheduler?: Controls };

/** Nothing that watches nodes: none sends heartbeats, and tests bind pods to nodes that do not exist. */
const CONTROLLERS = [
  'clusterrole-aggregation',
  'cronjob',
  'daemonset',
  'deployment',
  'ephemeral-volume',
  'garbage-collector',
  'job',
  'namespace',
  'persistentvolume-protection',
  'persistentvolumeclaim-protection',
  'replicaset',
  'replicationcontroller',
  'resourceclaim',
  'resourcequota',
  'root-ca-certificate-publisher',
  'serviceaccount',
  'statefulset',
  'ttl-after-finished',
  'validatingadmissionpolicy-status',
];
/** Memory is plentiful beside the processor time that Go's collector would take. */
const GO_ENVIRONMENT = { GOGC: '300' };

function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

function accepts(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, LOOPBACK).on('error', () => resolve(false));
    socket.on('connect', () => resolve(Boolean(socket.destroy())));
  });
}

/** `/readyz` answers in plain text, so a success shows as a failure to parse JSON. */
function isReady(admin: Kube): Promise<boolean> {
  return admin.call('GET', '/readyz').then(
    () => true,
    (fault: unknown) => fault instanceof SyntaxError,
  );
}

function etcdFlags({ ports, files }: ControlPlaneSpec): string[] {
  const [clients, peers] = [`http://${LOOPBACK}:${ports.etcd}`, `http://${LOOPBACK}:${ports.peer}`];
  return flags({
    'data-dir': files.etcd,
    'listen-client-urls': clients,
    'advertise-client-urls': clients,
    'listen-peer-urls': peers,
    'initial-advertise-peer-urls': peers,
    'initial-cluster': `default=${peers}`,
    // A lone member has nobody to wait for in an election.
    'heartbeat-interval': 20,
    'election-timeout': 100,
    logger: 'zap',
    'log-level': 'error',
  });
}

function apiServerFlags({ ports, files, certificate }: ControlPlaneSpec): string[] {
  return flags({
    'etcd-servers': `http://${LOOPBACK}:${ports.etcd}`,
    'bind-address': LOOPBACK,
    'advertise-address': LOOPBACK,
    'secure-port': ports.api,
    'endpoint-reconciler-type': 'none',
    'tls-cert-file': certificate.certFile,
    'tls-private-key-file': certificate.keyFile,
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': certificate.certFile,
    'service-account-signing-key-file': certificate.keyFile,
    'service-cluster-ip-range': '10.96.0.0/16',
    'authorization-mode': 'RBAC',
    'token-auth-file': files.tokens,
    'authentication-token-webhook-config-file': files.authenticator,
    'authentication-token-webhook-version': 'v1',
    profiling: false,
    // Each new node would get the taint `not-ready`, which only the node lifecycle controller takes off.
    ...(ports.scheduler && { 'disable-admission-plugins': 'TaintNodesByCondition' }),
    ...betaFlags().gates,
    ...betaFlags().apis,
  });
}

function clientFlags({ files }: ControlPlaneSpec): string[] {
  return flags({
    kubeconfig: files.kubeconfig,
    'leader-elect': false,
    'kube-api-qps': 1000,
    'kube-api-burst': 2000,
    ...betaFlags().gates,
  });
}

function controllerManagerFlags(spec: ControlPlaneSpec): string[] {
  const controllers = [...CONTROLLERS, ...(spec.ports.scheduler ? ['pod-garbage-collector'] : [])];
  const own = flags({
    controllers: controllers.map((name) => `${name}-controller`).join(','),
    'root-ca-file': spec.certificate.certFile,
    'secure-port': 0,
  });
  return [...clientFlags(spec), ...own];
}

/** It listens only so that the sandbox can tell when it has started. */
function schedulerFlags(spec: ControlPlaneSpec, port: number): string[] {
  const own = flags({
    'bind-address': LOOPBACK,
    'secure-port': port,
    'tls-cert-file': spec.certificate.certFile,
    'tls-private-key-file': spec.certificate.keyFile,
    profiling: false,
  });
  return [...clientFlags(spec), ...own];
}

export function createControlPlane(spec: ControlPlaneSpec): ControlPlane {
  const program = (name: string, args: string[], ready: () => boolean | Promise<boolean>): Controls =>
    supervise({
      name,
      command: join(spec.tools, name),
      args,
      // etcd 3.4 will not start on arm64 without this.
      env: { ...GO_ENVIRONMENT, ...(process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {}) },
      log: spec.openLog(name),
      isReady: ready,
      onPidChange: spec.onPidChange,
    });
  // Only the controller manager writes this service account, and it fills in `view` at about the same time.
  const controllersRun = async (): Promise<boolean> => {
    const paths = [
      '/api/v1/namespaces/default/serviceaccounts/default',
      '/apis/rbac.authorization.k8s.io/v1/clusterroles/view',
    ];
    const [account, view] = await Promise.all(paths.map((path) => spec.admin.get(path).catch(() => undefined)));
    return account !== undefined && Boolean((view as { rules?: unknown[] } | undefined)?.rules?.length);
  };
  const { scheduler: port } = spec.ports;
  return {
    etcd: program('etcd', etcdFlags(spec), () => accepts(spec.ports.etcd)),
    apiServer: program('kube-apiserver', apiServerFlags(spec), () => isReady(spec.admin)),
    controllerManager: program('kube-controller-manager', controllerManagerFlags(spec), controllersRun),
    ...(port && { scheduler: program('kube-scheduler', schedulerFlags(spec, port), () => accepts(port)) }),
  };
}
