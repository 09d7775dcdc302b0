import { recount } from '../../shared/quota/accounting/recount.ts';
import { LEDGER } from '../../shared/quota/ledger/ledger.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { settle } from '../../shared/quota/ledger/settle.ts';
import type { AnyKind } from '../../shared/quota/table/item-kind.ts';
import type { ApiServer, Change } from './api-server.ts';
import { beatEverywhere, liveQuotas, rest } from './convergence.ts';
import { connectEventPath } from './event-path.ts';
import { contextOf, dependenciesOf, runEvents } from './functions.ts';
import type { Spec } from './model.ts';
import { must } from './must.ts';
import type { Process } from './scheduler.ts';
import type { World } from './world.ts';

const MAX_BEATS = 10;

export type SmallCase = {
  /** Runs before any quota exists. */
  prepare?: (world: World) => void;
  quotas: Record<string, Partial<Spec>>;
  /** The sizes of the pods that exist, which are named by their index. */
  pods?: number[];
  /** Kinds of item that the race only reads. Their reads commute with everything, so they are not reordered. */
  constant: AnyKind[];
  /** Too large for `npm test`. */
  slow?: true;
  race: Record<string, (scene: Scene, self: Process) => Promise<unknown>>;
};

/** What the processes of a small case can do. The first quota is `x`, and the first namespace `a`. */
class Scene {
  readonly server: ApiServer;
  private readonly unsent: Change[] = [];

  constructor(server: ApiServer) {
    this.server = server;
    server.world.onChange = (_server, change) => this.unsent.push(change);
  }

  create(self: Process, name: string, size = 1) {
    return this.server.create(self, 'a', 'pods', name, { size });
  }

  claim(self: Process, name: string, size = 1) {
    return this.server.create(self, 'a', 'persistentvolumeclaims', name, { size });
  }

  async createThatFits(self: Process, name: string): Promise<void> {
    if ((await this.create(self, name)) !== 'stored') this.server.world.scheduler.fail(`False denial of ${name}`);
  }

  resize(self: Process, name: string, size: number) {
    return this.server.update(self, this.server.get(name), { size });
  }

  edit(changes: Partial<Spec>): void {
    this.server.apply('x', { ...must(this.server.quotas.get('x')?.history[0]).spec, ...changes });
  }

  /** The changes so far. Those that no case takes are lost. */
  take(): Change[] {
    return this.unsent.splice(0);
  }

  deliver(name: string, changes = this.take()): Process {
    return this.server.world.scheduler.spawn(name, (self) => runEvents(this.server, self, changes));
  }

  handle(self: Process, changes = this.take()): Promise<void> {
    return runEvents(this.server, self, changes);
  }

  /** At any point of the race, stops everyone else until `act` is done. */
  async interrupt(self: Process, act: () => Promise<unknown>): Promise<void> {
    const { scheduler } = this.server.world;
    await this.pause(self);
    scheduler.favoured = self;
    await act();
    scheduler.favoured = undefined;
  }

  /** Under the record as it is now, however long the recount takes. */
  recount(self: Process): Promise<void> {
    const { server } = this;
    return recount(
      dependenciesOf(server, self).contextFor(server.id),
      must(server.world.table.all(QUOTA_RECORD)[0]),
      'a',
    );
  }

  pause(self: Process, ms = 0): Promise<void> {
    return this.server.world.scheduler.sleep(self, ms);
  }

  settle(self: Process) {
    const { world } = this.server;
    return settle(contextOf(world, self), must(world.table.all(LEDGER).at(-1)).id);
  }

  async settleAll(self: Process): Promise<void> {
    const { world } = this.server;
    for (const { id } of world.table.all(LEDGER)) await settle(contextOf(world, self), id);
  }
}

export async function setScene(world: World, { prepare, quotas, pods = [], race }: SmallCase): Promise<void> {
  prepare?.(world);
  const server = world.addCluster('one');
  server.label('a', 'oil');
  connectEventPath(world);
  for (const [name, spec] of Object.entries(quotas)) server.apply(name, { tenants: ['oil'], hard: {}, ...spec });
  await world.scheduler.drain();
  // The quotas of a tree wait for each other, a heartbeat at a time.
  const isReady = (): boolean => liveQuotas(world).every((quota) => world.oracle.isReady(quota));
  for (let beats = 0; !isReady() && beats < MAX_BEATS; beats++) {
    // Their tasks come due only once the coarse clock has moved.
    await rest(world);
    await beatEverywhere(world);
  }
  if (!isReady()) world.scheduler.fail('No convergence: a quota is not Ready before the race');
  for (const [index, size] of pods.entries()) {
    await world.finish('create', (self) => server.create(self, 'a', 'pods', String(index), { size }));
  }
  const scene = new Scene(server);
  for (const [name, run] of Object.entries(race)) world.scheduler.spawn(name, (self) => run(scene, self));
}
