// What is known of one operator's rows, given what is missing below it.
import type { ColumnId, Expr } from '../algebra/expression.ts';
import type { Signs } from './facts.ts';
import type { Zone } from './zones.ts';

/** How a shown value can differ from the true one. Truth values go false, NULL, true. Neither means credible. */
export type Doubt = Readonly<{
  tooLow: boolean;
  tooHigh: boolean;
  /** The true value may be NULL where the shown one is not. */
  vanishes?: boolean;
}>;

export const CREDIBLE: Doubt = { tooLow: false, tooHigh: false };
export const UNKNOWN: Doubt = { tooLow: true, tooHigh: true };

export const isDoubtful = ({ tooLow, tooHigh }: Doubt): boolean => tooLow || tooHigh;
export const flipped = (doubt: Doubt): Doubt => ({ ...doubt, tooLow: doubt.tooHigh, tooHigh: doubt.tooLow });
export const worstOf = (doubts: readonly Doubt[]): Doubt => ({
  tooLow: doubts.some(({ tooLow }) => tooLow),
  tooHigh: doubts.some(({ tooHigh }) => tooHigh),
  vanishes: doubts.some(({ vanishes }) => vanishes),
});
/** For what is computed from the values in a way that keeps no order. */
export const anyOf = (doubts: readonly Doubt[]): Doubt => (doubts.some(isDoubtful) ? UNKNOWN : CREDIBLE);

export interface Belief {
  /** Of the number of rows, compared as bags on their credible columns: too low is incomplete, and too high phantom. */
  readonly rows: Doubt;
  /** Only columns that are not credible. */
  readonly doubts: ReadonlyMap<ColumnId, Doubt>;
  /** The rows were sorted by something that is not credible. */
  readonly misordered: boolean;
  readonly zones: readonly Zone[];
  readonly facts: readonly Expr[];
  readonly signs: ReadonlyMap<ColumnId, Signs>;
}

export const COMPLETE: Belief = {
  rows: CREDIBLE,
  doubts: new Map(),
  misordered: false,
  zones: [],
  facts: [],
  signs: new Map(),
};

export const doubtsOf = (entries: Iterable<readonly [ColumnId, Doubt]>): Map<ColumnId, Doubt> =>
  new Map([...entries].filter(([, doubt]) => isDoubtful(doubt)));
