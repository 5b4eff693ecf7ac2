import type { BaseState } from '../store/base.ts';
import { SUM_BYTES, type Sum } from './block.ts';

export interface TreeOutline {
  readonly name: string;
  /** The statement that makes its SQLite table. */
  readonly sql: string;
  readonly rows: number;
  readonly slots: number;
}

/** One checkpoint of a store that has parity: all but its rows. Each parity node keeps it whole. */
export interface Generation {
  /** Random, since a checkpoint that was begun and lost must not be taken for the one that followed. */
  readonly id: string;
  readonly number: number;
  readonly state: BaseState;
  readonly trees: readonly TreeOutline[];
  /** Its blocks fill the slots below this, with no gap. */
  readonly slots: number;
  /** The total of all the slots' sums. */
  readonly digest: number;
}

/** What every store begins as, and what a parity node has of a store that it has never heard of. */
export const EMPTY_GENERATION: Generation = {
  id: '',
  number: 0,
  state: { timestamp: 0, replayFrom: 0, latestCommit: 0 },
  trees: [],
  slots: 0,
  digest: 0,
};

const MODULUS = 2 ** (8 * SUM_BYTES);

export const addToDigest = (digest: number, added: Sum, removed: Sum = 0): number =>
  (digest + added - removed + MODULUS) % MODULUS;

/** How one slot differs between two generations. */
export interface Change {
  readonly slot: number;
  readonly was: Sum;
  readonly sum: Sum;
  /** The old contents plus the new. Null if the old ones were damaged past recovery. */
  readonly delta: Buffer | null;
}

/** With the labels of what the slot held, and holds. Null if that is nothing. */
export interface LabelledChange extends Change {
  readonly labels: readonly [was: Buffer | null, now: Buffer | null];
}

/** What one slot of a generation holds. Null if nothing. */
export type SlotSummary = readonly [sum: Sum, label: Buffer] | null;
