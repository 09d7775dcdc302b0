import { expect, test } from 'vitest';
import { nodeSource } from '../../../../functions/forwarder/node-source.ts';
import { Outbox } from '../../../../functions/forwarder/outbox.ts';
import { trackQuotaNeeds } from '../../../../functions/forwarder/quota-needs.ts';
import { namespaceSource, objectSource, quotaSource, webhookSource } from '../../../../functions/forwarder/sources.ts';
import { node } from '../../../support/nodes.ts';
import { namespace, pod, tenantQuota } from '../../../support/objects.ts';

const access = { settings: { excludedNamespaces: ['monitoring'] } };
const pods = (outbox) => objectSource(access, outbox, 'pods', () => true);

/** Gives a function that shows the source one event, and returns the batch that it led to, if any. */
function watching(createSource) {
  const outbox = new Outbox(() => {});
  const source = createSource(outbox);
  let rv = 0;
  return (type, object, metadata = {}) => {
    const stored = { uid: 'uid', resourceVersion: String(++rv), ...object.metadata, ...metadata };
    source.receive(type, { ...object, metadata: stored });
    return outbox.take()[0];
  };
}

test('a pod is sent when it is first seen and when its usage changes, and at no other update', () => {
  const see = watching(pods);
  const sized = (cpu) => pod('dev', { name: 'web', requests: { cpu } });
  expect(see('MODIFIED', sized('1'))).toBeDefined();
  expect(see('MODIFIED', sized('1'), { labels: { a: 'b' }, annotations: { c: 'd' } })).toBeUndefined();
  expect(see('MODIFIED', { ...sized('1'), status: { phase: 'Running' } })).toBeUndefined();
  expect(see('MODIFIED', sized('2'))).toBeDefined();
  expect(see('MODIFIED', sized('1'))).toBeDefined();
  expect(see('MODIFIED', { ...sized('1'), status: { phase: 'Succeeded' } })).toBeDefined();
});

test('a deletion is always sent, as a tombstone with its own rv', () => {
  const see = watching(pods);
  const web = pod('dev', { name: 'web' });
  see('ADDED', web);
  const [change] = see('DELETED', web).namespaces[0].objects;
  expect(change).toEqual({ resource: 'pods', name: 'web', uid: 'uid', rv: 2n, usageVersion: expect.any(Number) });
});

test.each(['kube-system', 'monitoring'])('nothing is sent of a pod in %s', (name) => {
  expect(watching(pods)('ADDED', pod(name))).toBeUndefined();
});

test('a namespace is sent when its labels change or it goes', () => {
  const see = watching((outbox) => namespaceSource(outbox, { see() {} }));
  const stateAfter = (...event) => see(...event)?.namespaces[0].state;
  expect(stateAfter('ADDED', namespace('dev', { tenant: 'oil' }))).toEqual({ rv: 1n, labels: { tenant: 'oil' } });
  expect(stateAfter('MODIFIED', namespace('dev', { tenant: 'oil' }), { annotations: { a: 'b' } })).toBeUndefined();
  expect(stateAfter('MODIFIED', namespace('dev'))).toEqual({ rv: 3n, labels: {} });
  expect(stateAfter('DELETED', namespace('dev'))).toEqual({ rv: 4n });
});

test("a quota is sent for a new spec and for the off switch, and not for Bursar's own status", () => {
  const see = watching((outbox) =>
    quotaSource(
      outbox,
      trackQuotaNeeds(undefined, () => {}),
    ),
  );
  const oil = tenantQuota('oil', { hard: { pods: 1 } });
  const off = { generation: 2, annotations: { 'bursar.dev/enforcement': 'off' } };
  expect(see('ADDED', oil, { generation: 1 }).quotas).toEqual(['oil']);
  expect(see('MODIFIED', { ...oil, status: { used: { pods: '1' } } }, { generation: 1 })).toBeUndefined();
  expect(see('MODIFIED', oil, { generation: 2 }).quotas).toEqual(['oil']);
  expect(see('MODIFIED', oil, off).quotas).toEqual(['oil']);
  expect(see('DELETED', oil, off).quotas).toEqual(['oil']);
});

test("the kinds to watch follow the quotas, a fleet's limits included, and an unreadable quota stops nothing", () => {
  const needed = trackQuotaNeeds(undefined, () => {});
  const see = watching((outbox) => quotaSource(outbox, needed));
  const oil = tenantQuota('oil', { hard: { pods: 1 } });
  see('ADDED', { ...oil, status: { hard: { services: '1' } } });
  expect(see('ADDED', tenantQuota('gas', { hard: 'lots' }), { uid: 'other' }).quotas).toEqual(['gas']);
  expect([...needed.kinds()].sort()).toEqual([
    'deviceclasses.resource.k8s.io',
    'persistentvolumeclaims',
    'pods',
    'resourceclaims.resource.k8s.io',
    'resourceclaimtemplates.resource.k8s.io',
    'resourcequotas',
    'services',
  ]);
  see('DELETED', oil);
  expect([...needed.kinds()].sort()).toEqual(['pods', 'resourcequotas']);
});

test('a webhook that is edited or deleted sends its quota', () => {
  const see = watching(webhookSource);
  const quotas = ['ADDED', 'MODIFIED', 'DELETED'].map(
    (type) => see(type, { metadata: { name: 'bursar-oil' } })?.quotas,
  );
  expect(quotas).toEqual([undefined, ['oil'], ['oil']]);
});

test('a node is named when it joins, is relabelled or leaves, and when the watch is behind the list', () => {
  const listed = { metadata: { name: 'old', uid: 'old', resourceVersion: '1', labels: { gpu: 'l4' } } };
  const kube = { snapshot: async (_path, read) => read({ items: [listed] }) };
  const see = watching((outbox) =>
    nodeSource(
      kube,
      outbox,
      () => [],
      () => {},
      expect.unreachable,
    ),
  );
  expect(see('MODIFIED', node({ gpu: 'l4' }, 'old')).nodes).toEqual(['old']);
  expect(see('MODIFIED', node({ gpu: 'l4' }, 'old'))).toBeUndefined();
  expect(see('ADDED', node({}, 'new')).nodes).toEqual(['new']);
  expect(see('MODIFIED', node({ gpu: 'h100' }, 'new')).nodes).toEqual(['new']);
  expect(see('DELETED', node({ gpu: 'h100' }, 'new')).nodes).toEqual(['new']);
});

test.each([
  ['no class', { hard: { pods: 1 } }, {}, false],
  ['a class', { scoped: [{ name: 'gpu', nodeSelector: {} }] }, {}, true],
  ['a fleet that agrees', { fleet: 'f', scoped: [{ name: 'high' }] }, { scoped: [{ name: 'high' }] }, false],
  ['an entry that only its fleet states', { fleet: 'f' }, { scoped: [{ name: 'gpu' }] }, true],
  ['a budget that only its fleet states', { fleet: 'f' }, { budgets: [{ name: 'gpu' }] }, true],
])('whether nodes are watched for a quota with %s', (_what, spec, status, watched) => {
  const needs = trackQuotaNeeds({}, () => {});
  needs.see(false, { metadata: { name: 'oil', uid: 'uid', resourceVersion: '1' }, spec, status });
  expect(needs.kinds().has('nodes')).toBe(watched);
});
