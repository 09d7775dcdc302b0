import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { BuildOptions } from 'esbuild';
import { buildDynalite } from './build-dynalite.ts';
import { buildFunctions } from './build-functions.ts';
import { bundle, NODE_BUNDLE } from './bundle.ts';
import { PACKAGE_ROOT } from './paths.mjs';
import { makeTreeReadable } from './readable.ts';
import { runStep } from './run.mjs';

const OUT = join(PACKAGE_ROOT, 'dist', 'package');
const TYPES = join(PACKAGE_ROOT, 'dist', 'types');
const FOR_NODE_20: BuildOptions = { ...NODE_BUNDLE, target: 'node20', inject: ['scripts/node-20.ts'] };

/** One file: split into chunks, a dynamic import of a CommonJS package would lose its named exports. */
export function buildCli(outfile: string): ReturnType<typeof bundle> {
  return bundle('cli', {
    ...FOR_NODE_20,
    entryPoints: ['cli/main.ts'],
    outfile,
    minify: true,
    keepNames: true,
  });
}

/** CommonJS, like aws-cdk-lib: both kinds of app can load that, and so can Jest. */
function buildConstruct(): ReturnType<typeof bundle> {
  return bundle('construct', {
    ...FOR_NODE_20,
    entryPoints: ['infra/index.ts'],
    outfile: join(OUT, 'index.cjs'),
    format: 'cjs',
    external: ['aws-cdk-lib', 'constructs', 'zod'],
    define: { 'import.meta.url': '__moduleUrl' },
    banner: { js: "'use strict';const __moduleUrl=require('node:url').pathToFileURL(__filename).href;" },
  });
}

async function buildTypes(): Promise<void> {
  const tsc = join(PACKAGE_ROOT, 'node_modules', 'typescript', 'bin', 'tsc');
  const code = await runStep(process.execPath, [tsc, '-p', 'scripts/tsconfig.types.json'], { cwd: PACKAGE_ROOT });
  if (code !== 0) throw new Error("tsc could not write the construct's types.");
  writeFileSync(join(TYPES, 'package.json'), '{ "type": "commonjs" }\n');
}

function licenceOf(folder: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as Record<
    string,
    string
  >;
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)(\.\w+)?$/i.test(file));
  return [`== ${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
    '\n\n',
  );
}

/** Everything that `npm pack` ships. */
export async function buildPackage(): Promise<void> {
  for (const folder of [OUT, TYPES]) rmSync(folder, { recursive: true, force: true });
  const [functions, , ...bundles] = await Promise.all([
    buildFunctions(),
    buildTypes(),
    buildCli(join(OUT, 'cli.js')),
    buildConstruct(),
    buildDynalite(join(OUT, 'dynalite.cjs')),
  ]);
  const folders = new Set(
    [...functions, ...bundles.flatMap(({ packages }) => packages)].map((each) => join(PACKAGE_ROOT, each)),
  );
  const licences = [...folders].sort().map(licenceOf);
  writeFileSync(join(OUT, 'THIRD-PARTY-LICENSES.txt'), `${licences.join('\n\n')}\n`);
  for (const folder of [OUT, TYPES]) makeTreeReadable(folder);
}
