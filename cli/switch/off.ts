import { NAMESPACES, pathOf } from '../../shared/kubernetes/addresses.ts';
import { type Kube, METADATA_ONLY } from '../../shared/kubernetes/client.ts';
import { readMetadata } from '../../shared/kubernetes/metadata.ts';
import { matchesSelector } from '../../shared/kubernetes/selector.ts';
import { some } from '../doctor/finding.ts';
import { type Enforcer, readMirrors, readWebhooks, selectorInForce } from './enforcers.ts';
import { listJoints, narrowJoint } from './joints.ts';
import {
  counted,
  listed,
  readSwitchedQuotas,
  type SwitchedQuota,
  type SwitchOptions,
  writeAll,
  writePosition,
} from './quotas.ts';
import { listGated, releaseAll } from './release.ts';

/** The quotas that select each namespace. */
type Selection = ReadonlyMap<string, readonly SwitchedQuota[]>;

async function readSelection(
  kube: Kube,
  quotas: readonly SwitchedQuota[],
  webhooks: readonly Enforcer[],
): Promise<Selection> {
  const selectors = quotas.map((quota) => ({ quota, selector: selectorInForce(quota, webhooks) }));
  const namespaces = (await kube.list(pathOf(NAMESPACES), { accept: METADATA_ONLY.list })).map(readMetadata);
  return new Map(
    namespaces.map(({ name, labels }) => [
      name,
      selectors.flatMap(({ quota, selector }) => (matchesSelector(selector, labels ?? {}) ? quota : [])),
    ]),
  );
}

/** Each quota that the command takes in, as it will then be. */
function chooseQuotas(quotas: readonly SwitchedQuota[], selection: Selection, options: SwitchOptions): SwitchedQuota[] {
  const { all, namespace: namespaces = [], quotas: named, overlapping } = options;
  const reached = new Map<string, Set<SwitchedQuota>>(all ? [['all', new Set(quotas)]] : []);
  for (const namespace of namespaces) {
    if (!selection.has(namespace)) throw new Error(`There is no namespace "${namespace}". Nothing was changed.`);
    reached.set(`namespace/${namespace}`, new Set(selection.get(namespace)));
  }
  for (const name of overlapping ? named : [])
    reached.set(
      `quota/${name}`,
      new Set([...selection.values()].filter((own) => own.some((quota) => quota.name === name)).flat()),
    );

  return quotas.flatMap((quota) => {
    const causes = [...reached].flatMap(([cause, members]) => (members.has(quota) ? cause : []));
    if (!named.includes(quota.name) && causes.length === 0) return [];
    const byItself = named.includes(quota.name) || (quota.off && quota.causes.length === 0);
    return { ...quota, off: true, causes: byItself ? [] : [...new Set([...quota.causes, ...causes])] };
  });
}

/** Switches quotas off with nothing but the API server. Gives what could not be done. */
export async function switchOff(kube: Kube, options: SwitchOptions, say: (line: string) => void): Promise<string[]> {
  const { all, dryRun, namespace: namespaces = [] } = options;
  const installed = await readSwitchedQuotas(kube, options.quotas);
  if (installed === undefined) say('This cluster has no TenantQuota CRD. Looking for what Bursar has left behind.');
  const quotas = installed ?? [];
  const webhooks = await readWebhooks(kube, quotas);
  const selection = all ? new Map<string, SwitchedQuota[]>() : await readSelection(kube, quotas, webhooks);
  const chosen = chooseQuotas(quotas, selection, options);

  // The annotations come first, or Bursar would put the webhooks back.
  const marked = await writeAll(
    dryRun ? [] : chosen,
    'switch off',
    ({ name }) => name,
    (quota) => writePosition(kube, quota),
  );
  const switched = chosen.filter((quota) => !marked.failed.includes(quota));
  const names = new Set(switched.map(({ name }) => name));
  say(`${dryRun ? 'Would switch' : 'Switched'} off ${listed(switched)}.`);

  // They are listed again, since Bursar may have written one until the annotation was there.
  const found = await Promise.all([readWebhooks(kube, quotas), readMirrors(kube, quotas)]);
  const [ownWebhooks = [], ownMirrors = []] = found.map((each) =>
    each.filter(({ quota }) => (quota === undefined ? all : names.has(quota))),
  );
  const removed = await writeAll(
    dryRun ? [] : [...ownWebhooks, ...ownMirrors],
    'delete',
    ({ address }) => [address.plural, address.namespace, address.name].filter(Boolean).join('/'),
    ({ address, uid }) => kube.remove(pathOf(address), uid),
  );
  const isOn = (quota: string): boolean => !names.has(quota) && quotas.some(({ name }) => name === quota);
  const joints = await writeAll(
    dryRun ? [] : await listJoints(kube),
    'narrow',
    (name) => name,
    (name) => narrowJoint(kube, name, isOn),
  );
  const gone = (own: Enforcer[]): number => own.filter((each) => !removed.failed.includes(each)).length;
  say(
    `${dryRun ? 'Would delete' : 'Deleted'} ${counted(gone(ownWebhooks), 'webhook')} and ${counted(gone(ownMirrors), 'mirror')}.`,
  );

  // Where another quota is still enforced, its queue decides when a pod starts.
  const isEnforced = ({ name, off, warns }: SwitchedQuota): boolean =>
    !names.has(name) && !warns && (!off || webhooks.some(({ quota }) => quota === name));
  const enforcedIn = (namespace: string): SwitchedQuota[] => (selection.get(namespace) ?? []).filter(isEnforced);
  const touched = new Set([
    ...namespaces,
    ...[...selection].flatMap(([name, own]) => (own.some((quota) => names.has(quota.name)) ? name : [])),
  ]);
  const isFreed = (namespace: string): boolean =>
    Boolean(all) || (touched.has(namespace) && enforcedIn(namespace).length === 0);
  const { released, problems } = dryRun
    ? { released: (await listGated(kube, isFreed)).length, problems: [] }
    : await releaseAll(kube, isFreed);
  say(`${dryRun ? 'Would release' : 'Released'} ${counted(released, 'waiting pod')}.`);

  const held = [...touched].filter((namespace) => !isFreed(namespace));
  const others = some([...new Set(held.flatMap(enforcedIn).map(({ name }) => name))]);
  if (held.length > 0)
    say(
      `Still enforced in ${some(held)}: ${others}. \`bursar off -n NAMESPACE\` or --overlapping switches those off too, for all their namespaces.`,
    );
  return [...marked.problems, ...removed.problems, ...joints.problems, ...problems];
}
