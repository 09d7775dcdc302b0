// Plays the program of a training job, whose pods wait for each other, and the team that gives up on one.

import pRetry from 'p-retry';
import { partialGroups } from './model/judge-queue.ts';
import { isGroup, RUN_SECONDS } from './model/pods.ts';
import type { Pod } from './model/recording.ts';
import { deleteObject, type Stage, unless } from './stage.ts';

const TRAINING_SECONDS = '2';

/** Once all the pods of a group run, they do their work and end. A later replacement goes on from a checkpoint. */
export function playTraining({ admin, recorder }: Stage): { throwIfFailed(): void } {
  const [started, told] = [new Set<string>(), new Set<string>()];
  let fault: unknown;

  async function tell({ metadata: { name, namespace, uid } }: Pod): Promise<void> {
    told.add(uid);
    const changes = { metadata: { annotations: { [RUN_SECONDS]: TRAINING_SECONDS } } };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace } };
    await pRetry(() => admin.patch(pod, changes).catch(unless(404)), { retries: 3 });
  }

  recorder.onChange(({ object }) => {
    const cluster = recorder.cluster();
    const job = object.kind === 'Pod' ? cluster.jobOf(object) : undefined;
    if (job === undefined || !isGroup(job)) return;
    const running = cluster.podsOf(job).filter(({ status }) => status.phase === 'Running');
    if (running.length >= job.spec.completions) started.add(job.metadata.uid);
    if (!started.has(job.metadata.uid)) return;
    for (const pod of running.filter(({ metadata }) => !told.has(metadata.uid))) {
      tell(pod).catch((cause: unknown) => {
        fault ??= new Error(`Cannot tell ${pod.metadata.name} to finish`, { cause });
      });
    }
  });
  return {
    throwIfFailed() {
      if (fault) throw fault;
    },
  };
}

/** Deletes the groups that are stuck with some of their pods, once they have been judged. Says if there were any. */
export async function cancelPartialGroups(stage: Stage): Promise<boolean> {
  const stuck = partialGroups(stage.recorder.cluster());
  for (const { metadata } of stuck) await deleteObject(stage, { apiVersion: 'batch/v1', kind: 'Job', metadata });
  return stuck.length > 0;
}
