import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { chooseDays } from '../../../cli/report/days.ts';
import type { Format } from '../../../cli/report/formats.ts';
import { parseGroupings } from '../../../cli/report/groupings.ts';
import { readPage } from '../../../cli/report/page/figures.ts';
import { renderTable } from '../../../cli/report/render.ts';
import { buildReport } from '../../../cli/report/rows.ts';
import { writeReport } from '../../../cli/report/write.ts';
import { createDynamoStore } from '../../../shared/quota/ledger/dynamo-store.ts';
import { FORMER_MEMBER } from '../../../shared/quota/ledger/former-member.ts';
import { LABEL_SET, labelSetOf } from '../../../shared/quota/ledger/label-sets.ts';
import { TOMBSTONE } from '../../../shared/quota/ledger/observed-objects.ts';
import { QUOTA_RECORD } from '../../../shared/quota/ledger/quota-record.ts';
import { SUBTOTAL } from '../../../shared/quota/ledger/subtotal.ts';
import { systemContext } from '../../../shared/quota/ledger/system-context.ts';
import { recordSpending } from '../../../shared/quota/meter/meter.ts';
import { METER, METER_DAY } from '../../../shared/quota/meter/records.ts';
import { storedSources } from '../../../shared/quota/meter/stretches.ts';
import { isKind } from '../../../shared/quota/table/item-kind.ts';
import { startLocalTable } from '../../support/local-table.ts';
import { startStoredMonth } from '../../support/stored-month.ts';

const HOUR = 3600_000;
const NOW = Date.parse('2027-02-01T06:00:00Z');
const PIPE = { columns: Infinity, colour: false, unicode: false };
let table: Awaited<ReturnType<typeof startLocalTable>>;
let store: ReturnType<typeof createDynamoStore>;

beforeAll(async () => {
  table = await startLocalTable();
  store = createDynamoStore(table.name, { client: table.access });
});
afterAll(() => table.stop());

function requestFor(cluster: string, { by = 'quota', ...request }) {
  return { clusters: [cluster], from: '2027-01-01', to: '2027-01-31', by: parseGroupings(by), ...request };
}

const report = (cluster: string, request = {}, reader = store, now = NOW) =>
  buildReport({ store: reader, now: () => now }, requestFor(cluster, request));

async function written(cluster: string, format: Format, request = {}) {
  const context = { ...systemContext(store), now: () => NOW };
  const { text } = await writeReport(context, requestFor(cluster, request), { format, installation: 'bursar' });
  return [...text].join('');
}

/** Each row's dollars, by the values of its columns. */
async function dollarsBy(cluster: string, by: string, request = {}) {
  const { rows } = await report(cluster, { by, ...request });
  return Object.fromEntries(rows.map((row) => [by.split(',').map((column) => row[column]), Number(row.dollars)]));
}

/** Stores one day of a quota that has been deleted. Each entry has `hours` and, if it was priced, `dollars`. */
async function storeDay(clusterName: string, quota: string, date: string, entries: object[]) {
  const recordedUntil = Date.parse(date) + 24 * HOUR;
  const stored = entries.map(({ hours, dollars, list, ...entry }) => {
    const time = BigInt(hours * HOUR);
    const price = dollars === undefined ? ['unpriced', time] : ['dollars', BigInt(dollars * 1e6 * HOUR)];
    const amounts = new Map([['pods', time], ['requests.memory', time * 2n ** 31n], price]);
    if (list !== undefined) amounts.set('list', BigInt(list * 1e6 * HOUR));
    return { from: Date.parse(date), day: date, timeZone: 'UTC', scoped: [], classes: [], amounts, ...entry };
  });
  await store.put(METER_DAY, { clusterName, quota, date, version: 'v', recordedUntil, entries: stored });
  await store.put(METER, { clusterName, quota, recordedUntil }, 'newer');
}

