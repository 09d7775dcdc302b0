import * as z from 'zod';
import type { LabelSelector } from '../../kubernetes/selector.ts';
import { limitsCodec } from '../limits/limits-codec.ts';
import { branchCodec } from '../spec/branch.ts';
import type { Limit, Scope } from '../spec/limits.ts';
import { flag, text, texts, time } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { ancestorSchema, enforcementFields } from './ledger.ts';

const selectorSchema = z.custom<LabelSelector>();
const amountsSchema = z.record(text, text);
/** The entries of `scoped` that a quota's guarantees name, as its parents have them. */
const scopesSchema = z.array(z.custom<Scope>()).readonly().optional();

/** The part of a quota's spec that its ledger follows. */
const appliedSchema = z.object({
  ledger: text,
  limits: limitsCodec,
  /** The scoped limits and budgets that only other quotas of its fleet state, for which it must count too. */
  fleetLimits: limitsCodec.optional(),
  ...enforcementFields,
});
export type AppliedSpec = z.output<typeof appliedSchema>;

/** A quota's place in its tree. */
const lineageSchema = z.object({
  /** Changes with any other part, so an edit that is undone is still a change. */
  id: text,
  selector: selectorSchema,
  guaranteed: amountsSchema,
  scopes: scopesSchema,
  lends: flag,
  /**
   * Nearest first. One that is `off` counts the quota's usage and is not charged. One that is `former` is being left.
   */
  ancestors: z.array(ancestorSchema.extend({ member: text, off: flag, former: flag })).readonly(),
  /** The quota's spec asks for other ancestors than these. */
  broken: flag,
});
export type Lineage = z.output<typeof lineageSchema>;

/** A quota below this one, whose namespaces this one counts too. */
const descendantSchema = z.object({
  quota: text,
  branch: branchCodec,
  lineage: text,
  selector: selectorSchema,
  /** A child always has this, and a quota further down only if it has a guarantee. */
  guaranteed: amountsSchema.optional(),
  scopes: scopesSchema,
  lends: flag,
  /** An off switch frees it from this quota. */
  freed: flag,
  /**
   * Present once the descendant's reviews charge this quota. `id` is that of its `enforcing`, and `member` says where
   * its holds are. It is `counted` once this quota has charged all that the descendant admitted before then.
   */
  join: z.object({ id: text, member: text, counted: flag }).optional(),
});
export type Descendant = z.output<typeof descendantSchema>;

/**
 * What a quota's descendants depend on. When any of it changes, they must widen their webhooks and be counted again.
 */
const ancestorTermsSchema = z.object({ member: text, limitSetId: text, failsClosed: z.boolean(), off: z.boolean() });
export type AncestorTerms = z.output<typeof ancestorTermsSchema>;

/** What a quota's reviews cover. When any of it changes, objects may have got in without a hold. */
const termsSchema = z.object({
  /** The revision of its webhook. */
  webhook: text,
  limitSetId: text,
  /** The id of its lineage, if it has ancestors. */
  lineage: text.optional(),
  /** Nearest first. */
  ancestors: z.array(ancestorTermsSchema).readonly(),
});
export type Terms = z.output<typeof termsSchema>;

/** The terms under which a quota was counted in full. Each such count has an `id` of its own. */
const enforcingSchema = z.object({ id: text, terms: termsSchema });
export type Enforcing = z.output<typeof enforcingSchema>;

/** What a count is for. With neither `terms` nor `joins`, it is for kinds or namespaces that the spec has added. */
const countPurposeSchema = z.object({ resources: texts, terms: termsSchema.optional(), joins: flag });
export type CountPurpose = z.output<typeof countPurposeSchema>;

/** What the meter needs to know of a quota, from the time `at` when Bursar took it up. */
const quotaFactsSchema = z.object({
  at: time,
  /** Absent while the quota counts no pods. */
  selector: selectorSchema.optional(),
  /** A tag of the selectors of the quotas below it, if there are any. */
  below: text.optional(),
  /** Nearest first. */
  parents: texts,
  timeZone: text,
  scopes: z.array(z.custom<Scope>()).readonly(),
  /** The requests that it limits. */
  keys: texts,
});
export type QuotaFacts = z.output<typeof quotaFactsSchema>;
export const quotaTimelineSchema = z.array(quotaFactsSchema).readonly();

const storedSchema = z.object({
  clusterName: text,
  quota: text,
  version: text,
  member: text,
  cluster: text,
  selector: selectorSchema,
  /** The kinds that have been listed and recounted under this selector. */
  counted: texts,
  terms: appliedSchema.optional(),
  /** Ledgers that may still list this quota. It joins no other until they do not. */
  leaving: texts,
  /** Absent while the quota has no webhook, or has yet to be counted behind it. */
  enforcing: enforcingSchema.optional(),
  /** The last `enforcing` that all its ancestors have counted. */
  joined: enforcingSchema.optional(),
  released: z.object({ by: text, at: time }).optional(),
  /** The format that its other items may still be in. Only upgrade/ sees a record that has this. */
  upgradingFrom: z.number().optional(),
  lineage: lineageSchema.optional(),
  /** The ancestors that it no longer charges, and that may still list it. */
  left: texts.optional(),
  /** Absent until the quota has first had a child. */
  descendants: z.array(descendantSchema).readonly().optional(),
  /** How far a count has come: what it is for, and the last namespace, by name, that it has finished. */
  counting: z.object({ purpose: countPurposeSchema, after: text }).optional(),
  timeline: quotaTimelineSchema.optional(),
});
type Stored = z.output<typeof storedSchema>;

/**
 * The ledger's record of a TenantQuota, and how far its enrolment has come. Two fields are stored under other names.
 */
export type QuotaRecord = Omit<Stored, 'terms' | 'released'> & {
  /** Absent until the quota has first been counted, and again once it is deleted. */
  applied?: Stored['terms'];
  /** Set while an operator has removed the quota's cluster from its fleet. */
  removed?: Stored['released'];
};

/** The record of a quota whose limits are known to the ledger. */
export type AppliedRecord = QuotaRecord & { applied: AppliedSpec };

export type QuotaName = Pick<QuotaRecord, 'clusterName' | 'quota'>;

export const QUOTA_RECORD = defineItem({
  prefix: 'policy',
  key: ({ clusterName, quota }: QuotaName) => ({ partition: clusterName, sort: quota }),
  schema: z.codec(storedSchema, z.custom<QuotaRecord>(), {
    decode: ({ terms, released, ...record }) => ({
      ...record,
      ...(terms && { applied: terms }),
      ...(released && { removed: released }),
    }),
    encode: ({ applied, removed, ...record }) => ({ ...record, terms: applied, released: removed }),
  }),
});

/** The limits of a quota, with those of its fleet that it must count for. */
export function countedLimitsOf({ applied }: QuotaRecord): Limit[] {
  return [...(applied?.limits ?? []), ...(applied?.fleetLimits ?? [])];
}
