import { formatQuantity, remainder } from '../../shared/kubernetes/quantity.ts';
import { selectorText } from '../../shared/kubernetes/selector.ts';
import { labelOf } from '../../shared/quota/limits/labels.ts';
import { isInHard } from '../../shared/quota/spec/limits.ts';
import type { TenantQuota } from '../../shared/quota/spec/tenant-quota.ts';
import type { Finding, Reason } from './finding.ts';
import { conditionOf, isCounted } from './read-cluster.ts';
import { figureOf, isOver, type Room, roomIn } from './room.ts';

type Found = Omit<Finding, 'quota'>;

const fail = (reason: Reason, message: string): Found => ({ result: 'fail', reason, message });
const warn = (reason: Reason, message: string): Found => ({ result: 'warn', reason, message });

function ofHealth(quota: TenantQuota): Found[] {
  const [ready, stale] = [conditionOf(quota, 'Ready'), conditionOf(quota, 'Stale')];
  if (!isCounted(quota) || ready === undefined) {
    return [
      fail('NotReady', 'Bursar has not counted it yet, so its room is unknown. If this lasts, run: bursar doctor'),
    ];
  }
  const found = stale?.status === 'True' ? [fail('Stale', `Its figures may be old. ${stale.message}`)] : [];
  if (ready.status === 'True') return found;
  if (ready.reason === 'EnforcementOff') return [...found, warn('EnforcementOff', ready.message)];
  // A kind that cannot be read also makes the quota stale, and has the better message.
  return [fail(ready.reason === 'MissingPermission' ? 'MissingPermission' : 'NotReady', ready.message)];
}

/** A parent has its children's namespaces, and a child that selects nothing is reported itself. */
function ofSelector({ spec: { namespaceSelector } }: TenantQuota, selects: boolean, isParent: boolean): Found[] {
  if (selects || (isParent && namespaceSelector === undefined)) return [];
  if (namespaceSelector === undefined) {
    return [fail('SelectsNothing', 'It has no namespaceSelector, and no quota names it as its parent.')];
  }
  const message = `Its selector ${selectorText(namespaceSelector) || '{}'} matches no namespace. Correct it, or label one.`;
  return [(isParent ? warn : fail)('SelectsNothing', message)];
}

function ofLimit({ spec, status }: TenantQuota, room: Room): Found[] {
  const { limit, used } = room;
  const [hard, inHard] = [formatQuantity(limit.hard), isInHard(limit)];
  const standing = `${labelOf(limit)} is ${formatQuantity(used)} of`;
  const found = isOver(room)
    ? [fail('OverLimit', `${standing} ${hard}. Nothing that needs more could be created.`)]
    : [];

  const allocated = figureOf(status?.allocated, limit.key);
  if (inHard && spec.allocations === 'Enforce' && allocated.nanos > limit.hard.nanos) {
    const amounts = `${formatQuantity(allocated)} ${limit.key} of ${hard}`;
    found.push(fail('OverLimit', `Its ResourceQuotas hand out ${amounts}. None could be added or raised.`));
  }

  const grants = inHard ? (status?.grants ?? []).filter(({ add }) => figureOf(add, limit.key).nanos > 0n) : [];
  const lasting = remainder(limit.hard, ...grants.map(({ add }) => figureOf(add, limit.key)));
  if (!isOver(room) && used.nanos > lasting.nanos) {
    const ends = grants.map(({ name, until }) => `${name} ends at ${until}`).join(', ');
    found.push(warn('GrantEnds', `${standing} ${formatQuantity(lasting)} without its grants: ${ends}.`));
  }
  return found;
}

function ofBudgets({ spec, status }: TenantQuota): Found[] {
  return (status?.budgets ?? []).flatMap(({ name, percent, periodEnd }) => {
    const enforcement = spec.budgets?.find((budget) => budget.name === name)?.enforcement;
    if (percent < 100 || enforcement === 'Warn') return [];
    return fail('BudgetSpent', `The budget ${name} is spent, so no new pod would start until ${periodEnd}.`);
  });
}

/** What is wrong with a quota as a whole. `selects` is whether its own selector matches a namespace. */
export function quotaFindings(quota: TenantQuota, selects: boolean, isParent: boolean): Finding[] {
  return [
    ...ofSelector(quota, selects, isParent),
    ...ofHealth(quota),
    ...roomIn(quota).flatMap((room) => ofLimit(quota, room)),
    ...ofBudgets(quota),
  ].map((found) => ({ quota: quota.metadata.name, ...found }));
}
