// A model of one cluster's ResourceQuotas: the objects, the controller that fills in their status, the admission
// plugin that enforces it, and the garbage collector.

import { QUOTA_LABEL } from '../../shared/deployment/kubernetes-names.ts';
import type { ObservedObject } from '../../shared/quota/ledger/observed-objects.ts';
import type { ScopeRequirement } from '../../shared/quota/spec/scopes.ts';
import type { OwnedObjects } from '../../shared/quota/status/owned-objects.ts';
import { USAGE_VERSION } from '../../shared/quota/usage/footprint.ts';
import { RESOURCE_QUOTA } from '../../shared/quota/usage/kinds/resource-quota.ts';
import type { ApiServer } from './api-server.ts';
import type { Call } from './cluster-client.ts';
import { amountOf, type LimitName, type Thing, type Write } from './model.ts';
import { must } from './must.ts';
import { asRead, nameOfLimit } from './translate.ts';
import { longWhile } from './weather.ts';

type Hard = Record<string, string>;
export type NativeQuota = {
  metadata: {
    namespace: string;
    name: string;
    uid: string;
    resourceVersion: string;
    labels?: Record<string, string>;
    ownerReferences?: { uid: string }[];
  };
  spec: { hard: Hard; scopeSelector?: { matchExpressions: ScopeRequirement[] } };
  status?: { hard: Hard };
};

const keyOf = ({ namespace, name }: { namespace?: string; name?: string }): string => `${namespace}/${name}`;

export function limitsOfNative({ spec }: NativeQuota, hard: Hard): [LimitName, number][] {
  const scope = { name: '', requirements: spec.scopeSelector?.matchExpressions ?? [] };
  return Object.entries(hard).map(([key, amount]) => [nameOfLimit({ key, scope }), Number(amount)]);
}

export class NativeQuotas {
  readonly objects = new Map<string, NativeQuota>();
  /** The uids of those that a tenant made, which must be counted. */
  readonly tenants = new Set<string>();
  /** The longest that the controller takes to fill in a status, unless it stalls. */
  controllerMs = 40;
  private readonly server: ApiServer;

  constructor(server: ApiServer) {
    this.server = server;
  }

  observe(object: NativeQuota): ObservedObject {
    const { namespace, name, uid, resourceVersion } = object.metadata;
    const { id: cluster, world } = this.server;
    const state = { rv: BigInt(resourceVersion), footprint: RESOURCE_QUOTA.readFootprint(object), at: world.clock() };
    return { cluster, namespace, name, uid, resource: 'resourcequotas', usageVersion: USAGE_VERSION, ...state };
  }

  store(object: NativeQuota): NativeQuota {
    const { server } = this;
    const { scheduler, dice, weather } = server.world;
    const stored = { ...object, metadata: { ...object.metadata, resourceVersion: String(++server.rv) } };
    const key = keyOf(stored.metadata);
    this.objects.set(key, stored);
    server.world.log(() => `${server.name}: stores ${key} ${JSON.stringify([stored.spec.hard, stored.status?.hard])}`);
    server.world.onChange(server, { namespace: stored.metadata.namespace, objects: [this.observe(stored)] });
    if (stored.status?.hard === stored.spec.hard) return stored;
    scheduler.after(
      dice.chance(weather.stall) ? longWhile(dice) : dice.between(1, this.controllerMs),
      () => `fills in the status of ${key}`,
      () => {
        const current = this.objects.get(key);
        if (current && current.status?.hard !== current.spec.hard)
          this.store({ ...current, status: { hard: current.spec.hard } });
      },
    );
    return stored;
  }

  removeWhere(test: (metadata: NativeQuota['metadata']) => boolean): void {
    const { server } = this;
    for (const object of [...this.objects.values()].filter(({ metadata }) => test(metadata))) {
      this.objects.delete(keyOf(object.metadata));
      const tombstone = { ...this.observe(object), rv: ++server.rv, footprint: undefined };
      server.world.onChange(server, { namespace: tombstone.namespace, objects: [tombstone] });
    }
  }

  /** Whether one of them has no room for the write. */
  refuses({ before, after }: Write): boolean {
    const { things, world } = this.server;
    const amount = (limit: LimitName, thing?: Thing): number =>
      thing ? amountOf(limit, thing, world.scheduler.now) : 0;
    const beside = [...things.values()].filter(({ namespace }) => namespace === after.namespace);
    return [...this.objects.values()]
      .filter(({ metadata }) => metadata.namespace === after.namespace)
      .flatMap((object) => limitsOfNative(object, object.status?.hard ?? {}))
      .some(([limit, hard]) => {
        const growth = amount(limit, after) - amount(limit, before);
        return growth > 0 && beside.reduce((sum, thing) => sum + amount(limit, thing), growth) > hard;
      });
  }

  /** What the adapter for Bursar's own objects does, against this model. */
  client(call: Call): OwnedObjects {
    const { server, objects } = this;
    const put = (...[address, quota, old, fields]: Parameters<OwnedObjects['put']>): NativeQuota | undefined => {
      const [namespace, name] = [must(address.namespace), must(address.name)];
      const current = objects.get(keyOf(address));
      if (current?.metadata.resourceVersion !== old?.metadata.resourceVersion) return undefined;
      if (!server.namespaces.has(namespace)) return undefined;
      const labels = { 'app.kubernetes.io/managed-by': 'bursar', [QUOTA_LABEL]: quota.uid };
      const uid = current?.metadata.uid ?? server.world.uid();
      const metadata = { namespace, name, uid, resourceVersion: '', labels, ownerReferences: [{ uid: quota.uid }] };
      server.world.count('mirrorWrites');
      const stored = this.store({ ...current, metadata, spec: fields.spec as NativeQuota['spec'] });
      if (asRead(quota).source.deleted) this.removeWhere((other) => other.uid === uid);
      return stored;
    };
    const list = (isOwner: (uid: string | undefined) => boolean): Promise<NativeQuota[]> =>
      call('list mirrors', () =>
        [...objects.values()].filter(({ metadata }) => isOwner(metadata.labels?.[QUOTA_LABEL])),
      );
    const of: OwnedObjects['of'] = (_kind, quota) => list((uid) => uid === quota.uid);
    return {
      of,
      cachedOf: of,
      all: () => list((uid) => uid !== undefined),
      get: (address) => call(`read ${keyOf(address)}`, () => objects.get(keyOf(address))),
      put: (...args) => call(`write ${keyOf(args[0])}`, () => put(...args), 'once'),
      remove: (_kind, { metadata }) =>
        call(`delete ${keyOf(metadata)}`, () => this.removeWhere(({ uid }) => uid === metadata.uid), 'once'),
    };
  }
}
