import { canonicalKey } from '../../spec/keys.ts';
import type { Limit } from '../../spec/limits.ts';
import type { Pin } from '../../spec/node-classes.ts';
import type { Footprint } from '../footprint.ts';

/** An update that can add to usage. Only these, and creates, are sent to the webhook. */
export type GrowingUpdate = {
  subresource?: string;
  /** Whether the update can add to what this limit counts. */
  grows(limit: Limit): boolean;
  /** The CEL that tells this update from the other updates of the same resource. */
  test: string;
};

/** One API group's resources that Bursar's ClusterRole may get, list and watch. */
export type ReadRule = { apiGroup: string; resources: readonly string[] };

/** What an object is charged, and the keys that it leaves out, each with the containers that leave it out. */
export type Requested = {
  footprint: Footprint;
  unspecified: ReadonlyMap<string, string[]>;
  deadline?: number;
  images?: string[];
  pin?: Pin;
};

/** Everything that Bursar knows about a kind whose usage depends on more than its existence. */
export type CountedKind = {
  /** `<plural>` or `<plural>.<group>`. */
  resource: string;
  rbac: ReadRule;
  /** What an object is charged, once the API server has defaulted it. Throws a FieldError. */
  readFootprint(object: unknown): Footprint;
  /**
   * The most that an object could be charged under the keys that every object of the kind may use. `readable` is the
   * charge for the parts of it that could be read. Without this method, the most is the object's count.
   */
  worstFootprint?(readable?: Footprint): Footprint;
  /** For a kind whose objects a quota can refuse for leaving keys out. It parses the object once for both answers. */
  readRequested?(object: unknown): Requested;
  growingUpdates: readonly GrowingUpdate[];
};

/** The CEL for "the update changes one of these fields". */
export function changed(...fields: string[]): string {
  return fields.map((field) => `object.${field} != oldObject.${field}`).join(' || ');
}

/** Whether the limit is on a number of objects, which no update can raise. */
export function limitsCount({ key }: Limit): boolean {
  return key === 'pods' || canonicalKey(key).startsWith('count/');
}
