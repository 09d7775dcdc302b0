import { formatQuantity, fromMilli, parseLimit, ZERO } from '../../shared/kubernetes/quantity.ts';
import type { Items, Ledger } from '../../shared/quota/ledger/items.ts';
import { withGuarantees } from '../../shared/quota/limits/guarantee.ts';
import { type Limit, limitsOf } from '../../shared/quota/spec/limits.ts';
import { stepped } from '../../shared/quota/spec/steps.ts';

const AT = 1_790_000_000_000;
const cluster = 'production.3f9a1c07b2d4';
const clusterName = 'production';
const member = 'k3V9xQ-b7Lm2Zp';
const namespace = 'oil-web';
const uid = '7c1e5a90-42bd-4f63-9a18-d05b6e3c72af';
const version = 'Yb4nR8sT1uVw0xZa';

const scoped = {
  traits: { kind: 'pod', terminating: true, priorityClass: 'high' },
  usage: new Map([
    ['pods', fromMilli(1000n, 'decimal')],
    ['requests.memory', fromMilli(1_073_741_824_000n, 'binary')],
    ['requests.example.com/widget', fromMilli(1_000_000n, 'exponent')],
  ]),
} as const;
const volumes = { traits: { kind: 'pvc', volumeClasses: ['fast', 'slow'] }, usage: new Map() };

export function limitsFor(hard: Record<string, string | number>): Limit[] {
  return limitsOf({ hard, scoped: [], mode: 'Enforce', allocations: 'Report' });
}

const scopeSelector = { matchExpressions: [{ scopeName: 'PriorityClass', operator: 'In', values: ['high'] }] };
const limits = [
  ...limitsOf({
    hard: { pods: 10, 'requests.memory': '64Gi' },
    scoped: [{ name: 'urgent', hard: { cpu: '1500m' }, scopes: ['NotBestEffort'], scopeSelector }],
    mode: 'Enforce',
    allocations: 'Enforce',
  }),
  ...limitsOf({ hard: { services: 3 }, scoped: [], mode: 'Warn', allocations: 'Report' }),
];
const standing = { mode: 'Enforce', uncounted: ['count/widgets.example.com'], revision: 4 } as const;

/** One item of each kind, with every optional field set. format-1.json holds them as format 1 stored them. */
export const SAMPLES: Partial<Items> = {
  ledger: {
    id: 'fleet/oil',
    generation: 'Gq7hJ2kL9mNp4rSt',
    limitSetId: 'Ec5dF8gH1jKl3mNo',
    version,
    open: true,
    members: [{ id: member, cluster, clusterName, quota: 'oil', ...standing }],
    counters: limits.map((limit, index) => ({
      limit,
      charged: BigInt(index) * 2000n,
      used: fromMilli(BigInt(index) * 1000n, index === 1 ? 'binary' : 'decimal'),
    })),
    holds: 2n,
  },
  quota: {
    clusterName,
    quota: 'oil',
    version,
    member,
    cluster,
    selector: { matchLabels: { tenant: 'oil' }, matchExpressions: [{ key: 'tier', operator: 'NotIn', values: ['x'] }] },
    counted: ['pods', 'resourcequotas'],
    applied: { ledger: 'fleet/oil', limits, ...standing },
    leaving: [member],
    released: { by: 'arn:aws:iam::111122223333:role/operator', at: AT },
  },
  hold: {
    cluster,
    member,
    namespace,
    token: version,
    resource: 'pods',
    name: 'web-0',
    uid,
    baseRv: 41n,
    before: { traits: { kind: 'pod', bestEffort: true, crossNamespaceAffinity: true }, usage: new Map() },
    after: scoped,
    at: AT,
  },
  object: {
    cluster,
    namespace,
    uid,
    resource: 'pods',
    rv: 42n,
    usageVersion: 1,
    footprint: { ...scoped, expiresAt: AT + 30_000 },
    at: AT,
  },
  namespace: { cluster, namespace, rv: 7n, labels: { tenant: 'oil', 'example.com/empty': '' }, at: AT },
  subtotal: { cluster, member, namespace, version, parts: new Map([['7', [scoped, volumes]]]) },
  task: {
    clusterName,
    work: { kind: 'grace', quota: 'oil', namespace, prefixes: ['7', 'c'], expiresAt: AT + 30_000 },
    dueAt: AT + 30_000,
    version,
  },
  warning: { cluster, member, namespace, count: 3, message: 'exceeded quota: oil', at: AT },
  checkpoint: { cluster, version, positions: new Map([['pods', { rv: 42n, since: 5n }]]) },
  heartbeat: { clusterName, sentAt: AT, unwatched: ['services'] },
  quotaListVersion: { clusterName, version },
  auditState: {
    clusterName,
    cluster,
    version,
    relistedAt: AT,
    covered: new Map([['pods', 5n]]),
    former: [{ cluster: 'production.0b8e44d1a6c9', at: AT }],
  },
  release: { ledger: 'fleet/oil', clusterName, by: 'arn:aws:iam::111122223333:role/operator', at: AT, freed: 'pods=4' },
};

