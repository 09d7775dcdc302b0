// How the API server calls admission, and what the oracle is told of each review. No other file knows either.

import type { ReviewObserver } from '../../shared/quota/ledger/patience.ts';
import type { Outcome, Request } from '../../shared/quota/ledger/request.ts';
import { reserveChain } from '../../shared/quota/ledger/tree/chain.ts';
import { WEBHOOK_TIMEOUT_SECONDS } from '../../shared/quota/spec/webhook.ts';
import { scopedUsageAt } from '../../shared/quota/usage/scoped-usage.ts';
import type { ApiServer, Result } from './api-server.ts';
import { contextOf, TIMING } from './functions.ts';
import type { TenantQuota, Webhook, Write } from './model.ts';
import { must } from './must.ts';
import { connect, latency } from './network.ts';
import type { Process } from './scheduler.ts';
import { footprintOf } from './translate.ts';
import type { World } from './world.ts';

type Answer = 'allowed' | Result;
/** `at` is when the API server made the call. */
type Call = { server: ApiServer; quota: TenantQuota; write: Write; at: number };

const JOB = { apiVersion: 'batch/v1', kind: 'Job' };
const REPLICA_SET = { apiVersion: 'apps/v1', kind: 'ReplicaSet' };
const OUTCOMES = { allowed: 'grants', denied: 'denials', paused: 'pauses', undecided: 'undecided' } as const;

function toRequest(clusterName: string, quota: string, { before, after, owner }: Write, now: number): Request {
  const controller = after.state.workload?.kind === 'Job' ? JOB : REPLICA_SET;
  return {
    clusterName,
    quota,
    namespace: after.namespace,
    resource: after.kind,
    name: after.name,
    uid: after.uid,
    baseRv: before?.rv ?? 0n,
    before: before && scopedUsageAt(footprintOf(before), now),
    after: scopedUsageAt(footprintOf(after), now),
    unspecified: new Map(),
    dryRun: false,
    at: now,
    deadline: after.state.deadlineSeconds,
    user: owner === undefined ? 'someone' : 'a controller',
    owner: owner === undefined ? undefined : { ...controller, name: owner, uid: owner },
  };
}

/** Tells the oracle of each charge as it lands, which can be a while before the answer. `charged` collects the quotas. */
function observerOf(world: World, write: Write, charged: Set<TenantQuota>): ReviewObserver {
  const { oracle } = world;
  return {
    charged({ member, branch }, { counters }, charges) {
      const quota = oracle.quotaOf(member);
      if (charges.some(({ add }) => add === 0n)) world.count('grantsBesideRivals');
      if (branch !== undefined) world.count('grantsByParents');
      if (charges.some(({ index }) => counters[index]?.limit.role === 'guarantee')) world.count('grantsInGuarantees');
      oracle.granted(write, quota);
      charged.add(quota);
    },
    takenBack({ member }) {
      const quota = oracle.quotaOf(member);
      world.count('grantsTakenBack');
      oracle.takenBack(write, quota);
      charged.delete(quota);
    },
  };
}

/** Runs one review. */
async function admit({ server, quota, write, at }: Call, self: Process): Promise<Outcome> {
  const { world } = server;
  const { oracle } = world;
  // The quotas that the request must count against, as they stand when the review begins.
  const owed = [quota, ...oracle.ancestorsOf(quota)];
  const charged = new Set<TenantQuota>();
  const context = {
    ...contextOf(world, self, connect(world, self, true)),
    heartbeatMs: TIMING.heartbeatSeconds * 1000,
    // The time that the call has waited for an environment is lost to the review.
    waitUntil: at + world.reviewWaitMs,
    observer: observerOf(world, write, charged),
  };
  const request = toRequest(server.name, quota.name, write, world.clock());
  const decisions = await reserveChain(context, world.dice.pick(world.admissionCaches), request);
  const { outcome } = must(decisions[0]);
  if (outcome.kind === 'paused' && outcome.forMirror) world.count('pausesForMirrors');
  if (outcome.kind !== 'allowed') return outcome;
  // A parent that fails open and could not be checked has promised nothing.
  const failedOpen = (level: TenantQuota): boolean =>
    level.history.some(({ spec }) => spec.failOpen || spec.mode === 'Warn') &&
    !decisions.some((each) => each.request.quota === level.name);
  const still = [quota, ...oracle.ancestorsOf(quota)];
  for (const level of owed)
    if (!charged.has(level) && still.includes(level) && !failedOpen(level)) oracle.granted(write, level, true);
  oracle.answered(write, quota);
  return outcome;
}

/** Runs a review once an environment is free. `onEnd` gets no outcome if the review crashed, threw or never started. */
function invoke(call: Call, name: string, onEnd: (outcome?: Outcome) => void): void {
  const { admissionPool, scheduler } = call.server.world;
  let outcome: Outcome | undefined;
  const decide = async (self: Process): Promise<void> => {
    outcome = await admit(call, self);
  };
  const finish = (): void => {
    onEnd(outcome);
    admissionPool.leave();
  };
  admissionPool.enter(WEBHOOK_TIMEOUT_SECONDS * 1000, () => scheduler.spawn(name, decide, finish), onEnd);
}

/** One call of a quota's webhook. */
function review(server: ApiServer, caller: Process, { quota, failOpen }: Webhook, write: Write): Promise<Answer> {
  const { world } = server;
  const name = `${caller.name}>${quota.name}.${caller.heard.length}`;
  if (world.dice.chance(world.weather.repeatedReview)) {
    world.count('repeatedReviews');
    world.scheduler.after(
      latency(world) * 3,
      () => 'delivers a review again',
      // Nobody hears its answer, so what it admits is no promise.
      () => invoke({ server, quota, write: { ...write }, at: world.clock() }, `${name}'`, () => {}),
    );
  }

  return new Promise((resolve) => {
    invoke({ server, quota, write, at: world.clock() }, name, (outcome) => {
      const kind = outcome?.kind ?? 'undecided';
      world.count(OUTCOMES[kind]);
      caller.heard.push({ to: () => name, value: kind });
      if (kind !== 'allowed')
        for (const level of [quota, ...world.oracle.ancestorsOf(quota)]) world.oracle.takenBack(write, level);
      if (kind !== 'undecided') return resolve(kind);
      if (failOpen) world.count('failedOpen');
      resolve(failOpen ? 'allowed' : 'failed');
    });
  });
}

/** The API server calls all the webhooks that match a request at the same time, and waits for every answer. */
export function callWebhooks(
  server: ApiServer,
  caller: Process,
  webhooks: readonly Webhook[],
  write: Write,
): Promise<Answer[]> {
  return Promise.all(webhooks.map((webhook) => review(server, caller, webhook, write)));
}
