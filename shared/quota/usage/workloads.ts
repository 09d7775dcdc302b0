// What a workload's controller makes of it. Nothing here knows of files or clusters, so any caller can share it.

import * as z from 'zod';
import { multiplyQuantity } from '../../kubernetes/quantity.ts';
import { countSchema, type Made, type Scale, WORKLOAD_KINDS } from '../../kubernetes/workload-kinds.ts';
import { FieldError, readFields } from '../../plumbing/field-error.ts';
import type { Footprint } from './footprint.ts';
import type { Requested } from './kinds/counted-kind.ts';
import { podFootprint, readPod, unspecifiedKeys } from './kinds/pod.ts';
import type { ScopedUsage } from './scoped-usage.ts';
import { withDefaultRequests } from './written-resources.ts';

const KINDS_BY_RESOURCE = new Map(WORKLOAD_KINDS.map((each) => [each.resource, each]));

export function isWorkload(resource: string): boolean {
  return KINDS_BY_RESOURCE.has(resource);
}

/** These objects, and all that they make in turn. Throws a FieldError. */
export function withOffspring(made: Made, scale: Scale = {}): Made[] {
  try {
    const offspring = madeBy(made.resource, made.template, scale).map((each) => ({
      ...each,
      path: [...made.path, ...each.path],
      copies: made.copies * each.copies,
    }));
    return [made, ...offspring];
  } catch (fault) {
    throw fault instanceof FieldError ? new FieldError([...made.path, ...fault.path], fault.problem) : fault;
  }
}

/** All that a workload makes once no rollout is under way, and nothing for another kind. Throws a FieldError. */
export function madeBy(resource: string, object: unknown, scale: Scale = {}): Made[] {
  const made = KINDS_BY_RESOURCE.get(resource)?.makes(object, scale) ?? [];
  return made.flatMap((each) => withOffspring(each, scale));
}

/** What a pod that is made from a template asks for, with its requests defaulted from its limits. */
export function readPodTemplate(template: unknown): Requested {
  const pod = withDefaultRequests(readPod(template));
  return { footprint: podFootprint(pod), unspecified: unspecifiedKeys(pod) };
}

/** The usage of so many objects with one footprint, for `measure`. */
export function usageOfCopies({ traits, usage }: Footprint, copies: number): ScopedUsage {
  return { traits, usage: new Map([...usage].map(([key, amount]) => [key, multiplyQuantity(amount, copies)])) };
}

const share = z.union([z.int().nonnegative(), z.string().regex(/^\d{1,9}%$/)], 'expected a number or a percentage');
const strategySchema = z.object({
  spec: z.object({
    replicas: countSchema,
    strategy: z
      .object({
        type: z.string().nullish(),
        rollingUpdate: z.object({ maxSurge: share.nullish(), maxUnavailable: share.nullish() }).nullish(),
      })
      .nullish(),
  }),
});
const DEFAULT_SHARE = '25%';

/**
 * How many pods a Deployment asks for beyond its replicas during a rollout, and how many it may take down first.
 * With no `unavailable`, a rollout that has no room for one more pod never starts.
 */
export type Rollout = { surge: number; unavailable: number };

/** Throws a FieldError. */
export function rolloutOf(deployment: unknown, scale: Scale = {}): Rollout {
  const { spec } = readFields(strategySchema, deployment);
  const replicas = scale.replicas ?? spec.replicas ?? 1;
  if (replicas === 0 || spec.strategy?.type === 'Recreate') return { surge: 0, unavailable: replicas };
  const inPods = (given: number | string): number =>
    typeof given === 'number' ? given : (Number.parseInt(given, 10) * replicas) / 100;
  const { maxSurge, maxUnavailable } = spec.strategy?.rollingUpdate ?? {};
  // The new ReplicaSet never has more than `replicas` pods, whatever the surge allows.
  const surge = Math.min(replicas, Math.ceil(inPods(maxSurge ?? DEFAULT_SHARE)));
  const unavailable = Math.min(replicas, Math.floor(inPods(maxUnavailable ?? DEFAULT_SHARE)));
  // When both round to zero, the controller takes one pod down so that it can go on.
  return { surge, unavailable: surge + unavailable === 0 ? 1 : unavailable };
}