/** The other shapes that a kind takes. */
export const VARIANTS: [keyof Items, Items[keyof Items]][] = [
  ['ledger', { ...SAMPLES.ledger, id: member, open: false, members: [], counters: [], holds: 0n }],
  ['quota', { clusterName, quota: 'gas', version, member, cluster, selector: {}, counted: [], leaving: [] }],
  ['object', { cluster, namespace, uid: `0${uid.slice(1)}`, resource: 'pods', rv: 43n, usageVersion: 1, at: AT }],
  ['namespace', { cluster, namespace: 'gone', rv: 8n, at: AT }],
  ['subtotal', { cluster, member, namespace: 'small', version, parts: new Map([['', []]]) }],
  ['task', { clusterName, work: { kind: 'quota', quota: 'oil' }, dueAt: AT, version }],
  ['task', { clusterName, work: { kind: 'ledger', ledger: 'fleet/oil' }, dueAt: AT, version }],
];

const GATED = { ...SAMPLES.hold.after, traits: { kind: 'pod', gated: true } } as const;
const DERIVED = limitsOf({
  hard: {},
  scoped: [],
  mode: 'Enforce',
  allocations: 'Report',
  whenFull: 'Wait',
  maxWaiting: 9,
});

const ANCESTOR = { quota: 'energy', branch: member, failsOpen: true } as const;
const CHILD = {
  quota: 'wells',
  lineage: version,
  selector: {},
  branch: 'fleet/wells',
  guaranteed: { pods: '2' },
  freed: true,
} as const;
const IN_A_TREE = {
  lineage: {
    id: version,
    selector: {},
    guaranteed: { pods: '4' },
    ancestors: [{ ...ANCESTOR, member, off: true, former: true }],
    broken: true,
  },
  descendants: [CHILD],
} as const;
const RAISED = stepped(limitsFor({ pods: 5 })[0], [AT], (time) => parseLimit(time < AT ? '9' : '5'));
const GUARANTEED = withGuarantees([RAISED], [CHILD]).map((limit) => ({
  ...limit,
  hard: parseLimit(formatQuantity(limit.hard)),
  ...(limit.steps && { steps: limit.steps.map(({ at, hard }) => ({ at, hard: parseLimit(formatQuantity(hard)) })) }),
}));

const FLOWS = [{ series: '0a1b2c3d+', at: AT, rate: -2000n, moment: -6_000_000n }];
const RAN = {
  traits: { kind: 'pod', outside: ['AbCdEfGhIj'] },
  usage: SAMPLES.hold.after.usage,
  deadline: 3600,
  run: {
    from: AT,
    until: AT + 1,
    guessed: true,
    sizes: [{ rv: 42n, at: AT, requests: SAMPLES.hold.after.usage }],
    rates: { cpu: 0.03, memory: 0.004, gpu: 0 },
  },
} as const;
const BUDGETED = limitsOf({
  hard: {},
  scoped: [{ name: 'h100', hard: { pods: 2 }, nodeSelector: { matchLabels: { gpu: 'h100' } } }],
  budgets: [
    {
      name: 'monthly',
      period: 'Month',
      timeZone: 'Europe/Berlin',
      dollars: 5,
      scoped: 'h100',
      enforcement: 'Stop',
      exemptPriorityClasses: ['high'],
    },
  ],
  mode: 'Enforce',
  allocations: 'Report',
}).map((limit) => ({ ...limit, hard: parseLimit(formatQuantity(limit.hard)) }));

