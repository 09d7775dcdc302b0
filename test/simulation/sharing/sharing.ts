// The promises of guarantees and of lending, over a random tree. Teams act in turns, and each turn is judged once all is at rest.

import { HOLD } from '../../../shared/quota/ledger/holds.ts';
import { liveQuotas } from '../convergence.ts';
import { runAuditOf } from '../functions.ts';
import { specOf, type TenantQuota } from '../model.ts';
import { isSaidToBeGuaranteed } from '../reports.ts';
import { addCluster, type Story } from '../story.ts';
import { ancestorsBySpec } from '../tree.ts';
import { CALM } from '../weather.ts';
import { LoanJudge } from './loan-judge.ts';
import { MODELS, ROOT, randomGuarantees, randomTeam, randomTree } from './random-tree.ts';
import { Rules } from './rules.ts';
import { type Work, Workloads } from './workloads.ts';

type Stage = Story & { rules: Rules; workloads: Workloads; loans: LoanJudge };

const TICK_MS = 1000;
/** Longer than a controller's back-off, and than a piece of work takes to reach another cluster and come back. */
const QUIET_MS = 13_000;
const PATIENCE_MS = 400_000;
/** Long enough for Bursar to try other borrowers, after some could not be deleted. */
const RETRY_MS = 70_000;
/** After this long, a pod may have room kept for it. */
const OLD_MS = 300_000;
/** Far more than a tree has room for at once. */
const MOST_DELETIONS_IN_A_TURN = 50;
const TURNS = 7;
const STORM = {
  ...CALM,
  stall: 0.02,
  mishap: 0.01,
  crash: 0.004,
  lateEvent: 0.2,
  repeatedEvent: 0.3,
  repeatedReview: 0.1,
};
const STORM_MS = 10_000;

function teamsOf({ world }: Stage): TenantQuota[] {
  return liveQuotas(world).filter((quota) => specOf(quota).tenants.length > 0);
}

/** No figure that is over its limit may have grown since `earlier`. An edit can have left one there. */
function judgeLimits({ world, rules, workloads }: Stage, earlier: readonly Work[]): void {
  const uses = workloads.uses();
  for (const bound of liveQuotas(world).flatMap((quota) => rules.boundsOf(quota))) {
    const [was, is] = [rules.figuresOf(bound, earlier), rules.figuresOf(bound, uses)];
    if (is.every((figure, index) => figure <= Math.max(bound.hard, was[index] ?? 0))) continue;
    const limit = `the ${bound.hard} ${bound.model ?? 'cpu'} of ${bound.quota.name}`;
    world.scheduler.fail(`Overshoot: pods and guarantees take [${is}] of ${limit}`);
  }
}

/** Lets everything run until no pod has changed for a while, and every quota is Ready. */
async function comeToRest(stage: Stage): Promise<void> {
  const { world, self, workloads, loans } = stage;
  const { scheduler, oracle, table } = world;
  const [start, earlier] = [scheduler.now, workloads.uses()];
  let [changedAt, last] = [start, ''];
  while (scheduler.now < changedAt + QUIET_MS && scheduler.failure === undefined) {
    workloads.tick();
    await scheduler.sleep(self, TICK_MS);
    judgeLimits(stage, earlier);
    // A borrower can come and be deleted between two ticks.
    const state = `${workloads.pods().map(({ rv }) => rv)} ${loans.deleted.length}`;
    if (loans.deleted.length > MOST_DELETIONS_IN_A_TURN) scheduler.fail('No convergence: borrowers keep being deleted');
    // The forwarder's own wait for its next heartbeat is the only one that may be left.
    const isStalled = scheduler.steps.some(
      ({ at, owner }) => at > scheduler.now + 100 && !owner?.name.startsWith('forwarder'),
    );
    const isRecalling =
      workloads.pods().some(({ state }) => state.deletedAt) || scheduler.now < loans.firstRefusedAt + RETRY_MS;
    const isBusy =
      isStalled ||
      isRecalling ||
      table.all(HOLD).length > 0 ||
      !liveQuotas(world).every((quota) => oracle.isReady(quota));
    if (isBusy || state !== last) [changedAt, last] = [scheduler.now, state];
    if (scheduler.now > start + PATIENCE_MS) scheduler.fail('No convergence: the teams do not come to rest');
  }
}

