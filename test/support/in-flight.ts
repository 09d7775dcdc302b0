import pLimit from 'p-limit';

/** Gives a function that runs calls, at most `most` at once. The others start in the order in which they came. */
export function limitInFlight(most: number): <Output>(call: () => Promise<Output>) => Promise<Output> {
  return pLimit(most);
}
