import { clusterEnvironmentSchema, readEnvironment } from '../../shared/deployment/environment.ts';
import { profilesEnvironmentSchema } from '../../shared/profiles/settings.ts';
import { connect } from '../../shared/quota/reconcile/connect.ts';
import { openUpgrading } from '../../shared/quota/upgrade/upgrade.ts';
import { createHandler } from './handler.ts';

const environment = readEnvironment(clusterEnvironmentSchema.extend(profilesEnvironmentSchema.shape), process.env);

export const handler = createHandler(connect(environment, 'audit', openUpgrading), environment.BURSAR_PROFILES);
