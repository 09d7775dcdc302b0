import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { KubeError } from '../../shared/kubernetes/client.ts';
import { eventually } from '../support/eventually.ts';
import { probeLedger } from '../support/ledger-probe.ts';
import { pod } from '../support/objects.ts';
import { createParent, quotaGrant } from '../support/organisation.ts';
import { isGated, milliCpuOf, witnessPods } from '../support/pod-witness.ts';
import { withBuilders } from '../support/test-cluster.ts';
import { startTestSandbox } from '../support/test-sandbox.ts';
import { killAtRandom } from './random-kills.ts';
import { DEFAULT_TIMINGS, secondsFrom } from './settings.ts';

const SECONDS = secondsFrom('BURSAR_SOAK_SECONDS', 600);
const MIN_ADMITTED = (2000 * SECONDS) / 600;
/** The two teams compete for their department's pods, of which the second is guaranteed some. */
const DEPARTMENT = { name: 'department', pods: 30, guaranteed: 12 };
const GRANTED_PODS = 5;
/** With ten pods bound, a tenant spends this in a third of the run. */
const BUDGET_HOURS = ((20 * SECONDS) / 3600 / 6).toFixed(3);
const TENANTS = {
  plain: {},
  waiting: { whenFull: 'Wait', maxWaiting: 30 },
  team: { parent: DEPARTMENT.name },
  guaranteed: { parent: DEPARTMENT.name, guaranteed: { pods: DEPARTMENT.guaranteed } },
  granted: {},
  budgeted: { budgets: [{ name: 'monthly', hours: { pods: BUDGET_HOURS } }] },
};
/** Pods average 200m, so now the one limit binds and now the other. */
const LIMITS = { pods: 20, milliCpu: 4000 };
const SIZES = ['100m', '200m', '300m'];
const MIX = ['create', 'create', 'create', 'create', 'delete', 'delete', 'resize'];
/** Freed room returns a moment late, which keeps a tenant short of its limit. So each tide ends without deletes. */
const TIDE_MS = 30_000;

/** The most that a tenant may ever have at once. */
function limitsOf(name: string) {
  if (name === 'granted') return { pods: LIMITS.pods + GRANTED_PODS, milliCpu: LIMITS.milliCpu + 1000 };
  return name === 'team' ? { ...LIMITS, pods: DEPARTMENT.pods - DEPARTMENT.guaranteed } : LIMITS;
}

const pick = (choices) => choices[randomInt(choices.length)];
const count = (tally, key) => tally.set(key, (tally.get(key) ?? 0) + 1);

/** Asks for more than it gives back, a few requests at a time, so that the tenant presses on its limits. */
async function churn(cluster, { namespaces }, end, outcomes) {
  const pods = [];
  const size = () => ({ cpu: pick(SIZES) });
  const actions = {
    create: async () => pods.push(await cluster.create(pod(pick(namespaces), { requests: size() }))),
    delete: () => cluster.remove(pods.splice(randomInt(pods.length), 1)[0]),
    resize: () =>
      cluster.patch(
        pick(pods),
        { spec: { containers: [{ name: 'main', resources: { requests: size() } }] } },
        'resize',
      ),
  };
  const act = async () => {
    const filling = (end - Date.now()) % TIDE_MS < TIDE_MS / 4;
    const kind = pick(MIX.filter((each) => each === 'create' || (pods.length > 0 && !(filling && each === 'delete'))));
    const outcome = await actions[kind]().then(
      () => 'ok',
      (fault) => (fault instanceof KubeError ? fault.status : Promise.reject(fault)),
    );
    count(outcomes, `${kind} ${outcome}`);
  };
  while (Date.now() < end) await Promise.all([sleep(500), ...Array.from({ length: randomInt(1, 7) }, act)]);
}

