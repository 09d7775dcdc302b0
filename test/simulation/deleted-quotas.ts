// A quota's deletion can be handled before the events of its pods, which must not change what it is said to have used.

import { FORMER_MEMBER } from '../../shared/quota/ledger/former-member.ts';
import { runAuditOf, runEvents } from './functions.ts';
import type { Spec } from './model.ts';
import { must } from './must.ts';
import { reportedSpending, reportedUsage } from './reports.ts';
import { applyQuotas, holdBackChanges, type Story } from './story.ts';

/** Kubernetes gives a pod's times to the second, and Bursar takes a moment to handle an edit. */
const SLACK_SECONDS = 3;

export async function deletedQuotaHearsOfItsLastPods(story: Story): Promise<void> {
  const { world, server, self } = story;
  const { dice, scheduler } = world;
  const budget = { hours: 9, enforcement: 'Stop', period: 'Month' } as const;
  const spec: Spec = { tenants: ['oil'], hard: { pods: 9 }, budget, fleet: dice.pick([undefined, 'east']) };
  async function start(name: string, size: number): Promise<void> {
    await server.create(self, 'a', 'pods', name, { size });
    server.report(server.get(name), { node: 'node', boundAt: world.clock() });
  }
  function expectSeconds(what: string, seconds: number): void {
    // One cpu ran for 10 s. Then two ran for 10 s before the deletion, and on while no quota counted them.
    if (!(Math.abs(seconds - 30) <= SLACK_SECONDS))
      scheduler.fail(`No convergence: ${what} has ${seconds} s, and not 30`);
  }
  async function expectFigures(): Promise<void> {
    expectSeconds('the report', ((await reportedUsage(server, 'x')).get('a') ?? 0) / 1000);
    const again = server.quotas.get('x');
    if (again) expectSeconds('the budget', 3600 * (await reportedSpending(server, again)));
  }

  await applyQuotas(story, { x: spec, ...(dice.chance(0.5) && { y: { tenants: ['gas'], hard: { pods: 9 } } }) });
  await start('early', 1);
  await scheduler.sleep(self, 10_000);
  const changes = await holdBackChanges(world, async () => {
    server.remove(server.get('early'));
    await start('late', 2);
  });
  await scheduler.sleep(self, 10_000);
  server.apply('x');
  await scheduler.sleep(self, 10_000);
  // The new quota selects other namespaces, so all that it has spent is its namesake's.
  if (dice.chance(0.5)) await applyQuotas(story, { x: { ...spec, tenants: ['gas'] } });
  while (changes.length > 0) await runEvents(server, self, changes.splice(dice.between(0, changes.length - 1), 1));
  await runAuditOf(server, self, false);
  await expectFigures();

  server.remove(must(server.find('late')));
  await scheduler.sleep(self, 5000);
  scheduler.now += 40 * 60_000;
  await scheduler.sleep(self, 10_000);
  await runAuditOf(server, self, true);
  if (world.table.all(FORMER_MEMBER).length > 0) scheduler.fail('No convergence: a deleted quota is still noted');
  await expectFigures();
}
