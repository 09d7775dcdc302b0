import { clusterEnvironmentSchema, readEnvironment } from '../../shared/deployment/environment.ts';
import { connect } from '../../shared/quota/reconcile/connect.ts';
import { openUpgrading } from '../../shared/quota/upgrade/upgrade.ts';
import { createHandler } from './handler.ts';

const environment = readEnvironment(clusterEnvironmentSchema, process.env);

export const handler = createHandler(connect(environment, 'events', openUpgrading));
