// What users, operators and schedules do in a storm. Each action picks its own target.

import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { ApiServer } from './api-server.ts';
import type { Dice } from './dice.ts';
import type { EventPath } from './event-path.ts';
import { runAuditOf, runHeartbeat, startRelease } from './functions.ts';
import { type Kind, type LimitName, type Spec, type State, specOf } from './model.ts';
import type { NativeQuota } from './native-quotas.ts';
import { longWhile } from './weather.ts';
import type { World } from './world.ts';

export type Stage = { world: World; server: ApiServer; path: EventPath; namespaces: string[]; quotas: string[] };
export type Action = (stage: Stage) => void;

const NAMES = ['p', 'q', 'r', 's', 't', 'u', 'v'];
const LIMITS: LimitName[] = ['pods', 'cpu', 'cpu', 'timed', 'untimed', 'storage'];
export const SELECTORS = [['oil'], ['oil'], ['oil', 'gas'], ['gas']];
export const FLEETS = ['east', 'east', 'west', undefined];

export function randomLimit({ pick, between }: Dice): Spec['hard'] {
  const limit = pick(LIMITS);
  return { [limit]: limit === 'cpu' || limit === 'storage' ? between(2, 12) : between(1, 6) };
}

export function create({ world, server, namespaces }: Stage, kind: Kind, gated = false): void {
  const { pick, between, chance } = world.dice;
  const state = {
    size: between(1, 3),
    timed: chance(0.3),
    ...(gated && { gatedAt: world.clock(), priority: pick([0, 0, 1]) }),
  };
  const owner = pick([undefined, 'web', 'web', 'db']);
  world.start('create', (self) => server.create(self, pick(namespaces), kind, pick(NAMES), state, owner));
}

function update(change: (state: State, world: World) => Partial<State>): Action {
  return ({ world, server }) => {
    const thing = world.dice.pick([...server.things.values()]);
    if (thing !== undefined) world.start('update', (self) => server.update(self, thing, change(thing.state, world)));
  };
}

function edit(what: string, change: (spec: Spec, dice: Dice) => Partial<Spec>): Action {
  return ({ world, server }) => {
    const quota = world.dice.pick([...server.quotas.values()]);
    if (quota === undefined) return;
    const old = specOf(quota);
    const spec = { ...old, ...change(old, world.dice) };
    if (JSON.stringify(spec) === JSON.stringify(old)) return;
    world.count(what);
    server.apply(quota.name, spec);
    if (!world.dice.chance(0.3)) return;
    const undo = (): void => void (quota.deleted || server.apply(quota.name, { ...old }));
    world.scheduler.after(longWhile(world.dice) / 4, () => 'undoes an edit', undo);
  };
}

export function randomPlace({ pick, between }: Dice, parents: readonly (string | undefined)[]): Partial<Spec> {
  const parent = pick(parents);
  return { parent, guaranteed: parent ? pick([undefined, { pods: between(1, 2), cpu: between(1, 4) }]) : undefined };
}

export const changeParent: Action = (stage) =>
  edit('parentChanges', (_spec, dice) => randomPlace(dice, [...stage.quotas, undefined]))(stage);

export const TRAFFIC = {
  createPod: (stage) => create(stage, 'pods'),
  createGatedPod: (stage) => create(stage, 'pods', true),
  removeGate: update(() => ({ gatedAt: undefined })),
  createVolume: (stage) => create(stage, 'persistentvolumeclaims'),
  resize: update(({ size }, { dice }) => ({ size: Math.max(1, size + dice.pick([-2, -1, 1, 1, 2])) })),
  changeScope: update(() => ({ timed: true })),
  touch: update(() => ({})),
  finish: update(() => ({ finished: true })),
  deleteGracefully: ({ world, server }) => {
    const pod = world.dice.pick([...server.things.values()].filter(({ kind }) => kind === 'pods'));
    if (pod === undefined || pod.state.expiresAt !== undefined) return;
    world.count('deletionDeadlines');
    world.start('update', (self) => server.update(self, pod, { expiresAt: world.clock() + longWhile(world.dice) / 2 }));
  },
  delete: ({ world, server }) => {
    const thing = world.dice.pick([...server.things.values()]);
    if (thing !== undefined) server.remove(thing);
  },
} satisfies Record<string, Action>;

function withMirror(act: (server: ApiServer, mirror: NativeQuota, world: World) => void): Action {
  return ({ world, server }) => {
    const { objects, tenants } = server.nativeQuotas;
    const mirror = world.dice.pick([...objects.values()].filter(({ metadata }) => !tenants.has(metadata.uid)));
    if (mirror === undefined) return;
    world.count('mirrorsTamperedWith');
    act(server, mirror, world);
  };
}

