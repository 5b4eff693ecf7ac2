// SUBSTRING and OVERLAY, which text, bytes and bits share.
import { outOfRange, SqlError, SqlState } from '../errors.ts';
import { int4 } from '../types/integer.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { fn } from './function.ts';

interface Sequence<T> {
  length(value: T): number;
  slice(value: T, start: number, end?: number): T;
  join(...parts: T[]): T;
}

const negativeLength = () => new SqlError(SqlState.substringError, 'negative substring length not allowed');

export function defineSequenceFunctions<T extends Datum>(type: SqlType<T>, { length, slice, join }: Sequence<T>): void {
  const any = type as SqlType;
  const from = (value: Datum, start: number) => slice(value as T, Math.max(start - 1, 0));
  for (const name of type.category === 'V' ? ['substring'] : ['substr', 'substring']) {
    fn(name, [any, int4], type, from);
    fn(name, [any, int4, int4], type, (value, start, count) => {
      if (count < 0) throw negativeLength();
      return slice(value as T, Math.max(start - 1, 0), Math.max(start - 1 + count, 0));
    });
  }
  const overlay = (value: Datum, part: Datum, start: number, count: number) => {
    if (start <= 0) throw negativeLength();
    if (start + count >= 2 ** 31) throw outOfRange('integer out of range');
    return join(slice(value as T, 0, start - 1), part as T, from(value, start + count));
  };
  fn('overlay', [any, any, int4, int4], type, overlay);
  fn('overlay', [any, any, int4], type, (value, part, start) => overlay(value, part, start, length(part as T)));
}
