import type { LabelSelector } from './selector.ts';

/** The API server gives every namespace this label. */
export const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';

/** The selector less the named namespaces, spelt as the API server stores it. */
export function withoutNamespaces(selector: LabelSelector, names: readonly string[]): LabelSelector {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  return {
    ...(Object.keys(matchLabels).length > 0 ? { matchLabels } : {}),
    matchExpressions: [
      ...matchExpressions.map(({ key, operator, values }) => ({
        key,
        operator,
        ...(values?.length ? { values } : {}),
      })),
      { key: NAMESPACE_NAME_LABEL, operator: 'NotIn', values: [...new Set(names)].sort() },
    ],
  };
}
