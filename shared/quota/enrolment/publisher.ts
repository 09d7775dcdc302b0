// Publishing a fleet's ledger reads every member, and so does the settle that opens it. If each quota that joins or
// changes did that by itself, they would defeat each other's writes, and the work would grow with the square of their
// number. So the quotas of one invocation take their turns together.

import { scheduleReconcile } from '../accounting/tasks.ts';
import type { Context } from '../ledger/context.ts';
import type { Figures } from '../ledger/figures.ts';
import type { QuotaName } from '../ledger/quota-record.ts';
import { settle } from '../ledger/settle.ts';
import { type Published, publish } from './publish.ts';

/** With `always`, the ledger starts a new generation even if nothing in it changes. */
type Publication = { ledger: string; quota: QuotaName; always?: boolean };

/** A ledger that has no members is left closed, and has no `figures`. */
type Opened = Published & { figures: Figures | undefined };

/** Publishes a ledger and settles it. Both begin after the call, so they see all that the caller has written. */
export type Publisher = (context: Context, publication: Publication) => Promise<Opened>;

/** If the ledger changes, its members other than `quotas` are reconciled at their next heartbeat. */
export async function publishAndSettle(
  context: Context,
  ledger: string,
  quotas: readonly QuotaName[],
  always: boolean,
): Promise<Opened> {
  const published = await publish(context, ledger, quotas, always);
  const isOther = (member: QuotaName): boolean =>
    !quotas.some(({ clusterName, quota }) => clusterName === member.clusterName && quota === member.quota);
  if (published.changed) await scheduleReconcile(context, published.members.filter(isOther));
  return { ...published, figures: published.members.length > 0 ? await settle(context, ledger) : undefined };
}

/** The callers that share one publication. It takes no more once it has `begun`. */
type Turn = { publications: Publication[]; begun: boolean; result: Promise<Opened> };

/** A ledger has one turn at a time. All who ask while that is under way share the next one. */
export function createPublisher(): Publisher {
  const latest = new Map<string, Turn>();

  function queueTurn(context: Context, ledger: string): Turn {
    function run(): Promise<Opened> {
      turn.begun = true;
      const quotas = turn.publications.map(({ quota }) => quota);
      const always = turn.publications.some((each) => each.always);
      return publishAndSettle(context, ledger, quotas, always);
    }
    const previous = latest.get(ledger)?.result ?? Promise.resolve();
    const turn: Turn = { publications: [], begun: false, result: previous.then(run, run) };
    latest.set(ledger, turn);
    return turn;
  }

  return (context, publication) => {
    const waiting = latest.get(publication.ledger);
    const turn = waiting && !waiting.begun ? waiting : queueTurn(context, publication.ledger);
    turn.publications.push(publication);
    return turn.result;
  };
}