test('creates, deletes, resizes and random kills never pass a limit, and leave no hold and no drift', async () => {
  const sandbox = await startTestSandbox('soak', DEFAULT_TIMINGS);
  onTestFinished(sandbox.stop);
  const cluster = withBuilders(sandbox.clusters[0]);
  const hard = { pods: LIMITS.pods, 'requests.cpu': `${LIMITS.milliCpu}m` };
  await createParent(cluster, { hard: { pods: DEPARTMENT.pods } }, DEPARTMENT.name);
  const tenants = await Promise.all(
    Object.entries(TENANTS).map(([name, spec]) => cluster.createTenant({ hard, ...spec }, { name, namespaces: 2 })),
  );
  const teams = tenants.filter(({ name }) => TENANTS[name].parent);
  const department = { name: DEPARTMENT.name, namespaces: teams.flatMap(({ namespaces }) => namespaces) };
  const witness = await witnessPods(sandbox, cluster, [...tenants, department]);
  onTestFinished(witness.stop);
  // Pods run in one namespace of each tenant, where a shrink frees room only once it is applied. The rest stay Pending.
  cluster.kubelet(tenants.map(({ namespace }) => namespace));

  const outcomes = new Map();
  const end = Date.now() + SECONDS * 1000;
  // The grant lasts for the middle half of the run.
  const [from, until] = [0.75, 0.25].map((left) => new Date(end - left * SECONDS * 1000).toISOString());
  await cluster.create(quotaGrant('granted', { add: { pods: GRANTED_PODS, 'requests.cpu': 1 }, from, until }));
  const [kills] = await Promise.all([
    killAtRandom(sandbox, () => Date.now() >= end),
    ...tenants.map((each) => churn(cluster, each, end, outcomes)),
  ]);

  const { [DEPARTMENT.name]: together, ...byTenant } = await witness.peaks();
  const peaks = Object.values(byTenant);
  const admitted = peaks.reduce((sum, peak) => sum + peak.admitted, 0);
  console.log({ seconds: SECONDS, admitted, byTenant, together, outcomes: new Map([...outcomes].sort()), kills });
  for (const [name, peak] of Object.entries(byTenant)) {
    const limits = limitsOf(name);
    expect(peak.pods, name).toBeLessThanOrEqual(limits.pods);
    expect(peak.milliCpu, name).toBeLessThanOrEqual(limits.milliCpu);
  }
  expect(together.pods).toBeLessThanOrEqual(DEPARTMENT.pods);

  const ledger = probeLedger(sandbox);
  const isTrue = async ({ name, namespaces }) => {
    const pods = (await cluster.pods(...namespaces)).filter((each) => !isGated(each));
    const milliCpu = pods.reduce((sum, each) => sum + milliCpuOf(each), 0);
    expect(await ledger.holds(name)).toEqual([]);
    expect(await ledger.charged(name)).toEqual({ pods: pods.length * 1000, 'requests.cpu': milliCpu });
    expect(await cluster.status(name)).toMatchObject({
      used: { pods: String(pods.length), 'requests.cpu': milliCpu % 1000 ? `${milliCpu}m` : String(milliCpu / 1000) },
      reserved: { pods: '0', 'requests.cpu': '0' },
    });
  };
  expect(sandbox.queue().deadLetters()).toEqual([]);
  // Before any relist of the test's own, which would mend what this is meant to find.
  await eventually(() => sleep(500).then(() => Promise.all(tenants.map(isTrue))), 150);
  console.log(`At rest and true ${(Date.now() - end) / 1000} s after the end`);
  await sandbox.function('audit').start();
  expect(await sandbox.function('audit').run({ relist: true })).toEqual({
    relisted: true,
    quotas: tenants.length + 1,
    drift: 0,
  });
  expect(outcomes.get('resize ok')).toBeGreaterThan(0);
  expect((await cluster.attempt(pod(tenants.at(-1).namespace, { requests: { cpu: '1m' } }))).message).toContain(
    'exceeded quota: budgeted',
  );
  expect((await cluster.status('budgeted')).condition('BudgetSpent').status).toBe('True');
  expect(together.pods).toBe(DEPARTMENT.pods);
  const isShort = (name: string) =>
    byTenant[name].pods < limitsOf(name).pods && byTenant[name].milliCpu < limitsOf(name).milliCpu;
  const short = ['plain', 'waiting', 'granted'].filter(isShort);
  expect(short, 'tenants that never reached a limit').toEqual([]);
  expect(admitted).toBeGreaterThanOrEqual(MIN_ADMITTED);
});
