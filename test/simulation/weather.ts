import type { Dice } from './dice.ts';

/** How likely each thing is to go wrong. */
export type Weather = {
  /** A request, or its reply, takes very long. */
  stall: number;
  /** A request fails, loses its reply, is repeated or lands late. */
  mishap: number;
  /** The next request whose label starts like this fails. */
  failing?: string;
  /** Every request whose label starts like this takes 20 seconds. */
  stalling?: string;
  crash: number;
  lateEvent: number;
  lostEvent: number;
  repeatedEvent: number;
  repeatedReview: number;
  /** The quotas over a namespace have not been combined, so each has a review of its own. */
  reviewedApart: number;
  /** The API server takes long to store what was admitted. */
  slowWrite: number;
  /** How long that takes, where a story needs to know. */
  slowWriteMs?: number;
  /** Something else refuses what was admitted. */
  laterRefusal: number;
};

export const CALM: Weather = {
  stall: 0,
  mishap: 0,
  crash: 0,
  lateEvent: 0,
  lostEvent: 0,
  repeatedEvent: 0,
  repeatedReview: 0,
  reviewedApart: 0,
  slowWrite: 0,
  laterRefusal: 0,
};

/** Each schedule leaves some faults out: with all of them at once, little gets far enough to race. */
export function randomWeather({ pick }: Dice): Weather {
  return {
    stall: pick([0.01, 0.04, 0.1]),
    mishap: pick([0, 0, 0.01, 0.05]),
    crash: pick([0, 0, 0.004, 0.02]),
    lateEvent: pick([0, 0.2, 0.6]),
    lostEvent: pick([0, 0, 0.1, 0.5]),
    repeatedEvent: pick([0, 0.2]),
    repeatedReview: pick([0, 0.3]),
    reviewedApart: pick([0, 0, 0.5]),
    slowWrite: pick([0, 0.1, 0.4]),
    laterRefusal: pick([0, 0.15]),
  };
}

/** Mostly as long as a few other invocations take, and now and then longer than a hold needs to grow old. */
export function longWhile({ between, pick }: Dice): number {
  return between(20, pick([200, 200, 1000, 1000, 1000, 4000, 4000, 70_000]));
}
