import { dirname } from 'node:path/posix';
import { expect } from 'vitest';
import type { Manifest } from '../../sandbox/kubernetes/client.ts';
import type { Cluster } from '../../sandbox/kubernetes/cluster.ts';
import type { Kubelet } from '../../sandbox/kubernetes/kubelet.ts';
import { hasStatus, KubeError } from '../../shared/kubernetes/client.ts';
import { eventually } from './eventually.ts';
import { limitInFlight } from './in-flight.ts';
import { namespace, tenantQuota, uniqueName } from './objects.ts';

export type TestCluster = ReturnType<typeof withBuilders>;

/**
 * On Lambda every review has a processor. Here they share the machine's, and too many at once would use up their
 * webhook's timeout, so further creates wait here, before that clock starts. A sandbox that is like AWS runs 8 reviews
 * at once, and 12 creates, from any of its clusters, keep it full.
 */
const IN_FLIGHT_LIKE_AWS = 12;
const inTurn = limitInFlight(process.env.BURSAR_LIKE_AWS ? IN_FLIGHT_LIKE_AWS : 48);

function unless(...statuses: number[]) {
  return (fault: unknown) => {
    if (!hasStatus(fault, ...statuses)) throw fault;
  };
}

/** A cluster with builders, which remembers the cluster-scoped objects that they make and removes them in `cleanUp`. */
export function withBuilders(cluster: Cluster) {
  const made = new Map<string, Manifest>();
  const kubelets: Kubelet[] = [];

  /** For an object made some other way, such as with kubectl. */
  function track(object: Manifest) {
    if (object.metadata.namespace === undefined) made.set(`${object.kind}/${object.metadata.name}`, object);
    return object;
  }

  const create = async (object: Manifest) => track((await inTurn(() => cluster.create(object))) as Manifest);
  const apply = async (object: Manifest) => track((await cluster.apply(object)) as Manifest);

  /** A create whose refusal is a result: `{ status: 201, object }`, or `{ status: 403, message }`. */
  function attempt(object: Manifest) {
    return create(object).then(
      (created) => ({ status: 201, message: '', object: created }),
      (fault) => {
        if (!(fault instanceof KubeError)) throw fault;
        return { status: fault.status, message: fault.message, object: undefined };
      },
    );
  }

  /**
   * Waits until a dry run of this create gets the status. An API server loads a changed webhook a moment after it is
   * stored, and a dry run finds out when without admitting anything.
   */
  async function untilDryRunGets(status: number, object: Manifest) {
    const collection = dirname(await cluster.pathOf(object));
    const dryRun = () =>
      cluster.kube.call('POST', collection, { body: object, query: { dryRun: 'All' } }).then(
        () => 201,
        (fault) => fault.status,
      );
    await eventually(async () => expect(await dryRun()).toBe(status));
  }

  /** Ready for pods at once: they are refused until `default` exists, so this does not wait for the controller. */
  async function createNamespace(labels: Record<string, string> = {}, name = uniqueName('ns')) {
    await create(namespace(name, labels));
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace: name } };
    await cluster.create(account).catch(unless(409));
    return name;
  }

  /** For a test whose namespaces have fixed names: waits until those of an earlier test have been deleted. */
  async function untilGone(...names: string[]) {
    for (const name of names)
      await eventually(async () => expect(await cluster.read(namespace(name))).toBeUndefined(), 60);
  }

  /** Before a burst that needs the whole machine: waits a while for earlier tests' namespaces to be deleted. */
  async function untilTidy() {
    const terminating = () =>
      cluster.kube.list('/api/v1/namespaces', { query: { fieldSelector: 'status.phase=Terminating' } });
    await eventually(async () => expect(await terminating()).toEqual([]), 20).catch(() => {});
  }

  /** The quota's status, with `condition(type)` to look one up. */
  async function status(quota: string) {
    const { metadata, status = {} } = await cluster.read(tenantQuota(quota, {}));
    const condition = (type: string) => status.conditions?.find((each) => each.type === type);
    return { ...status, generation: metadata.generation, condition };
  }

  /** Waits for Ready at the current generation, and gives the first status that shows it. */
  function ready(quota: string) {
    return eventually(async () => {
      const current = await status(quota);
      const { status: isReady, message } = current.condition('Ready') ?? {};
      expect(isReady, `Ready of ${quota} (${message})`).toBe('True');
      expect(current.observedGeneration).toBe(current.generation);
      return current;
    });
  }

  /** Creates or changes a quota over the namespaces labelled `tenant: NAME`, and waits until it is Ready. */
  async function applyQuota(name: string, spec: object) {
    await apply(tenantQuota(name, spec));
    return ready(name);
  }

  /** Namespaces and a Ready quota over them. `name` is the quota's, and `namespace` is the first of `namespaces`. */
  async function createTenant(spec: object, { namespaces: count = 1, name = uniqueName('tenant') } = {}) {
    const labels = { tenant: name };
    const namespaces = await Promise.all(Array.from({ length: count }, () => createNamespace(labels)));
    await applyQuota(name, spec);
    return { name, labels, namespaces, namespace: namespaces[0] };
  }

  async function pods(...namespaces: string[]) {
    const lists = await Promise.all(namespaces.map((each) => cluster.kube.list(`/api/v1/namespaces/${each}/pods`)));
    return lists.flat().map((each) => ({ apiVersion: 'v1', kind: 'Pod', ...each }));
  }

  /** Waits until the quota's `used` includes these figures and nothing is only reserved. */
  function settled(quota: string, used: Record<string, string>) {
    return eventually(async () => {
      const current = await status(quota);
      expect(current.used).toMatchObject(used);
      expect(Object.values(current.reserved ?? {}).filter((amount) => amount !== '0')).toEqual([]);
      return current;
    });
  }

  const kubelet: Cluster['kubelet'] = (...args) => {
    kubelets.push(cluster.kubelet(...args));
    return kubelets.at(-1);
  };

  /**
   * Removes a namespace in which only pods were created. The namespace controller would go through every kind twice,
   * which for many namespaces keeps the machine busy well into the next tests.
   */
  async function discard(name: string) {
    const path = `/api/v1/namespaces/${name}`;
    made.delete(`Namespace/${name}`);
    await cluster.kube.call('DELETE', `${path}/pods`, { body: { gracePeriodSeconds: 0 } });
    const body = { ...(await cluster.kube.call('DELETE', path)), spec: { finalizers: [] } };
    await cluster.kube.call('PUT', `${path}/finalize`, { body });
  }

  async function cleanUp() {
    await Promise.all(kubelets.splice(0).map(({ stop }) => stop()));
    const objects = [...made.values()];
    made.clear();
    await Promise.all(objects.map((object) => cluster.remove(object).catch(unless(409))));
    // The namespace controller would wait for ever on a bound pod, since no kubelet ends its deletion.
    const emptied = objects.filter(({ kind }) => kind === 'Namespace').map(({ metadata }) => metadata.name);
    const body = { gracePeriodSeconds: 0 };
    await Promise.all(emptied.map((name) => cluster.kube.call('DELETE', `/api/v1/namespaces/${name}/pods`, { body })));
  }

  return {
    ...cluster,
    ...{ track, create, apply, attempt, createNamespace, createTenant, applyQuota },
    ...{ status, ready, settled, untilGone, untilTidy, untilDryRunGets, pods, kubelet, discard, cleanUp },
  };
}
