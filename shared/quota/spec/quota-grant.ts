import * as z from 'zod';
import { addQuantities, parseLimit, type Quantity } from '../../kubernetes/quantity.ts';
import { canonicalKey } from './keys.ts';
import type { Limit } from './limits.ts';
import { isInHard } from './limits.ts';
import { stepped } from './steps.ts';
import { limitsSchema, quotaNameSchema } from './tenant-quota.ts';

export const GRANT_RULES = {
  order: 'until must be later than from',
  sameQuota: 'a grant cannot move to another quota: make a new one',
} as const;

const moment = z.iso.datetime({ offset: true });

const grantStatusSchema = z.object({
  phase: z
    .enum(['Pending', 'Active', 'Ended', 'Invalid'])
    .describe('`Pending` is before `from`. An `Invalid` grant adds nothing.'),
  message: z.string().describe('What the grant does, or the cause and the cure.'),
  observedGeneration: z.int().nonnegative().describe('The generation of the spec that this status is about.'),
  warnedTime: z
    .string()
    .meta({ format: 'date-time' })
    .optional()
    .describe('When the tenant was told that the grant will end.'),
});

export const quotaGrantSchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    resourceVersion: z.string(),
    generation: z.number(),
    creationTimestamp: z.string(),
  }),
  spec: z
    .object({
      quota: quotaNameSchema.describe('The TenantQuota to raise. Its parents are not raised.'),
      add: limitsSchema.describe("What to add. Each key must be in the quota's `hard`."),
      from: moment.optional().describe('When the grant starts. Without it, at once.'),
      until: moment.describe('When the grant ends. Nothing is evicted then.'),
      reason: z.string().max(1000).optional().describe('Why, for people.'),
    })
    .describe('Which limits to raise, and for how long.'),
  status: grantStatusSchema.optional().describe('Whether the grant is in force, written by Bursar.'),
});

export type QuotaGrant = z.output<typeof quotaGrantSchema>;
export type GrantStatus = z.output<typeof grantStatusSchema>;

/** Each adds two steps to a ledger, and each charge pays for every byte of that. */
const MAX_GRANTS = 16;

export function windowOf({ spec }: QuotaGrant): { from: number; until: number } {
  return { from: spec.from === undefined ? 0 : Date.parse(spec.from), until: Date.parse(spec.until) };
}

/** A grant that has not ended. With a `problem` it adds nothing. */
export type LiveGrant = { grant: QuotaGrant; problem?: string };

function isRaisable(limit: Limit): boolean {
  return isInHard(limit) || limit.kind === 'allocation';
}

/** The grants that have not ended, the earliest to start first. */
export function liveGrants(limits: readonly Limit[], grants: readonly QuotaGrant[], now: number): LiveGrant[] {
  const keys = new Set(limits.filter(isRaisable).map(({ key }) => canonicalKey(key)));
  let accepted = 0;
  return grants
    .filter((grant) => windowOf(grant).until > now)
    .sort((a, b) => windowOf(a).from - windowOf(b).from || (a.metadata.name < b.metadata.name ? -1 : 1))
    .map((grant) => {
      const { add, quota } = grant.spec;
      const unknown = Object.keys(add).filter((key) => !keys.has(canonicalKey(key)));
      if (unknown.length > 0) {
        return {
          grant,
          problem: `${quota} has no limit on ${unknown.join(', ')} in its hard. Correct the key, or take it out.`,
        };
      }
      if (++accepted <= MAX_GRANTS) return { grant };
      return {
        grant,
        problem: `${quota} has ${MAX_GRANTS} grants that have not ended. Delete one, or wait for its end.`,
      };
    });
}

/** The limits, each with the steps by which these grants raise it. */
export function withGrants(limits: readonly Limit[], live: readonly LiveGrant[]): Limit[] {
  const valid = live.flatMap(({ grant, problem }) => (problem === undefined ? grant : []));
  return limits.map((limit) => {
    const additions = (isRaisable(limit) ? valid : []).flatMap((grant) =>
      Object.entries(grant.spec.add)
        .filter(([key]) => canonicalKey(key) === canonicalKey(limit.key))
        .map(([, amount]) => ({ ...windowOf(grant), amount: parseLimit(amount) })),
    );
    const hardAt = (time: number): Quantity =>
      additions.reduce(
        (sum, { from, until, amount }) =>
          /* rule: grant-starts */ from <= time && /* rule: grant-ends */ time < until
            ? addQuantities(sum, amount)
            : sum,
        limit.hard,
      );
    return stepped(
      limit,
      additions.flatMap(({ from, until }) => [from, until]),
      hardAt,
    );
  });
}
