// Which shapes an array may have.
import { SqlError, SqlState } from '../errors.ts';
import { checkItems } from '../memory.ts';

const MAX_DIMENSIONS = 6;
export const MAX_SUBSCRIPT = 2 ** 31 - 1;

export function checkDimensions(count: number): void {
  if (count <= MAX_DIMENSIONS) return;
  const message = `number of array dimensions (${count}) exceeds the maximum allowed (${MAX_DIMENSIONS})`;
  throw new SqlError(SqlState.programLimitExceeded, message);
}

/** How many items an array of this shape has. It refuses a shape that is too large. */
export function itemCount(dims: readonly number[], lower: readonly number[]): number {
  checkDimensions(dims.length);
  const count = dims.length === 0 ? 0 : dims.reduce((product, length) => product * length, 1);
  checkItems(dims.some((length) => length < 0) ? -1 : count);
  const overflowing = lower.find((first, i) => first + (dims[i] as number) > MAX_SUBSCRIPT);
  if (overflowing !== undefined)
    throw new SqlError(SqlState.programLimitExceeded, `array lower bound is too large: ${overflowing}`);
  return count;
}
