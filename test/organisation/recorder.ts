import { type ChildProcess, spawn } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { dieWithParent } from '../../scripts/reaper.mjs';
import { Cluster } from './model/cluster.ts';
import { type Change, type Entry, isChange } from './model/recording.ts';

/** Writes down what a watch shows, and whatever else it is given. It watches through kubectl, as a user would. */
export type Recorder = {
  file: string;
  /** The cluster as the watch has shown it so far. It throws if the watch has broken. */
  cluster(): Cluster;
  record(entry: Entry): void;
  onChange(listener: (change: Change) => void): void;
  stop(): void;
};

const WATCHED = [
  '/api/v1/pods',
  '/api/v1/namespaces',
  '/api/v1/nodes',
  '/apis/batch/v1/jobs',
  '/apis/bursar.dev/v1alpha1/tenantquotas',
];
const MAX_RESUMES = 20;

export function readRecording(file: string): Entry[] {
  const lines = readFileSync(file, 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line) as Entry);
}

export function startRecorder({ dir, tools, kubeconfig }: Sandbox): Recorder {
  const [file, cluster] = [join(dir, 'day.jsonl'), new Cluster()];
  const listeners: ((change: Change) => void)[] = [];
  const watchers: ChildProcess[] = [];
  let fault: Error | undefined;

  function record(entry: Entry): void {
    appendFileSync(file, `${JSON.stringify(entry, (key, value) => (key === 'managedFields' ? undefined : value))}\n`);
    if (entry.type === 'reading') cluster.noteRest();
    if (!isChange(entry)) return;
    cluster.apply(entry);
    for (const listener of listeners) listener(entry);
  }

  function watch(path: string, from: string, resumesLeft: number): void {
    let seen = from;
    const url = `${path}?watch=true&timeoutSeconds=86400&resourceVersion=${from}`;
    const kubectl = spawn(join(tools, 'kubectl'), ['--kubeconfig', kubeconfig, 'get', '--raw', url], {
      env: { KUBECACHEDIR: join(dir, 'kubectl-cache'), KUBERC: 'off' },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    dieWithParent(kubectl);
    watchers.push(kubectl);
    createInterface(kubectl.stdout).on('line', (line) => {
      if (kubectl.killed) return;
      const event = JSON.parse(line) as Change | { type: 'ERROR' };
      if (event.type === 'ERROR') {
        fault ??= new Error(`The watch of ${path} failed: ${line}`);
      } else {
        seen = event.object.metadata.resourceVersion;
        record({ ...event, at: Date.now() });
      }
    });
    kubectl.on('close', (code) => {
      if (kubectl.killed) return;
      // The API server ends a watch that falls behind in a burst.
      if (code === 0 && resumesLeft > 0) watch(path, seen, resumesLeft - 1);
      else fault ??= new Error(`The watch of ${path} ended with the exit code ${code}`);
    });
  }

  for (const path of WATCHED) watch(path, '0', MAX_RESUMES);
  return {
    file,
    record,
    cluster() {
      if (fault) throw fault;
      return cluster;
    },
    onChange: (listener) => void listeners.push(listener),
    stop() {
      for (const kubectl of watchers) kubectl.kill();
    },
  };
}
