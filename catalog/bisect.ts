/** Where the positions that pass `isBefore` end, between `start` and `end`. They must all come before the others. */
export function bisect(start: number, end: number, isBefore: (position: number) => boolean): number {
  let low = start;
  for (let high = end; low < high; ) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