describe('the rows of a report', () => {
  beforeAll(async () => {
    const gpus = { namespace: 'vision-dev', hours: 4, dollars: 10, classes: ['h100'] };
    await storeDay('prod', 'vision', '2027-01-05', [
      { ...gpus, parents: ['research'] },
      { namespace: 'vision-ci', hours: 1, parents: ['research'] },
    ]);
    await storeDay('prod', 'research', '2027-01-05', [
      { ...gpus, ofChild: true },
      { namespace: 'vision-ci', hours: 1, ofChild: true },
    ]);
    await storeDay('prod', 'research', '2027-01-06', [{ namespace: 'shared', hours: 2, dollars: 0.5 }]);
  });

  it.each(['quota', 'namespace', 'class', 'day', 'parent', 'cluster', 'label:team', 'day,parent,class'])(
    "count a child's usage once by %s",
    async (by) => {
      const { rows, total } = await report('prod', { by });
      expect(total).toMatchObject({ dollars: '10.5', unpricedPodHours: '1', hours: { pods: '7' } });
      expect(rows.reduce((sum, { hours }) => sum + Number(hours.pods), 0)).toBe(7);
    },
  );

  it('show a parent with its children apart from the total, and a row for each team when the parent is named', async () => {
    expect(`\n${renderTable(PIPE, await report('prod'))}`).toMatchInlineSnapshot(`
      "
      From 2027-01-01 to 2027-01-31 (not final): the estimated cost, and each amount times its hours

      CLUSTER  QUOTA             DOLLARS  AT LIST  pods  requests.memory (GiB)
      prod     research             0.50     0.50  2.00                   4.00
      prod     vision    10.00 + missing    10.00  5.00                  10.00
      Total              10.50 + missing    10.50  7.00                  14.00

      Parents, with their children:
      prod     research  10.50 + missing    10.50  7.00                  14.00
      "
    `);
    expect(await dollarsBy('prod', 'quota', { quota: 'research' })).toEqual({ research: 0.5, vision: 10 });
  });

  it('say that dollars are missing, however briefly an unpriced pod ran', async () => {
    const priced = { namespace: 'lab', hours: 1, dollars: 2 };
    await storeDay('brief', 'lab', '2027-01-05', [priced, { namespace: 'lab-ci', hours: 100 / HOUR }]);
    const brief = await report('brief');
    expect(brief.total.unpricedPodHours).toBe('0.0001');
    expect(renderTable(PIPE, brief)).toContain('2.00 + missing');
  });

  it('are in the currency that was stored, and say what was at list prices and at estimated rates', async () => {
    const exact = { namespace: 'lab', hours: 1, dollars: 2, list: 2.5, currency: 'CNY' };
    await storeDay('beijing', 'lab', '2027-01-05', [exact, { ...exact, hours: 3, estimated: true }]);
    const yuan = await report('beijing');
    expect(yuan).toMatchObject({ currency: 'CNY', total: { dollars: '4', estimatedPodHours: '3' } });
    expect(yuan.notes).toEqual([expect.stringContaining('estimated rates')]);
    expect(await written('beijing', 'csv')).toContain(
      '\nbeijing,lab,4,0,4,8,5,2,3,2027-01-01,2027-01-31,false,CNY,,0\n',
    );
    expect(renderTable(PIPE, yuan)).toMatch(/QUOTA +CNY +AT LIST +AT ESTIMATED RATES.*\n.* 4.00 +5.00 +2.00 /);
  });

  it('leave the dollars of unpriced pods empty', async () => {
    const byNamespace = await report('prod', { by: 'namespace' });
    expect(byNamespace.notes).toEqual([expect.stringContaining('no known price')]);
    expect((await written('prod', 'csv', { by: 'namespace' })).split('\n')).toEqual([
      'cluster,namespace,quota,dollars,unpriced pod hours,pods hours,requests.memory GiB-hours,list dollars,estimated dollars,estimated pod hours,from,to,final,currency,parents,unpriced storage GiB-hours',
      'prod,shared,research,0.5,0,2,4,0.5,0,0,2027-01-01,2027-01-31,false,USD,,0',
      'prod,vision-ci,vision,,1,1,2,,0,0,2027-01-01,2027-01-31,false,USD,research,0',
      'prod,vision-dev,vision,10,0,4,8,10,0,0,2027-01-01,2027-01-31,false,USD,research,0',
      '',
    ]);
  });

  it("go by the day in the budget's time zone, whichever day's record holds it", async () => {
    await storeDay('zones', 'berlin', '2026-12-31', [
      { namespace: 'a', hours: 23 },
      { namespace: 'a', hours: 1, day: '2027-01-01' },
    ]);
    await storeDay('zones', 'denver', '2027-02-01', [
      { namespace: 'b', hours: 7, day: '2027-01-31' },
      { namespace: 'b', hours: 17 },
    ]);
    expect((await report('zones')).rows.map(({ hours }) => hours.pods)).toEqual(['1', '7']);
  });

  it('count a pod once under overlapping quotas, and in full for each that is named', async () => {
    const web = { namespace: 'web', hours: 1, dollars: 1 };
    await storeDay('overlap', 'all', '2027-01-05', [
      { ...web, sharedWith: ['team'] },
      { ...web, namespace: 'other' },
    ]);
    await storeDay('overlap', 'team', '2027-01-05', [
      { ...web, sharedWith: ['all'], parents: ['product'], classes: ['spot'] },
    ]);
    await storeDay('overlap', 'product', '2027-01-05', [{ ...web, ofChild: true }]);
    expect(await dollarsBy('overlap', 'quota,parent,class')).toEqual({ 'all,,': 1, 'all+team,product,spot': 1 });
    expect(await dollarsBy('overlap', 'quota', { quota: 'all' })).toEqual({ all: 2 });
    for (const quota of ['team', 'product'])
      expect(await dollarsBy('overlap', 'quota', { quota })).toEqual({ team: 1 });
    expect((await report('overlap')).notes).toEqual([expect.stringContaining('web (all and team)')]);
  });

  it("have a department's classes, also one that was renamed during the day", async () => {
    const pods = (node: string, hours: number, more: object) => ({
      namespace: 'dev',
      node,
      hours,
      dollars: hours,
      ...more,
    });
    const ofTeam = { parents: ['research', 'company'] };
    await storeDay('classes', 'lab', '2027-01-05', [
      pods('p5', 8, { ...ofTeam, classes: ['spot'] }),
      pods('m5', 1, ofTeam),
    ]);
    await storeDay('classes', 'research', '2027-01-05', [
      pods('p5', 2, { ofChild: true, classes: ['big'] }),
      pods('p5', 6, { ofChild: true, classes: ['h100'] }),
      pods('m5', 1, { ofChild: true }),
    ]);
    await storeDay('classes', 'company', '2027-01-05', [
      pods('p5', 8, { ofChild: true }),
      pods('m5', 1, { ofChild: true }),
    ]);
    for (const quota of [undefined, 'company', 'lab'])
      expect(await dollarsBy('classes', 'class', { quota })).toEqual({ '': 1, 'big+spot': 2, 'h100+spot': 6 });
  });

  it('follow a team that moved, and the labels that its namespace had at the time', async () => {
    const sets = [{ centre: '100' }, { centre: '200' }, {}].map((labels) => labelSetOf('moved', labels));
    for (const set of sets) await store.put(LABEL_SET, set);
    const pods = (dollars: number, parent: string, labels?: string) => ({
      namespace: 'dev',
      hours: 1,
      dollars,
      labels,
      parents: [parent, 'company'],
    });
    await storeDay('moved', 'lab', '2027-01-05', [
      pods(1, 'research', sets[0].digest),
      pods(2, 'product', sets[1].digest),
      pods(4, 'product', sets[2].digest),
      pods(8, 'product'),
    ]);
    await storeDay('moved', 'research', '2027-01-05', [{ namespace: 'dev', hours: 1, dollars: 1, ofChild: true }]);
    expect(await dollarsBy('moved', 'parent,label:centre')).toEqual({
      'research,100': 1,
      'product,200': 2,
      'product,': 4,
      'product,(unknown)': 8,
    });
    expect(await dollarsBy('moved', 'label:centre', { quota: 'research' })).toEqual({ 100: 1 });
    expect(await dollarsBy('moved', 'label:constructor')).toEqual({ '': 7, '(unknown)': 8 });
    expect((await report('moved')).rows).toMatchObject([{ parents: ['company/product', 'company/research'] }]);
  });

  it('give a parent the pods of a child that is not metered', async () => {
    const pods = { namespace: 'web', hours: 1, dollars: 3, ofChild: true };
    for (const parent of ['company', 'product']) await storeDay('gap', parent, '2027-01-05', [pods]);
    expect((await report('gap')).total.dollars).toBe('3');
    expect(await dollarsBy('gap', 'namespace', { quota: 'company' })).toEqual({ web: 3 });
  });

  it("find the parents in an earlier release's records, and warn of the overlaps that those cannot show", async () => {
    const web = { namespace: 'web', hours: 1, dollars: 1, timeZone: undefined };
    for (const quota of ['all', 'team']) await storeDay('earlier', quota, '2027-01-05', [web]);
    await storeDay('earlier', 'lab', '2027-01-05', [{ ...web, namespace: 'lab' }]);
    await storeDay('earlier', 'research', '2027-01-05', [{ ...web, namespace: 'lab', ofChild: true }]);
    expect(await dollarsBy('earlier', 'parent,quota', { quota: 'research' })).toEqual({ 'research,lab': 1 });
    expect((await report('earlier')).notes).toEqual([expect.stringContaining('web (all and team)')]);
  });

  it('are final once the last day has ended everywhere and every quota has recorded it', async () => {
    const [name, noon] = [{ clusterName: 'final', quota: 'q' }, Date.parse('2027-02-01T12:00Z')];
    const at = (now: number) => report('final', {}, store, now);
    await storeDay('final', 'q', '2027-01-31', [{ namespace: 'a', hours: 1, dollars: 1 }]);
    expect([(await at(noon - 1)).final, (await at(noon)).final]).toEqual([false, true]);
    await store.put(QUOTA_RECORD, {
      ...name,
      cluster: 'c',
      member: 'm',
      version: 'v',
      selector: {},
      counted: ['pods'],
      leaving: [],
    });
    expect(await at(noon + 24 * HOUR)).toMatchObject({
      final: false,
      notes: [expect.stringContaining('have not recorded all of it: final')],
    });
    await store.put(METER, { ...name, recordedUntil: noon });
    expect(await at(noon + 24 * HOUR)).toMatchObject({ final: true, notes: [] });
  });

  it('wait for the last minutes of a deleted quota, but not for a cluster that has gone with it', async () => {
    const [name, at] = [{ clusterName: 'removed', quota: 'q' }, Date.parse('2027-01-31T23:00Z')];
    const facts = { parents: [], timeZone: 'UTC', scopes: [], keys: [] };
    const timeline = [
      { ...facts, at: at - HOUR, selector: {} },
      { ...facts, at },
    ];
    await store.put(FORMER_MEMBER, { ...name, cluster: 'c', member: 'm', at, timeline });
    const after = (hours: number) => report('removed', {}, store, at + hours * HOUR);
    expect(await after(24)).toMatchObject({ final: false });
    expect(await after(48)).toMatchObject({ final: true, notes: [] });
  });

  it("are in FOCUS a day of a namespace each, from midnight to midnight in the quota's time zone", async () => {
    const set = labelSetOf('focus', { centre: '100' });
    await store.put(LABEL_SET, set);
    const pods = { namespace: 'dev', hours: 2, timeZone: 'Europe/Berlin', parents: ['research', 'company'] };
    await storeDay('focus', 'lab', '2027-01-01', [
      { ...pods, dollars: 3, list: 4, labels: set.digest },
      { ...pods, namespace: 'x' },
    ]);
    const [header, ...lines] = (await written('focus', 'focus')).trim().split('\n');
    const [priced, unpriced] = lines.map((line) =>
      Object.fromEntries(line.split(',').map((cell, index) => [header.split(',')[index], cell])),
    );
    expect(priced).toMatchObject({
      ...{ BilledCost: '3', EffectiveCost: '3', ContractedCost: '3', ListCost: '4', BillingCurrency: 'USD' },
      ...{ BillingPeriodStart: '2027-01-01T00:00:00Z', BillingPeriodEnd: '2027-02-01T00:00:00Z' },
      ...{ ChargePeriodStart: '2026-12-31T23:00:00Z', ChargePeriodEnd: '2027-01-01T23:00:00Z' },
      ...{ ChargeCategory: 'Usage', ChargeClass: '', PricingQuantity: '2', PricingUnit: 'Pod-Hours' },
      ...{ ResourceId: 'focus/dev', SubAccountName: 'lab', Tags: '"{""centre"":""100""}"' },
      ...{ x_Parents: 'company/research', x_CostIsEstimate: 'true', x_PeriodIsFinal: 'false', x_MemoryGibHours: '4' },
    });
    expect(unpriced).toMatchObject({ BilledCost: '0', ListCost: '0', Tags: '', x_UnpricedPodHours: '2' });
  });

  it('have volume claims by class, and those without a price apart', async () => {
    const held = ['requests.storage', BigInt(10 * 2 ** 30 * HOUR)];
    const claim = (storageClass: string, ...price: unknown[]) => ({
      namespace: 'db',
      hours: 0,
      storageClass,
      parents: ['data'],
      amounts: new Map([held, ...price]),
    });
    await storeDay('volumes', 'q', '2027-01-05', [claim('gp3', ['dollars', BigInt(2e6 * HOUR)]), claim('io2')]);
    await storeDay('volumes', 'data', '2027-01-05', [{ namespace: 'db', hours: 1, classes: ['h100'], ofChild: true }]);
    const { rows, notes } = await report('volumes', { by: 'class' });
    expect(rows).toMatchObject([
      { class: 'storage:gp3', dollars: '2', unpricedStorageHours: '0' },
      { class: 'storage:io2', dollars: null, unpricedStorageHours: String(10 * 2 ** 30), unpricedPodHours: '0' },
    ]);
    expect(notes).toEqual([expect.stringContaining('10.00 GiB-hours in classes with no price')]);
    expect(await written('volumes', 'table')).toContain('2.00 + missing');
    expect(await written('volumes', 'focus')).toMatch(/\n2,.*,10,GiB-Hours,.*,Storage,Volume claims,/);
  });

  it('keep markup as text on the page', async () => {
    await storeDay('page', 'q', '2027-01-05', [{ namespace: 'a', hours: 1, dollars: 1, classes: ['<b x="1">'] }]);
    expect(await written('page', 'html')).toContain('>&#60;b x=&#34;1&#34;&#62;</th>');
  });

  it('never start a CSV cell with a formula', async () => {
    const names = ['=1+1', '+1', '-1', '@a', 'a,"=b', 'a\n=1'];
    await storeDay(
      'csv',
      'q',
      '2027-01-05',
      names.map((name) => ({ namespace: 'a', hours: 1, classes: [name] })),
    );
    const lines = (await written('csv', 'csv', { by: 'class' })).trim().split('\n');
    expect(
      lines
        .slice(1)
        .map((line) => line.replace(/,,1,1,2,.*/, ''))
        .sort(),
    ).toEqual(["'=1+1", "'+1", "'-1", "'@a", '"a,""=b"', 'a =1'].sort());
  });

  it('are refused for a cluster or a quota that was never there', async () => {
    await expect(report('prdo')).rejects.toThrow('no quota of a cluster "prdo"');
    await expect(report('prod', { quota: 'visoin' })).rejects.toThrow('no quota "visoin"');
  });
});

