import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { buildCli } from '../../../scripts/build-package.ts';
import { PACKAGE_ROOT } from '../../../scripts/paths.mjs';
import { startCommand } from '../../support/commands.ts';

const CLI = join(PACKAGE_ROOT, 'dist', 'test', 'cli.js');
/** What tsc accepts as ES2024, and Node 20 lacks. */
const LATER_ADDITIONS = /\b(?:Map|Object)\.groupBy\b|\bPromise\.withResolvers\b|\.transferToFixedLength\b/g;

beforeAll(() => buildCli(CLI), 60_000);

it('the installed CLI calls nothing that Node 20 lacks', () => {
  expect(readFileSync(CLI, 'utf8').match(LATER_ADDITIONS)).toBeNull();
});

it('the installed CLI groups as its source does, without Map.groupBy', async () => {
  const run = (...start: string[]) =>
    startCommand(process.execPath, [...start, 'import', '-f', 'examples/import'], { cwd: PACKAGE_ROOT }).finished;
  const [source, installed] = await Promise.all([
    run('cli/main.ts'),
    run('--import', 'data:text/javascript,delete Map.groupBy', CLI),
  ]);
  expect(source.stdout).toContain('parent: models');
  expect(installed).toMatchObject({ code: 0, stdout: source.stdout });
}, 60_000);
