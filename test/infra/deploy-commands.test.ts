import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { startCommand } from '../support/commands.ts';
import { CONFIGS, fromFile, scratchFolder, synthesize } from './synthesize.ts';

// The real CDK CLI chooses among the stacks of an app that has an access stack. It has no credentials and no terminal,
// so it stops right after that: a deploy names the account of its first stack, and a destroy asks for confirmation.

const scratch = scratchFolder();
const assembly = join(scratch, 'assembly');
beforeAll(() => void synthesize(assembly, fromFile(CONFIGS.otherAccount)));

const filesIn = (folder) => readdirSync(folder).map((name) => join(folder, name));

function commandsIn(text: string): string[] {
  const filledIn = text.replace(/\$\{[\w.]*installation\}/g, 'bursar').replace(/\$\{[\w.]*cluster\}/g, 'research');
  return [...filledIn.matchAll(/npx cdk ((?:deploy|destroy)(?: [\w-]+)*)/g)].map(([, command]) => command);
}

const sources = ['README.md', ...filesIn('docs').filter((file) => file.endsWith('.md')), ...filesIn('cli/doctor')];
const commands = [...new Set(sources.flatMap((file) => commandsIn(readFileSync(file, 'utf8'))))];

async function cdk(command: string) {
  const args = [resolve('node_modules/aws-cdk/bin/cdk'), ...command.split(' '), '--app', assembly, '--no-notices'];
  const inherited = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const env = { ...inherited, HOME: scratch, AWS_EC2_METADATA_DISABLED: 'true', CDK_DISABLE_CLI_TELEMETRY: 'true' };
  const { stdout, stderr } = await startCommand(process.execPath, args, { cwd: scratch, env }).finished;
  return stdout + stderr;
}

test('the CDK refuses a deploy that names no stack', async () => {
  expect(await cdk('deploy')).toContain('specify which stacks');
});

test.each(commands)('cdk %s, from the docs or a cure, chooses its stacks', async (command) => {
  const output = await cdk(command);
  const account = command.includes('-access-') ? '444455556666' : '111122223333';
  expect(output).toContain(command.startsWith('deploy') ? `AWS calls for account ${account}` : 'get a confirmation');
  // A profile is for one account, so it must not draw in the other account's stack.
  if (command.includes('--profile')) expect(output).not.toMatch(/Including depend/);
  expect(output).not.toMatch(/Unknown option|do(es)? not exist/i);
});

test('the upgrade takes in the access stacks, and the cures are among the commands', () => {
  const [upgrade] = readFileSync('docs/install.md', 'utf8').match(/^## Upgrade$.*?^## /ms);
  expect(commandsIn(upgrade)).toEqual(['deploy --all --no-rollback']);
  expect(commands).toContain('deploy bursar-access-research --exclusively');
});
