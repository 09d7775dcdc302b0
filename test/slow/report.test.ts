import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { test } from '../support/e2e.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { node, removeAtOnce } from '../support/nodes.ts';
import { pod, tenantQuota } from '../support/objects.ts';
import { createParent } from '../support/organisation.ts';
import { bursar } from '../support/test-sandbox.ts';

const CPU = 'requests.cpu';
const sum = (rows, amountOf) => rows.reduce((total, row) => total + Number(amountOf(row)), 0);

test("a report's rows add up to the status, count a child once, and outlive the quota", async ({
  sandbox,
  cluster,
}) => {
  await sandbox.function('offerings').run();
  const machine = await cluster.create(
    node({
      'node.kubernetes.io/instance-type': 'c5.large',
      'karpenter.sh/capacity-type': 'on-demand',
      'topology.kubernetes.io/zone': 'us-east-1a',
      pool: 'batch',
    }),
  );
  const budgets = [{ name: 'monthly', dollars: 1000, hours: { [CPU]: 1000 } }];
  const scoped = [{ name: 'batch', hard: { pods: 9 }, nodeSelector: { matchLabels: { pool: 'batch' } } }];
  const parent = await createParent(cluster, { budgets });
  const { name, namespaces } = await cluster.createTenant({ budgets, scoped, parent }, { namespaces: 2 });
  const nodes = [machine.metadata.name, 'unknown'];
  const pods = await Promise.all(
    namespaces.map((each, index) =>
      cluster.create(pod(each, { requests: { cpu: 900 }, spec: { nodeName: nodes[index] } })),
    ),
  );
  await eventually(async () => {
    const { showback } = await cluster.status(name);
    expect([Number(showback.estimatedDollarsPerHour) > 0, showback.unpricedPods]).toEqual([true, undefined]);
  });
  await sleep(2000);
  for (const each of pods) await removeAtOnce(cluster, each);
  const finalBudget = (quota: string) =>
    eventually(async () => {
      const [budget] = (await cluster.status(quota)).budgets;
      expect(Number(budget.spent.hours[CPU])).toBeGreaterThan(0);
      expect(budget.forecast).toEqual(budget.spent);
      return budget;
    });
  const [{ spent }, ofParent] = [await finalBudget(name), await finalBudget(parent)];
  expect(Number(spent.dollars)).toBeGreaterThan(0);

  async function report(...args: string[]) {
    const { code, stdout, stderr } = await bursar(sandbox, ['report', '-o', 'json', ...args]);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return JSON.parse(stdout);
  }
  const [all, byNamespace, byClass] = await Promise.all([
    report(),
    report('--by', 'namespace', '--cluster', cluster.name),
    report(name, '--by', 'class'),
  ]);
  const own = ({ quota }) => [name, parent].includes(quota);
  expect(all.rows.filter(own)).toMatchObject([{ quota: name, ...spent }]);
  expect(all.parents.filter(own)).toMatchObject([{ quota: parent, ...ofParent.spent }]);
  expect(byNamespace.rows.filter(own).map(({ namespace }) => namespace)).toEqual(namespaces.toSorted());
  for (const rows of [byNamespace.rows.filter(own), byClass.rows]) {
    expect(sum(rows, ({ hours }) => hours[CPU])).toBeCloseTo(Number(spent.hours[CPU]), 3);
    expect(sum(rows, ({ dollars }) => dollars)).toBeCloseTo(Number(spent.dollars), 3);
  }
  expect(Number(byNamespace.rows.find(({ namespace }) => namespace === namespaces[1]).dollars)).toBeGreaterThan(0);
  expect(byClass.rows.map((row) => row.class)).toContain('batch');

  await cluster.remove(tenantQuota(name, {}));
  await eventually(async () => expect(await probeLedger(sandbox, cluster.name).record(name)).toBeUndefined());
  expect((await report(name)).total).toMatchObject(spent);
});

test('bursar report names a wrong installation', async ({ sandbox }) => {
  expect(await bursar(sandbox, ['report', '--installation', 'other'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('other-ledger'),
  });
});