/** Whether gated pods need room that is kept for an old pod, which can start once the Jobs and bare pods have ended. */
function isBehindOldPod({ world, rules, workloads, loans }: Stage, work: Work): boolean {
  const uses = workloads.uses();
  if (!specOf(work.team).maxWaiting || rules.areOwed(uses, loans.nextOf(work))) return false;
  const needed = rules.boundsOver(work.team).filter(({ model }) => (model ?? work.model) === work.model);
  const lasting = uses.filter(({ kind }) => kind === 'ReplicaSet');
  return workloads
    .pods()
    .filter(({ state }) => world.clock() - (state.gatedAt ?? world.clock()) >= OLD_MS)
    .map((pod) => loans.nextOf(workloads.workOf(pod)))
    .some(
      (old) =>
        rules.lacking(uses, old).some((short) => needed.some((bound) => rules.areOneLimit(bound, short))) &&
        rules.lacking(lasting, old).length === 0,
    );
}

/** What fits has started, so a guarantee that is lent is lent in full. */
function judgeIdleRoom(stage: Stage): void {
  const { world, rules, workloads, loans } = stage;
  const uses = workloads.uses();
  for (const work of workloads.all) {
    const next = loans.nextOf(work);
    if (next.length === 0 || rules.lacking(uses, next).length > 0) continue;
    if (isBehindOldPod(stage, work)) world.count('roomRightlyKept');
    else world.scheduler.fail(`False denial: a pod of ${work.name} in ${work.team.name} fits, and has not started`);
  }
  const bounds = liveQuotas(world).flatMap((quota) => rules.boundsOf(quota));
  if (bounds.some((bound) => rules.taken(bound, uses) > Math.max(bound.hard, ...rules.figuresOf(bound, uses))))
    world.count('turnsWithLoans');
}

/** Some turns meet faults, which can leave work for an audit. `act` says whether it has left all that runs in place. */
async function takeTurn(stage: Stage, act: () => boolean): Promise<void> {
  const { world, self, loans } = stage;
  const isStormy = world.dice.chance(0.3);
  if (isStormy) {
    // Without leases, workers that a storm has held up can pile onto one release until the schedule's steps run out.
    world.leases ??= new Map();
    world.weather = STORM;
    world.scheduler.after(
      STORM_MS,
      () => 'ends the storm',
      () => Object.assign(world, { weather: CALM }),
    );
  }
  loans.beginTurn();
  const onlyAdds = act();
  await comeToRest(stage);
  // A denial does not show that a team with no guarantee of its own is owed some of its department's.
  const hasNone = ({ team }: Work): boolean => stage.rules.guaranteeOf(team, undefined) === 0;
  if (isStormy || loans.owed().some((work) => hasNone(work) && !specOf(work.team).maxWaiting)) {
    for (const server of world.servers) await runAuditOf(server, self, true);
    await comeToRest(stage);
  }
  if (onlyAdds && !isStormy && loans.undeletable.size === 0) loans.judgeDeletions();
  loans.judgeOwners();
  // Room is kept for an owner whose borrowers cannot be deleted.
  if (loans.undeletable.size === 0) judgeIdleRoom(stage);
}

function submit(stage: Stage, borrows: boolean): true {
  const { pick, between, chance } = stage.world.dice;
  const [team, model] = [pick(teamsOf(stage)), pick(MODELS)];
  const pods = { team, model, borrows, cpu: pick([1, 1, 2, 3]) };
  // Only a queue starts a group whole, and only if it can ever fit.
  const isGroup = specOf(team).maxWaiting && chance(0.3) && stage.rules.lacking([], [pods, pods]).length === 0;
  const replicas = borrows ? between(3, 10) : between(1, 4);
  stage.workloads.submit(isGroup ? { ...pods, kind: 'Job', replicas: 2 } : { ...pods, kind: 'ReplicaSet', replicas });
  return true;
}

function withdrawSomething({ world, workloads }: Stage): false {
  if (workloads.all.size > 0) workloads.withdraw(world.dice.pick([...workloads.all]));
  return false;
}

async function editGuarantee(stage: Stage): Promise<void> {
  const { world } = stage;
  const quota = world.dice.pick(liveQuotas(world).filter((each) => specOf(each).parent));
  const guarantees = randomGuarantees(world.dice, ancestorsBySpec(world, quota).map(specOf));
  // Until an edit is Ready either spec may be in force, so nothing may be waiting for room meanwhile.
  for (const work of stage.workloads.all)
    if (stage.workloads.started(work) < work.replicas) stage.workloads.withdraw(work);
  await comeToRest(stage);
  world.liveServer(quota.cluster).apply(quota.name, { ...specOf(quota), ...guarantees });
  await comeToRest(stage);
}

