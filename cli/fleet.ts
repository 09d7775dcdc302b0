import { type Command, Option } from 'commander';
import type { ReleaseOptions } from './fleet/release.ts';
import type { FleetOptions } from './fleet/show.ts';
import { examples, installationOption } from './global-options.ts';

function outputOption(): Option {
  return new Option('-o, --output <format>', 'how to print the result').choices(['table', 'json']).default('table');
}

export function registerFleet(program: Command): void {
  const fleet = program
    .command('fleet')
    .summary('list or inspect fleets, or free the share of a cluster that has gone')
    .description("Work on a fleet's ledger directly, with your AWS credentials and the installation's region.");

  fleet
    .command('list')
    .description('List the fleets, with their clusters and when each was last heard from. Scans the whole table.')
    .addOption(installationOption())
    .addOption(outputOption())
    .addHelpText('after', examples('bursar fleet list'))
    .action(async (options: FleetOptions) => {
      const { listFleets } = await import('./fleet/list.ts');
      await listFleets(options);
    });

  fleet
    .command('show')
    .description("Show each cluster's share of a fleet, when it was last heard from, and who released which.")
    .argument('<fleet>', "the quotas' spec.fleet")
    .addOption(installationOption())
    .addOption(outputOption())
    .addHelpText('after', examples('bursar fleet show oil', 'bursar fleet show oil -o json'))
    .action(async (name: string, options: FleetOptions) => {
      const { showFleet } = await import('./fleet/show.ts');
      await showFleet(name, options);
    });

  fleet
    .command('release')
    .description(
      "Free a silent cluster's share of a fleet for the other clusters. If the cluster returns it is counted again, and the tenant may then be over its limit.",
    )
    .argument('<fleet>', "the quotas' spec.fleet")
    .requiredOption('--cluster <name>', "the cluster's name in bursar.config.yaml")
    .option('-y, --yes', 'do not ask')
    .addOption(installationOption())
    .addHelpText(
      'after',
      examples('bursar fleet release oil --cluster prod-east', 'bursar fleet release oil --cluster prod-east --yes'),
    )
    .action(async (name: string, options: ReleaseOptions) => {
      const { removeCluster } = await import('./fleet/release.ts');
      await removeCluster(name, options);
    });
}
