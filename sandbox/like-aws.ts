// Only those who ask for this load it, because it needs the CDK.

import { App, Stack } from 'aws-cdk-lib';
import { type CfnRole, Policy, Role } from 'aws-cdk-lib/aws-iam';
import { Bursar } from '../infra/bursar.ts';
import { HOME_ACCOUNT, OTHER_ACCOUNT, REGION } from './aws/identities.ts';
import { SANDBOX_OFFERINGS } from './offerings/add-on.ts';
import type { LikeAws } from './options.ts';
import type { Statement } from './processes/iam.mjs';

/** DynamoDB's documented limits for one partition, in capacity units a second. */
const PARTITION_RATES = { read: 3000, write: 1000 };
/** These are other people's measurements of AWS. Bursar has taken none of its own. */
const DELAYS: LikeAws['delays'] = {
  // An HTTP API is commonly said to add about this much. No percentiles were found, so the delay is constant.
  gateway: { medianMs: 10, p99Ms: 10 },
  // PutItem from Lambda, in github.com/alexdebrie/dynamodb-performance-testing (2020).
  table: { medianMs: 7.6, p99Ms: 16 },
  // EventBridge to its target (2023) and SQS to Lambda (2022), in bitesizedserverless.com's comparison of latencies.
  bus: { medianMs: 148, p99Ms: 387 },
  queue: { medianMs: 16, p99Ms: 105 },
};
/** Each cold start takes a processor for a third of a second, so many more would measure the machine. */
const ENVIRONMENTS = 8;

/** Turns CloudFormation's joins into the text that they would become. Other references match no request. */
function flatten(
  _key: string,
  value: { Ref?: string; 'Fn::Join'?: [string, unknown[]]; 'Fn::GetAtt'?: unknown } | null,
): unknown {
  if (value?.['Fn::Join']) return value['Fn::Join'][1].join(value['Fn::Join'][0]);
  if (value?.Ref || value?.['Fn::GetAtt']) return value.Ref === 'AWS::Partition' ? 'aws' : '<reference>';
  return value;
}

/** The identity policies of the stack that would deploy this sandbox, by role name. */
function synthesizePolicies(clusterCount: number): Map<string, Statement[]> {
  const app = new App({ context: { 'aws:cdk:disable-asset-staging': true }, stackTraces: false });
  const clusters = Array.from({ length: clusterCount }, (_, index) => ({
    name: `cluster-${index + 1}`,
    eksName: `eks-cluster-${index + 1}`,
    account: index === 0 ? HOME_ACCOUNT : OTHER_ACCOUNT,
    offerings: SANDBOX_OFFERINGS,
    profiles: { enabled: true },
  }));
  new Bursar(new Stack(app, 'bursar', { env: { account: HOME_ACCOUNT, region: REGION } }), 'Bursar', { clusters });

  const roles = app.node.findAll().filter((construct) => construct instanceof Role);
  return new Map(
    roles.map((role) => {
      const policies = role.node.findAll().filter((construct) => construct instanceof Policy);
      const resolved = policies.flatMap(({ document }) => role.stack.resolve(document)?.Statement ?? []);
      return [String((role.node.defaultChild as CfnRole).roleName), JSON.parse(JSON.stringify(resolved), flatten)];
    }),
  );
}

/** The `likeAws` option of a sandbox. docs/testing.md says what it models and what it does not. */
export function likeAws(overrides: Partial<LikeAws> = {}): LikeAws {
  let synthesized = { clusters: 0, policies: new Map<string, Statement[]>() };
  return {
    environments: ENVIRONMENTS,
    delays: DELAYS,
    partitionRates: PARTITION_RATES,
    policyOf(roleArn, clusters) {
      if (clusters > synthesized.clusters) synthesized = { clusters, policies: synthesizePolicies(clusters) };
      return synthesized.policies.get(roleArn.split('/').at(-1) ?? '') ?? [];
    },
    ...overrides,
  };
}
