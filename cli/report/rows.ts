import { installationCurrency } from '../../shared/deployment/currency.ts';
import type { Reader } from '../../shared/quota/meter/stretches.ts';
import { type Charge, type Collector, readCharges } from './charges.ts';
import { type Days, isWithin } from './days.ts';
import { type Column, columnsOf, type Grouping, isLabel, LABEL_PREFIX, STORAGE_PREFIX } from './groupings.ts';
import { collectOverlaps, isFinal, overdueNotes, priceNotes } from './notes.ts';
import { type MeteredQuota, readQuotas } from './read.ts';
import { type Amounts, addTo, amountsOf, type Sums, Tally } from './sums.ts';

/** In place of a label's value, where the meter did not keep the namespace's labels. No real value has brackets. */
const UNKNOWN = '(unknown)';

/** A row of quotas or of parents has `parents`: each line of them that it had in the period, such as `company/research`. */
export type Row = Partial<Record<Column, string>> & Amounts & { parents?: string[] };

/** What `-o json` prints. Scripts rely on these names. */
export type Report = Days & {
  /** The groupings, separated by commas. */
  by: string;
  /** Nothing more can be added to these days. */
  final: boolean;
  /** The currency of every amount of dollars. */
  currency: string;
  /** They add up to `total`. */
  rows: Row[];
  total: Amounts;
  /** By quota, each parent together with its children, as its budgets count it. These are not in `total`. */
  parents: Row[];
  notes: string[];
};

export type ReportRequest = Days & { clusters: readonly string[]; quota?: string; by: readonly Grouping[] };

export function valueIn({ cluster, owners, classes, labels, entry }: Charge, column: Column): string {
  if (isLabel(column)) {
    const key = column.slice(LABEL_PREFIX.length);
    return labels === undefined ? UNKNOWN : Object.hasOwn(labels, key) ? (labels[key] as string) : '';
  }
  if (column === 'quota') return owners.map(({ quota }) => quota).join('+');
  if (column === 'parent') return [...new Set(owners.flatMap(({ parents }) => parents[0] ?? []))].sort().join('+');
  if (column === 'class')
    return entry.storageClass === undefined ? classes.join('+') : STORAGE_PREFIX + (entry.storageClass || '(none)');
  return column === 'cluster' ? cluster : entry[column];
}

/** Each owner's parents from the top down, such as `company/research`. */
export function linesOfParents({ owners }: Charge): string[] {
  const lines: string[] = [];
  for (const { parents } of owners) {
    const line = parents.reduce((below, parent) => (below === '' ? parent : `${parent}/${below}`), '');
    if (line !== '' && !lines.includes(line)) lines.push(line);
  }
  return lines;
}

function rowOf(columns: readonly Column[], values: readonly string[], sums: Sums, parents?: readonly string[]): Row {
  const labels = Object.fromEntries(columns.map((column, index) => [column, values[index]]));
  return Object.assign(labels, amountsOf(sums), parents && { parents: parents.toSorted() });
}

function collectRows(columns: readonly Column[]): Collector & { rows(): Row[] } {
  const tally = new Tally();
  const lines = columns.includes('quota') || columns.includes('parent') ? new Map<Sums, string[]>() : undefined;
  return {
    needs: { labels: columns.some(isLabel), classes: columns.includes('class') },
    charge(charge) {
      const sums = tally.add(
        columns.map((column) => valueIn(charge, column)),
        charge,
      );
      for (const line of lines ? linesOfParents(charge) : []) {
        const known = lines?.get(sums) ?? [];
        if (!known.includes(line)) lines?.set(sums, known.concat(line));
      }
    },
    rows: () =>
      Array.from(tally.sorted(), ([values, sums]) => rowOf(columns, values, sums, lines && (lines.get(sums) ?? []))),
  };
}

function collectParents(days: Days): Collector & { rows(): Row[] } {
  const [tally, parents] = [new Tally(), new Set<Sums>()];
  return {
    needs: {},
    recorded({ clusterName, quota }, entries) {
      for (const entry of entries.filter(({ day }) => isWithin(days, day))) {
        const sums = tally.add([clusterName, quota], entry);
        if (entry.ofChild) parents.add(sums);
      }
    },
    rows: () =>
      [...tally.sorted()].flatMap(([values, sums]) =>
        parents.has(sums) ? rowOf(['cluster', 'quota'], values, sums) : [],
      ),
  };
}

/** What the pods of these clusters used on these days, up to the present moment. `more` see the same charges. */
export async function buildReport(
  { store, now: clock }: Reader,
  { clusters, quota: named, by, from, to }: ReportRequest,
  more: readonly Collector[] = [],
): Promise<Report> {
  // Every quota is measured up to the same moment, so that parents agree with their children.
  const now = clock();
  const [reader, days] = [
    { store, now: () => now },
    { from, to },
  ];
  const quotas = await readQuotas(reader, clusters, named);
  const columns = columnsOf(by);
  const [rows, overlaps] = [collectRows(columns), collectOverlaps()];
  const parents = by.join() === 'quota' && named === undefined ? [collectParents(days)] : [];
  const sums: Sums = {};
  const charged = new Set<string>();
  let currency: string | undefined;
  const whole: Collector = {
    needs: {},
    charge(charge) {
      addTo(sums, charge);
      currency ??= charge.entry.currency;
      if (named !== undefined) for (const { quota } of charge.owners) charged.add(quota);
    },
  };
  for (const ofCluster of Map.groupBy(quotas, ({ clusterName }) => clusterName).values())
    await readCharges(reader, ofCluster, { ...days, named }, [whole, rows, overlaps, ...parents, ...more]);

  const matters = ({ quota }: MeteredQuota): boolean => named === undefined || quota === named || charged.has(quota);
  const [total, all] = [amountsOf(sums), rows.rows()];
  const lacksLabels = all.some((row) => columns.some((column) => row[column] === UNKNOWN));
  const unknown = `The meter did not keep the labels of the namespaces under ${UNKNOWN}. Their time is from before Bursar's upgrade, or they or their quota had too many.`;
  return {
    ...days,
    by: by.join(),
    final: isFinal(quotas.filter(matters), days, now),
    currency: currency ?? installationCurrency(),
    rows: all,
    total,
    parents: parents.flatMap((each) => each.rows()),
    notes: [
      ...priceNotes(total),
      ...overlaps.notes(),
      ...(lacksLabels ? [unknown] : []),
      ...overdueNotes(quotas.filter(matters), days, now),
    ],
  };
}
