import { expect, it } from 'vitest';
import { checkCrds } from '../../../cli/doctor/manifest-checks.ts';
import { switchOff } from '../../../cli/switch/off.ts';
import { page, scriptedApiServer } from '../../support/scripted-api-server.ts';

const metadata = (name: string, labels = {}) => ({ name, uid: name, resourceVersion: '1', labels });
const NOT_FOUND = { status: 404, body: { message: 'not found' } };

it('off --all deletes the webhooks that outlived the CRD, and no others', async () => {
  const webhooks = [metadata('bursar-oil', { 'bursar.dev/quota-uid': 'u' }), metadata('bursar-lookalike')];
  const { kube, requests } = await scriptedApiServer(({ pathname }) => {
    if (pathname.includes('bursar.dev')) return NOT_FOUND;
    return page(
      pathname.endsWith('/validatingwebhookconfigurations') ? webhooks.map((each) => ({ metadata: each })) : [],
      '1',
    );
  });
  expect(await switchOff(kube, { all: true, quotas: [] }, () => {})).toEqual([]);
  const deletes = requests.filter(({ method }) => method === 'DELETE');
  expect(deletes.flatMap(({ url }) => /configurations\/(.*)/.exec(url.pathname)?.[1] ?? [])).toEqual(['bursar-oil']);
});

it('off reports a quota that it may not switch, and goes on with the others', async () => {
  const { kube } = await scriptedApiServer(({ pathname }) => {
    if (pathname.endsWith('/tenantquotas/gas')) return { status: 403, body: { message: 'a policy forbids it' } };
    return page(
      pathname.endsWith('/tenantquotas') ? ['gas', 'oil'].map((name) => ({ metadata: metadata(name), spec: {} })) : [],
      '1',
    );
  });
  const said = [];
  const problems = await switchOff(kube, { all: true, quotas: [] }, (line) => said.push(line));
  expect(problems).toEqual(['Cannot switch off gas: a policy forbids it']);
  expect(said[0]).toBe('Switched off 1 quota: oil.');
});

it('doctor names a missing QuotaGrant CRD', async () => {
  const { kube } = await scriptedApiServer(({ pathname }) =>
    pathname.includes('quotagrants') ? NOT_FOUND : { body: { metadata: metadata('other'), spec: { versions: [] } } },
  );
  expect(await checkCrds(kube)).toMatchObject({ result: 'fail', message: 'CRD missing: quotagrants.bursar.dev.' });
});

async function clusterWithTenantOf(count: number) {
  const namespaces = Array.from({ length: count }, (_, index) => metadata(`oil-${index}`, { tenant: 'oil' }));
  const gated = (namespace: string) => ({
    metadata: { ...metadata('waiter'), namespace },
    spec: { schedulingGates: [{ name: 'bursar.dev/quota' }] },
  });
  const pods = [gated('oil-0'), gated('gas')];
  const items = {
    '/apis/bursar.dev/v1alpha1/tenantquotas': [
      { metadata: metadata('oil'), spec: { namespaceSelector: { matchLabels: { tenant: 'oil' } } } },
    ],
    '/api/v1/namespaces': [...namespaces, metadata('gas')].map((each) => ({ metadata: each })),
    '/api/v1/namespaces/oil-0/pods': pods.slice(0, 1),
    '/api/v1/pods': pods,
  };
  return scriptedApiServer(({ pathname }) => page(items[pathname] ?? [], '1'));
}

it.each([
  [2, ['/api/v1/namespaces/oil-0/pods', '/api/v1/namespaces/oil-1/pods']],
  [300, ['/api/v1/pods']],
])('off finds the waiting pods of a tenant with %i namespaces without needless reading', async (count, paths) => {
  const { kube, requests } = await clusterWithTenantOf(count);
  const said = [];
  await switchOff(kube, { quotas: ['oil'], dryRun: true }, (line) => said.push(line));
  expect(said).toContain('Would release 1 waiting pod.');
  const listsOf = (plural: string) => requests.map(({ url }) => url.pathname).filter((path) => path.endsWith(plural));
  expect(listsOf('/pods').sort()).toEqual(paths);
  expect(listsOf('/replicasets')).toHaveLength(paths.length);
});
