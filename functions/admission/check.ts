import * as z from 'zod';
import { type AdmissionRequest, type HttpReply, reviewReply } from '../../shared/kubernetes/admission-review.ts';
import { cutText } from '../../shared/plumbing/json-size.ts';
import { checkWorkload } from '../../shared/quota/check/check-workload.ts';
import { CHECKED_WORKLOADS } from '../../shared/quota/spec/webhook.ts';
import { within } from './deadline.ts';
import type { Call, Validator } from './validate.ts';

/** The API server drops warnings once they come to 4,096 characters together. */
const MAX_WARNING_BYTES = 1000;
const namedSchema = z.object({ metadata: z.object({ name: z.string() }) });

/** Warns of a workload whose pods will not fit. It allows every request, whatever goes wrong. */
export async function check(
  { context, caches, telemetry }: Validator,
  { clusterName, quotas, budgetMs }: Call,
  { uid, resource: { group, resource: plural }, subResource, namespace, object }: AdmissionRequest,
): Promise<HttpReply> {
  const known = CHECKED_WORKLOADS.find((each) => each.group === group && each.plural === plural);
  const name = namedSchema.safeParse(object).data?.metadata.name;
  if (known === undefined || name === undefined || namespace === undefined) return reviewReply(uid, { allowed: true });

  const quota = quotas[0]?.quota ?? '';
  const workload = {
    clusterName,
    quota,
    namespace,
    name,
    object,
    resource: `${plural}.${group}`,
    scale: subResource === 'scale',
  };
  const misfit = await within(budgetMs, context, (bounded) =>
    checkWorkload(bounded, caches.memberships, workload),
  ).catch(
    (fault: unknown) => void telemetry.fault('A workload was not checked', fault, { cluster: clusterName, quota }),
  );
  const warning = misfit && cutText(`${known.kind} ${name} ${misfit.verdict}: ${misfit.figures}`, MAX_WARNING_BYTES);
  return reviewReply(uid, { allowed: true, ...(warning && { warnings: [warning] }) });
}
