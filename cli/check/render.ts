import { paint, printable, screenOf, wrap } from '../status/layout.ts';
import type { Report } from './finding.ts';

const STYLES = { warn: 'yellow', fail: 'red' } as const;

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

function conclusionOf({ quotas, findings }: Report): string {
  if (quotas.length + findings.length === 0)
    return 'There is no TenantQuota to check. To get some, run: bursar suggest --label KEY';
  const problems = findings.filter(({ result }) => result === 'fail').length;
  const warnings = findings.length - problems;
  const parts = [counted(problems, 'problem'), ...(warnings > 0 ? [counted(warnings, 'warning')] : [])];
  const outcome = findings.length === 0 ? 'nothing that Enforce would break' : parts.join(' and ');
  return `Checked ${counted(quotas.length, 'quota')}, and found ${outcome}.`;
}

export function renderReport(report: Report): string {
  const screen = screenOf(process.stdout);
  const sections = [...Map.groupBy(report.findings, ({ quota }) => quota)].map(([quota, findings]) => [
    paint(screen, 'bold', quota),
    ...findings.map(({ result, workload, message }) => {
      const text = printable(workload === undefined ? message : `${workload}: ${message}`);
      return `  ${paint(screen, STYLES[result], result)}  ${text}`;
    }),
  ]);
  const free = report.namespacesWithoutQuota;
  if (free.length > 0) sections.push(wrap(screen, `Namespaces under no quota: ${free.join(', ')}`));
  return [...sections.map((lines) => lines.join('\n')), conclusionOf(report)].join('\n\n');
}
