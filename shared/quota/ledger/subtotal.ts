import * as z from 'zod';
import { TABLE_KEYS } from '../../deployment/function-table.ts';
import { ATTRIBUTES, number, partitionParts, type Row, required } from '../table/attributes.ts';
import { deflated, inflated } from '../table/compression.ts';
import { mapOf } from '../table/fields.ts';
import { defineItem } from '../table/item-kind.ts';
import { scopedUsageCodec } from '../usage/codecs.ts';
import type { ScopedUsage } from '../usage/scoped-usage.ts';
import { type Flow, flowsSchema } from './flows.ts';
import { type Place, quotaPartition } from './places.ts';

/** What one namespace uses. There is one for each namespace that a quota selects. */
export type Subtotal = {
  cluster: string;
  member: string;
  namespace: string;
  version: string;
  /** When the quota began to count the namespace, and so to meter it. */
  since?: number;
  /** The sums were carried over by an upgrade. They count objects of these kinds, which may not be stored yet. */
  unlisted?: readonly string[];
  /** Only for a quota with budgets: which series it follows, and their flows for each part. */
  spending?: { series: string; parts: ReadonlyMap<string, readonly Flow[]> };
  /** In a parent's ledger, the child that the namespace belongs to. */
  branch?: string;
  /**
   * A large namespace has one sum for each prefix of its objects' name tags. A small one has a single sum under the
   * empty string, and so has one that was narrowed to the limits.
   */
  parts: ReadonlyMap<string, readonly ScopedUsage[]>;
};

const OWN_ATTRIBUTES = { branch: 'b', since: 't', spending: 's', unlisted: 'l' } as const;

const partsData = z.array(z.tuple([z.string(), z.array(scopedUsageCodec)]));

const spendingData = z.object({ series: z.string(), parts: mapOf(flowsSchema) });

/** The parts of a subtotal repeat the same names, and compressed they mostly fit in one write unit. */
function writeSubtotalRow({ parts, branch, since, spending, unlisted }: Subtotal): Row {
  const data = [...parts].map(([prefix, usages]): z.output<typeof partsData>[number] => [prefix, [...usages]]);
  return {
    [ATTRIBUTES.data]: deflated(partsData, data),
    ...(branch && { [OWN_ATTRIBUTES.branch]: { S: branch } }),
    ...(since && { [OWN_ATTRIBUTES.since]: number(since) }),
    ...(spending && { [OWN_ATTRIBUTES.spending]: deflated(spendingData, spending) }),
    ...(unlisted && { [OWN_ATTRIBUTES.unlisted]: { L: unlisted.map((S) => ({ S })) } }),
  };
}

function readSubtotalRow(row: Row): Subtotal {
  const [cluster = '', member = ''] = partitionParts(row);
  const namespace = required(row, TABLE_KEYS.sort, 'S');
  const [branch, since, spending] = [
    row[OWN_ATTRIBUTES.branch]?.S,
    row[OWN_ATTRIBUTES.since]?.N,
    row[OWN_ATTRIBUTES.spending],
  ];
  const unlisted = row[OWN_ATTRIBUTES.unlisted]?.L?.flatMap(({ S }) => S ?? []);
  return {
    ...{ cluster, member, namespace },
    ...(unlisted && { unlisted }),
    version: required(row, ATTRIBUTES.version, 'S'),
    parts: new Map(inflated(partsData, row[ATTRIBUTES.data])),
    ...(branch && { branch }),
    ...(since && { since: Number(since) }),
    ...(spending && { spending: inflated(spendingData, spending) }),
  };
}

export const SUBTOTAL = defineItem({
  prefix: 'subtotal',
  key: (subtotal: Place & Pick<Subtotal, 'namespace'>) => ({
    partition: quotaPartition(subtotal),
    sort: subtotal.namespace,
  }),
  codec: { write: writeSubtotalRow, read: readSubtotalRow },
});
