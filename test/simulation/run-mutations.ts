// Breaks each rule in a temporary copy of the source, and requires the tests to notice.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../scripts/paths.mjs';
import { MUTATIONS, type Mutation, mutate, SUITED_CASES } from './mutations.ts';

const COPIED = ['package.json', 'shared', 'test/simulation', 'test/contract', 'test/support', 'test/data/stored'];
const SIMULATOR = 'test/simulation/main.ts';
const SCHEDULES = [SIMULATOR, '--runs', '2000'];
const EXPLORE = [SIMULATOR, '--explore'];
const CONTRACT = ['node_modules/vitest/vitest.mjs', 'run', '--dir', 'test/contract', '--bail', '1'];
const TIMEOUT_MS = 30 * 60_000;

/** A crash of the mutant proves nothing: only a broken promise, or a failed test of the contract, counts. */
const BROKEN_PROMISE = /^(Seed \d+|Case [\w-]+): (Overshoot|False denial|No convergence).*/m;
const FAILED_TEST = /FAIL .* > .*/;

const copy = mkdtempSync(join(tmpdir(), 'bursar-mutations-'));
// Ctrl-C then ends only the child, and the copy is still removed.
process.on('SIGINT', () => {});
const read = (file: string): string => readFileSync(join(copy, file), 'utf8');

function run(args: string[]): { passed: boolean; output: string } {
  const env = { ...process.env, NO_COLOR: '1' };
  const child = spawnSync(process.execPath, args, { cwd: copy, env, encoding: 'utf8', timeout: TIMEOUT_MS });
  if (child.signal !== null) throw new Error(`${args.join(' ')} was ended by ${child.signal}`);
  return { passed: child.status === 0, output: child.stdout + child.stderr };
}

function checksOf({ byContract }: Mutation): string[][] {
  return byContract ? [CONTRACT] : [SCHEDULES, EXPLORE];
}

function search(mutation: Mutation): string | undefined {
  const { rule, byContract } = mutation;
  const suited = SUITED_CASES[rule];
  const shortcut = suited === undefined ? [] : [[...EXPLORE, '--case', suited]];
  for (const args of [...shortcut, ...checksOf(mutation)]) {
    const { passed, output } = run(args);
    if (passed) continue;
    const [evidence] = (byContract ? FAILED_TEST : BROKEN_PROMISE).exec(output) ?? [];
    if (evidence === undefined) throw new Error(`"${rule}" fails for another reason:\n${output}`);
    return evidence;
  }
  return undefined;
}

function isCaught(mutation: Mutation): boolean {
  const mutated = mutate(mutation, read);
  const originals = [...mutated.keys()].map((file) => [file, read(file)] as const);
  for (const [file, text] of mutated) writeFileSync(join(copy, file), text);
  const evidence = search(mutation);
  for (const [file, text] of originals) writeFileSync(join(copy, file), text);
  console.log(evidence ? `caught    ${mutation.rule}: ${evidence.slice(0, 110)}` : `SURVIVED  ${mutation.rule}`);
  return evidence !== undefined;
}

try {
  const words = process.argv.slice(2);
  const chosen = MUTATIONS.filter(({ rule }) => words.length === 0 || words.some((word) => rule.includes(word)));
  if (chosen.length === 0) throw new Error(`No rule's name has ${words.join(' or ')} in it.`);
  for (const path of COPIED) cpSync(join(PACKAGE_ROOT, path), join(copy, path), { recursive: true });
  symlinkSync(join(PACKAGE_ROOT, 'node_modules'), join(copy, 'node_modules'));
  for (const mutation of chosen) mutate(mutation, read);
  for (const args of new Set(chosen.flatMap(checksOf))) {
    const { passed, output } = run(args);
    if (!passed) throw new Error(`The source fails before it is changed:\n${output}`);
  }
  const caught = chosen.filter(isCaught).length;
  console.log(`${caught} of ${chosen.length} broken rules were caught.`);
  process.exitCode = caught === chosen.length ? 0 : 1;
} catch (fault) {
  console.error(fault instanceof Error ? fault.message : fault);
  process.exitCode = 2;
} finally {
  rmSync(copy, { recursive: true, force: true });
}
