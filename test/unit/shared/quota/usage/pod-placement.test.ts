import { expect, test } from 'vitest';
import { HOSTNAME_LABEL, labelsAtPin } from '../../../../../shared/quota/spec/node-classes.ts';
import { placementOf } from '../../../../../shared/quota/usage/kinds/pod-placement.ts';

const requiring = (...nodeSelectorTerms: object[]) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});
const named = (name: string, operator = 'In') => ({
  matchFields: [{ key: 'metadata.name', operator, values: [name] }],
});
const hosts = (...values: string[]) => ({ matchExpressions: [{ key: HOSTNAME_LABEL, operator: 'In', values }] });

test.each([
  ['a nodeName, whatever its affinity', { nodeName: 'a', ...requiring(named('b')) }, { node: 'a' }],
  ['one name in every term', requiring(named('a'), named('a')), { node: 'a' }],
  ['a hostname in its selector', { nodeSelector: { [HOSTNAME_LABEL]: 'a' } }, { node: 'a', byHostname: true }],
  ['a hostname in its affinity', requiring(hosts('a')), { node: 'a', byHostname: true }],
])('a pod with %s is pinned', (_what, spec, pin) => {
  expect(placementOf({ spec }).pin).toEqual(pin);
});

test.each([
  ['nothing', {}],
  ['two names', requiring(named('a'), named('b'))],
  ['a term that names no node', requiring(named('a'), { matchExpressions: [{ key: 'gpu', operator: 'Exists' }] })],
  ['a node to avoid', requiring(named('a', 'NotIn'))],
  ['two hostnames', requiring(hosts('a', 'b'))],
  ['a name that no node can have', { nodeName: '../a' }],
])('a pod with %s is not pinned', (_what, spec) => {
  expect(placementOf({ spec }).pin).toBeUndefined();
});

test("a hostname stands for the node of that name only if it is that node's hostname", () => {
  const labels = { [HOSTNAME_LABEL]: 'a' };
  expect(labelsAtPin({ node: 'a', byHostname: true }, labels)).toBe(labels);
  expect(labelsAtPin({ node: 'b', byHostname: true }, labels)).toBeUndefined();
  expect(labelsAtPin({ node: 'b' }, labels)).toBe(labels);
});
