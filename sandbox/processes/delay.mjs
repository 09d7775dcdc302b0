// How long a hop between two of AWS's services takes. It is plain JavaScript because DynamoDB's process uses it too.

/** @typedef {{ medianMs: number, p99Ms: number }} Delay */

/** The 99th percentile of a normal distribution lies this many standard deviations above its median. */
const P99_DEVIATIONS = 2.3263;
/** The tail is cut here, which changes about one draw in 30,000. */
const MAX_DEVIATIONS = 4;

/**
 * Draws from the log-normal distribution that has this median and this 99th percentile.
 * @param {Delay} delay
 * @param {() => number} random Gives a number from 0 up to 1.
 * @returns {number}
 */
export function drawMs({ medianMs, p99Ms }, random) {
  // The Box-Muller transform turns two uniform numbers into a normal one.
  const deviations = Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  return medianMs * (p99Ms / medianMs) ** (Math.min(deviations, MAX_DEVIATIONS) / P99_DEVIATIONS);
}

/**
 * Runs the action after a delay drawn for it alone, so a later action can overtake it. With no delay, runs it at once.
 * @param {Delay | undefined} delay
 * @param {() => void} action
 * @returns {void}
 */
export function afterDelay(delay, action) {
  if (delay === undefined) action();
  else setTimeout(action, Math.round(drawMs(delay, Math.random))).unref();
}
