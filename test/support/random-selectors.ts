import * as fc from 'fast-check';

const [KEYS, VALUES] = [
  ['tenant', 'env', 'tier'],
  ['a', 'b', 'c'],
];

const requirement = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.record(
      {
        key: fc.constantFrom(...KEYS),
        operator: fc.constantFrom('In', 'NotIn'),
        values: fc.subarray(VALUES, { minLength: 1 }),
      },
      { noNullPrototype: true },
    ),
  },
  {
    weight: 1,
    arbitrary: fc.record(
      { key: fc.constantFrom(...KEYS), operator: fc.constantFrom('Exists', 'DoesNotExist') },
      { noNullPrototype: true },
    ),
  },
);

export const requirements = fc.array(requirement, { maxLength: 2 });

/** Every set of labels that these requirements can tell apart: each key is absent, or has a named or another value. */
export const ALL_LABELS = KEYS.reduce(
  (sets, key) =>
    sets.flatMap((labels) => [labels, ...[...VALUES, 'other'].map((value) => ({ ...labels, [key]: value }))]),
  [{}],
);

/** Kubernetes' rule, written apart from the product's. */
export function meetsAll(all, labels) {
  return all.every(({ key, operator, values }) => {
    if (operator === 'In') return values.includes(labels[key]);
    if (operator === 'NotIn') return !values.includes(labels[key]);
    return key in labels === (operator === 'Exists');
  });
}
