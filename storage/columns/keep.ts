// The loops that narrow a list of rows. None has a branch that depends on the data: a mispredicted one would cost more
// than all the rest of the work on a row. Each takes four rows a turn, which halves V8's checks, so `end - start` is
// a multiple of four. Each writes the rows that pass to `kept`, which may be `rows` itself, and gives their number.

type Rows = Uint16Array;

/** Adds a row to `kept`, where it stays only if `passes` is 1. */
function put(kept: Rows, count: number, row: number, passes: number): number {
  kept[count] = row;
  return (count + passes) | 0;
}

function isWithin(values: Int32Array, row: number, low: number, span: number): number {
  const offset = ((values[row] as number) - low) | 0;
  return ~(offset | (span - offset)) >>> 31;
}

/** Values from `low` to `low + span`. */
export function keepRange(
  values: Int32Array,
  low: number,
  span: number,
  rows: Rows,
  start: number,
  end: number,
  kept: Rows,
): number {
  const [from, width, last] = [low | 0, span | 0, end | 0];
  let count = 0;
  for (let i = start | 0; i < last; i = (i + 4) | 0) {
    const a = rows[i] as number;
    const b = rows[(i + 1) | 0] as number;
    const c = rows[(i + 2) | 0] as number;
    const d = rows[(i + 3) | 0] as number;
    count = put(kept, count, a, isWithin(values, a, from, width));
    count = put(kept, count, b, isWithin(values, b, from, width));
    count = put(kept, count, c, isWithin(values, c, from, width));
    count = put(kept, count, d, isWithin(values, d, from, width));
  }
  return count;
}

/** Codes that have 1 in `passes`. */
export function keepCodes(
  codes: Uint16Array,
  passes: Uint8Array,
  rows: Rows,
  start: number,
  end: number,
  kept: Rows,
): number {
  let count = 0;
  for (let i = start | 0; i < end; i = (i + 4) | 0) {
    const a = rows[i] as number;
    const b = rows[(i + 1) | 0] as number;
    const c = rows[(i + 2) | 0] as number;
    const d = rows[(i + 3) | 0] as number;
    count = put(kept, count, a, passes[codes[a] as number] as number);
    count = put(kept, count, b, passes[codes[b] as number] as number);
    count = put(kept, count, c, passes[codes[c] as number] as number);
    count = put(kept, count, d, passes[codes[d] as number] as number);
  }
  return count;
}

function isMember(values: Int32Array, row: number, bits: Int32Array, lowest: number): number {
  const bit = ((values[row] as number) - lowest) | 0;
  return ((bits[bit >> 5] as number) >> bit) & 1;
}

/** Values whose bit is set, counting from `lowest`. The bitmap covers them all. Without `rows`, every row is tried. */
export function keepMembers(
  values: Int32Array,
  bits: Int32Array,
  lowest: number,
  rows: Rows | undefined,
  start: number,
  end: number,
  kept: Rows,
): number {
  const [from, last] = [lowest | 0, end | 0];
  let count = 0;
  let i = start | 0;
  for (; rows && i < last; i = (i + 1) | 0)
    count = put(kept, count, rows[i] as number, isMember(values, rows[i] as number, bits, from));
  for (; i < last; i = (i + 4) | 0) {
    count = put(kept, count, i, isMember(values, i, bits, from));
    count = put(kept, count, (i + 1) | 0, isMember(values, (i + 1) | 0, bits, from));
    count = put(kept, count, (i + 2) | 0, isMember(values, (i + 2) | 0, bits, from));
    count = put(kept, count, (i + 3) | 0, isMember(values, (i + 3) | 0, bits, from));
  }
  return count;
}
