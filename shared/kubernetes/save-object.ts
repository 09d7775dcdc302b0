import { FIELD_MANAGER } from '../deployment/kubernetes-names.ts';
import { type Address, pathOf } from './addresses.ts';
import { hasStatus, type Kube } from './client.ts';

export type Fields = { kind: string } & Record<string, unknown>;

function lostRace(fault: unknown): undefined {
  if (hasStatus(fault, 404, 409)) return undefined;
  if (hasStatus(fault, 403) && fault.message.includes('being terminated')) return undefined;
  throw fault;
}

/**
 * Creates an object, or replaces these fields of the one that has this resource version. Gives `undefined` when the
 * object has changed since it was read, or its namespace is being deleted.
 */
export function saveObject(
  kube: Kube,
  address: Address,
  resourceVersion: string | undefined,
  metadata: Record<string, unknown>,
  { kind, ...fields }: Fields,
): Promise<unknown> {
  const query = { fieldManager: FIELD_MANAGER };
  const { name, ...collection } = address;
  if (resourceVersion === undefined) {
    const body = { apiVersion: address.apiVersion, kind, metadata: { name, ...metadata }, ...fields };
    return kube.call('POST', pathOf(collection), { query, body }).catch(lostRace);
  }
  // This is a JSON patch, since an apply would keep the limits or conditions that someone else has added.
  const inMetadata = Object.entries({ resourceVersion, ...metadata }).map(([key, value]) => [`metadata/${key}`, value]);
  const body = [...inMetadata, ...Object.entries(fields)].map(([path, value]) => ({
    op: 'add',
    path: `/${path}`,
    value,
  }));
  return kube
    .call('PATCH', pathOf(address), { query, contentType: 'application/json-patch+json', body })
    .catch(lostRace);
}
