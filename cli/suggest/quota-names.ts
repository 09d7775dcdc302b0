import { createHash } from 'node:crypto';

const DIGEST_LENGTH = 6;

/** A label's value may be empty, or have capitals and underscores, and a name may not. */
export function plainName(value: string): string {
  return value.toLowerCase().replace(/[-_.]{2,}|_/g, '-') || 'unnamed';
}

/** A different name for each value. */
export function quotaNames(values: readonly string[]): Map<string, string> {
  const alike = Map.groupBy(values, plainName);
  const digest = (value: string): string => createHash('sha256').update(value).digest('hex').slice(0, DIGEST_LENGTH);
  return new Map(
    values.map((value) => {
      const isFree = plainName(value) === value || alike.get(plainName(value))?.length === 1;
      return [value, isFree ? plainName(value) : `${plainName(value)}-${digest(value)}`];
    }),
  );
}
