import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject } from '@kubernetes/client-node';
import type { Kube } from '../../shared/kubernetes/client.ts';
import { type WatchEvent, watchOnce } from '../../shared/kubernetes/watch.ts';

/** The objects of one collection as a watch last saw them, by uid. */
export type Informer<Item> = { items: ReadonlyMap<string, Item>; stopped: Promise<void> };

const RETRY_MS = 250;

/** Follows a collection until the signal aborts. Each watch starts from a new list, since etcd may have been emptied. */
export function startInformer<Item extends KubernetesObject>(
  kube: Kube,
  path: string,
  signal: AbortSignal,
): Informer<Item> {
  const items = new Map<string, Item>();

  function event({ type, object }: WatchEvent): void {
    const uid = (object as Item).metadata?.uid ?? '';
    if (type === 'DELETED') items.delete(uid);
    else if (type !== 'BOOKMARK') items.set(uid, object as Item);
  }

  async function listAndWatch(): Promise<void> {
    const list = await kube.snapshot(path, (page) => page.items);
    items.clear();
    for (const object of list.items) event({ type: 'ADDED', object });
    await watchOnce(kube, { path, metadataOnly: false }, BigInt(list.resourceVersion), signal, { opened() {}, event });
  }

  async function run(): Promise<void> {
    // An API server that is down is tried again for as long as the sandbox runs.
    while (!signal.aborted) await listAndWatch().catch(() => sleep(RETRY_MS));
  }

  return { items, stopped: run() };
}
