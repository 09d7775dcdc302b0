import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT, toolsFolder } from '../../scripts/paths.mjs';

/** The commit of every release. An installation may go from any of them straight to today's code. */
export const RELEASES = [
  { format: 1, commit: 'f9d146261e9f59125088d77bfd795685a6a62be2' },
  { format: 2, commit: '0cb23395e842b373f18487d074810c3bac42d12a' },
];

function archiveOf(commit: string) {
  try {
    return execFileSync('git', ['archive', commit], { cwd: PACKAGE_ROOT, maxBuffer: 2 ** 28, stdio: 'pipe' });
  } catch (cause) {
    throw new Error(`The upgrade test needs the commit ${commit}. In a shallow clone, run: git fetch --unshallow`, {
      cause,
    });
  }
}

/** Unpacks a release, installs the packages of its own lock file, builds it, and gives its folder. */
export function buildRelease(commit: string) {
  const root = join(toolsFolder(), 'releases', commit);
  if (!existsSync(root)) {
    const partial = `${root}.partial`;
    rmSync(partial, { recursive: true, force: true });
    mkdirSync(partial, { recursive: true });
    execFileSync('tar', ['-x', '-C', partial], { input: archiveOf(commit) });
    renameSync(partial, root);
  }
  // The release then uses the Node and Kubernetes that are already installed, and does not fetch its own.
  process.env.BURSAR_TOOLS = toolsFolder();
  execFileSync(process.execPath, ['scripts/launch.mjs', 'build'], { cwd: root, stdio: 'pipe' });
  return root;
}