it('counts each hour once, at whichever read the audit records and forgets a pod', async () => {
  const [start, end] = [NOW - 10 * HOUR, NOW - 2 * HOUR];
  const run = { from: start, until: end, sizes: [{ rv: 1n, at: start, requests: new Map() }] };
  let interrupted = 0;
  for (let moment = 0; moment <= interrupted; moment++) {
    for (const crashes of [false, true]) {
      const cluster = `race-${moment}-${crashes}`;
      const place = { cluster, namespace: 'a' };
      const record = {
        ...{ clusterName: cluster, cluster, quota: 'q', member: cluster, version: 'v' },
        ...{ selector: {}, counted: ['pods'], leaving: [] },
      };
      const last = { usage: new Map(), traits: {}, run };
      const gone = { ...place, uid: 'u', name: 'p', resource: 'pods', rv: 2n, usageVersion: 1, at: end, last };
      await store.put(QUOTA_RECORD, record);
      await store.put(SUBTOTAL, {
        ...place,
        member: cluster,
        version: 'v',
        tenures: [{ from: start }],
        parts: new Map(),
      });
      await store.put(TOMBSTONE, gone);

      // An audit that crashes has written the days, and not yet the meter.
      const put = (kind, ...rest) =>
        crashes && isKind(kind, METER) ? Promise.resolve(true) : store.put(kind, ...rest);
      let reads = 0;
      const afterAudit =
        (read) =>
        async (...args) => {
          if (reads++ === moment) {
            const context = { ...systemContext({ ...store, put }), now: () => NOW };
            await recordSpending(context, { ...record, record, deleted: [] }, NOW - HOUR, storedSources(store));
            if (!crashes) await store.remove(TOMBSTONE, gone);
            interrupted = moment + 1;
          }
          return read(...args);
        };
      const reader = { get: afterAudit(store.get), page: afterAudit(store.page) };
      const { rows } = await report(cluster, { to: '2027-02-28', by: 'day' }, reader);
      expect(
        rows.map(({ hours }) => hours.pods),
        cluster,
      ).toEqual(['4', '4']);
    }
  }
  expect(interrupted).toBeGreaterThan(8);
});

