import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished, test } from 'vitest';
import { createOfferingsStore } from '../../shared/offerings/store/store.ts';
import { startTable } from '../support/offerings-rig.ts';
import { LISTINGS, MARKS, NODE_PRICES, RATES, SNAPSHOT } from './offerings-samples.ts';
import { storedRows } from './stored-rows.ts';

test('every kind of stored offerings item still opens', async () => {
  const { name, client, items, stop } = await startTable();
  onTestFinished(stop);
  for (const Item of storedRows('offerings-1.json')) await client.send(new PutItemCommand({ TableName: name, Item }));
  const store = createOfferingsStore(items, 'production');
  expect(await store.snapshot.read()).toEqual(SNAPSHOT);
  expect(await store.nodePrices.read()).toEqual(NODE_PRICES);
  expect(await store.rates.read()).toEqual(RATES);
  for (const [listing, stored] of Object.entries(LISTINGS)) expect(await store.cache(listing).read()).toEqual(stored);
  expect(await store.sweepMarks(MARKS.until - 1)).toEqual(MARKS.marks);
});
