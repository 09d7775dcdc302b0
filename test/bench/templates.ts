import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { waitFor } from '../../sandbox/wait-for.ts';
import {
  MUTATING_CONFIGURATIONS,
  pathOf,
  TENANT_QUOTAS,
  WEBHOOK_CONFIGURATIONS,
} from '../../shared/kubernetes/addresses.ts';
import { METADATA_ONLY } from '../../shared/kubernetes/client.ts';
import { TASK } from '../../shared/quota/accounting/tasks.ts';
import { FORMER_MEMBER } from '../../shared/quota/ledger/former-member.ts';
import { OBSERVED_NAMESPACE } from '../../shared/quota/ledger/observed-namespace.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { query } from '../../shared/quota/table/store.ts';
import { namespace, quotaTemplate } from '../support/objects.ts';
import { withBuilders } from '../support/test-cluster.ts';
import { ROOMY } from './load.ts';
import { chosen, createRig, inSandbox, isReady, LONG_WAIT_MS, type Plan, progress, type Rig, scaled } from './rig.ts';
import { median, range } from './statistics.ts';

const DEPARTMENTS = 5;
const TEAMS = { few: 60, many: 600 };
const [PREVIEWS, PREVIEWS_AT_ONCE] = [1000, 50];
const AT_ONCE = 8;
const CREATES = 300;
const MAX_TRIES = 300;
const MAX_AUDITS = 8;
/** In place of 15 minutes, which is how long an unused quota and a tombstone are kept. */
const RETENTION_SECONDS = 5;
const QUARTER_HOUR_MS = 15 * 60_000;

/** Waits until the template is Ready at its current generation, with this many quotas. */
function untilReady({ cluster }: Rig, template, quotaCount: number) {
  async function isCurrent() {
    const stored = await cluster.read(template);
    const { observedGeneration, readyCount } = stored.status;
    return observedGeneration === stored.metadata.generation && isReady(stored) && readyCount === quotaCount;
  }
  return waitFor(`${quotaCount} quotas of the template`, isCurrent, LONG_WAIT_MS);
}

/** Like kubectl and the controllers, it tries again after a second when it is told to. */
async function firstPod({ load }: Rig, home: string) {
  for (let tries = 1; ; tries++) {
    const reply = await load.create(home);
    if (reply.status === 201) return;
    if (reply.status !== 429 || tries === MAX_TRIES) throw new Error(`A first pod was refused: ${reply.body}`);
    await sleep(1000);
  }
}

async function timed(run: () => Promise<unknown>) {
  const start = performance.now();
  await run();
  return performance.now() - start;
}

/** Teams under departments, from one template: a new team's first pod, and an edit of every team's limit. */
function benchTeams(plan: Plan) {
  return inSandbox('templates', { visibilitySeconds: 30 }, async (sandbox) => {
    const rig = createRig(sandbox);
    const cluster = withBuilders(rig.cluster);
    await pMap(range(DEPARTMENTS), (index) =>
      rig.addQuota(`department-${index}`, ROOMY, { namespaceSelector: undefined }),
    );
    const spec = { label: 'team', parentLabel: 'department', template: { hard: ROOMY } };
    const template = await cluster.create(quotaTemplate('teams', spec));
    let [teams, edits] = [0, 0];
    function nextTeam() {
      const name = `team-${teams++}`;
      return { name, labels: { team: name, department: `department-${teams % DEPARTMENTS}` } };
    }

    async function measure(count: number, rounds: number) {
      const addMs = await timed(async () => {
        const added = range(Math.max(0, count - rounds - teams)).map(nextTeam);
        await pMap(added, ({ name, labels }) => cluster.create(namespace(name, labels)), { concurrency: AT_ONCE });
        await untilReady(rig, template, teams);
      });
      progress(`templates: ${teams} teams are Ready`);
      const firstPods = [];
      for (const _ of range(rounds)) {
        await rig.atRest();
        const { name, labels } = nextTeam();
        firstPods.push(await timed(async () => firstPod(rig, await cluster.createNamespace(labels, name))));
      }
      await untilReady(rig, template, teams);
      await rig.atRest();
      progress(`templates: editing ${teams} quotas`);
      const editMs = await timed(async () => {
        await cluster.patch(template, { spec: { template: { hard: { pods: 1000 + ++edits } } } });
        await untilReady(rig, template, teams);
      });
      progress(`templates: the edit took ${Math.round(editMs)} ms, and first pods ${firstPods.map(Math.round)} ms`);
      return { quotas: teams, addMs, firstPodMs: Math.max(...firstPods), editMs };
    }
    return {
      few: await measure(scaled(TEAMS.few, plan), plan.rounds),
      many: await measure(scaled(TEAMS.many, plan), Math.min(plan.rounds, 2)),
    };
  });
}

/**
 * Whatever the timings are, an empty ledger is dropped after 15 minutes, and the note of a deleted quota or namespace
 * stays until the meter has recorded its quarter of an hour. This makes those items old enough.
 */
