import { FieldError } from '../../plumbing/field-error.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import { memberIdOf } from '../ledger/ids.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type AncestorTerms, type AppliedRecord, QUOTA_RECORD } from '../ledger/quota-record.ts';
import { readLedger } from '../ledger/read-ledger.ts';
import { failsClosed, isSwitchedOff, type Quota } from '../spec/quota.ts';
import type { TreeProblem } from './enrolment.ts';

/** A quota and those above it. */
export const MAX_LEVELS = 4;
/** How far up a chain is followed in search of a circle. */
const MAX_WALK = 16;

/** A quota above the one that is being enrolled, as it is now. */
export type Level = { quota: Quota; record: AppliedRecord; ledger: Ledger };

/** `pending` says that the levels could not all be read yet, and that this passes by itself. */
export type Ancestry = { levels: Level[]; problem?: TreeProblem; pending?: true };

/** A parent whose spec this version cannot read says so itself, and its children do without it. */
function unlessUnreadable(fault: unknown): undefined {
  if (fault instanceof FieldError) return undefined;
  throw fault;
}

/** The quotas above one, by their specs, as far as they can be charged. */
async function walkUp({ cluster }: ClusterContext, quota: Quota): Promise<{ above: Quota[]; problem?: TreeProblem }> {
  const chain = [quota];
  for (let name = quota.parent; name !== undefined && chain.length < MAX_WALK; name = chain.at(-1)?.parent) {
    const start = chain.findIndex((each) => each.name === name);
    if (start === 0) {
      const circle = [...chain.map((each) => each.name), name].join(' > ');
      return {
        above: [],
        problem: {
          reason: 'ParentCircle',
          message: `The parents form a circle: ${circle}. Take parent out of one of them.`,
        },
      };
    }
    // The quotas in a circle have no parents, and each reports that itself.
    if (start > 0) chain.length = start + 1;
    const parent = start > 0 ? undefined : await cluster.readQuota(name).catch(unlessUnreadable);
    if (parent === undefined) break;
    chain.push(parent);
  }
  const above = chain.slice(1, MAX_LEVELS);
  if (quota.parent !== undefined && above.length === 0) {
    const message = `There is no valid TenantQuota ${quota.parent} in this cluster. Create it, or correct parent.`;
    return { above, problem: { reason: 'ParentMissing', message } };
  }
  if (chain.length <= MAX_LEVELS) return { above };
  const names = chain.map(({ name }) => name).join(' > ');
  const message = `A tree has at most ${MAX_LEVELS} levels, and this is ${names}. Nothing above ${above.at(-1)?.name} counts this quota. Give it a higher parent.`;
  return { above, problem: { reason: 'TreeTooDeep', message } };
}

export async function readAncestry(context: ClusterContext, quota: Quota): Promise<Ancestry> {
  const { store, cluster } = context;
  const { above, problem } = await walkUp(context, quota);
  const levels: Level[] = [];
  for (const each of above) {
    const record = await store.get(QUOTA_RECORD, { clusterName: cluster.name, quota: each.name });
    const applied = record?.member === memberIdOf(cluster.id, each.uid) ? record.applied : undefined;
    const ledger = applied && (await readLedger(context, applied.ledger));
    if (record === undefined || applied === undefined || ledger === undefined) return { levels: [], pending: true };
    levels.push({ quota: each, record: { ...record, applied }, ledger });
  }
  return { levels, problem };
}

/** The levels that a review charges. An off switch frees a quota, and those below it, from all above it. */
export function chargedLevels(levels: readonly Level[]): Level[] {
  const off = levels.findIndex(({ quota }) => isSwitchedOff(quota));
  return levels.slice(0, off < 0 ? undefined : off);
}

export function ancestorTermsOf({
  quota,
  record,
  ledger,
}: Omit<Level, 'ledger'> & { ledger: Pick<Ledger, 'limitSetId'> }): AncestorTerms {
  return {
    member: record.member,
    limitSetId: ledger.limitSetId,
    failsClosed: failsClosed(quota),
    off: isSwitchedOff(quota),
  };
}
