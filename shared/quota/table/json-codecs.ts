// Most items are stored as JSON in one attribute.

import * as z from 'zod';
import { TABLE_EXPIRY, TABLE_KEYS } from '../../deployment/function-table.ts';
import { ZERO } from '../../kubernetes/quantity.ts';
import type { LabelSelector } from '../../kubernetes/selector.ts';
import { integerCodec } from '../../plumbing/integer-codec.ts';
import type { Items, Kind, Ledger, MissingObjects, QuotaRecord } from '../ledger/items.ts';
import { rankOf } from '../ledger/keys.ts';
import { limitsCodec } from '../limits/limits-codec.ts';
import { readAmount, scopedUsageCodec } from '../usage/codecs.ts';
import { ATTRIBUTES, number, type Row, required, usedValue } from './attributes.ts';

const text = z.string();
const texts = z.array(text);
const time = z.number();
const enforcement = {
  mode: z.enum(['Enforce', 'Warn']),
  uncounted: texts.readonly(),
  revision: z.number(),
  off: z.literal(true).optional(),
  mirrored: z.literal(true).optional(),
};
const inNamespace = { cluster: text, namespace: text };

export const signedCodec = z.codec(z.string().regex(/^-?\d{1,80}$/), z.bigint(), { decode: BigInt, encode: String });
export const flowsCodec = z
  .array(z.object({ series: text, at: time, rate: signedCodec, moment: signedCodec }))
  .readonly();

export function mapOf<Value extends z.ZodType>(value: Value): z.ZodType<ReadonlyMap<string, z.output<Value>>> {
  return z.codec(z.record(text, value), z.custom<ReadonlyMap<string, z.output<Value>>>(), {
    decode: (record) => new Map(Object.entries(record)),
    encode: (map) => Object.fromEntries(map),
  });
}

const flag = z.literal(true).optional();
const ancestor = z.object({ quota: text, branch: text, failsOpen: flag });
const selector = z.custom<LabelSelector>();
const amounts = z.record(text, text);
const reviewTerms = z.object({
  webhook: text,
  limitSetId: text,
  lineage: text.optional(),
  ancestors: z
    .array(z.object({ member: text, limitSetId: text, failsClosed: z.boolean(), off: z.boolean() }))
    .readonly(),
});
const enforcing = z.object({ id: text, terms: reviewTerms });

const ledgerData = z.object({
  members: z
    .array(
      z.object({
        id: text,
        cluster: text,
        clusterName: text,
        quota: text,
        ...enforcement,
        ancestors: z.array(ancestor).readonly().optional(),
        hasChildren: flag,
      }),
    )
    .readonly(),
  limits: limitsCodec,
  edition: text,
  frozen: flag,
});

const quotaRecordCodec = z.codec(
  z.object({
    clusterName: text,
    quota: text,
    version: text,
    member: text,
    cluster: text,
    selector,
    counted: texts.readonly(),
    terms: z
      .object({ ledger: text, limits: limitsCodec, fleetLimits: limitsCodec.optional(), ...enforcement })
      .optional(),
    leaving: texts.readonly(),
    enforcing: enforcing.optional(),
    joined: enforcing.optional(),
    released: z.object({ by: text, at: time }).optional(),
    upgradingFrom: z.number().optional(),
    lineage: z
      .object({
        id: text,
        selector,
        guaranteed: amounts,
        ancestors: z.array(ancestor.extend({ member: text, off: flag, former: flag })).readonly(),
        broken: flag,
      })
      .optional(),
    descendants: z
      .array(
        z.object({
          quota: text,
          branch: text,
          lineage: text,
          selector,
          guaranteed: amounts.optional(),
          freed: flag,
          join: z.object({ id: text, member: text, counted: flag }).optional(),
        }),
      )
      .readonly()
      .optional(),
    counting: z
      .object({
        purpose: z.object({ resources: texts.readonly(), terms: reviewTerms.optional(), joins: flag }),
        after: text,
      })
      .optional(),
  }),
  z.custom<QuotaRecord>(),
  {
    decode: ({ terms, ...record }) => ({ ...record, ...(terms && { applied: terms }) }),
    encode: ({ applied, ...record }) => ({ ...record, terms: applied }),
  },
);