async function skipFixedWaits({ store, cluster }: Rig) {
  const drops = (await query(store, TASK, cluster.name)).filter(({ work }) => work.kind === 'ledger');
  await pMap(drops, (task) => store.put(TASK, { ...task, dueAt: 0 }), { concurrency: AT_ONCE });
  const former = await query(store, FORMER_MEMBER, cluster.name);
  const aged = (item) => ({ ...item, at: item.at - QUARTER_HOUR_MS });
  await pMap(former, (item) => store.put(FORMER_MEMBER, { ...aged(item), timeline: item.timeline.map(aged) }), {
    concurrency: AT_ONCE,
  });
  const [record] = await query(store, QUOTA_RECORD, cluster.name);
  const gone = (await query(store, OBSERVED_NAMESPACE, record.cluster)).filter(({ labels }) => labels === undefined);
  await pMap(gone, (item) => store.put(OBSERVED_NAMESPACE, aged(item)), { concurrency: AT_ONCE });
}

/** Preview namespaces that each get a quota and a pod, and go again, beside one that stays. */
function benchPreviews(plan: Plan) {
  return inSandbox(
    'previews',
    { visibilitySeconds: 30, timing: { relistSeconds: RETENTION_SECONDS } },
    async (sandbox) => {
      const rig = createRig(sandbox);
      const cluster = withBuilders(rig.cluster);
      const labels = { env: 'preview' };
      const spec = {
        label: 'kubernetes.io/metadata.name',
        namespaceSelector: { matchLabels: labels },
        template: { hard: ROOMY },
      };
      const template = await cluster.create(quotaTemplate('previews', spec));
      await untilReady(rig, template, 0);
      await firstPod(rig, await cluster.createNamespace(labels, 'resident'));

      /** To a namespace under no quota, in turns, because the machine's speed changes over minutes. */
      async function createCost(free: string) {
        const turns = [];
        await cluster.createNamespace({}, free);
        for (const _ of range(scaled(CREATES, plan)))
          turns.push([await rig.load.create('resident'), await rig.load.create(free)]);
        // The first half only warms the code up.
        const [limited, unlimited] = [0, 1].map((at) =>
          median(turns.slice(turns.length / 2).map((turn) => turn[at].ms)),
        );
        return limited / unlimited;
      }
      const before = await createCost('free-before');

      const members: string[] = [];
      const count = scaled(PREVIEWS, plan);
      const churnMs = await timed(async () => {
        for (let start = 0; start < count; start += PREVIEWS_AT_ONCE) {
          const names = range(Math.min(PREVIEWS_AT_ONCE, count - start)).map((index) => `preview-${start + index}`);
          await pMap(names, (name) => cluster.createNamespace(labels, name), { concurrency: AT_ONCE });
          await untilReady(rig, template, names.length + 1);
          const records = await pMap(names, (quota) =>
            rig.store.get(QUOTA_RECORD, { clusterName: cluster.name, quota }),
          );
          members.push(...records.map(({ member }) => member));
          await pMap(names, (name) => firstPod(rig, name).then(() => cluster.discard(name)), { concurrency: AT_ONCE });
          await untilReady(rig, template, 1);
          progress(`templates: ${start + names.length} previews have come and gone`);
        }
      });

      const namesPreview = (object: unknown) => /preview-\d/.test(JSON.stringify(object));
      async function leftBehind() {
        const lists = [TENANT_QUOTAS, WEBHOOK_CONFIGURATIONS].map((kind) =>
          cluster.kube.list(pathOf(kind), { accept: METADATA_ONLY.list }),
        );
        const objects = (await Promise.all([...lists, cluster.kube.list(pathOf(MUTATING_CONFIGURATIONS))])).flat();
        // Whatever belongs to a quota has its name or its member's id in its key.
        const isOfPreview = (key: string) => namesPreview(key) || members.some((member) => key.includes(member));
        const keys = (await sandbox.dynamodb.items()).map(({ pk, sk }) => `${pk.S} ${sk.S}`);
        return { objects: objects.filter(namesPreview), items: keys.filter(isOfPreview) };
      }
      async function areWithdrawn() {
        await sandbox.function('audit').run({});
        return (await query(rig.store, QUOTA_RECORD, cluster.name)).length === 1;
      }
      await waitFor('the unused quotas to be removed', areWithdrawn, LONG_WAIT_MS);
      await rig.drained();
      await skipFixedWaits(rig);
      let left = await leftBehind();
      for (let audits = 0; audits < MAX_AUDITS && left.objects.length + left.items.length > 0; audits++) {
        await sleep(RETENTION_SECONDS * 1000);
        await sandbox.function('audit').run({ relist: true });
        await rig.atRest();
        left = await leftBehind();
      }
      if (left.items.length > 0) progress(`templates: left behind ${left.items.slice(0, 20).join(', ')}`);
      const createRatio = (await createCost('free-after')) / before;
      return { previews: count, churnMs, itemsLeft: left.items.length, objectsLeft: left.objects.length, createRatio };
    },
  );
}

export const CASES = { teams: benchTeams, previews: benchPreviews };

export async function benchTemplates(plan: Plan) {
  const figures = {};
  for (const name of chosen(CASES, plan)) figures[name] = await CASES[name](plan);
  return figures;
}
