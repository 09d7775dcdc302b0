import type middy from '@middy/core';
import { lambdaHandler } from '../../shared/aws/handler.ts';
import type { Telemetry } from '../../shared/aws/telemetry.ts';
import type { WebhookTokens } from '../../shared/aws/webhook-tokens.ts';
import {
  type AdmissionRequest,
  type AdmissionResponse,
  type HttpReply,
  parseReview,
  reviewReply,
  textReply,
} from '../../shared/kubernetes/admission-review.ts';
import { type GuardedEvent, webhookGuard } from '../../shared/kubernetes/webhook-guard.ts';
import { profilesAudience } from '../../shared/profiles/settings.ts';
import type { Stamper } from './stamp.ts';

type Dependencies = { cluster: string; tokens: WebhookTokens; stamp: Stamper; telemetry: Telemetry };

const UNCHANGED: AdmissionResponse = { allowed: true };

function createsPod({ operation, resource, subResource }: AdmissionRequest): boolean {
  return operation === 'CREATE' && resource.group === '' && resource.resource === 'pods' && !subResource;
}

export function createHandler({
  cluster,
  tokens,
  stamp,
  telemetry,
}: Dependencies): middy.MiddyfiedHandler<GuardedEvent, HttpReply> {
  const dimensions = { Cluster: cluster };

  async function review(request: AdmissionRequest): Promise<AdmissionResponse> {
    const { namespace, object, dryRun } = request;
    if (!createsPod(request) || namespace === undefined) return UNCHANGED;
    const started = performance.now();
    const patch = await stamp(namespace, object).catch((fault: unknown) => {
      telemetry.fault('Admitted a pod without its profile', fault, { cluster, namespace });
    });
    telemetry.metric('ProfileLatency', performance.now() - started, dimensions);
    telemetry.metric('ProfileErrors', patch === undefined ? 1 : 0, dimensions);
    telemetry.metric('ProfileStamps', patch?.length && !dryRun ? 1 : 0, dimensions);
    if (!patch?.length) return UNCHANGED;
    return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
  }

  return lambdaHandler<GuardedEvent, HttpReply>()
    .use(
      webhookGuard(tokens, ({ pathParameters }) => [
        { token: pathParameters?.token ?? '', audiences: [profilesAudience(cluster)] },
      ]),
    )
    .after(telemetry.flush)
    .onError(({ error }) => {
      telemetry.fault('Could not check a call', error, { cluster });
      telemetry.metric('ProfileErrors', 1, dimensions);
      telemetry.flush();
      // The webhook's failurePolicy is always Ignore, so this too admits the pod.
      return textReply(503, 'Bursar cannot look up profiles now.');
    })
    .handler(async (event) => {
      const parsed = parseReview(event);
      if (parsed.kind === 'refused') return textReply(parsed.status, parsed.problem);
      return reviewReply(parsed.request.uid, await review(parsed.request));
    });
}
