import { Cluster } from './cluster.ts';
import { type Figure, figuresOfBudgets, figuresOfReport } from './figures.ts';
import type { Finding, Judgement } from './finding.ts';
import { historyOf } from './history.ts';
import { judgeGuarantees } from './judge-guarantees.ts';
import { judgeHours } from './judge-hours.ts';
import { judgeLimits } from './judge-limits.ts';
import { judgeLoans } from './judge-loans.ts';
import { judgeQueue } from './judge-queue.ts';
import { judgeStatements } from './judge-statements.ts';
import { sum } from './pods.ts';
import { type Entry, roundsOf } from './recording.ts';

/** `cases` says how much each judge had to look at, so that an empty day cannot pass for a good one. */
export type Verdict = {
  findings: Finding[];
  cases: Record<'limits' | 'guarantees' | 'queue' | 'hours' | 'statements', number>;
};

export function judgeDay(entries: readonly Entry[]): Verdict {
  const [rounds, history, cluster] = [roundsOf(entries), historyOf(entries), new Cluster()];
  const [guarantees, queue, unrest, figures]: [Judgement[], Judgement[], Finding[], Figure[]] = [[], [], [], []];
  for (const { changes, reading, reclaim } of rounds) {
    if (reclaim) guarantees.push(judgeLoans(cluster, changes, reclaim));
    for (const change of changes) cluster.apply(change);
    if (reading.unrest.length > 0) unrest.push({ kind: 'never-at-rest', evidence: reading.unrest.join('; ') });
    guarantees.push(judgeGuarantees(cluster, reading.answers));
    queue.push(judgeQueue(cluster, reading.closing));
    cluster.noteRest();
    figures.push(...reading.reports.flatMap((each) => figuresOfReport(history, each)), ...figuresOfBudgets(cluster));
  }
  const limits = judgeLimits(rounds);
  const byAccount = Map.groupBy(figures, ({ account }) => account.name);
  const hours = [...byAccount.values()].flatMap((own) => judgeHours(history, own));
  const statements = entries.flatMap((entry) => (entry.type === 'statements' ? judgeStatements(history, entry) : []));
  const count = (judgements: readonly Judgement[]): number => sum(judgements.map(({ cases }) => cases));
  return {
    findings: [
      ...unrest,
      ...[...limits, ...guarantees, ...queue, ...hours, ...statements].flatMap(({ findings }) => findings),
    ],
    cases: {
      limits: count(limits),
      guarantees: count(guarantees),
      queue: count(queue),
      hours: count(hours),
      statements: count(statements),
    },
  };
}
