// A day shows only the faults that Bursar has. These made-up recordings show that the judges would find the others.

import { expect, test } from 'vitest';
import type { Kind } from './model/finding.ts';
import { BORROWING_CLASS, CPU } from './model/pods.ts';
import type { Answer, Change, Entry, Job, Pod, PodSpec, QuotaSpec, Reading, Watched } from './model/recording.ts';
import { judgeDay } from './model/verdict.ts';
import { planDay } from './plan/plan-day.ts';

const DAWN = Date.parse('2027-01-04T08:00:00Z');
const GATED = { schedulingGates: [{ name: 'bursar.dev/quota' }] };
const READY = { observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] };

const timeOf = (seconds: number): number => DAWN + seconds * 1000;
const stamp = (seconds: number): string => new Date(timeOf(seconds)).toISOString();

function metadata(name: string, more: Partial<Watched['metadata']> = {}): Watched['metadata'] {
  return { name, uid: name, resourceVersion: '', generation: 1, creationTimestamp: stamp(0), ...more };
}

function namespace(name: string, tenant = name): Watched {
  return { kind: 'Namespace', metadata: metadata(name, { labels: { tenant } }) };
}

function quota(name: string, spec: QuotaSpec): Watched {
  return { kind: 'TenantQuota', metadata: metadata(name), spec, status: READY };
}

function podSpec(cpu: number): PodSpec {
  return { containers: [{ name: 'main', image: 'pause', resources: { requests: { cpu } } }] };
}

function pod(name: string, namespace: string, cpu: number, spec: Partial<PodSpec> = {}, job = ''): Pod {
  const own = metadata(name, { namespace, ownerReferences: [{ uid: job }] });
  return { kind: 'Pod', metadata: own, spec: { ...podSpec(cpu), ...spec }, status: { phase: 'Pending' } };
}

function group(name: string, namespace: string, size: number): Job {
  const spec = { completionMode: 'Indexed', parallelism: size, completions: size, template: { spec: podSpec(1) } };
  return { kind: 'Job', metadata: metadata(name, { namespace }), spec, status: {} };
}

function change(seconds: number, object: Watched, type: Change['type'] = 'ADDED'): Change {
  return { type, at: timeOf(seconds), object };
}

function reading(seconds: number, more: Partial<Reading> = {}): Reading {
  return { type: 'reading', at: timeOf(seconds), reports: [], answers: [], unrest: [], closing: false, ...more };
}

function metered(seconds: number, podSeconds: number): Reading {
  const rows = [{ quota: 'a', namespace: 'a', hours: { pods: podSeconds / 3600, [CPU]: podSeconds / 3600 } }];
  const at = timeOf(seconds);
  return reading(seconds, { reports: [{ by: 'namespace', from: at, to: at, rows, parents: [] }] });
}

/** The day opens with the teams `a` and `b`, under a department that has 4 cpu. */
function kindsIn(...entries: Entry[]): Kind[] {
  const teams = ['a', 'b'].flatMap((name) => [
    namespace(name),
    quota(name, { namespaceSelector: { matchLabels: { tenant: name } }, parent: 'department', hard: { [CPU]: 4 } }),
  ]);
  const opening = [quota('department', { hard: { [CPU]: 4 } }), ...teams, namespace('outside')];
  const day = [...opening.map((object) => change(-60, object)), reading(-50), ...entries];
  return judgeDay(day).findings.map(({ kind }) => kind);
}

test('a release that passes the limit of a parent is an overshoot, and one that reaches it is not', () => {
  const released = (cpu: number): Entry[] => [
    change(1, pod('first', 'a', 3)),
    change(2, pod('second', 'b', cpu, GATED)),
    change(3, pod('second', 'b', cpu), 'MODIFIED'),
    reading(4),
  ];
  expect(kindsIn(...released(2))).toEqual(['overshoot']);
  expect(kindsIn(...released(1))).toEqual([]);
});

test('pods that move in with their namespace count towards an overshoot only after the next rest', () => {
  const moveIn = [change(1, pod('guest', 'outside', 4)), change(2, namespace('outside', 'b'), 'MODIFIED')];
  const admission = [change(4, pod('own', 'a', 1)), reading(5)];
  expect(kindsIn(...moveIn, ...admission)).toEqual([]);
  expect(kindsIn(...moveIn, reading(3), ...admission)).toEqual(['overshoot']);
});

test('a pod may wait at rest only if it does not fit', () => {
  const waiting = (cpu: number): Entry[] => [change(1, pod('first', 'a', 3)), change(2, pod('next', 'b', cpu, GATED))];
  expect(kindsIn(...waiting(1), reading(3))).toEqual(['waits-though-it-fits']);
  expect(kindsIn(...waiting(2), reading(3))).toEqual([]);
});

test('two groups that each have some of their pods are deadlocked', () => {
  const half = (team: string): Entry[] => [
    change(1, group(team, team, 4)),
    ...[1, 2, 3, 4].map((index) => change(2, pod(team + index, team, 1, GATED, team))),
    ...[1, 2].map((index) => change(3, pod(team + index, team, 1, {}, team), 'MODIFIED')),
  ];
  expect(kindsIn(...half('a'), ...half('b'), reading(4))).toEqual(['groups-deadlocked', 'groups-deadlocked']);
});

test('a job that is too large to be a group may run in part, and room may be kept until its pods end', () => {
  const day = (size: number): Entry[] => [
    change(1, group('a', 'a', size)),
    ...Array.from({ length: size }, (_, index) => change(2, pod(`a${index}`, 'a', 1, GATED, 'a'))),
    change(3, pod('a0', 'a', 1, {}, 'a'), 'MODIFIED'),
    change(4, pod('large', 'b', 4, GATED)),
    change(5, pod('small', 'b', 1, GATED)),
    reading(6),
  ];
  expect(kindsIn(...day(5))).toEqual([]);
  expect(kindsIn(...day(4))).toEqual(expect.arrayContaining(['room-kept-in-vain', 'group-started-in-part']));
});

