// A pod that is pinned to a node is charged to that node's classes alone, while nodes join, change and leave.

import { CHECKPOINT } from '../../shared/quota/watch/checkpoint.ts';
import type { Result } from './api-server.ts';
import { runAuditOf } from './functions.ts';
import type { Spec, State } from './model.ts';
import { addCluster, applyQuotas, expectThat, type Story } from './story.ts';

const CLASSES = { large: { model: 'large', pods: 1 }, small: { model: 'small', pods: 3 } };
const PLAIN: Spec = { tenants: ['oil'], hard: { pods: 9 }, maxWaiting: 9 };

/** The classes are the quota's own, its parent's, or those of its fleet's other member. */
async function applyClasses(story: Story): Promise<void> {
  const owner = story.world.dice.pick(['quota', 'parent', 'fleet']);
  if (owner === 'quota') return applyQuotas(story, { x: { ...PLAIN, classes: CLASSES } });
  if (owner === 'parent') {
    await applyQuotas(story, { above: { tenants: [], hard: { pods: 9 }, classes: CLASSES } });
    return applyQuotas(story, { x: { ...PLAIN, parent: 'above' } });
  }
  const server = addCluster(story.world, 'two');
  await applyQuotas({ ...story, server }, { x: { ...PLAIN, fleet: 'f', classes: CLASSES } });
  return applyQuotas(story, { x: { ...PLAIN, fleet: 'f' } });
}

export async function pinnedPodsCountOnTheirNodes(story: Story): Promise<void> {
  const { world, server, self } = story;
  const { dice, scheduler } = world;
  await applyClasses(story);
  // The forwarder has begun to watch the nodes.
  const positions = new Map([['nodes', { rv: server.rv, since: server.rv }]]);
  world.table.put(CHECKPOINT, { cluster: server.id, version: world.unique(), positions });

  /** Either the event arrives, or it is lost and an audit follows. */
  async function setNode(name: string, model?: string): Promise<void> {
    server.labelNode(name, model);
    if (dice.chance(0.5)) await runAuditOf(server, self, true);
    else world.onChange(server, { node: name });
    await scheduler.sleep(self, 1000);
  }
  const on = (node: string): Partial<State> => dice.pick([{ node, boundAt: world.clock() }, { pinnedTo: node }]);
  async function expectCreate(name: string, state: Partial<State>, expected: Result): Promise<void> {
    const result = await server.create(self, 'a', 'pods', name, { size: 1, ...state });
    if (result !== expected)
      scheduler.fail(`${result === 'stored' ? 'Overshoot' : 'False denial'}: the pod ${name} was ${result}`);
    await scheduler.sleep(self, dice.pick([0, 500]));
  }

  await setNode('first', 'small');
  await expectCreate('pinned', on('first'), 'stored');
  // Neither the hold nor the observed object of the pinned pod has taken this room.
  await expectCreate('large', { model: 'large' }, 'stored');
  await expectCreate('on-unknown-node', on('second'), 'denied');
  await setNode('second', 'small');
  await setNode('second', dice.pick(['large', undefined]));
  await expectCreate('on-changed-node', on('second'), 'denied');
  await expectCreate('beside-full-class', on('first'), 'stored');
  await expectCreate('gated', { pinnedTo: 'first', gatedAt: world.clock() }, 'stored');
  await scheduler.sleep(self, 2000);
  expectThat(world, server.get('gated').state.gatedAt === undefined, 'a pinned pod waits for another class');
  await expectCreate('past-own-class', on('first'), 'denied');
}
