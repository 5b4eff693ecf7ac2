// A Reed-Solomon code over GF(2^8), from a Cauchy matrix. Adding is XOR, so adding a block again takes it out.

export const MAX_MEMBERS = 16;
/** Members and rows take distinct elements of the field. */
export const MAX_ROWS = 256 - MAX_MEMBERS;

const POLYNOMIAL = 0x11d;
const POWERS = new Uint8Array(510);
const LOGARITHMS = new Uint8Array(256);
for (let exponent = 0, power = 1; exponent < 255; exponent++) {
  POWERS[exponent] = POWERS[exponent + 255] = power;
  LOGARITHMS[power] = exponent;
  power = (power << 1) ^ (power & 0x80 ? POLYNOMIAL : 0);
}

export const times = (a: number, b: number): number =>
  a && b && (POWERS[(LOGARITHMS[a] as number) + (LOGARITHMS[b] as number)] as number);
const inverse = (a: number): number => POWERS[255 - (LOGARITHMS[a] as number)] as number;

const products: Uint8Array[] = [];

/** Every square part of this matrix has an inverse. Its columns are scaled so that row 0 is plain XOR. */
export const coefficient = (row: number, member: number): number =>
  times(MAX_MEMBERS ^ member, inverse((MAX_MEMBERS + row) ^ member));

export type Term = readonly [factor: number, bytes: Uint8Array];

/** The sum of multiples. Blocks count as padded with zeros, and the result comes without any at its end. */
export function combine(terms: readonly Term[]): Buffer {
  const sum = Buffer.alloc(Math.max(0, ...terms.map(([, bytes]) => bytes.length)));
  for (const [factor, bytes] of terms) if (factor !== 0) addMultiple(sum, factor, bytes);
  let length = sum.length;
  while (sum[length - 1] === 0) length--;
  return sum.subarray(0, length);
}

const viewOf = ({ buffer, byteOffset, length }: Uint8Array) => new DataView(buffer, byteOffset, length);

/** Four bytes at a time. */
function addMultiple(sum: Uint8Array, factor: number, bytes: Uint8Array): void {
  products[factor] ??= Uint8Array.from({ length: 256 }, (_, byte) => times(factor, byte));
  const [product, from, to] = [products[factor], viewOf(bytes), viewOf(sum)];
  const whole = bytes.length & ~3;
  for (let at = 0; at < whole; at += 4) {
    let word = from.getInt32(at, true);
    if (factor !== 1) {
      word =
        (product[word & 255] as number) |
        ((product[(word >> 8) & 255] as number) << 8) |
        ((product[(word >> 16) & 255] as number) << 16) |
        ((product[word >>> 24] as number) << 24);
    }
    to.setInt32(at, to.getInt32(at, true) ^ word, true);
  }
  for (let at = whole; at < bytes.length; at++) (sum[at] as number) ^= product[bytes[at] as number] as number;
}

/**
 * Each equation has a factor for each unknown. Gives the multiples of the equations whose sum is the last unknown
 * alone, if there are any.
 */
export function isolateLast(equations: readonly (readonly number[])[]): number[] | undefined {
  const unknowns = equations[0]?.length ?? 0;
  let rows = equations.map((factors, i) => [...factors, ...equations.map((_, j) => Number(i === j))]);
  for (let column = 0; column < unknowns; column++) {
    const found = rows.find((row) => row[column] !== 0);
    if (!found) continue;
    const pivot = found.map((value) => times(value, inverse(found[column] as number)));
    if (column === unknowns - 1) return pivot.slice(unknowns);
    rows = rows
      .filter((row) => row !== found)
      .map((row) => row.map((value, i) => value ^ times(row[column] as number, pivot[i] as number)));
  }
  return undefined;
}
