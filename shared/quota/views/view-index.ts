import * as z from 'zod';
import { text, texts, time } from '../table/fields.ts';
import { defineItem, ONLY } from '../table/item-kind.ts';

/** Which views of a quota with many namespaces are still to be written. */
const viewIndexSchema = z.object({
  member: text,
  version: text,
  turnAt: time,
  /** Tags of the namespaces' names, and of what all views have in common. */
  namespaces: text,
  status: text,
  /** For each namespace in the order of their names, a letter for its view's state and a short tag of its usage. */
  states: text,
  usage: text,
  /** For each state, the namespace at which its last turn ended. */
  cursors: z.record(text, text),
  /** Some namespaces that have left, whose views could not be deleted. */
  unremoved: texts,
  /** Why the first of the views that failed did so. */
  cause: text.optional(),
});
export type ViewIndex = z.output<typeof viewIndexSchema>;

export const VIEW_INDEX = defineItem({
  prefix: 'views',
  key: ({ member }: Pick<ViewIndex, 'member'>) => ({ partition: member, sort: ONLY }),
  schema: viewIndexSchema,
});
