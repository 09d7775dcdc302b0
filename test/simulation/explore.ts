import { expectConvergence } from './convergence.ts';
import { createDice } from './dice.ts';
import { must } from './must.ts';
import { spell } from './network.ts';
import { setScene } from './scene.ts';
import { earliest, type Process, type Reply, type Step } from './scheduler.ts';
import { SMALL_CASES } from './small-cases.ts';
import { World } from './world.ts';

/** Coarse, so that two orders of the same steps write the same items. */
const RESOLUTION_MS = 10_000;

/** Gives equal values the same small number. */
function createNumbering(): (value: unknown) => number {
  const byText = new Map<string, number>();
  const byObject = new WeakMap<object, number>();
  return (value) => {
    const known = byObject.get(value as object);
    if (known !== undefined) return known;
    const text = typeof value === 'string' ? value : spell(value);
    const number = byText.get(text) ?? byText.size;
    byText.set(text, number);
    if (typeof value === 'object' && value !== null) byObject.set(value, number);
    return number;
  };
}

const requests = new WeakMap<Reply, string>();

/** The order in which parallel requests were answered is left out: it decides only which random name went where. */
function memoryOf({ heard }: Process, numberOf: (value: unknown) => number): string {
  const replies = heard.map((reply): [number, number] => {
    if (!requests.has(reply)) requests.set(reply, reply.to());
    return [numberOf(requests.get(reply)), numberOf(reply.value)];
  });
  return replies.sort(([left], [right]) => left - right).join();
}

/** Equal for two worlds from which the same things can happen. */
function fingerprint(world: World, numberOf: (value: unknown) => number): string {
  const { scheduler, table, servers } = world;
  const running = scheduler.processes.filter(({ alive }) => alive);
  return [
    world.clock(),
    table.everything().map(numberOf).sort(),
    servers.map(({ rv, things, forbiddenUntil }) => [rv, forbiddenUntil, ...[...things.values()].map(numberOf)]),
    servers.flatMap(({ webhooks }) => [...webhooks.values()].map(({ length }) => length)),
    world.admissionCaches.map(({ memberships }) => [...memberships.values()].map(numberOf)),
    running.map((process) => `${process.name}:${memoryOf(process, numberOf)}`).sort(),
    scheduler.steps.map(({ owner, label }) => numberOf(`${owner?.name} ${label()}`)).sort(),
  ].join('|');
}

type Chooser = (steps: readonly Step[], world: World) => number;

async function run(name: string, choose: Chooser, trace?: (line: string) => void): Promise<World> {
  if (!Object.hasOwn(SMALL_CASES, name)) throw new Error(`The small cases are ${Object.keys(SMALL_CASES).join(', ')}.`);
  const world = new World({ dice: createDice(1), pageSize: 100, resolutionMs: RESOLUTION_MS, trace });
  const { scheduler } = world;
  scheduler.mayGiveUp = false;
  // The coarse clock would never end a wait.
  world.reviewWaitMs = 0;
  const smallCase = must(SMALL_CASES[name]);
  await setScene(world, smallCase);
  const kinds = `(${smallCase.constant.map(({ prefix }) => prefix).join('|')}) `;
  const [reads, writes] = [new RegExp(`^(get|page) ${kinds}`), new RegExp(`^(put|remove) ${kinds}`)];
  scheduler.choose = (steps) => {
    const labels = steps.map(({ label }) => label());
    const write = labels.find((label) => writes.test(label));
    if (write !== undefined) scheduler.fail(`The case calls an item constant, yet there is a ${write}`);
    const { favoured } = scheduler;
    const forced = steps.findIndex(({ owner }, index) =>
      favoured === undefined ? reads.test(must(labels[index])) : owner?.name.startsWith(favoured.name),
    );
    return forced >= 0 ? forced : choose(steps, world);
  };
  await scheduler.drain();
  return world;
}

function finish(world: World): Promise<void> {
  world.scheduler.choose = earliest;
  return expectConvergence(world).catch((fault: unknown) => world.scheduler.vet(fault));
}

export async function replay(name: string, path: readonly number[], trace: (line: string) => void) {
  const left = [...path];
  const world = await run(name, (steps) => ((left[0] ?? 0) < steps.length ? (left.shift() ?? 0) : -1), trace);
  if (left.length > 0 && world.scheduler.failure === undefined) throw new Error(`${name} has no such path.`);
  await finish(world);
  return world.scheduler.failure;
}

/** Tries every order of a small case's steps, depth first, leaving a path where it meets a state seen before. */
export async function explore(name: string): Promise<{ failure?: string; states: number; orders: number }> {
  const numberOf = createNumbering();
  const seen = new Set<string>();
  const untried: number[][] = [[]];
  const isNew = (world: World): boolean => seen.size < seen.add(fingerprint(world, numberOf)).size;
  let orders = 0;
  for (let path = untried.pop(); path !== undefined; path = untried.pop()) {
    let depth = 0;
    const world = await run(name, (steps, current) => {
      if (depth < path.length) return must(path[depth++]);
      if (!isNew(current)) return -1;
      for (let other = 1; other < steps.length; other++) untried.push([...path, other]);
      depth = path.push(0);
      return 0;
    });
    const { scheduler } = world;
    if (scheduler.steps.length === 0 && isNew(world)) await finish(world);
    if (++orders % 100 === 0) await new Promise(setImmediate);
    if (scheduler.failure === undefined) continue;
    const command = `npm run simulate -- --case ${name} --path ${path}`;
    return { failure: `Case ${name}: ${scheduler.failure}\nReplay it: ${command}`, states: seen.size, orders };
  }
  return { states: seen.size, orders };
}
