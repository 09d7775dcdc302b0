import { expect, test } from 'vitest';
import { NO_NAMESPACE } from '../../../../../shared/quota/spec/quota.ts';
import { ownRegions, planCombinations } from '../../../../../shared/quota/webhooks/combinations.ts';

const quota = (name, matchLabels, ancestors = []) => ({ name, selector: { matchLabels }, ancestors });
const range = (length) => Array.from({ length }, (_, index) => `t${index}`);
const teams = range(60).map((tenant) => quota(tenant, { tenant }));

function countEntries(quotas, namespaces) {
  const combinations = planCombinations(quotas, namespaces);
  const own = quotas.flatMap(({ name, selector }) =>
    ownRegions(
      selector,
      combinations.filter((each) => each.quotas.includes(name)),
    ),
  );
  return own.length + combinations.flatMap(({ regions }) => regions).length;
}

test.each([
  ['alone', [], 60],
  ['under a quota on all namespaces', [quota('all', {})], 61],
  ['beside a quota on production', [quota('prod', { env: 'prod' })], 121],
])('60 teams %s', (_, others, entries) => {
  expect(
    countEntries(
      [...teams, ...others],
      range(60).map((tenant) => ({ tenant, env: 'prod' })),
    ),
  ).toBe(entries);
});

test('teams with label keys of their own are combined only where a namespace has several', () => {
  const quotas = range(12).map((name) => quota(name, { [name]: 'yes' }));
  const namespaces = [...range(12).map((name) => ({ [name]: 'yes' })), { t3: 'yes', t4: 'yes' }];
  expect(planCombinations(quotas, namespaces).map((each) => each.quotas)).toEqual([['t3', 't4']]);
});

test('a parent is combined with its child before they share a namespace', () => {
  const quotas = [quota('research', { department: 'research' }), quota('vision', { tenant: 'vision' }, ['research'])];
  expect(planCombinations(quotas, []).map((each) => each.quotas)).toEqual([['research', 'vision']]);
});

test('a parent with no namespaces of its own is combined with nothing', () => {
  const research = { name: 'research', selector: NO_NAMESPACE, ancestors: [] };
  expect(planCombinations([research, quota('vision', { tenant: 'vision' }, ['research'])], [])).toEqual([]);
});

test('a quota that would need too many entries is reviewed apart, and the others are still combined', () => {
  const odd = range(12).map((name) => quota(name, { [`${name}a`]: 'x', [`${name}b`]: 'x' }));
  const namespaces = [...odd.map(({ selector }) => selector.matchLabels), { tenant: 'oil', env: 'prod' }];
  const quotas = [quota('all', {}), quota('oil', { tenant: 'oil' }), quota('prod', { env: 'prod' }), ...odd];
  expect(planCombinations(quotas, namespaces).map((each) => each.quotas)).toEqual([['oil', 'prod']]);
});
