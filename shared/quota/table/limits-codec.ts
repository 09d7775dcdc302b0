import * as z from 'zod';
import { formatQuantity, parseLimit } from '../../kubernetes/quantity.ts';
import type { LabelSelector } from '../../kubernetes/selector.ts';
import { operatorSchema } from '../../kubernetes/selector-schema.ts';
import { ENFORCEMENTS } from '../spec/budgets.ts';
import { groupOf, type Limit, ROLES } from '../spec/limits.ts';
import { nodeClassOf } from '../spec/node-classes.ts';
import { PERIODS } from '../spec/periods.ts';
import { SCOPE_NAMES } from '../spec/scopes.ts';
import { hardAt } from '../spec/steps.ts';

const requirementSchema = z.object({
  scopeName: z.enum(SCOPE_NAMES),
  operator: operatorSchema,
  values: z.array(z.string()).optional(),
});

/** Limits that differ only in key and value, with defaults left out: a ledger's every byte is paid for by each grant. */
const groupSchema = z.object({
  set: z.string().optional(),
  scopes: z.array(requirementSchema).optional(),
  allocation: z.literal(true).optional(),
  advisory: z.literal(true).optional(),
  role: z.enum(ROLES).optional(),
  nodes: z.custom<LabelSelector>().optional(),
  budget: z
    .object({
      period: z.enum(PERIODS),
      timeZone: z.string(),
      enforcement: z.enum(ENFORCEMENTS),
      exempt: z.array(z.string()).readonly(),
      scoped: z.string().optional(),
    })
    .optional(),
  hard: z.record(z.string(), z.string()),
  steps: z.record(z.string(), z.array(z.tuple([z.number(), z.string()]))).optional(),
});
type Group = z.output<typeof groupSchema>;

function toGroups(limits: readonly Limit[]): Group[] {
  const groups: Group[] = [];
  for (const [index, limit] of limits.entries()) {
    const previous = limits[index - 1];
    if (previous === undefined || groupOf(previous) !== groupOf(limit)) {
      groups.push({
        set: limit.set || undefined,
        scopes: limit.scopes.length > 0 ? [...limit.scopes] : undefined,
        allocation: limit.allocation || undefined,
        advisory: !limit.enforced || undefined,
        role: limit.role,
        nodes: limit.nodeClass?.selector,
        budget: limit.budget,
        hard: {},
      });
    }
    const group = groups.at(-1) as Group;
    group.hard[limit.key] = formatQuantity(hardAt(limit, Number.POSITIVE_INFINITY));
    const steps = limit.steps?.map(({ at, hard }): [number, string] => [at, formatQuantity(hard)]);
    if (steps !== undefined) group.steps = { ...group.steps, [limit.key]: steps };
  }
  return groups;
}

function fromGroups(groups: Group[]): Limit[] {
  return groups.flatMap(
    ({ set = '', scopes = [], allocation = false, advisory = false, role, nodes, budget, hard, steps }) =>
      Object.entries(hard).map(([key, text]) => ({
        set,
        scopes,
        allocation,
        enforced: !advisory,
        ...(role && { role }),
        ...(nodes && { nodeClass: nodeClassOf(nodes) }),
        ...(budget && { budget }),
        key,
        hard: parseLimit(text),
        ...(steps?.[key] && { steps: steps[key].map(([at, value]) => ({ at, hard: parseLimit(value) })) }),
      })),
  );
}

/** Keeps the order of the limits, by which a ledger's counters are numbered. */
export const limitsCodec = z.codec(z.array(groupSchema), z.custom<readonly Limit[]>(), {
  decode: fromGroups,
  encode: toGroups,
});
