import { expect, test } from 'vitest';
import { fleetConflicts } from '../../../../../shared/quota/limits/fleet-conflicts.ts';
import { limitsOf, lowestLimits } from '../../../../../shared/quota/spec/limits.ts';
import { tenantQuotaSpecSchema } from '../../../../../shared/quota/spec/tenant-quota.ts';

function members(...specs: object[]) {
  return specs.map((each, index) => {
    const spec = tenantQuotaSpecSchema.parse({ namespaceSelector: {}, ...each });
    return { name: 'ab'[index], mode: spec.mode, limits: limitsOf(spec) };
  });
}

test('other spellings of the same limits are no conflict', () => {
  expect(
    fleetConflicts(
      members({ hard: { cpu: '1', memory: '1Gi' } }, { hard: { 'requests.cpu': '1000m', memory: '1024Mi' } }),
    ),
  ).toEqual([]);
});

test('a limit that only one member states is named', () => {
  expect(fleetConflicts(members({ hard: { pods: 1 } }, { hard: { pods: 1, services: 2 } }))).toEqual([
    { reason: 'LimitsDiffer', message: 'services is unlimited in a, 2 in b' },
  ]);
});

test('scoped limits of one name with different scopes are reported, and both stay in force', () => {
  const scoped = (scope, pods) => ({ scoped: [{ name: 'batch', hard: { pods }, scopes: [scope] }] });
  const both = members(scoped('Terminating', 1), scoped('BestEffort', 1));
  expect(fleetConflicts(both)).toMatchObject([{ reason: 'ScopesDiffer', message: expect.stringContaining('"batch"') }]);
  const inForce = lowestLimits(both.flatMap(({ limits }) => limits));
  expect(inForce.map(({ scope }) => scope.requirements[0].scopeName)).toEqual(['BestEffort', 'Terminating']);
});
