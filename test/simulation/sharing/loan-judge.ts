// The promises of lending: Bursar deletes only borrowers, only for an owner that then starts or is withdrawn, no more of
// them than it must, the newest first, and a group as a whole.

import type { Thing } from '../model.ts';
import { must } from '../must.ts';
import type { World } from '../world.ts';
import type { Rules } from './rules.ts';
import type { Work, Workloads } from './workloads.ts';

/** A controller makes its pods further apart than this. */
const SAME_PLAN_MS = 500;

export class LoanJudge {
  /** The namespaces in which a policy refuses every deletion. */
  readonly undeletable = new Set<string>();
  /** When the first deletion of this turn was refused. */
  firstRefusedAt = Number.NEGATIVE_INFINITY;
  private readonly world: World;
  private readonly rules: Rules;
  private readonly workloads: Workloads;
  /** The pods that had room when the turn began, and those that Bursar has deleted since. */
  private before: Thing[] = [];
  deleted: Thing[] = [];
  private readonly deletedAt = new Map<string, number>();

  constructor(world: World, rules: Rules, workloads: Workloads) {
    this.world = world;
    this.rules = rules;
    this.workloads = workloads;
  }

  /** The pods of a workload that are next to start. */
  nextOf(work: Work): Work[] {
    const lacking = work.replicas - this.workloads.started(work);
    return Array<Work>(work.kind === 'Job' ? lacking : Math.min(lacking, 1)).fill(work);
  }

  beginTurn(): void {
    this.before = this.workloads.pods().filter(({ state }) => state.gatedAt === undefined);
    this.deleted = [];
    this.firstRefusedAt = Number.NEGATIVE_INFINITY;
  }

  /** Says whether the deletion goes through. */
  hear(pod: Thing): boolean {
    const { world } = this;
    world.log(() => `Bursar recalls ${pod.namespace}/${pod.name}`);
    if (!pod.state.borrows) world.scheduler.fail(`Overshoot: Bursar deletes ${pod.name}, which is no borrower`);
    if (this.undeletable.has(pod.namespace)) {
      world.count('deletionsRefused');
      if (this.firstRefusedAt < 0) this.firstRefusedAt = world.scheduler.now;
      return false;
    }
    world.count(
      this.world.liveServer(pod.cluster).name === 'one' ? 'borrowersDeleted' : 'borrowersDeletedInOtherCluster',
    );
    this.deleted.push(pod);
    this.deletedAt.set(pod.uid, world.scheduler.now);
    return true;
  }

  private fail(reason: string): void {
    this.world.scheduler.fail(`False denial: ${reason}`);
  }

  /** The pods that go together. */
  private unitsOf(pods: readonly Thing[]): Thing[][] {
    const unitOf = (pod: Thing): unknown => (pod.state.workload?.kind === 'Job' ? pod.state.workload.name : pod);
    return [...Map.groupBy(pods, unitOf).values()];
  }

  /** The pods that stay even if Bursar deletes all that it can. */
  private lasting(): Work[] {
    return this.workloads.uses().filter(({ borrows, team }) => !borrows || this.undeletable.has(team.name));
  }

  /** The workloads that are kept from a guarantee by borrowers which can be deleted. */
  owed(): Work[] {
    const { rules, workloads } = this;
    const asking = [...workloads.all].filter((work) => rules.areOwed(workloads.uses(), this.nextOf(work)));
    // Room is kept for an owner whose borrowers cannot be deleted, so no other pod is owed the same room.
    const kept = asking
      .map((work) => this.nextOf(work))
      .filter((next) => rules.lacking(this.lasting(), next).length > 0)
      .flat();
    return asking.filter((work) => {
      const next = this.nextOf(work);
      return (
        !kept.includes(work) &&
        rules.areOwed([...workloads.uses(), ...kept], next) &&
        rules.lacking([...this.lasting(), ...kept], next).length === 0
      );
    });
  }

  judgeOwners(): void {
    for (const { name, team } of this.owed())
      this.fail(`${name} in ${team.name} is owed room, which has not come back`);
  }

  /** Judges a turn in which no fault came, and nothing that had started was withdrawn. */
  judgeDeletions(): void {
    const { rules, workloads, deleted } = this;
    const worksOf = (pods: readonly Thing[]): Work[] => pods.map((pod) => workloads.workOf(pod));
    const was = new Set(this.before.map(({ uid }) => uid));
    const gone = new Set(deleted.map(({ uid }) => uid));
    const stayed = this.before.filter(({ uid }) => !gone.has(uid));
    const started = workloads
      .pods()
      .filter(({ uid, state }) => state.gatedAt === undefined && !state.borrows && !was.has(uid));
    const fitBeside = (pods: readonly Thing[]): boolean => rules.lacking(worksOf(pods), worksOf(started)).length === 0;

    const timeOf = ({ uid }: Thing): number => must(this.deletedAt.get(uid));

    const asking = [...worksOf(started), ...[...workloads.all].flatMap((work) => this.nextOf(work))];
    if (deleted.length > 0 && !asking.some((work) => rules.areOwed(worksOf(this.before), [work])))
      this.fail(`${deleted[0]?.name} was deleted, and no pod asked for guaranteed room`);
    for (const { uid, name } of deleted) if (!was.has(uid)) this.fail(`${name} got room that was being taken back`);
    for (const unit of this.unitsOf(deleted)) {
      const first = must(unit[0]);
      // A borrower that went for a later pod can make an earlier deletion look needless.
      const later = deleted.filter((pod) => !unit.includes(pod) && timeOf(pod) > timeOf(first) + SAME_PLAN_MS);
      if (fitBeside([...stayed, ...later, ...unit]))
        this.fail(`${first.name} was deleted, and the owners would have started beside it`);
      const isAlike = (pod: Thing): boolean => workloads.workOf(pod) === workloads.workOf(first);
      const isGroup = first.state.workload?.kind === 'Job';
      const passed = stayed.find(
        (pod) => isAlike(pod) && (isGroup || must(pod.state.boundAt) > must(first.state.boundAt) + 1000),
      );
      if (passed) this.fail(`${first.name} was deleted, and ${passed.name} stayed, which is newer or of its group`);
      if (isGroup) this.world.count('groupsDeleted');
    }
  }
}
