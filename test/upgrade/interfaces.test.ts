import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../scripts/paths.mjs';
import { scratchFolder } from '../support/commands.ts';
import { cliFlags, configFields, crdFields, logicalIds, metricNames } from './interfaces.ts';
import { buildRelease, RELEASES } from './releases.ts';

/** What each reader finds in today's code, which is read once for all releases. */
const readToday = new Map<unknown, string[]>();

describe.each(RELEASES)('what the release of format $format offered is still there', ({ commit }) => {
  let release: string;
  beforeAll(() => {
    release = buildRelease(commit);
  });

  /** `example` shows that the release was read at all. */
  async function expectKept(read, example: string) {
    const released = await read(release);
    const today = readToday.get(read) ?? (await read(PACKAGE_ROOT));
    readToday.set(read, today);
    expect(released).toContainEqual(expect.stringContaining(example));
    expect(released.filter((line) => !today.includes(line))).toEqual([]);
  }

  test('CRD fields', () => expectKept(crdFields, 'v1alpha1 TenantQuota.spec.mode takes Warn'));
  test('config fields', () => expectKept(configFields, 'config.clusters[].eventsConcurrency defaults to 5'));
  test('CLI flags', () => expectKept(cliFlags, 'bursar fleet release --yes'));
  test('metric names', () => expectKept(metricNames, 'Bursar/QuotaDenials in Count by Cluster,Quota'));

  test.each([
    'examples/bursar.config.yaml',
    'test/infra/configs/two-private.yaml',
    'test/infra/configs/other-account.yaml',
  ])('logical ids, with its own %s', (config) =>
    expectKept((root) => logicalIds(root, join(release, config), scratchFolder()), 'AWS::DynamoDB::Table'),
  );
});
