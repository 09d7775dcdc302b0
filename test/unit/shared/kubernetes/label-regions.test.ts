import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { subtract } from '../../../../shared/kubernetes/label-regions.ts';
import { ALL_LABELS, meetsAll, requirements } from '../../../support/random-selectors.ts';

const is = (key, value) => ({ key, operator: 'In', values: [value] });

test('what is left of a region has each of its label sets once, and none from a hole', () => {
  fc.assert(
    fc.property(requirements, fc.array(requirements, { maxLength: 4 }), (base, holes) => {
      const regions = subtract(base, holes, 1000);
      const counts = ALL_LABELS.map((labels) => regions.filter((region) => meetsAll(region, labels)).length);
      const isLeft = (labels) => meetsAll(base, labels) && !holes.some((hole) => meetsAll(hole, labels));
      expect(counts).toEqual(ALL_LABELS.map((labels) => Number(isLeft(labels))));
    }),
    { numRuns: 1000 },
  );
});

test('values for which the same is left share a region', () => {
  const teams = Array.from({ length: 60 }, (_, index) => [is('tenant', `team-${index}`), is('env', 'prod')]);
  expect(subtract([], teams, 32)).toHaveLength(2);
});

test('it gives up on holes that would leave too many regions', () => {
  const holes = Array.from({ length: 40 }, (_, index) => [is(`a${index}`, 'x'), is(`b${index}`, 'x')]);
  expect(subtract([], holes, 32)).toBeUndefined();
});
