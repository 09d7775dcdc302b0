import { formatQuantity, type Quantity } from '../../shared/kubernetes/quantity.ts';
import type { Labels } from '../../shared/kubernetes/selector.ts';
import { labelOf } from '../../shared/quota/limits/labels.ts';
import { classesOf, resourceOfLimit } from '../../shared/quota/limits/resource.ts';
import { type Limit, POD_COUNT } from '../../shared/quota/spec/limits.ts';
import { classified } from '../../shared/quota/spec/node-classes.ts';
import { countedFootprint } from '../../shared/quota/usage/kinds/count-only.ts';
import { measure, type ScopedUsage } from '../../shared/quota/usage/scoped-usage.ts';
import { labelOfWorkload, type NextPod, type Workload } from '../cluster/workloads.ts';
import { missingKeys } from '../missing-keys.ts';
import type { Finding } from './finding.ts';
import { isOver, type Room } from './room.ts';

/** One quota as it bears on a namespace. With `waits`, some quota there makes pods wait for room. */
export type Level = { quota: string; limits: Limit[]; room: Room[]; waits: boolean };

type Found = Omit<Finding, 'quota' | 'workload'>;
type Shortfall = { limit: Limit; needed: Quantity; free: Quantity };

const NEW_REPLICA_SET = countedFootprint('replicasets.apps');

function shortfallsOf(room: readonly Room[], asked: ScopedUsage[], freed: ScopedUsage[] = []): Shortfall[] {
  return room
    .map(({ limit, availableAfter }) => ({
      limit,
      needed: measure(limit, asked),
      free: availableAfter(measure(limit, freed)),
    }))
    .filter(({ needed, free }) => needed.nanos > free.nanos);
}

function describe(shortfalls: readonly Shortfall[]): string {
  const parts = shortfalls.map(({ limit, needed, free }) => {
    const left = formatQuantity({ ...free, format: needed.format });
    return `${formatQuantity(needed)} ${labelOf(limit)}, with ${left} free`;
  });
  const hint = ' A new pod counts in every node class that it could run on.';
  return `It needs ${parts.join('; ')}.${shortfalls.some(({ limit }) => limit.scope?.nodeClass) ? hint : ''}`;
}

/** A pod that waits is created all the same, so a limit on the count of objects still refuses it. */
function wouldWait({ waits }: Level, shortfalls: readonly Shortfall[]): boolean {
  return waits && shortfalls.every(({ limit }) => resourceOfLimit(limit) === 'pods' && limit.key !== POD_COUNT);
}

function firstOf<Result>(pods: readonly NextPod[], test: (pod: NextPod) => Result[]): Result[] {
  const pod = pods.find((each) => test(each).length > 0);
  return pod ? test(pod) : [];
}

function ofRequests({ next }: Workload, { limits }: Level): Found | undefined {
  const missing = firstOf(next, (pod) => missingKeys(limits, pod));
  if (missing.length === 0) return undefined;
  const keys = missing.map(({ key, containers }) => `${key} for ${containers.join(', ')}`).join('; ');
  const message = `A new pod would be refused, as it must specify ${keys}. Add that, or a LimitRange with defaults.`;
  return { result: 'fail', reason: 'MissingRequests', message };
}

function ofRollout({ next, rollout, missing }: Workload, level: Level): Found | undefined {
  if (rollout === undefined || (missing === 0 && !next.some(({ replaces }) => replaces))) return undefined;
  const shortfalls = firstOf(next, ({ footprint }) =>
    shortfallsOf(level.room, rollout.surge > 0 ? [NEW_REPLICA_SET, footprint] : [NEW_REPLICA_SET]),
  );
  if (shortfalls.length === 0) return undefined;
  const isStuck = rollout.unavailable === 0 || shortfalls.some(({ limit }) => resourceOfLimit(limit) !== 'pods');
  const waits = wouldWait(level, shortfalls);
  const effect = isStuck
    ? 'A rollout would be stuck'
    : `A rollout's new pods would ${waits ? 'wait' : 'be refused'} until old ones are gone`;
  const message = `${effect}, as it has no room to roll. ${describe(shortfalls)}`;
  return { result: waits && !isStuck ? 'warn' : 'fail', reason: 'NoRoomToRoll', message };
}

/** A replacement can need more than its pod frees: it has no node yet, or defaults or a sibling's guarantee have come. */
function ofNextPod(workload: Workload, level: Level, nodes: ReadonlyMap<string, Labels>): Found | undefined {
  const { kind, missing } = workload;
  // A limit that is passed has its own finding, which would only be repeated for every workload.
  const room = level.room.filter((each) => !isOver(each));
  const classes = classesOf(level.limits);
  const next = workload.next.filter(({ replaces }) => (replaces ? !replaces.traits.gated : missing > 0));
  const shortfalls = firstOf(next, ({ footprint, replaces }) => {
    const node = nodes.get(replaces?.node ?? '');
    const freed =
      replaces && missing === 0 ? [{ ...replaces, traits: classified(replaces.traits, classes, node) }] : [];
    return shortfallsOf(room, [footprint], freed);
  });
  if (shortfalls.length === 0) return undefined;
  const waits = wouldWait(level, shortfalls) && kind !== 'DaemonSet';
  const what = missing > 0 ? 'Its next pod' : 'Even after the old pod is gone, a replacement';
  const message = `${what} would ${waits ? 'wait' : 'be refused'}. ${describe(shortfalls)}`;
  // Queueing a new pod is what `Wait` is for, but a replacement that waits leaves its workload short.
  return { result: waits && missing > 0 ? 'warn' : 'fail', reason: 'NoRoomForPod', message };
}

/** What one quota would do to one workload. */
export function workloadFindings(workload: Workload, level: Level, nodes: ReadonlyMap<string, Labels>): Finding[] {
  const forRoom = [ofRollout(workload, level), ofNextPod(workload, level, nodes)];
  // Both are about the same shortage, so the graver one is enough.
  const graver = forRoom.find((found) => found?.result === 'fail') ?? forRoom.find(Boolean);
  return [ofRequests(workload, level), graver].flatMap((found) =>
    found ? { quota: level.quota, workload: labelOfWorkload(workload), ...found } : [],
  );
}