/** Kinds and optional fields that format 1 gained after its first release. format-1-additions.json holds them. */
const ADDITIONS: typeof VARIANTS = [
  ['lease', { clusterName, job: 'forwarder', version, expiresAt: AT }],
  ['endpoint', { clusterName, server: 'https://api.example.com', caData: 'UEVN' }],
  ['hold', { ...SAMPLES.hold, user: '0a1b2c3d', contested: true }],
  ['object', { ...SAMPLES.object, name: 'web-0' }],
  // This row has the progress of a count, which is dropped.
  ['quota', SAMPLES.quota],
  ['task', { ...SAMPLES.task, attempts: 2 }],
  ['formerMember', { clusterName, cluster, member, at: AT }],
  [
    'refusal',
    {
      member,
      namespace,
      uid,
      kind: 'Job',
      name: 'train',
      version,
      requested: { pods: '1', 'high/cpu': '500m' },
      shortOf: ['high/cpu'],
      since: AT,
      at: AT,
      woken: { at: AT, times: 1, missing: 3 },
    },
  ],
  ['blockedQuota', { clusterName, quota: 'oil', member, version, refusals: 1, changedAt: AT, checkedAt: 0 }],
  ['task', { clusterName, work: { kind: 'quota', quota: 'oil', refresh: true }, dueAt: AT, version }],
  ['fleetSummary', { ledger: 'fleet/oil', settled: version, usage: new Map([[member, [SAMPLES.hold.after]]]) }],
  ['quota', { ...SAMPLES.quota, applied: { ...SAMPLES.quota.applied, off: true } }],
  ['object', { ...SAMPLES.object, footprint: { ...GATED, turn: { priority: -1, since: AT, releasable: true } } }],
  [
    'waiter',
    {
      cluster,
      namespace,
      shape: '0a1b2c3d4e5f',
      since: AT,
      uid,
      name: 'web-0',
      priority: -1,
      gated: GATED,
      refused: { until: AT, message: 'denied' },
    },
  ],
  ['departure', { member, namespace, branch: member, since: AT, until: AT + 1, flows: FLOWS }],
  ['meter', { clusterName, quota: 'oil', recordedUntil: AT }],
  [
    'budgetTotal',
    {
      clusterName,
      quota: 'oil',
      recordedUntil: AT,
      account: 'fleet/oil',
      totals: new Map([['0a1b2c3d', { start: AT, amount: 7n }]]),
    },
  ],
  [
    'mirror',
    {
      member,
      namespace,
      name: 'bursar-oil',
      version,
      limits: new Map([['5e0c19ab', 4000n]]),
      at: AT,
      failure: 'refused',
    },
  ],
  [
    'viewIndex',
    {
      member,
      version,
      turnAt: AT,
      namespaces: '0f3a7c21',
      status: '9b44d0e8',
      states: '.f',
      usage: '1c47ae',
      cursors: { o: namespace },
      unremoved: ['oil-old'],
      cause: 'refused',
    },
  ],
  ['ledger', { ...SAMPLES.ledger, members: SAMPLES.ledger.members.map((each) => ({ ...each, mirrored: true })) }],
];

/** The items that format-2.json holds. */
const OF_FORMAT_2: typeof VARIANTS = [
  ['ledger', SAMPLES.ledger],
  ['quota', SAMPLES.quota],
  ['hold', SAMPLES.hold],
  ['object', { ...SAMPLES.object, name: 'web-0' }],
  ['tombstone', { cluster, namespace, uid, resource: 'pods', rv: 43n, usageVersion: 1, at: AT }],
  ['subtotal', SAMPLES.subtotal],
  ['quota', { ...SAMPLES.quota, applied: { ...SAMPLES.quota.applied, limits: DERIVED } }],
  ['quota', { ...SAMPLES.quota, ...IN_A_TREE }],
  [
    'ledger',
    {
      ...SAMPLES.ledger,
      members: [{ ...SAMPLES.ledger.members[0], ancestors: [ANCESTOR], hasChildren: true }],
      counters: GUARANTEED.map((limit) => ({ limit, charged: 1000n, used: ZERO })),
    },
  ],
  ['hold', { ...SAMPLES.hold, branch: member }],
  ['subtotal', { ...SAMPLES.subtotal, branch: member }],
  ['subtotal', { ...SAMPLES.subtotal, since: AT, spending: { series: '0a1b2c3d+', parts: new Map([['7', FLOWS]]) } }],
  [
    'tombstone',
    {
      cluster,
      namespace,
      uid,
      name: 'web-0',
      resource: 'pods',
      rv: 43n,
      usageVersion: 2,
      at: AT,
      version,
      last: RAN,
    },
  ],
  [
    'ledger',
    { ...SAMPLES.ledger, asOf: AT, counters: BUDGETED.map((limit) => ({ limit, charged: 1000n, used: ZERO })) },
  ],
  ['quota', { ...SAMPLES.quota, applied: { ...SAMPLES.quota.applied, fleetLimits: BUDGETED } }],
  [
    'meterDay',
    {
      clusterName,
      quota: 'oil',
      date: '2026-01-31',
      version,
      recordedUntil: AT,
      entries: [
        {
          from: AT,
          day: '2026-01-31',
          namespace,
          scoped: ['h100'],
          classes: ['h100'],
          ofChild: true,
          amounts: new Map([['pods', 7n]]),
        },
      ],
    },
  ],
];

