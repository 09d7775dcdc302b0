// One value of each kind that the offerings function stores. offerings-1.json holds them as they were released.
import type { Catalog, Dated, PriceList } from '../../shared/offerings/model/catalog.ts';
import type { TimedMarks } from '../../shared/offerings/model/marks.ts';
import type { NodePrices } from '../../shared/offerings/model/node-prices.ts';
import type { Rates } from '../../shared/offerings/model/rates.ts';
import type { Snapshot } from '../../shared/offerings/store/store.ts';

const at = 1_790_000_000_000;
const [instanceType, zone] = ['c5.large', 'us-east-1a'];
const onDemand = { [instanceType]: 0.08 };
const spot = { [`${instanceType} ${zone}`]: 0.03 };
const view = new Uint8Array([1, 2, 0]);

export const SNAPSHOT: Dated<Snapshot> = {
  at,
  value: {
    onDemandPricesAt: at,
    spotPricesAt: null,
    table: {
      instanceTypes: [instanceType],
      zones: [zone],
      states: ['available', 'interrupted'],
      prices: [0.08, 0.03, null],
      view,
      pools: [{ name: 'default', kind: 'usable', problem: 'It is not Ready', view }],
    },
  },
};

export const NODE_PRICES: Dated<NodePrices> = {
  at,
  value: {
    weights: { cpu: 0.9, memory: 0.1, gpu: 9 },
    prices: { onDemand, spot },
    sizes: { [instanceType]: [2, 4, 0] },
  },
};

export const RATES: Dated<Rates> = { at, value: { cpu: 0.032727, memory: 0.003636, gpu: 0 } };

const catalog: Catalog = {
  zones: [zone],
  types: [
    {
      name: instanceType,
      zones: [zone],
      usageClasses: ['on-demand', 'spot'],
      architecture: 'amd64',
      cpus: 2,
      memoryMiB: 4096,
      gpus: 0,
      labels: { 'instance-family': 'c5' },
      ena: true,
      networkCards: [3],
      efaInterfaces: 0,
      nestedVirtualization: false,
      placementStrategies: ['spread'],
    },
  ],
};

export const LISTINGS: Record<string, Dated<Catalog | PriceList>> = {
  'us-east-1#catalog': { at, value: catalog },
  'us-east-1#on-demand': { at, value: onDemand },
  'us-east-1#spot': { at, value: spot },
};

export const MARKS: TimedMarks = {
  until: at,
  marks: [{ cause: 'interrupted', instanceType, capacityType: 'spot', zone }],
};
