import type { V1Pod } from '@kubernetes/client-node';

/** What a pod's annotations say that its containers do. No image is ever run. */
export type Script = {
  /** How long each init container runs. */
  initSeconds: number;
  /** How long the main containers run. It is infinite for a server. */
  runSeconds: number;
  /** What the main containers exit with after `runSeconds`. */
  exitCode: number;
  /** How long the containers take to exit after SIGTERM. */
  stopSeconds: number;
  evict: boolean;
  /** Names an annotation that cannot be read, whose default is used in its place. */
  fault?: string;
};

const PREFIX = 'sandbox.bursar.dev/';
const SECONDS = { pattern: /^\d{1,9}(\.\d+)?$/, expected: 'a number of seconds, such as "2.5"' };
const EXIT_CODE = { pattern: /^(1?\d?\d|2[0-4]\d|25[0-5])$/, expected: 'a whole number from 0 to 255' };
const BOOLEAN = { pattern: /^(true|false)$/, expected: '"true" or "false"' };

export function scriptOf({ metadata }: V1Pod): Script {
  let fault: string | undefined;

  function read(name: string, { pattern, expected }: typeof SECONDS): string | undefined {
    const text = metadata?.annotations?.[PREFIX + name];
    if (text === undefined || pattern.test(text)) return text;
    fault ??= `The annotation ${PREFIX}${name} must be ${expected}`;
    return undefined;
  }

  const script = {
    initSeconds: Number(read('init-seconds', SECONDS) ?? 0),
    runSeconds: Number(read('run-seconds', SECONDS) ?? Number.POSITIVE_INFINITY),
    exitCode: Number(read('exit-code', EXIT_CODE) ?? 0),
    stopSeconds: Number(read('stop-seconds', SECONDS) ?? 0),
    evict: read('evict', BOOLEAN) === 'true',
  };
  return { ...script, fault };
}