const NAMED_POD = { ...SAMPLES.object, name: 'web-0', usageVersion: 2 } as const;
const ON_SOME_NODES = { ...GATED.traits, terms: [[{ key: 'gpu', operator: 'In', values: ['h100'] }]] } as const;
const TURN = { priority: 0, since: AT, releasable: false };

/** The other shapes that the release of format 2 wrote. format-2-additions.json holds them. */
const FORMAT_2_ADDITIONS: typeof VARIANTS = [
  [
    'object',
    {
      ...NAMED_POD,
      version,
      footprint: { ...RAN, run: { from: AT, sizes: RAN.run.sizes, node: 'node-1', rates: RAN.run.rates } },
    },
  ],
  [
    'object',
    { ...NAMED_POD, footprint: { ...GATED, traits: ON_SOME_NODES, turn: TURN, deadline: 3600, createdAt: AT } },
  ],
  [
    'waiter',
    {
      cluster,
      namespace,
      shape: '0a1b2c3d4e5f',
      since: AT,
      uid,
      name: 'web-0',
      priority: 0,
      deadline: 3600,
      gated: GATED,
    },
  ],
  ['hold', { ...SAMPLES.hold, user: '0a1b2c3d', deadline: 3600 }],
  ['ledger', { ...SAMPLES.ledger, heldSince: AT }],
  [
    'quota',
    {
      ...SAMPLES.quota,
      applied: { ...SAMPLES.quota.applied, limits: [GUARANTEED[0], ...BUDGETED], mirrored: true },
    },
  ],
];

/** What the rows of the released formats mean today, in the order of their files. */
export const RELEASED_SHAPES = [
  ...Object.entries(SAMPLES),
  ...VARIANTS,
  ...ADDITIONS,
  ...OF_FORMAT_2,
  ...FORMAT_2_ADDITIONS,
] as typeof VARIANTS;

const TERMS = {
  webhook: `${uid}/2`,
  limitSetId: version,
  lineage: version,
  ancestors: [{ member, limitSetId: version, failsClosed: true, off: false }],
};
const JOINING = {
  enforcing: { id: version, terms: TERMS },
  joined: { id: version, terms: TERMS },
  descendants: [{ ...CHILD, join: { id: version, member, counted: true } }],
  counting: { purpose: { resources: ['pods'], terms: TERMS, joins: true }, after: namespace },
} as const;

/** Kinds and fields that only today's format has. */
const UNRELEASED_SHAPES: typeof VARIANTS = [
  ['hold', { ...SAMPLES.hold, user: '0a1b2c3d', source: '4e5f6a7b' }],
  ['missingObjects', { member, namespace, user: '0a1b2c3d', source: '4e5f6a7b', until: AT }],
  ['task', { clusterName, work: { kind: 'holds', quota: 'oil' }, dueAt: AT, version }],
  ['ledger', { ...SAMPLES.ledger, frozen: true }],
  ['quota', { ...SAMPLES.quota, upgradingFrom: 1 }],
  ['subtotal', { ...SAMPLES.subtotal, unlisted: ['pods'] }],
  ['node', { cluster, name: 'ip-10-0-1-7.ec2.internal', rv: 41n, labels: { gpu: 'h100' } }],
  ['quota', { ...SAMPLES.quota, ...JOINING }],
];

/** format-3.json holds these. */
export const EVERY_SHAPE = [...RELEASED_SHAPES, ...UNRELEASED_SHAPES];

/** An open ledger with one counter for each amount. */
export function ledgerWith(id: string, charged: readonly bigint[]): Ledger {
  const hard = Object.fromEntries(charged.map((_, index) => [`requests.example.com/r${1000 + index}`, 10]));
  const counters = limitsFor(hard).map((limit, index) => ({ limit, charged: charged[index], used: ZERO }));
  return { ...SAMPLES.ledger, id, counters, holds: 0n };
}
