import { type Exact, narrow } from '../types/exact.ts';
import type { TypeId } from '../types/type.ts';
import type { Column, ObjectBase, Oid } from './objects.ts';

export interface SequencePosition {
  readonly last: Exact;
  /** False while `last` itself is still to be handed out. */
  readonly called: boolean;
}

/** All that is needed to advance a sequence. */
export interface SequenceRule {
  readonly increment: Exact;
  readonly min: Exact;
  readonly max: Exact;
  readonly cycle: boolean;
  /** Names its position, which no rollback undoes. RESTART takes a new one, and so is undone. */
  readonly counter: Oid;
  /** The position of a counter that has never been used. */
  readonly origin: SequencePosition;
}

export interface Sequence extends ObjectBase, SequenceRule {
  readonly kind: 'sequence';
  readonly type: TypeId;
  readonly start: Exact;
  readonly cache: Exact;
  /** The column that it is dropped with. */
  readonly ownedBy?: Readonly<{ table: Oid; column: number; identity?: boolean }>;
  /** Those of its one row, when it is read as a table. */
  readonly columns: readonly Column[];
}

/** Values that follow each other by the sequence's increment. */
export interface Run {
  readonly first: Exact;
  readonly last: Exact;
  readonly count: number;
}

/** Up to `wanted` values after a position. A run stops at the sequence's end, and there is none past it. */
export function runAfter(rule: SequenceRule, { last, called }: SequencePosition, wanted: number): Run | undefined {
  const step = BigInt(rule.increment);
  const [from, to] = (step > 0 ? [rule.min, rule.max] : [rule.max, rule.min]).map(BigInt) as [bigint, bigint];
  let first = BigInt(last) + (called ? step : 0n);
  if (step > 0 ? first > to : first < to) {
    if (!rule.cycle) return undefined;
    first = from;
  }
  const count = Math.min(wanted, Number((to - first) / step) + 1);
  return { first: narrow(first), last: narrow(first + BigInt(count - 1) * step), count };
}
