import * as z from 'zod';
import type { SelectorRequirement } from '../../../kubernetes/selector.ts';
import { operatorSchema } from '../../../kubernetes/selector-schema.ts';
import { HOSTNAME_LABEL, type NodeTerms, type Pin } from '../../spec/node-classes.ts';

const requirement = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).nullish() });

const requirements = z.array(requirement).nullish();

const placementSchema = z.object({
  spec: z.object({
    nodeName: z.string().nullish(),
    nodeSelector: z.record(z.string(), z.string()).nullish(),
    affinity: z
      .object({
        nodeAffinity: z
          .object({
            requiredDuringSchedulingIgnoredDuringExecution: z
              .object({
                nodeSelectorTerms: z.array(z.object({ matchExpressions: requirements, matchFields: requirements })),
              })
              .nullish(),
          })
          .nullish(),
      })
      .nullish(),
  }),
});

type Spec = z.output<typeof placementSchema>['spec'];

/** What is left out for its size rules no class out, so the pod is only charged more. */
const MAX_TERMS_LENGTH = 4000;

function toRequirement({ key, operator, values }: z.output<typeof requirement>): SelectorRequirement {
  const known = operatorSchema.safeParse(operator).data;
  // `Gt` and `Lt` need the label to be there.
  return known === undefined ? { key, operator: 'Exists' } : { key, operator: known, ...(values && { values }) };
}

/** Where a pod may run, by its `nodeSelector` and its required affinity. `undefined` when it may run anywhere. */
function termsOf({ nodeSelector, affinity }: Spec): NodeTerms | undefined {
  const labels = Object.entries(nodeSelector ?? {}).map(
    ([key, value]): SelectorRequirement => ({ key, operator: 'In', values: [value] }),
  );
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const terms = required.map(({ matchExpressions }) => [...labels, ...(matchExpressions ?? []).map(toRequirement)]);
  const says = (each: NodeTerms): boolean => each.length > 0 && each.every((term) => term.length > 0);
  return [terms, [labels]].find((each) => says(each) && JSON.stringify(each).length <= MAX_TERMS_LENGTH);
}

/** The name goes into a key and a path. */
const NODE_NAME = /^[a-z0-9][-.a-z0-9]{0,252}$/;

/** The one value that every term requires of a key. */
function onlyValueOf(key: string, terms: NodeTerms): string | undefined {
  const [first, ...rest] = terms.map(
    (term) => term.find((each) => each.key === key && each.operator === 'In' && each.values?.length === 1)?.values?.[0],
  );
  return rest.every((value) => value === first) ? first : undefined;
}

/** The node that a pod is pinned to: by `nodeName`, by `matchFields` as a DaemonSet's pods are, or by its hostname. */
function pinOf({ nodeName, affinity }: Spec, terms: NodeTerms = []): Pin | undefined {
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const fields = required.map(({ matchFields }) => (matchFields ?? []).map(toRequirement));
  const named = nodeName || onlyValueOf('metadata.name', fields);
  const node = named ?? onlyValueOf(HOSTNAME_LABEL, terms);
  if (node === undefined || !NODE_NAME.test(node)) return undefined;
  return named === undefined ? { node, byHostname: true } : { node };
}

export function placementOf(pod: unknown): { terms?: NodeTerms; pin?: Pin } {
  const spec = placementSchema.safeParse(pod).data?.spec ?? {};
  const terms = termsOf(spec);
  return { terms, pin: pinOf(spec, terms) };
}
