import { isDeepStrictEqual } from 'node:util';
import { JOINT_LABEL, ownershipBy, QUOTA_LABEL, webhookConfigurationName } from '../../deployment/kubernetes-names.ts';
import { hasStatus } from '../../kubernetes/client.ts';
import type { ClusterContext } from '../accounting/cluster-context.ts';
import type { Wanted } from '../enrolment/enrol.ts';
import { QuotaChangedError } from '../enrolment/update-record.ts';
import { isSwitchedOff, makesPodsWait, type Quota } from '../spec/quota.ts';
import type { Configuration, Configurations, Content } from './configurations.ts';
import { type Destination, gateEntry } from './entries.ts';
import { soundJoints } from './joint-configuration.ts';
import { type Coverage, isIntact, ownContent, readOwn } from './own-configuration.ts';
import { matchesOf } from './rules.ts';

/**
 * One kind of webhook configuration. `known` is a list that may be old, and saves the audit a request for each quota.
 */
export type Collection = Configurations & { known?(): Promise<Configuration[]> };

export type Installer = { destination: Destination; validating: Collection; mutating: Collection };

/** What an install works with. */
export type Installing = Pick<ClusterContext, 'random'> & { cluster: Pick<ClusterContext['cluster'], 'readQuota'> };

function isOwnedBy({ metadata }: Configuration, quota: Quota): boolean {
  const { labels, ownerReferences } = ownershipBy(quota);
  return (
    Object.entries(labels).every(([key, value]) => metadata.labels[key] === value) &&
    isDeepStrictEqual(metadata.ownerReferences, ownerReferences)
  );
}

/**
 * Keeps a quota's configuration if it `isRight`, and otherwise writes it. Without `content` it is deleted. Returns it
 * as it then is.
 */
async function reconcile(
  context: Installing,
  collection: Collection,
  quota: Quota,
  isRight: (stored: Configuration, others?: Configuration[]) => Promise<boolean>,
  content: Pick<Content, 'annotations' | 'webhooks'> | undefined,
): Promise<Configuration | undefined> {
  const name = webhookConfigurationName(quota.name);
  const stays = async (stored: Configuration | undefined, others?: Configuration[]): Promise<boolean> =>
    stored === undefined ? content === undefined : isRight(stored, others);
  const known = await collection.known?.();
  const listed = known?.find(({ metadata }) => metadata.name === name);
  if (known !== undefined && (await stays(listed, known))) return listed;
  const old = await collection.get(name);
  if (await stays(old)) return old;

  // The quota is read after the configuration, whose `rv` guards the write, so an older spec never replaces a newer
  // one.
  const current = await context.cluster.readQuota(quota.name);
  const same = current?.uid === quota.uid && current.generation === quota.generation;
  if (!same || isSwitchedOff(current) !== isSwitchedOff(quota)) throw new QuotaChangedError();

  const written = content && (await collection.write(old, { name, ...ownershipBy(quota), ...content }));
  if (content ? written === undefined : old && !(await collection.remove(old))) throw new QuotaChangedError();
  return written;
}

function coverageOf({ quota, limits, failurePolicy, ancestors }: Wanted): Coverage {
  const { name, selector, object } = quota;
  const checksWorkloads = object.spec.checkWorkloads === true;
  return { name, failurePolicy, matches: matchesOf(limits), selector, ancestors: [...ancestors], checksWorkloads };
}

/** Whatever is wrong, the quota's own entries are made to cover all that it selects. Only `combine.ts` narrows them. */
async function installValidating(
  { destination, validating }: Installer,
  context: Installing,
  wanted: Wanted,
): Promise<string | undefined> {
  const coverage = coverageOf(wanted);
  async function isRight(stored: Configuration, others?: Configuration[]): Promise<boolean> {
    const own = readOwn(stored);
    if (isSwitchedOff(wanted.quota) || !isOwnedBy(stored, wanted.quota)) return false;
    if (own === undefined || !isDeepStrictEqual(own.coverage, coverage)) return false;
    const joints = own.joints.length === 0 ? [] : (others ?? (await validating.list(JOINT_LABEL)));
    const listed = joints.filter(({ metadata }) => own.joints.includes(metadata.name));
    return isIntact(destination, stored, await soundJoints(destination, listed));
  }
  const content = isSwitchedOff(wanted.quota)
    ? undefined
    : await ownContent(destination, coverage, [], context.random());
  const stored = await reconcile(context, validating, wanted.quota, isRight, content);
  return stored && `${stored.metadata.uid}/${readOwn(stored)?.revision}`;
}

async function installGate({ destination, mutating }: Installer, context: Installing, quota: Quota): Promise<string> {
  const webhooks = makesPodsWait(quota) ? [await gateEntry(destination, quota.name, quota.selector)] : undefined;
  // A configuration of this name that is no quota's, such as the one for profiles, is never deleted.
  const isRight = async (stored: Configuration): Promise<boolean> =>
    webhooks === undefined
      ? stored.metadata.labels[QUOTA_LABEL] === undefined
      : isOwnedBy(stored, quota) && isDeepStrictEqual(stored.webhooks, webhooks);
  const stored = await reconcile(context, mutating, quota, isRight, webhooks && { annotations: {}, webhooks });
  return stored ? `+${stored.metadata.uid}/${stored.metadata.generation}` : '';
}

/** Functions can be upgraded before the manifests are. Until then they cannot have written a gate webhook either. */
function unlessForbidden(fault: unknown): void {
  if (!hasStatus(fault, 403)) throw fault;
}

/** Brings a quota's own configurations in line, and returns a text that changes whenever what they cover does. */
export async function installOwn(
  installer: Installer,
  context: Installing,
  wanted: Wanted,
): Promise<string | undefined> {
  const waits = makesPodsWait(wanted.quota);
  if (!waits) await installGate(installer, context, wanted.quota).catch(unlessForbidden);
  const revision = await installValidating(installer, context, wanted);
  // The gate comes second, so that its removal is already charged. It is in the revision so that Ready waits for it.
  return waits ? `${revision}${await installGate(installer, context, wanted.quota)}` : revision;
}

/**
 * A quota deleted with `--cascade=orphan` leaves its configurations, which would refuse the tenant's requests for ever.
 */
export async function removeOwn(
  { validating, mutating }: Installer,
  context: Installing,
  quota: string,
): Promise<void> {
  async function removeFrom(collection: Configurations): Promise<void> {
    const old = await collection.get(webhookConfigurationName(quota));
    if (old?.metadata.labels[QUOTA_LABEL] === undefined || (await context.cluster.readQuota(quota)) !== undefined)
      return;
    if (!(await collection.remove(old))) throw new QuotaChangedError();
  }
  await removeFrom(mutating).catch(unlessForbidden);
  await removeFrom(validating);
}