type JsonKind = Exclude<Kind, 'ledger' | 'object' | 'tombstone' | 'subtotal' | 'meterDay'>;

const DATA: { [K in JsonKind]: z.ZodType<Items[K]> } = {
  quota: quotaRecordCodec,
  hold: z.object({
    ...inNamespace,
    member: text,
    token: text,
    resource: text,
    name: text,
    uid: text,
    baseRv: integerCodec,
    before: scopedUsageCodec.optional(),
    after: scopedUsageCodec,
    at: time,
    user: text.optional(),
    source: text.optional(),
    contested: z.literal(true).optional(),
    deadline: z.number().optional(),
    branch: text.optional(),
  }),
  namespace: z.object({ ...inNamespace, rv: integerCodec, labels: z.record(text, text).optional(), at: time }),
  node: z.object({ cluster: text, name: text, rv: integerCodec, labels: z.record(text, text) }),
  task: z.object({
    clusterName: text,
    work: z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('quota'), quota: text, refresh: z.literal(true).optional() }),
      z.object({ kind: z.literal('grace'), quota: text, namespace: text, prefixes: texts, expiresAt: time }),
      z.object({ kind: z.literal('holds'), quota: text }),
      z.object({ kind: z.literal('ledger'), ledger: text }),
    ]),
    dueAt: time,
    attempts: z.number().optional(),
    version: text,
  }),
  warning: z.object({ ...inNamespace, member: text, count: z.number(), message: text, at: time }),
  checkpoint: z.object({
    cluster: text,
    version: text,
    positions: mapOf(z.object({ rv: integerCodec, since: integerCodec })),
  }),
  heartbeat: z.object({ clusterName: text, sentAt: time, unwatched: texts }),
  release: z.object({ ledger: text, clusterName: text, by: text, at: time, freed: text }),
  lease: z.object({ clusterName: text, job: text, version: text, expiresAt: time }),
  endpoint: z.object({ clusterName: text, server: text, caData: text }),
  formerMember: z.object({ clusterName: text, cluster: text, member: text, at: time }),
  waiter: z.object({
    ...inNamespace,
    shape: text,
    since: time,
    uid: text,
    name: text,
    priority: z.number(),
    deadline: z.number().optional(),
    gated: scopedUsageCodec,
    refused: z.object({ until: time, message: text }).optional(),
  }),
  departure: z.object({
    member: text,
    namespace: text,
    branch: text.optional(),
    since: time,
    until: time,
    flows: flowsCodec,
  }),
  meter: z.object({ clusterName: text, quota: text, recordedUntil: time }),
  budgetTotal: z.object({
    clusterName: text,
    quota: text,
    recordedUntil: time,
    account: text,
    totals: mapOf(z.object({ start: time, amount: signedCodec })),
  }),
  fleetSummary: z.object({ ledger: text, settled: text, usage: mapOf(z.array(scopedUsageCodec)) }),
  refusal: z.object({
    member: text,
    namespace: text,
    uid: text,
    kind: text,
    name: text,
    version: text,
    requested: z.record(text, text),
    shortOf: texts.readonly(),
    since: time,
    at: time,
    woken: z.object({ at: time, times: z.number(), missing: z.number() }).optional(),
  }),
  blockedQuota: z.object({
    clusterName: text,
    quota: text,
    member: text,
    version: text,
    refusals: z.number(),
    changedAt: time,
    checkedAt: time,
  }),
  mirror: z.object({
    member: text,
    namespace: text,
    name: text,
    version: text,
    // A limit can have more digits than any amount that is charged.
    limits: mapOf(
      z.codec(text.regex(/^\d+$/), z.bigint(), {
        decode: (digits) => BigInt(digits),
        encode: (milli) => String(milli),
      }),
    ),
    at: time,
    failure: text.optional(),
  }),
  viewIndex: z.object({
    member: text,
    version: text,
    turnAt: time,
    namespaces: text,
    status: text,
    states: text,
    usage: text,
    cursors: z.record(text, text),
    unremoved: texts.readonly(),
    cause: text.optional(),
  }),
  missingObjects: z.object({ member: text, namespace: text, user: text, source: text, until: time }),
  quotaListVersion: z.object({ clusterName: text, version: text }),
  auditState: z.object({
    clusterName: text,
    cluster: text,
    version: text,
    relistedAt: time,
    covered: mapOf(integerCodec),
    former: z.array(z.object({ cluster: text, at: time })),
  }),
};

