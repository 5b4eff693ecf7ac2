import type { Table } from '../../catalog/schema/objects.ts';

export type Kind =
  | 'add index'
  | 'drop index'
  | 'distribution'
  | 'colocation'
  | 'clustering'
  | 'replication'
  | 'move'
  | 'overload'
  | 'materialized view'
  | 'copies';

/** Costs are the optimizer's, in rough microseconds, summed over the recorded calls. */
export interface Advice {
  readonly kind: Kind;
  /** Those that it changes, or for a view those that it reads. */
  readonly tables: readonly [Table, ...Table[]];
  readonly reason: string;
  /** Statements, to run in one transaction. */
  readonly steps: readonly string[];
  readonly gain: number;
  /** What the work that it helps costs now. */
  readonly before: number;
  /** Of following it, once. */
  readonly price: number;
  /** `skerry.auto_tune` may follow it. */
  readonly isAutomatic?: boolean;
}

/** Less than this is chance, or not worth anyone's attention. */
export const LEAST = { calls: 5, gain: 1000 };

/** Storing one row or index entry in one copy, in the optimizer's units. */
export const WRITE_COST = 5;

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${Math.round(count).toLocaleString('en-US')} ${Math.round(count) === 1 ? noun : plural}`;

export const percent = (share: number): string => `${Math.round(100 * share)}%`;

export const sumOf = <T>(items: Iterable<T>, measure: (item: T) => number = Number): number =>
  [...items].reduce((sum, item) => sum + measure(item), 0);
