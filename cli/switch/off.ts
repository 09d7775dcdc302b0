import { setTimeout as sleep } from 'node:timers/promises';
import { NAMESPACES, pathOf } from '../../shared/kubernetes/addresses.ts';
import { type Kube, METADATA_ONLY } from '../../shared/kubernetes/client.ts';
import { readMetadata } from '../../shared/kubernetes/metadata.ts';
import { indexBySelector } from '../../shared/kubernetes/selector-index.ts';
import { switchedOff } from '../../shared/quota/status/conditions.ts';
import { some } from '../doctor/finding.ts';
import { readClusterName } from '../doctor/webhooks.ts';
import { inTreeOrder } from '../status/tree.ts';
import { type Enforcer, readMirrors, readWebhooks, selectorInForce } from './enforcers.ts';
import { describeOtherClusters } from './fleets.ts';
import { listJoints, narrowJoint } from './joints.ts';
import {
  counted,
  listed,
  namedIn,
  readSwitchedQuotas,
  type SwitchedQuota,
  type SwitchOptions,
  writeAll,
  writePosition,
} from './quotas.ts';
import { type Reach, reaches } from './reach.ts';
import { writeQuotasReady, writeViewsReady } from './readiness.ts';
import { listGated, releaseAll, UNLOAD_MS } from './release.ts';
import {
  chooseTemplates,
  listedTemplates,
  readStopped,
  readSwitchedTemplates,
  switchTemplatesOff,
} from './templates.ts';
import { wakeAll } from './wake.ts';

/** The quotas that select each namespace. */
type Selection = ReadonlyMap<string, readonly SwitchedQuota[]>;

async function readSelection(
  kube: Kube,
  quotas: readonly SwitchedQuota[],
  webhooks: readonly Enforcer[],
): Promise<Selection> {
  const selecting = indexBySelector(quotas, (quota) => [selectorInForce(quota, webhooks)]);
  const namespaces = (await kube.list(pathOf(NAMESPACES), { accept: METADATA_ONLY.list })).map(readMetadata);
  return new Map(namespaces.map(({ name, labels }) => [name, selecting(labels ?? {})]));
}

/** Each quota that the command takes in, as it will then be. */
function chooseQuotas(quotas: readonly SwitchedQuota[], selection: Selection, options: SwitchOptions): SwitchedQuota[] {
  const { all, namespace: namespaces = [], overlapping } = options;
  const named = namedIn(quotas, options);
  const reached = new Map<string, Set<SwitchedQuota>>(all ? [['all', new Set(quotas)]] : []);
  for (const namespace of namespaces) {
    if (!selection.has(namespace)) throw new Error(`There is no namespace "${namespace}". Nothing was changed.`);
    reached.set(`namespace/${namespace}`, new Set(selection.get(namespace)));
  }
  for (const name of options.template ?? []) {
    const trees = quotas.flatMap((quota) => (quota.template === name ? inTreeOrder(quotas, quota.name) : []));
    reached.set(`template/${name}`, new Set(trees.map(({ quota }) => quota)));
  }
  for (const name of named) {
    // A parent's tenants call Bursar through their own quotas' webhooks, so those must go too.
    const tree = new Set(inTreeOrder(quotas, name).map(({ quota }) => quota));
    const sharing = overlapping ? [...selection.values()].filter((own) => own.some((quota) => tree.has(quota))) : [];
    reached.set(`quota/${name}`, new Set([...tree, ...sharing.flat()]));
  }

  return quotas.flatMap((quota) => {
    const causes = [...reached].flatMap(([cause, members]) => (members.has(quota) ? cause : []));
    if (!named.includes(quota.name) && causes.length === 0) return [];
    const byItself = named.includes(quota.name) || (quota.off && quota.causes.length === 0);
    return { ...quota, off: true, causes: byItself ? [] : [...new Set([...quota.causes, ...causes])] };
  });
}

