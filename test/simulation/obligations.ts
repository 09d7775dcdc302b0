// Which limits are in force, from what users applied and what they were told was Ready.

import { kindOf, type LimitName, limitsIn, type Spec, type TenantQuota, type Webhook } from './model.ts';
import { must } from './must.ts';

/** What a quota's users have been told. */
export type Standing = {
  quota: TenantQuota;
  /** The newest generation that was Ready, or 0. */
  readyAt: number;
  /** An operator may have taken it out of its fleet. */
  released: boolean;
};

/** The objects of these quotas may together use no more than `hard`. */
export type Bound = { limit: LimitName; hard: number; quotas: TenantQuota[] };

export type Obligations = {
  /** The tenants whose namespaces it must count. */
  tenants: string[];
  /** The limits against which its grants must be remembered. */
  counted: Set<LimitName>;
  /** What its grants must respect. */
  bounds: Bound[];
};

/** Until an edit is Ready, the ledger may follow any spec since the last one that was. Only what all say binds. */
function possibleSpecs({ quota, readyAt }: Standing): Spec[] {
  return quota.history.slice(Math.max(0, readyAt - 1)).map(({ spec }) => spec);
}

function enforces(spec: Spec, limit: LimitName): boolean {
  return spec.mode !== 'Warn' && limit in spec.hard;
}

export function ownLimits(standing: Standing): [LimitName, number][] {
  const specs = possibleSpecs(standing);
  return limitsIn(must(specs[0]))
    .filter(([limit]) => specs.every((spec) => enforces(spec, limit)))
    .map(([limit]) => [limit, Math.max(...specs.map(({ hard }) => must(hard[limit])))]);
}

function fleetOf(standing: Standing): string | undefined {
  const specs = possibleSpecs(standing);
  const { fleet } = must(specs[0]);
  return standing.readyAt > 0 && !standing.released && specs.every((spec) => spec.fleet === fleet) ? fleet : undefined;
}

export function obligationsOf(standing: Standing, all: readonly Standing[]): Obligations {
  const specs = possibleSpecs(standing);
  const fleet = fleetOf(standing);
  const members = fleet === undefined ? [standing] : all.filter((other) => fleetOf(other) === fleet);
  const quotas = members.map(({ quota }) => quota);
  const bounds = members.flatMap(ownLimits).map(([limit, hard]) => ({ limit, hard, quotas }));
  return {
    tenants: must(specs[0]).tenants.filter((tenant) => specs.every(({ tenants }) => tenants.includes(tenant))),
    counted: new Set(bounds.map(({ limit }) => limit)),
    bounds: specs.every(({ mode }) => mode !== 'Warn') ? bounds : [],
  };
}

/** `asked`: when the spec was applied. `covered`: when API servers first called the webhook for it. */
export type Census = { asked: number; covered: number };

/**
 * Turning Ready with a new limit or selector promises that whatever got in before the webhook did has been counted.
 * Gives nothing for a limit that the quota may already have been keeping, for itself or for a fleet.
 */
export function censusFor(
  { quota, readyAt }: Standing,
  previous: number,
  limit: LimitName,
  others: readonly TenantQuota[],
  webhooks: readonly Webhook[],
): Census | undefined {
  const was = quota.history[previous - 1]?.spec;
  const tenants = String(must(quota.history[readyAt - 1]).spec.tenants);
  const fleets = quota.history.flatMap(({ spec }) => spec.fleet ?? []);
  const names = (other: TenantQuota, test: (spec: Spec) => boolean): boolean =>
    other.history.some(({ spec }) => test(spec));
  const shared = others.some(
    (other) =>
      names(other, ({ fleet }) => fleet !== undefined && fleets.includes(fleet)) &&
      names(other, (spec) => enforces(spec, limit)),
  );

  const edits = quota.history.slice(previous);
  let asked: number | undefined;
  if (String(was?.tenants) !== tenants) asked = edits.find(({ spec }) => String(spec.tenants) === tenants)?.at;
  else if (!shared && !enforces(must(was), limit)) asked = edits.find(({ spec }) => enforces(spec, limit))?.at;
  if (asked === undefined) return undefined;

  const covering = webhooks.find(
    (webhook, index) =>
      (webhooks[index + 1]?.loadedAt ?? Number.POSITIVE_INFINITY) > asked &&
      webhook.quota === quota &&
      String(webhook.tenants) === tenants &&
      webhook.kinds.includes(kindOf(limit)),
  );
  return { asked, covered: Math.max(asked, covering?.loadedAt ?? asked) };
}
