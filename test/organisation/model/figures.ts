// Reads Bursar's reports and statuses as figures of accounts.

import { type Account, dayOf } from './accounts.ts';
import type { Cluster } from './cluster.ts';
import type { History, Span } from './history.ts';
import { KEYS, matches, numberOf, sum } from './pods.ts';
import type { QuotaSpec, Report, ReportRow, Selector } from './recording.ts';

/** What Bursar said of an account, in amount times seconds by key. It was true at some moment of `when`. */
export type Figure = {
  account: Account;
  when: Span;
  seconds: Map<string, number>;
  /** How many rows of a report it adds up, each of which is rounded. */
  rows?: number;
  periodStart?: number;
  nodes?: Selector;
};

/** The longest that Bursar may take from working out what is spent to writing it in the status. */
const STATUS_DELAY_MS = 10_000;
const ALL_NODES = { matchLabels: {} };

export function classIn({ scoped = [] }: QuotaSpec, name: string): Selector | undefined {
  return scoped.find((each) => each.name === name)?.nodeSelector;
}

function secondsIn(rows: readonly Pick<ReportRow, 'hours'>[], keys: readonly string[]): Map<string, number> {
  return new Map(keys.map((key) => [key, 3600 * sum(rows.map(({ hours }) => numberOf(hours[key])))]));
}

export function specsIn(history: History, quota: string): QuotaSpec[] {
  return history.quotas.get(quota)?.flatMap(({ value }) => value ?? []) ?? [];
}

/** The quotas that have had namespaces of their own. */
export function teamsIn(history: History): string[] {
  return [...history.quotas.keys()].filter((quota) => specsIn(history, quota).some((spec) => spec.namespaceSelector));
}

/** The time that overlapping quotas share is in a row that names each. */
function isOf(row: ReportRow, quota: string): boolean {
  return row.quota?.split('+').includes(quota) ?? false;
}

/** Every account that the report could have, since a row that is missing says that nothing was used. */
export function figuresOfReport(history: History, { by, from, to, rows, parents }: Report): Figure[] {
  const quotas = [...history.quotas.keys()];
  const specsOf = (quota: string): QuotaSpec[] => specsIn(history, quota);
  const teams = teamsIn(history);
  const figure = (account: Account, own: readonly ReportRow[]): Figure => {
    return { account, when: { from, to }, seconds: secondsIn(own, KEYS), rows: own.length };
  };

  if (by === 'quota') {
    return quotas.map((quota) => {
      const own = (parents.some((row) => isOf(row, quota)) ? parents : rows).filter((row) => isOf(row, quota));
      return figure({ name: `quota ${quota}`, quotas: [quota], withChildren: true }, own);
    });
  }
  if (by === 'namespace') {
    const selectedBy = (quota: string): string[] =>
      [...history.namespaces].flatMap(([name, versions]) =>
        versions.some(({ value }) => specsOf(quota).some((spec) => matches(spec.namespaceSelector, value))) ? name : [],
      );
    return teams.flatMap((quota) =>
      [...new Set([...selectedBy(quota), ...rows.flatMap((row) => (isOf(row, quota) && row.namespace) || [])])].map(
        (namespace) => {
          const own = rows.filter((row) => isOf(row, quota) && row.namespace === namespace);
          return figure({ name: `namespace ${namespace} under ${quota}`, quotas: [quota], namespace }, own);
        },
      ),
    );
  }
  if (by === 'class') {
    // No two quotas of a day use one name for a class. The classes of parents are judged at the end of the day.
    return teams.flatMap((quota) =>
      [...new Set(specsOf(quota).flatMap(({ scoped = [] }) => scoped.map(({ name }) => name)))].map((name) => {
        const own = rows.filter((row) => row.class?.split('+').includes(name));
        return figure({ name: `class ${name}`, quotas: [quota], nodes: (spec) => classIn(spec, name) }, own);
      }),
    );
  }
  const times = [history.opened, to];
  const days = teams.flatMap(specsOf).flatMap((spec) => times.map((time) => dayOf(spec, time)));
  return [...new Set([...days, ...rows.flatMap(({ day }) => day ?? [])])].map((day) => {
    const own = rows.filter((row) => row.day === day);
    return figure({ name: `day ${day}`, quotas: teams, day }, own);
  });
}

export function figuresOfBudgets(cluster: Cluster): Figure[] {
  return [...cluster.quotas].flatMap(([quota, { spec, status }]) =>
    (status?.budgets ?? []).map(({ name, periodStart, spent: { hours = {} } }) => {
      // A budget counts the nodes that it has now, for the whole of its period.
      const scoped = spec.budgets?.find((each) => each.name === name)?.scoped;
      const nodes = scoped === undefined ? ALL_NODES : classIn(spec, scoped);
      const written = Date.parse(status?.lastUpdateTime ?? '');
      return {
        account: {
          name: `budget ${name} of ${quota}`,
          quotas: [quota],
          withChildren: true,
          budget: name,
          nodes: () => nodes,
        },
        nodes,
        when: { from: written - STATUS_DELAY_MS, to: written + 1000 },
        seconds: secondsIn([{ hours }], Object.keys(hours)),
        periodStart: Date.parse(periodStart),
      };
    }),
  );
}