/** Deletes the quotas' webhooks and mirrors. With `all`, it also deletes those whose quota is gone. */
async function removeEnforcers(
  kube: Kube,
  quotas: readonly SwitchedQuota[],
  names: ReadonlySet<string>,
  { all, dryRun }: SwitchOptions,
): Promise<{ summary: string; problems: string[] }> {
  const found = await Promise.all([readWebhooks(kube, quotas), readMirrors(kube, quotas)]);
  const [webhooks = [], mirrors = []] = found.map((each) =>
    each.filter(({ quota }) => (quota === undefined ? all : names.has(quota))),
  );
  const removed = await writeAll(
    dryRun ? [] : [...webhooks, ...mirrors],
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
  return {
    summary: `${dryRun ? 'Would delete' : 'Deleted'} ${counted(gone(webhooks), 'webhook')} and ${counted(gone(mirrors), 'mirror')}.`,
    problems: [...removed.problems, ...joints.problems],
  };
}

/** `held` has the quotas that are still enforced in each namespace. The command names only as many as it needs. */
function describeHeld(held: ReadonlyMap<string, readonly SwitchedQuota[]>): string {
  const namespaceOf = new Map(
    [...held].flatMap(([namespace, own]) => own.map(({ name }) => [name, namespace] as const)),
  );
  const flags = [...new Set(namespaceOf.values())].map((namespace) => `-n ${namespace}`);
  return `Still enforced in ${some([...held.keys()])}: ${some([...namespaceOf.keys()])}. To switch those off too, for all their namespaces, run: bursar off ${flags.join(' ')}`;
}

/** Switches quotas off with nothing but the API server. Gives what could not be done. */
export async function switchOff(kube: Kube, options: SwitchOptions, say: (line: string) => void): Promise<string[]> {
  const { all, dryRun } = options;
  const namespaces = [...(options.namespace ?? [])];
  const installed = await readSwitchedQuotas(kube);
  const quotas = installed ?? [];
  const [webhooks, ownCluster] = await Promise.all([readWebhooks(kube, quotas), readClusterName(kube)]);
  const selection = all ? new Map<string, SwitchedQuota[]>() : await readSelection(kube, quotas, webhooks);
  const chosen = chooseQuotas(quotas, selection, options);
  const stopped = await readStopped(kube);
  const templates = chooseTemplates(await readSwitchedTemplates(kube, options), stopped, options);
  if (installed === undefined) say('This cluster has no TenantQuota CRD. Looking for what Bursar has left behind.');

  const ofTemplates = await switchTemplatesOff(kube, dryRun ? [] : templates);
  if (templates.length > 0) {
    say(
      `${dryRun ? 'Would switch' : 'Switched'} off ${listedTemplates(templates)}. New tenants get no quota meanwhile.`,
    );
    for (const { name } of templates) namespaces.push(...(stopped.get(name) ?? []));
  }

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
  const shown = await writeQuotasReady(kube, dryRun ? [] : switched, switchedOff);

  // The webhooks are listed again, since Bursar may have written one until the annotation was there.
  const removed = await removeEnforcers(kube, quotas, names, options);
  say(removed.summary);

  // Where another quota is still enforced, its queue decides when a pod starts.
  const isEnforced = ({ name, off, warns }: SwitchedQuota): boolean =>
    !names.has(name) && !warns && (!off || webhooks.some(({ quota }) => quota === name));
  const touched = [...selection].filter(
    ([namespace, own]) => namespaces.includes(namespace) || own.some(({ name }) => names.has(name)),
  );
  const enforced = new Map(touched.map(([namespace, own]) => [namespace, own.filter(isEnforced)]));
  const held = new Map([...enforced].filter(([, own]) => own.length > 0));
  const reach: Reach = all ? 'all' : new Set(enforced.keys());
  const freed: Reach = all ? 'all' : new Set([...enforced.keys()].filter((namespace) => !held.has(namespace)));

  if (!dryRun) await sleep(UNLOAD_MS);
  const [pods, workloads] = await Promise.all([
    dryRun ? { released: (await listGated(kube, freed)).length, problems: [] } : releaseAll(kube, freed),
    wakeAll(kube, { reach, dryRun }),
  ]);
  say(`${dryRun ? 'Would release' : 'Released'} ${counted(pods.released, 'waiting pod')}.`);
  say(`${dryRun ? 'Would wake' : 'Woke'} ${counted(workloads.woken, 'workload')} with pods missing.`);

  if (held.size > 0) say(describeHeld(held));
  for (const [template, own] of stopped) {
    const blocked = templates.some(({ name }) => name === template) ? [] : own.filter((each) => reaches(reach, each));
    if (blocked.length > 0)
      say(`The template ${template} still stops ${some(blocked)}. To switch it off, run: bursar off -n ${blocked[0]}`);
  }
  for (const line of await describeOtherClusters(kube, switched, { verb: 'off', all, ownCluster })) say(line);

  // There can be thousands of views, and no tenant waits for them.
  const views = await writeViewsReady(kube, dryRun ? [] : switched, switchedOff);
  return [...ofTemplates, ...[marked, shown, removed, pods, workloads].flatMap(({ problems }) => problems), ...views];
}
