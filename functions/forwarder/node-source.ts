import { hash } from 'node:crypto';
import { NODES, PODS, pathOf } from '../../shared/kubernetes/addresses.ts';
import { type Kube, METADATA_ONLY, type Page } from '../../shared/kubernetes/client.ts';
import { type Metadata, readMetadata } from '../../shared/kubernetes/metadata.ts';
import { type Labels, matchesSelector } from '../../shared/kubernetes/selector.ts';
import type { NodeClass } from '../../shared/quota/spec/node-classes.ts';
import type { Outbox } from './outbox.ts';
import type { Source } from './stream.ts';

/** A node as last seen, with a digest of all its labels and those of them that classes test. */
type Seen = { rv: bigint; digest: string; tested: Labels };

/**
 * Names each node that joins, leaves or is relabelled. It also sends a node's pods again when its labels take it into a
 * class or out of one. If that happens between two runs of the forwarder, the next relist moves the pods.
 */
export function nodeSource(
  kube: Kube,
  outbox: Pick<Outbox, 'addNode'>,
  classes: () => readonly NodeClass[],
  resend: (pod: unknown) => void,
  onFault: (fault: unknown) => void,
): Source {
  const known = new Map<string, Seen>();
  const keysOf = ({ selector }: NodeClass): string[] => [
    ...Object.keys(selector.matchLabels ?? {}),
    ...(selector.matchExpressions ?? []).map(({ key }) => key),
  ];

  function note({ name, resourceVersion: rv, labels }: Metadata): Seen {
    const keys = classes().flatMap(keysOf);
    const tested = Object.fromEntries(Object.entries(labels ?? {}).filter(([key]) => keys.includes(key)));
    const seen = { rv, digest: hash('sha256', JSON.stringify(labels ?? {}), 'base64'), tested };
    known.set(name, seen);
    return seen;
  }

  function read({ items }: Page): never[] {
    for (const node of items.map(readMetadata)) if (!known.has(node.name)) note(node);
    return [];
  }
  kube.snapshot(pathOf(NODES), read, { accept: METADATA_ONLY.list }).catch(onFault);

  return {
    locate: async () => ({ path: pathOf(NODES), metadataOnly: true }),
    receive(type, node) {
      const metadata = readMetadata(node);
      const { name } = metadata;
      if (type === 'DELETED') {
        known.delete(name);
        return outbox.addNode(name);
      }
      const [old, now] = [known.get(name), note(metadata)];
      // The list can be ahead of the watch, and then it cannot tell whether this event changed the labels.
      if (old === undefined || old.rv >= now.rv || old.digest !== now.digest) outbox.addNode(name);
      if (old === undefined) return;
      const hasMoved = ({ selector }: NodeClass): boolean =>
        matchesSelector(selector, old.tested) !== matchesSelector(selector, now.tested);
      if (!classes().some(hasMoved)) return;
      const query = { fieldSelector: `spec.nodeName=${name}` };
      kube.list(pathOf(PODS), { query }).then((pods) => pods.map(resend), onFault);
    },
  };
}
