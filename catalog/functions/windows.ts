import { SqlError, SqlState } from '../errors.ts';
import { float8 } from '../types/float.ts';
import { int4, int8 } from '../types/integer.ts';
import { anycompatible, anyelement } from '../types/pseudo.ts';
import type { SqlType, Value } from '../types/type.ts';
import { defineFunction } from './function.ts';

/** Where a row stands in its partition. Positions count from 0. */
export interface WindowPlace {
  readonly position: number;
  readonly size: number;
  /** The rows that sort as this one does, from the first to just past the last, and how many such groups come before. */
  readonly peersStart: number;
  readonly peersEnd: number;
  readonly group: number;
  /** The position of the frame's row at `index`, or of its last for -1. It is -1 if there is none. */
  inFrame(index: number): number;
}

/** `arg` gives an argument as computed for the row at a position, and NULL outside the partition. */
export type WindowBody = (place: WindowPlace, arg: (index: number, position: number) => Value) => Value;

function windowFn(name: string, args: readonly SqlType[], returns: SqlType, body: WindowBody) {
  const signature = { name, args: args.map(({ oid }) => oid), returns: returns.oid };
  return defineFunction({ kind: 'function', ...signature, window: true, strict: false, implement: () => body }).id;
}

export const ROW_NUMBER = windowFn('row_number', [], int8, ({ position }) => position + 1);
export const RANK = windowFn('rank', [], int8, ({ peersStart }) => peersStart + 1);
windowFn('dense_rank', [], int8, ({ group }) => group + 1);
windowFn('percent_rank', [], float8, ({ peersStart, size }) => (size > 1 ? peersStart / (size - 1) : 0));
windowFn('cume_dist', [], float8, ({ peersEnd, size }) => peersEnd / size);

windowFn('ntile', [int4], int4, ({ position, size }, arg) => {
  const buckets = arg(0, 0) as number | null;
  if (buckets === null) return null;
  if (buckets <= 0)
    throw new SqlError(SqlState.invalidArgumentForNtileFunction, 'argument of ntile must be greater than zero');
  const small = Math.floor(size / buckets);
  const larger = size % buckets;
  return 1 + Math.floor(position < larger * (small + 1) ? position / (small + 1) : (position - larger) / small);
});

for (const [name, direction] of [
  ['lag', -1],
  ['lead', 1],
] as const) {
  const shifted =
    (hasDefault: boolean): WindowBody =>
    ({ position, size }, arg) => {
      const offset = arg(1, position) as number | null;
      if (offset === null) return null;
      const other = position + direction * offset;
      return hasDefault && (other < 0 || other >= size) ? arg(2, position) : arg(0, other);
    };
  windowFn(name, [anyelement], anyelement, ({ position }, arg) => arg(0, position + direction));
  windowFn(name, [anyelement, int4], anyelement, shifted(false));
  windowFn(name, [anycompatible, int4, anycompatible], anycompatible, shifted(true));
}

windowFn('first_value', [anyelement], anyelement, (place, arg) => arg(0, place.inFrame(0)));
windowFn('last_value', [anyelement], anyelement, (place, arg) => arg(0, place.inFrame(-1)));
windowFn('nth_value', [anyelement, int4], anyelement, (place, arg) => {
  const n = arg(1, place.position) as number | null;
  if (n === null) return null;
  if (n <= 0)
    throw new SqlError(SqlState.invalidArgumentForNthValueFunction, 'argument of nth_value must be greater than zero');
  return arg(0, place.inFrame(n - 1));
});
