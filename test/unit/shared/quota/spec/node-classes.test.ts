import { expect, test } from 'vitest';
import { couldRunOn, nodeClassOf, selectorsAvoiding } from '../../../../../shared/quota/spec/node-classes.ts';
import { placementOf } from '../../../../../shared/quota/usage/kinds/pod-placement.ts';

const H100 = nodeClassOf({ matchLabels: { gpu: 'h100' } });
const SPOT = nodeClassOf({ matchExpressions: [{ key: 'capacity', operator: 'NotIn', values: ['on-demand'] }] });
const required = (...terms) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms } } },
});
const term = (key: string, operator: string, ...values: string[]) => ({
  matchExpressions: [{ key, operator, values }],
});

test.each([
  ['says nothing', {}, [true, true]],
  ['selects the model', { nodeSelector: { gpu: 'h100' } }, [true, true]],
  ['selects another', { nodeSelector: { gpu: 'a10g', capacity: 'on-demand' } }, [false, false]],
  ['requires one of two', required(term('gpu', 'In', 'a10g'), term('gpu', 'In', 'h100')), [true, true]],
  ['requires any other', required(term('gpu', 'NotIn', 'h100')), [false, true]],
  ['requires no GPU', required(term('gpu', 'DoesNotExist')), [false, true]],
  ['compares a number', required(term('gpu', 'Gt', '1')), [true, true]],
  ['names only a field', required(term('gpu', 'In', 'a10g'), { matchFields: [] }), [true, true]],
  [
    'only prefers another',
    {
      affinity: {
        nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ preference: term('gpu', 'In', 'a10g') }] },
      },
    },
    [true, true],
  ],
  [
    'has too large an affinity',
    { nodeSelector: { capacity: 'on-demand' }, ...required(term('gpu', 'In', ...Array(2000).fill('a10g'))) },
    [true, false],
  ],
])('a pod that %s', (_what, spec, expected) => {
  expect([H100, SPOT].map((each) => couldRunOn(placementOf({ spec }).terms, each))).toEqual(expected);
});

test('a selector is suggested only if the pod could meet it and it avoids the full class', () => {
  const A10G = nodeClassOf({ matchLabels: { gpu: 'a10g' } });
  expect(selectorsAvoiding(undefined, [H100], [A10G, SPOT])).toEqual(['gpu=a10g']);
  expect(selectorsAvoiding(undefined, [H100], [SPOT])).toEqual(['gpu notin (h100)']);
  expect(selectorsAvoiding(placementOf({ spec: { nodeSelector: { gpu: 'h100' } } }).terms, [H100], [A10G])).toEqual([]);
});