it("draws a budget's whole period up to the report's days, and its forecast from what runs now", async () => {
  const [start, now] = [Date.parse('2027-03-01'), Date.parse('2027-03-04T12:00Z')];
  const month = await startStoredMonth({ teams: 1, departments: 1, namespacesInATeam: 1, start, now });
  onTestFinished(month.stop);
  const context = { ...systemContext(month.store), now: () => now };
  const pageOf = (from: string, to: string) =>
    readPage(context, requestFor(month.cluster, { from, to, quota: 'vision' }));
  const costUntil = async (to: string) => Number((await pageOf('2027-03-01', to)).report.total.dollars);
  const { budgets } = await pageOf('2027-03-03', '2027-03-31');
  expect(budgets).toHaveLength(1);
  const [{ days, spent, forecast }] = budgets;
  expect(days[0]).toEqual({ spent: await costUntil('2027-03-03') });
  expect(spent).toBeCloseTo(await costUntil('2027-03-31'), 3);
  const later = await buildReport(
    { ...context, now: () => Date.parse('2027-04-01') },
    requestFor(month.cluster, { from: '2027-03-01', to: '2027-03-31' }),
  );
  expect(forecast).toBeCloseTo(Number(later.total.dollars), 2);
  expect(days.at(-1)).toEqual({ forecast });
});

it.each([
  ['team', '"team" is not one of'],
  ['quota,', '"" is not one of'],
  ['label:', "needs a label's key"],
  ['label:cost centre', "needs a label's key"],
])('--by %s is refused', (by, cause) => expect(() => parseGroupings(by)).toThrow(cause));

describe('the days of a report', () => {
  it.each([
    [{}, '2027-02-01', '2027-02-28'],
    [{ month: '2024-02' }, '2024-02-01', '2024-02-29'],
    [{ from: '2027-01-08', to: '2027-01-08' }, '2027-01-08', '2027-01-08'],
  ])('%j is %s to %s', (options, from, to) => expect(chooseDays(options, NOW)).toEqual({ from, to }));

  it.each([
    [{ month: '2027-13' }, '--month takes a month'],
    [{ month: '2027-03' }, 'in the future'],
    [{ from: '2026-02-30' }, '--from takes a day'],
    [{ to: '2027-01-01' }, '--to needs --from'],
    [{ from: '2027-01-09', to: '2027-01-08' }, 'is after'],
    [{ from: '0001-01-01' }, 'at most 5 years'],
  ])('%j is refused', (options, cause) => expect(() => chooseDays(options, NOW)).toThrow(cause));
});
