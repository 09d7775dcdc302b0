import { formatQuantity, fromMilli, ONE, parseLimit, ZERO } from '../../shared/kubernetes/quantity.ts';
import { AUDIT_STATE } from '../../shared/quota/accounting/audit-state.ts';
import { DEVICE_CLASSES } from '../../shared/quota/accounting/device-classes.ts';
import { HEARTBEAT } from '../../shared/quota/accounting/heartbeat.ts';
import { LEASE } from '../../shared/quota/accounting/lease.ts';
import { MISSING_OBJECTS } from '../../shared/quota/accounting/missing-objects.ts';
import { OBSERVED_NODE } from '../../shared/quota/accounting/observed-node.ts';
import { PAYER } from '../../shared/quota/accounting/payers.ts';
import { QUOTA_LIST_VERSION } from '../../shared/quota/accounting/quota-list.ts';
import { TASK } from '../../shared/quota/accounting/tasks.ts';
import { WAITER } from '../../shared/quota/accounting/waiters.ts';
import { MIRROR_RECORD } from '../../shared/quota/admission/mirror-record.ts';
import { WARNING } from '../../shared/quota/admission/warning.ts';
import { REMOVAL } from '../../shared/quota/enrolment/remove-member.ts';
import { FLEET_SUMMARY } from '../../shared/quota/ledger/fleet-summary.ts';
import { FORMER_MEMBER } from '../../shared/quota/ledger/former-member.ts';
import { HOLD } from '../../shared/quota/ledger/holds.ts';
import { LABEL_SET } from '../../shared/quota/ledger/label-sets.ts';
import { LEDGER, type Ledger } from '../../shared/quota/ledger/ledger.ts';
import { OBSERVED_NAMESPACE } from '../../shared/quota/ledger/observed-namespace.ts';
import { OBSERVED_OBJECT, TOMBSTONE } from '../../shared/quota/ledger/observed-objects.ts';
import { QUOTA_RECORD } from '../../shared/quota/ledger/quota-record.ts';
import { BUDGET_TOTAL } from '../../shared/quota/ledger/spending.ts';
import { SUBTOTAL } from '../../shared/quota/ledger/subtotal.ts';
import { withLaterPeriods } from '../../shared/quota/limits/budget.ts';
import { withGuarantees } from '../../shared/quota/limits/guarantee.ts';
import { METERED_CLUSTER } from '../../shared/quota/meter/clusters.ts';
import { METER, METER_DAY, METER_HOUR } from '../../shared/quota/meter/records.ts';
import { type Limit, limitsOf } from '../../shared/quota/spec/limits.ts';
import { stepped } from '../../shared/quota/spec/steps.ts';
import type { AnyKind } from '../../shared/quota/table/item-kind.ts';
import { DEPARTURE } from '../../shared/quota/upgrade/earlier-meter.ts';
import { VIEW_INDEX } from '../../shared/quota/views/view-index.ts';
import { BLOCKED_QUOTA, REFUSAL } from '../../shared/quota/waking/refusal.ts';
import { CHECKPOINT } from '../../shared/quota/watch/checkpoint.ts';
import { SAVED_ENDPOINT } from '../../shared/quota/watch/saved-endpoint.ts';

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
export const SAMPLES = {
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
    removed: { by: 'arn:aws:iam::111122223333:role/operator', at: AT },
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
export const VARIANTS: [AnyKind, object][] = [
  [LEDGER, { ...SAMPLES.ledger, id: member, open: false, members: [], counters: [], holds: 0n }],
  [QUOTA_RECORD, { clusterName, quota: 'gas', version, member, cluster, selector: {}, counted: [], leaving: [] }],
  [
    OBSERVED_OBJECT,
    { cluster, namespace, uid: `0${uid.slice(1)}`, resource: 'pods', rv: 43n, usageVersion: 1, at: AT },
  ],
  [OBSERVED_NAMESPACE, { cluster, namespace: 'gone', rv: 8n, at: AT }],
  [SUBTOTAL, { cluster, member, namespace: 'small', version, parts: new Map([['', []]]) }],
  [TASK, { clusterName, work: { kind: 'quota', quota: 'oil' }, dueAt: AT, version }],
  [TASK, { clusterName, work: { kind: 'ledger', ledger: 'fleet/oil' }, dueAt: AT, version }],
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

const ANCESTOR = { quota: 'energy', branch: [member], failsOpen: true } as const;
const CHILD = {
  quota: 'wells',
  lineage: version,
  selector: {},
  branch: ['fleet/wells'],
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
const asStored = (limit) => ({
  ...limit,
  hard: parseLimit(formatQuantity(limit.hard)),
  ...(limit.steps && { steps: limit.steps.map(({ at, hard }) => ({ at, hard: parseLimit(formatQuantity(hard)) })) }),
});
const GUARANTEED = withGuarantees([RAISED], [CHILD]).map(asStored);
const H100 = limitsOf({
  hard: {},
  scoped: [{ name: 'h100', hard: { pods: 9 }, nodeSelector: { matchLabels: { model: 'h100' } } }],
  mode: 'Enforce',
});
const LENT = { guaranteed: { 'h100/pods': '2' }, scopes: [H100[0].scope], lends: true } as const;
const LENDER = { ...CHILD, ...LENT, branch: [member, 'fleet/wells'] };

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
    nodeFacts: [{ at: 0, rates: { cpu: 0.03, memory: 0.004, gpu: 0 } }],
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
  [LEASE, { clusterName, job: 'forwarder', version, expiresAt: AT }],
  [SAVED_ENDPOINT, { clusterName, server: 'https://api.example.com', caData: 'UEVN' }],
  [HOLD, { ...SAMPLES.hold, user: '0a1b2c3d', contested: true }],
  [OBSERVED_OBJECT, { ...SAMPLES.object, name: 'web-0' }],
  // This row has the progress of a count, which is dropped.
  [QUOTA_RECORD, SAMPLES.quota],
  [TASK, { ...SAMPLES.task, attempts: 2 }],
  [FORMER_MEMBER, { clusterName, cluster, member, at: AT }],
  [
    REFUSAL,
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
  [BLOCKED_QUOTA, { clusterName, quota: 'oil', member, version, refusals: 1, changedAt: AT, checkedAt: 0 }],
  [TASK, { clusterName, work: { kind: 'quota', quota: 'oil', refresh: true }, dueAt: AT, version }],
  [FLEET_SUMMARY, { ledger: 'fleet/oil', settled: version, usage: new Map([[member, [SAMPLES.hold.after]]]) }],
  [QUOTA_RECORD, { ...SAMPLES.quota, applied: { ...SAMPLES.quota.applied, off: true } }],
  [
    OBSERVED_OBJECT,
    { ...SAMPLES.object, footprint: { ...GATED, turn: { priority: -1, since: AT, releasable: true } } },
  ],
  [
    WAITER,
    {
      cluster,
      namespace,
      shape: '0a1b2c3d4e5f',
      since: AT,
      uid,
      name: 'web-0',
      rv: 1n,
      seenAt: AT,
      priority: -1,
      gated: GATED,
      refused: { until: AT, message: 'denied' },
    },
  ],
  [DEPARTURE, { member, namespace, branch: member, since: AT, until: AT + 1 }],
  [METER, { clusterName, quota: 'oil', recordedUntil: AT }],
  [
    BUDGET_TOTAL,
    {
      clusterName,
      quota: 'oil',
      recordedUntil: AT,
      account: 'fleet/oil',
      totals: new Map([['0a1b2c3d', { start: AT, amount: 7n }]]),
    },
  ],
  [
    MIRROR_RECORD,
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
    VIEW_INDEX,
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
  [LEDGER, { ...SAMPLES.ledger, members: SAMPLES.ledger.members.map((each) => ({ ...each, mirrored: true })) }],
];

/** The items that format-2.json holds. */
const OF_FORMAT_2: typeof VARIANTS = [
  [LEDGER, SAMPLES.ledger],
  [QUOTA_RECORD, SAMPLES.quota],
  [HOLD, SAMPLES.hold],
  [OBSERVED_OBJECT, { ...SAMPLES.object, name: 'web-0' }],
  [TOMBSTONE, { cluster, namespace, uid, resource: 'pods', rv: 43n, usageVersion: 1, at: AT }],
  [SUBTOTAL, SAMPLES.subtotal],
  [QUOTA_RECORD, { ...SAMPLES.quota, applied: { ...SAMPLES.quota.applied, limits: DERIVED } }],
  [QUOTA_RECORD, { ...SAMPLES.quota, ...IN_A_TREE }],
  [
    LEDGER,
    {
      ...SAMPLES.ledger,
      members: [{ ...SAMPLES.ledger.members[0], ancestors: [ANCESTOR], hasChildren: true }],
      counters: GUARANTEED.map((limit) => ({ limit, charged: 1000n, used: ZERO })),
    },
  ],
  [HOLD, { ...SAMPLES.hold, branch: [member] }],
  [SUBTOTAL, { ...SAMPLES.subtotal, branch: [member] }],
  [
    SUBTOTAL,
    { ...SAMPLES.subtotal, tenures: [{ from: AT }], spending: { series: '0a1b2c3d+', parts: new Map([['7', FLOWS]]) } },
  ],
  [
    TOMBSTONE,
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
  [LEDGER, { ...SAMPLES.ledger, asOf: AT, counters: BUDGETED.map((limit) => ({ limit, charged: 1000n, used: ZERO })) }],
  [QUOTA_RECORD, { ...SAMPLES.quota, applied: { ...SAMPLES.quota.applied, fleetLimits: BUDGETED } }],
  [
    METER_DAY,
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
    OBSERVED_OBJECT,
    {
      ...NAMED_POD,
      version,
      footprint: { ...RAN, run: { from: AT, sizes: RAN.run.sizes, node: 'node-1', nodeFacts: RAN.run.nodeFacts } },
    },
  ],
  [
    OBSERVED_OBJECT,
    { ...NAMED_POD, footprint: { ...GATED, traits: ON_SOME_NODES, turn: TURN, deadline: 3600, createdAt: AT } },
  ],
  [
    WAITER,
    {
      cluster,
      namespace,
      shape: '0a1b2c3d4e5f',
      since: AT,
      uid,
      name: 'web-0',
      rv: 1n,
      seenAt: AT,
      priority: 0,
      deadline: 3600,
      gated: GATED,
    },
  ],
  [HOLD, { ...SAMPLES.hold, user: '0a1b2c3d', deadline: 3600 }],
  [LEDGER, { ...SAMPLES.ledger, heldSince: AT }],
  [
    QUOTA_RECORD,
    {
      ...SAMPLES.quota,
      applied: { ...SAMPLES.quota.applied, limits: [GUARANTEED[0], ...BUDGETED], mirrored: true },
    },
  ],
];

/** What the rows of the released formats mean today, in the order of their files. */
export const RELEASED_SHAPES = [
  [LEDGER, SAMPLES.ledger],
  [QUOTA_RECORD, SAMPLES.quota],
  [HOLD, SAMPLES.hold],
  [OBSERVED_OBJECT, SAMPLES.object],
  [OBSERVED_NAMESPACE, SAMPLES.namespace],
  [SUBTOTAL, SAMPLES.subtotal],
  [TASK, SAMPLES.task],
  [WARNING, SAMPLES.warning],
  [CHECKPOINT, SAMPLES.checkpoint],
  [HEARTBEAT, SAMPLES.heartbeat],
  [QUOTA_LIST_VERSION, SAMPLES.quotaListVersion],
  [AUDIT_STATE, SAMPLES.auditState],
  [REMOVAL, SAMPLES.release],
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

const DIGEST = 'q1W2e3R4t5Y6';
const QUOTA_FACTS = {
  at: AT,
  selector: SAMPLES.quota.selector,
  below: '0a1b2c3d',
  parents: ['research'],
  timeZone: 'Europe/Berlin',
  scopes: [BUDGETED[0].scope],
  keys: ['requests.cpu'],
};
const RECORDED = { clusterName, quota: 'oil', version, recordedUntil: AT };
const AMOUNTS = new Map([
  ['dollars', 7n],
  ['list', 9n],
]);
const METER_SHAPES: typeof VARIANTS = [
  [METERED_CLUSTER, { clusterName, listedSince: AT }],
  [LABEL_SET, { clusterName, digest: DIGEST, labels: { gpu: 'h100' } }],
  [
    OBSERVED_NAMESPACE,
    {
      ...SAMPLES.namespace,
      version,
      past: [
        { rv: 2n, labels: { tenant: 'gas' }, at: 1 },
        { rv: 3n, at: 2 },
      ],
    },
  ],
  [QUOTA_RECORD, { ...SAMPLES.quota, timeline: [QUOTA_FACTS] }],
  [FORMER_MEMBER, { clusterName, cluster, member, at: AT, quota: 'oil', timeline: [QUOTA_FACTS] }],
  [SUBTOTAL, { ...SAMPLES.subtotal, left: true, tenures: [{ from: 1, until: AT, ofChild: true }], factsAt: AT }],
  [
    OBSERVED_OBJECT,
    {
      ...NAMED_POD,
      version,
      footprint: {
        ...RAN,
        run: {
          from: AT,
          expiresAt: AT + 1,
          sizes: [{ ...RAN.run.sizes[0], terminating: true }],
          nodeFacts: [{ at: AT, labels: DIGEST, classes: { AbCdEfGhIj: false } }],
        },
      },
    },
  ],
  [
    LEDGER,
    {
      ...SAMPLES.ledger,
      counters: withLaterPeriods([{ ...BUDGETED[1], enforcement: 'Reserve' }]).map((limit) => ({
        limit,
        charged: 0n,
        used: ZERO,
      })),
    },
  ],
  [
    BUDGET_TOTAL,
    {
      ...{ clusterName, quota: 'oil', recordedUntil: AT, account: 'fleet/oil', leftAt: AT + 1 },
      finalFor: member,
      totals: new Map([['0a1b2c3d', { start: AT, amount: 7n, ofDeleted: { start: AT, amount: 1n }, unrecorded: 2n }]]),
    },
  ],
  [
    METER_DAY,
    {
      ...RECORDED,
      date: '2026-01-31',
      entries: [
        {
          ...{ from: AT, day: '2026-01-31', timeZone: 'Europe/Berlin', namespace, labels: DIGEST, node: DIGEST },
          ...{ scoped: [], classes: [], parents: ['research'], sharedWith: ['prod'], currency: 'USD', estimated: true },
          amounts: AMOUNTS,
        },
      ],
    },
  ],
  [
    METER_HOUR,
    {
      ...RECORDED,
      date: '2026-01-31T09',
      entries: [{ from: AT, scopes: ['0a1b2c3d'], traits: { kind: 'pod' }, node: DIGEST, amounts: AMOUNTS }],
    },
  ],
];

const JOB_SET = { kind: 'jobsets.jobset.x-k8s.io', name: 'train', instance: `${uid}/0`, role: 'workers', size: 8 };

/** Kinds and fields that only today's format has. */
const UNRELEASED_SHAPES: typeof VARIANTS = [
  [HOLD, { ...SAMPLES.hold, user: '0a1b2c3d', source: '4e5f6a7b' }],
  [MISSING_OBJECTS, { member, namespace, user: '0a1b2c3d', source: '4e5f6a7b', until: AT }],
  [TASK, { clusterName, work: { kind: 'holds', quota: 'oil' }, dueAt: AT, version }],
  [LEDGER, { ...SAMPLES.ledger, frozen: true }],
  [QUOTA_RECORD, { ...SAMPLES.quota, upgradingFrom: 1 }],
  [SUBTOTAL, { ...SAMPLES.subtotal, unlisted: ['pods'] }],
  [OBSERVED_NODE, { cluster, name: 'ip-10-0-1-7.ec2.internal', rv: 41n, labels: { gpu: 'h100' } }],
  [QUOTA_RECORD, { ...SAMPLES.quota, ...JOINING }],
  ...METER_SHAPES,
  [
    DEVICE_CLASSES,
    {
      cluster,
      classes: new Map([
        ['gpu.nvidia.com', 'nvidia.com/gpu'],
        ['efa', ''],
      ]),
      version: 'v1',
    },
  ],
  [
    PAYER,
    {
      ...{ cluster, namespace: 'oil-web', name: 'train-0', uid: 'u1', traits: { kind: 'pod' }, named: ['shared'] },
      ...{
        paid: new Map([['gpus', new Map([['requests.nvidia.com/gpu', ONE]])]]),
        exact: true,
        at: 1000,
        version: 'v1',
      },
    },
  ],
  [
    WAITER,
    {
      ...{ cluster, namespace, shape: '0a1b2c3d4e5f', since: AT, uid, name: 'train-0', rv: 7n, seenAt: AT + 1 },
      ...{
        priority: 0,
        needed: true,
        terms: ON_SOME_NODES.terms,
        gated: GATED,
        group: JOB_SET,
        singly: true,
        keepsRoom: true,
      },
    },
  ],
  [
    OBSERVED_OBJECT,
    {
      ...NAMED_POD,
      footprint: {
        ...GATED,
        traits: { kind: 'pod', finite: true, gated: true },
        turn: { ...TURN, releasable: false, otherGates: ['example.com/queue'], pinned: true },
        group: JOB_SET,
      },
    },
  ],
  [HOLD, { ...SAMPLES.hold, ahead: true, group: '0a1b2c3d' }],
  [LEDGER, { ...SAMPLES.ledger, members: SAMPLES.ledger.members.map((each) => ({ ...each, weight: 3 })) }],
  [QUOTA_RECORD, { ...SAMPLES.quota, lineage: { ...IN_A_TREE.lineage, ...LENT }, descendants: [LENDER] }],
  [
    LEDGER,
    {
      ...SAMPLES.ledger,
      members: [{ ...SAMPLES.ledger.members[0], contact: '#platform', guaranteed: true }],
      counters: withGuarantees(H100, [LENDER]).map((limit) => ({ limit: asStored(limit), charged: 0n, used: ZERO })),
      recalls: [
        {
          cluster,
          namespace,
          branch: LENDER.branch,
          wanted: [SAMPLES.hold.after],
          chosen: ['AbCdEfGhIj'],
          at: AT,
          stuck: [],
          until: AT,
        },
      ],
    },
  ],
  [
    REFUSAL,
    {
      ...{ member, namespace, uid, kind: 'Pod', name: '', version, requested: { pods: '1' }, shortOf: ['pods'] },
      ...{ since: AT, at: AT, pod: { after: SAMPLES.hold.after, deadline: 3600, branch: LENDER.branch } },
    },
  ],
];

/** format-3.json holds these. */
export const EVERY_SHAPE = [...RELEASED_SHAPES, ...UNRELEASED_SHAPES];

/** An open ledger with one counter for each amount. */
export function ledgerWith(id: string, charged: readonly bigint[]): Ledger {
  const hard = Object.fromEntries(charged.map((_, index) => [`requests.example.com/r${1000 + index}`, 10]));
  const counters = limitsFor(hard).map((limit, index) => ({ limit, charged: charged[index], used: ZERO }));
  return { ...SAMPLES.ledger, id, counters, holds: 0n };
}
