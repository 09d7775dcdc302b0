import { expect, test } from 'vitest';
import { trackSelection } from '../../../../functions/forwarder/namespace-selection.ts';
import { trackQuotaNeeds } from '../../../../functions/forwarder/quota-needs.ts';
import { readMetadata } from '../../../../shared/kubernetes/metadata.ts';
import { scriptedApiServer } from '../../../support/scripted-api-server.ts';

const stored = (name: string, rv: number, more = {}) => ({
  metadata: { name, uid: name, resourceVersion: String(rv), ...more },
});
const statusAt = (observedGeneration: number, status = 'True') => ({
  observedGeneration,
  conditions: [{ type: 'Ready', status }],
});

/** A cluster with one quota over the label `tenant: a`, at its second generation. */
async function selectionWith(status) {
  const namespaces = [stored('in', 5, { labels: { tenant: 'a' } }), stored('out', 5)];
  const spec = { namespaceSelector: { matchLabels: { tenant: 'a' } } };
  const quotas = [{ ...stored('a', 5, { generation: 2 }), spec, status }];
  const { kube } = await scriptedApiServer(({ pathname }) => ({
    body: JSON.stringify({
      items: pathname.endsWith('namespaces') ? namespaces : quotas,
      metadata: { resourceVersion: '5' },
    }),
  }));
  const needs = trackQuotaNeeds(kube, () => {});
  const selection = trackSelection(kube, needs.selectors);
  await Promise.all([needs.load(), selection.load()]);
  return { ...selection, deleteQuota: () => needs.see(true, { ...quotas[0], ...stored('a', 6, { generation: 2 }) }) };
}

test('only a namespace that is known to match no selector is left out', async () => {
  const selection = await selectionWith(statusAt(2));
  selection.see(false, readMetadata(stored('wordy', 6, { labels: { note: 'x'.repeat(5000) } })));
  expect(['in', 'out', 'unknown', 'wordy'].filter(selection.mayBeSelected)).toEqual(['in', 'unknown', 'wordy']);
});

test('labels follow the watch, but not its replay of what the list has shown', async () => {
  const selection = await selectionWith(statusAt(2));
  selection.see(false, readMetadata(stored('in', 4)));
  selection.see(false, readMetadata(stored('out', 6, { labels: { tenant: 'a' } })));
  expect(['in', 'out'].map(selection.mayBeSelected)).toEqual([true, true]);
});

test("a deleted quota's namespaces are still followed, so that its meter hears of the pods that end", async () => {
  const selection = await selectionWith(statusAt(2));
  selection.deleteQuota();
  expect(['in', 'out'].filter(selection.mayBeSelected)).toEqual(['in']);
});

test.each([
  ['is new', undefined],
  ['has been edited', statusAt(1)],
  ['is not Ready', statusAt(2, 'False')],
])('no namespace is left out while a quota %s', async (_, status) => {
  expect((await selectionWith(status)).mayBeSelected('out')).toBe(true);
});
