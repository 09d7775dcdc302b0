// Carries out the steps of a plan, through the API server.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Manifest } from '../../sandbox/kubernetes/client.ts';
import type { Nodes } from '../../sandbox/kubernetes/nodes.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { hasStatus } from '../../shared/kubernetes/client.ts';
import { nameOf } from './model/pods.ts';
import type { Step } from './plan/steps.ts';
import type { Recorder } from './recorder.ts';

export type Stage = { sandbox: Sandbox; admin: Client; nodes: Nodes; recorder: Recorder };

/** A pod may be denied or paused, and on a busy machine its review may time out. */
export const REFUSALS = [403, 429, 500, 504];

export function unless(...statuses: number[]): (fault: unknown) => void {
  return (fault) => {
    if (!hasStatus(fault, ...statuses)) throw fault;
  };
}

/** With its grace, and with its pods. */
export async function deleteObject({ admin }: Stage, object: Manifest): Promise<void> {
  const body = { propagationPolicy: 'Background' };
  await admin.kube.call('DELETE', await admin.pathOf(object), { body }).catch(unless(404));
}

async function evict({ nodes, recorder }: Stage, which: number): Promise<void> {
  const running = [...recorder.cluster().pods.values()].filter(({ status }) => status.phase === 'Running');
  const pod = running.sort((a, b) => nameOf(a).localeCompare(nameOf(b)))[which % running.length];
  if (pod) await nodes.evict(pod.metadata.namespace ?? '', pod.metadata.name);
}

async function carryOut(stage: Stage, step: Step): Promise<unknown> {
  const { admin, nodes } = stage;
  switch (step.do) {
    case 'submit':
      return Promise.all(
        step.objects.map((object) => admin.create(object).catch(unless(...(object.kind === 'Pod' ? REFUSALS : [])))),
      );
    case 'apply':
      return admin.apply(step.object);
    case 'patch':
      return admin.patch(step.object, step.changes);
    case 'delete':
      return deleteObject(stage, step.object);
    case 'open-namespace': {
      const metadata = { name: step.name, labels: step.labels };
      await admin.create({ apiVersion: 'v1', kind: 'Namespace', metadata });
      // Pods are refused until this account exists, so this does not wait for its controller.
      const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace: step.name } };
      return admin.create(account).catch(unless(409));
    }
    case 'add-node':
      return nodes.add(step.node);
    case 'lose-node':
      return nodes.lose(step.name);
    case 'evict':
      return evict(stage, step.which);
    case 'wait':
      return sleep(step.ms);
  }
}

export async function perform(stage: Stage, steps: readonly Step[]): Promise<void> {
  for (const step of steps) {
    if (step.do !== 'wait') stage.recorder.record({ type: 'note', at: Date.now(), text: JSON.stringify(step) });
    await carryOut(stage, step);
  }
}