/** A team whose condition is true asks for all the rest of a guarantee, as far as its own limit allows. */
async function claimGuarantee(stage: Stage): Promise<void> {
  const { world, rules, workloads } = stage;
  const owners = workloads.uses().filter(({ borrows }) => !borrows);
  const claims = teamsOf(stage).flatMap((team) =>
    MODELS.flatMap((model) => {
      const usedIn = (scope?: string): number => rules.used({ quota: team, model: scope }, owners);
      const unused = Math.min(rules.guaranteeOf(team, model) - usedIn(model), (specOf(team).hard.cpu ?? 0) - usedIn());
      // A guarantee of cpu says nothing of a class, so it is claimed only in a class that has room.
      const anywhere = Math.min(specOf(team).guaranteed?.cpu ?? 0, specOf(team).hard.cpu ?? 0) - usedIn();
      const classesHaveRoom = rules.lacking(owners, [{ team, model, cpu: anywhere }]).every((bound) => !bound.model);
      return [unused, classesHaveRoom ? anywhere : 0].filter((cpu) => cpu > 0).map((cpu) => ({ team, model, cpu }));
    }),
  );
  if (claims.length === 0) return;
  const claim = world.dice.pick(claims);
  if (!(await isSaidToBeGuaranteed(world.liveServer(claim.team.cluster), claim.team)))
    return world.count('guaranteesShownFalse');
  world.count('guaranteesClaimed');
  workloads.submit({ ...claim, kind: world.dice.pick(['ReplicaSet', 'ReplicaSet', 'Pod']), replicas: 1 });
  await takeTurn(stage, () => true);
  // The team's own earlier pods may have taken the room that came back.
  const ownersIn = (uses: readonly Work[]): Work[] =>
    uses.filter((use) => !use.borrows && use.team.uid === claim.team.uid);
  if (ownersIn(workloads.uses()).length === ownersIn(owners).length && stage.loans.undeletable.size === 0)
    world.scheduler.fail(`False denial: ${claim.team.name} is Guaranteed, and cannot have ${claim.cpu} ${claim.model}`);
}

/** In some trees the root is a fleet, with one more team in a second cluster. */
function plantTree({ world, server, workloads, loans }: Stage): void {
  const { dice } = world;
  const specs = randomTree(dice);
  const trees = [{ server, specs }];
  if (dice.chance(0.35) && specs[ROOT] !== undefined) {
    const root = Object.assign(specs[ROOT], { fleet: ROOT });
    trees.push({
      server: addCluster(world, 'two'),
      specs: { [ROOT]: root, remote: randomTeam(dice, 'remote', ROOT, [root]) },
    });
  }
  if (dice.chance(0.1)) loans.undeletable.add('team1');
  for (const tree of trees) {
    tree.server.missingPods = (name) => workloads.missing(name);
    tree.server.onDelete = (pod) => loans.hear(pod);
    for (const model of MODELS) tree.server.nodes.set(`node-${model}`, { model });
    for (const [name, spec] of Object.entries(tree.specs)) {
      for (const tenant of spec.tenants) tree.server.label(tenant, tenant);
      tree.server.apply(name, spec);
    }
  }
}

export async function teamsShareATree(story: Story): Promise<void> {
  const { world } = story;
  const [rules, workloads] = [new Rules(world), new Workloads(world)];
  const stage: Stage = { ...story, rules, workloads, loans: new LoanJudge(world, rules, workloads) };
  plantTree(stage);
  await comeToRest(stage);
  for (let turn = 0; turn < TURNS && world.scheduler.failure === undefined; turn++) {
    if (turn > 2 && world.dice.chance(0.1)) await editGuarantee(stage);
    const withdraws = turn > 2 && world.dice.chance(0.4);
    await takeTurn(stage, () =>
      withdraws ? withdrawSomething(stage) : submit(stage, world.dice.chance(turn < 3 ? 0.7 : 0.3)),
    );
    if (turn >= 2) await claimGuarantee(stage);
    // A recall that cannot end is looked after at every heartbeat, which would use up the schedule's steps.
    if (stage.loans.firstRefusedAt > 0) break;
  }
  for (const work of stage.workloads.all) stage.workloads.withdraw(work);
  await comeToRest(stage);
}