test('a job may have started in part if it was too large under quotas that could still be in force', () => {
  const department = (seconds: number, cpu: number): Change =>
    change(seconds, quota('department', { hard: { [CPU]: cpu } }), 'MODIFIED');
  const day = (...rests: Reading[]): Entry[] => [
    ...[department(1, 3), reading(2), department(3, 4), ...rests],
    change(5, group('a', 'a', 4)),
    ...[0, 1, 2, 3].map((index) => change(6, pod(`a${index}`, 'a', 1, GATED, 'a'))),
    change(7, pod('a0', 'a', 1, {}, 'a'), 'MODIFIED'),
    change(8, pod('other', 'b', 3)),
    reading(9),
  ];
  expect(kindsIn(...day())).toEqual([]);
  expect(kindsIn(...day(reading(4)))).toEqual(['group-started-in-part']);
});

test('a job must have finished by the end of the day, unless it can never fit', () => {
  const closing = reading(2, { closing: true });
  expect(kindsIn(change(1, group('small', 'a', 4)), closing)).toEqual(['job-never-finished']);
  expect(kindsIn(change(1, group('large', 'a', 5)), closing)).toEqual([]);
});

test('a guarantee that is refused is a finding, unless another key was in the way', () => {
  const refusedFor = (key: string): Reading => {
    const message = `exceeded quota: department, requested: ${key}=2, used: ${key}=3, limited: ${key}=4`;
    const answer: Answer = { quota: 'a', namespace: 'a', key: CPU, amount: 2, status: 403, message };
    return reading(1, { answers: [answer] });
  };
  expect(kindsIn(refusedFor(CPU))).toEqual(['guarantee-refused']);
  expect(kindsIn(refusedFor('pods'))).toEqual([]);
});

test('borrowers may keep a pod waiting only if it does not fit in its guarantee', () => {
  const spec = { namespaceSelector: { matchLabels: { tenant: 'a' } }, parent: 'department', hard: { [CPU]: 4 } };
  const waiting = (cpu: number): Entry[] => [
    change(1, quota('a', { ...spec, guaranteed: { [CPU]: 2 }, lend: true }), 'MODIFIED'),
    change(2, pod('guest', 'b', 4, { priorityClassName: BORROWING_CLASS })),
    change(3, pod('owner', 'a', cpu, GATED)),
    reading(4),
  ];
  expect(kindsIn(...waiting(2))).toEqual(['loan-not-returned']);
  expect(kindsIn(...waiting(3))).toEqual([]);
});

test('a borrower may be deleted only once for an owner that needs its room, and then starts', () => {
  const lender = { namespaceSelector: { matchLabels: { tenant: 'a' } }, parent: 'department', hard: { [CPU]: 4 } };
  const borrower = (name: string): Pod => pod(name, 'b', 2, { priorityClassName: BORROWING_CLASS });
  const owner = pod('owner', 'a', 2);
  owner.metadata.labels = { app: 'owner' };
  const day = (recalled: string[], ...more: Entry[]): Entry[] => [
    change(1, quota('a', { ...lender, guaranteed: { [CPU]: 2 }, lend: true }), 'MODIFIED'),
    ...['old', 'new'].map((name) => change(2, borrower(name))),
    reading(3),
    ...recalled.map((name) => change(4, borrower(name), 'DELETED')),
    ...more,
    reading(6),
    { type: 'reclaim', at: timeOf(6), app: 'owner', recalled, withdrawn: false },
  ];
  const starts = change(5, owner);
  expect(kindsIn(...day(['new'], starts))).toEqual([]);
  expect(kindsIn(...day(['new', 'old'], starts))).toEqual(['deleted-in-vain', 'deleted-in-vain']);
  expect(kindsIn(...day(['new', 'replacement'], starts))).toEqual(['deleted-twice']);
  expect(kindsIn(...day(['new']))).toEqual(['deleted-in-vain', 'loan-not-returned']);
});

function evictedAt(seconds: number, spec: Partial<PodSpec> = {}): Entry[] {
  const running = pod('server', 'a', 1, { nodeName: 'node', ...spec });
  return [change(0, running), change(seconds, { ...running, status: { phase: 'Failed' } }, 'MODIFIED')];
}

test('the hours of an evicted pod count until the watch saw it fail', () => {
  const withInit = { initContainers: podSpec(1).containers };
  expect(kindsIn(...evictedAt(100, withInit), metered(200, 100))).toEqual([]);
  expect(kindsIn(...evictedAt(100, withInit), metered(200, 1))).toEqual(['hours-wrong']);
});

test('a figure may not change while nothing runs, even to one that would have been right at first', () => {
  expect(kindsIn(...evictedAt(100), metered(200, 99))).toEqual([]);
  expect(kindsIn(...evictedAt(100), metered(200, 101), metered(300, 99))).toEqual(['hours-wrong']);
});

test('a bias that is too small to show in any round shows in the total', () => {
  const running = change(0, pod('server', 'a', 1, { nodeName: 'node' }));
  const readings = (rate: number): Entry[] =>
    Array.from({ length: 50 }, (_, index) => metered(20 * (index + 1), rate * 20 * (index + 1)));
  expect(kindsIn(running, ...readings(1.005))).toEqual([]);
  expect(kindsIn(running, ...readings(1.02))).toEqual(['total-inexact']);
});

test('a seed always gives the same plan, and another seed another', () => {
  expect(planDay(7, 60)).toEqual(planDay(7, 60));
  expect(planDay(7, 60)).not.toEqual(planDay(8, 60));
});
