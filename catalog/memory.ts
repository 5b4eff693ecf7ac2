// The heap belongs to the whole process, and V8 ends the process when it is full. So code that is about to make
// something large in one step says so first, and is refused while there is still room to refuse.
import { SqlError, SqlState } from './errors.ts';

/** In bytes, or for text in UTF-16 units: the most that one value, and one stored row, may take. */
export const MAX_VALUE_BYTES = 256 * 2 ** 20;
/** Smaller claims are added up, so that most cost no look at the heap. */
const CHECKED_BYTES = 4 * 2 ** 20;

let hasRoomFor = (_bytes: number) => true;
let unchecked = 0;

export function judgeClaimsBy(judge: (bytes: number) => boolean): void {
  hasRoomFor = judge;
}

export const outOfMemory = (): SqlError =>
  new SqlError(SqlState.outOfMemory, 'out of memory', {
    detail: 'The statement needs more memory than the node can spare.',
    hint: 'Lower work_mem, work on less at a time, or give the node a larger heap with --max-old-space-size.',
  });

export const valueTooLarge = (what = 'a value'): SqlError =>
  new SqlError(SqlState.programLimitExceeded, `${what} may take at most ${MAX_VALUE_BYTES / 2 ** 20} MB`);

export function claimMemory(bytes: number): void {
  unchecked += bytes;
  if (unchecked < CHECKED_BYTES) return;
  unchecked = 0;
  if (!hasRoomFor(bytes)) throw outOfMemory();
}

/** Before making a string or a buffer of that length. */
export function checkLength(length: number): void {
  if (length > MAX_VALUE_BYTES) throw valueTooLarge();
  if (length > 0) claimMemory(2 * length);
}

function checkParts(parts: readonly (string | Buffer)[], between = 0): void {
  let length = 0;
  for (const part of parts) length += part.length + between;
  checkLength(length - between);
}

export function joinText(parts: readonly string[], separator = ''): string {
  checkParts(parts, separator.length);
  return parts.join(separator);
}

export function joinBytes(parts: readonly Buffer[]): Buffer {
  checkParts(parts);
  return Buffer.concat(parts);
}

/** Lower than PostgreSQL's 134,217,727, which would not fit in a JavaScript heap. */
const MAX_ITEMS = 2 ** 25;

/** Before making a list of that many items, for an array or a JSON value. */
export function checkItems(count: number): void {
  if (!(count >= 0 && count <= MAX_ITEMS))
    throw new SqlError(SqlState.programLimitExceeded, `array size exceeds the maximum allowed (${MAX_ITEMS})`);
  claimMemory(16 * count);
}

/** For a list that becomes one value, or must be whole before a value can be made of it. */
export function gather<T>(items: T[], item: T): T[] {
  if ((items.push(item) & 0xffff) === 0) checkItems(items.length);
  return items;
}