export const MIRROR_ACTIONS: Record<string, Action> = {
  toggle: edit('mirrorToggles', ({ mirror }) => ({ mirror: !mirror })),
  delete: withMirror((server, { metadata }) => server.nativeQuotas.removeWhere(({ uid }) => uid === metadata.uid)),
  edit: withMirror((server, mirror, { dice }) => {
    const hard = Object.fromEntries(Object.keys(mirror.spec.hard).map((key) => [key, dice.pick(['0', '99'])]));
    server.nativeQuotas.store({ ...mirror, spec: { ...mirror.spec, hard } });
  }),
  copy: withMirror((server, { metadata }, world) => {
    const uid = world.uid();
    server.nativeQuotas.tenants.add(uid);
    server.nativeQuotas.store({ metadata: { ...metadata, uid, name: `copy-${uid}` }, spec: { hard: { pods: '99' } } });
  }),
};

export const UPKEEP = {
  heartbeat: ({ world, server, path }) => {
    if (world.scheduler.now >= path.downUntil) world.start('heartbeat', (self) => runHeartbeat(server, self));
  },
  audit: ({ world, server }) => void world.start('audit', (self) => runAuditOf(server, self, world.dice.chance(0.5))),
} satisfies Record<string, Action>;

export const UPHEAVALS: Record<string, Action> = {
  changeLimit: edit('limitChanges', ({ hard }, { between }) => ({
    hard: Object.fromEntries(
      Object.entries(hard).map(([limit, value]) => [limit, Math.max(0, value + between(-2, 2))]),
    ),
  })),
  addLimit: edit('limitsAdded', ({ hard }, dice) => ({ hard: { ...randomLimit(dice), ...hard } })),
  replaceLimits: edit('limitsReplaced', (_spec, dice) => ({ hard: randomLimit(dice) })),
  changeSelector: edit('selectorChanges', (_spec, { pick }) => ({ tenants: pick(SELECTORS) })),
  changeMode: edit('modeChanges', ({ mode }) => ({ mode: mode === undefined ? 'Warn' : undefined })),
  move: edit('moves', (_spec, { pick }) => ({ fleet: pick(FLEETS) })),

  deleteQuota: ({ world, server, quotas }) => {
    const name = world.dice.pick(quotas);
    const quota = server.quotas.get(name);
    if (quota === undefined) return;
    world.count('quotasDeleted');
    server.apply(name);
    const recreate = (): void => server.apply(name, { ...specOf(quota), hard: randomLimit(world.dice) });
    if (world.dice.chance(0.8)) world.scheduler.after(longWhile(world.dice) / 4, () => 'recreates a quota', recreate);
  },
  relabel: ({ world, server, namespaces }) => {
    const name = world.dice.pick(namespaces);
    const was = server.namespaces.get(name)?.tenant ?? 'oil';
    const tenant = world.dice.pick(['oil', 'gas', 'none', undefined]);
    world.count(tenant === undefined ? 'namespacesDeleted' : 'relabels');
    server.label(name, tenant);
    const restore = (): void => server.label(name, was);
    if (world.dice.chance(0.7)) world.scheduler.after(longWhile(world.dice) / 8, () => 'restores a label', restore);
  },
  release: ({ world }) => {
    const fleet = world.dice.pick(world.table.all(LEDGER).filter(({ id }) => id.startsWith('fleet/')));
    const member = fleet && world.dice.pick(fleet.members);
    if (member === undefined) return;
    world.count('releases');
    startRelease(world, fleet.id, member);
  },
  outage: ({ world, path }) => {
    world.count('eventOutages');
    path.downUntil = world.scheduler.now + world.dice.pick([2000, 200_000]);
  },
  goDark: ({ world, server }) => {
    server.darkUntil = world.scheduler.now + longWhile(world.dice);
  },
  forbid: ({ world, server }) => {
    server.forbiddenUntil = world.scheduler.now + longWhile(world.dice);
  },
  rebuild: ({ world, server, namespaces }) => {
    if (!world.dice.chance(0.3)) return;
    world.count('rebuilds');
    const quotas = [...server.quotas.values()];
    for (const { name } of quotas) server.apply(name);
    server.darkUntil = Number.POSITIVE_INFINITY;
    const successor = new ApiServer(world, server.name);
    world.servers[world.servers.indexOf(server)] = successor;
    for (const name of namespaces) successor.label(name, 'oil');
    for (const quota of quotas) successor.apply(quota.name, specOf(quota));
  },
};