function ledgerAttributes(ledger: Ledger): Row {
  const { members, counters, generation, limitSetId, open, holds, heldSince, asOf, frozen } = ledger;
  const data = z.encode(ledgerData, {
    members,
    limits: counters.map(({ limit }) => limit),
    edition: limitSetId,
    frozen,
  });
  return {
    [ATTRIBUTES.data]: { S: JSON.stringify(data) },
    [ATTRIBUTES.generation]: { S: generation },
    [ATTRIBUTES.open]: { BOOL: open },
    [ATTRIBUTES.holds]: number(holds),
    ...(heldSince && { [ATTRIBUTES.heldSince]: number(heldSince) }),
    ...(asOf && { [ATTRIBUTES.time]: number(asOf) }),
    [ATTRIBUTES.used]: usedValue(counters.map(({ used }) => used)),
    ...Object.fromEntries(counters.map(({ charged }, index) => [ATTRIBUTES.charged(index), number(charged)])),
  };
}

/** Far longer than a hold lasts. */
const MISSING_SECONDS = 3600;

export function writeJson<K extends Kind>(kind: K, item: Items[K]): Row {
  const rank = rankOf(kind, item);
  const row: Row = {};
  if (rank !== undefined) row[ATTRIBUTES.rank] = number(rank);
  if ('version' in item && item.version !== undefined) row[ATTRIBUTES.version] = { S: item.version };
  if (kind === 'ledger') return { ...row, ...ledgerAttributes(item as Ledger) };
  if (kind === 'missingObjects')
    row[TABLE_EXPIRY] = number(Math.ceil((item as MissingObjects).until / 1000) + MISSING_SECONDS);
  if ('count' in item) row[ATTRIBUTES.count] = number(item.count);
  const schema: z.ZodType = DATA[kind as JsonKind];
  return { ...row, [ATTRIBUTES.data]: { S: JSON.stringify(z.encode(schema, item)) } };
}

function readLedger(row: Row, data: unknown): Ledger {
  const { members, limits, edition, frozen } = ledgerData.parse(data);
  const used = required(row, ATTRIBUTES.used, 'S').slice(1, -1).split(',');
  return {
    id: required(row, TABLE_KEYS.partition, 'S').slice('ledger#'.length),
    generation: required(row, ATTRIBUTES.generation, 'S'),
    limitSetId: edition,
    version: required(row, ATTRIBUTES.version, 'S'),
    open: row[ATTRIBUTES.open]?.BOOL === true,
    ...(frozen && { frozen }),
    members,
    counters: limits.map((limit, index) => ({
      limit,
      charged: BigInt(required(row, ATTRIBUTES.charged(index), 'N')),
      used: used[index] ? readAmount(used[index]) : ZERO,
    })),
    holds: BigInt(required(row, ATTRIBUTES.holds, 'N')),
    ...(row[ATTRIBUTES.heldSince] && { heldSince: Number(required(row, ATTRIBUTES.heldSince, 'N')) }),
    ...(row[ATTRIBUTES.time] && { asOf: Number(required(row, ATTRIBUTES.time, 'N')) }),
  };
}

export function readJson<K extends Kind>(kind: K, row: Row): Items[K] {
  const data: unknown = JSON.parse(required(row, ATTRIBUTES.data, 'S'));
  if (kind === 'ledger') return readLedger(row, data) as Items[K];
  const item = DATA[kind as JsonKind].parse(data);
  return ('count' in item ? { ...item, count: Number(required(row, ATTRIBUTES.count, 'N')) } : item) as Items[K];
}
