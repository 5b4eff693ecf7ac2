// One column of one segment, in the form that generated loops read.
import type { Decimal } from '../../catalog/types/decimal.ts';
import type { StorageClass, Value } from '../../catalog/types/type.ts';

/** Every vector has every field, so that code which reads them sees one shape. */
export interface Vector {
  /** Numbers, a decimal's units, or codes into the dictionary. A plain array only where a bigint needs one. */
  readonly values: Int32Array | Float64Array | Uint16Array | readonly (number | bigint)[];
  /** For numbers and decimals: 1 where the row is NULL. A dictionary holds its NULL like any other word. */
  readonly nulls: Uint8Array | null;
  /** The range of `values`, if they are 32-bit integers. */
  readonly least: number;
  readonly greatest: number;
  /** A decimal's scale, unless the rows differ in it and `scales` has each. */
  readonly scale: number;
  readonly scales: Uint16Array | null;
  /** The dictionary. Many strings are instead kept as one `text`, cut at `offsets`, which costs no object for each. */
  readonly words: readonly Value[] | null;
  readonly text: string;
  readonly offsets: Int32Array | null;
  /** The code of NULL among the strings in `text`, or -1. */
  readonly nullCode: number;
}

/** Codes are 16 bits. */
export const MAX_VECTOR_ROWS = 32_768;
const MAX_SEPARATE_WORDS = 2048;

export const EMPTY_VECTOR: Vector = {
  values: [],
  nulls: null,
  least: 0,
  greatest: 0,
  scale: 0,
  scales: null,
  words: null,
  text: '',
  offsets: null,
  nullCode: -1,
};

export const isCoded = (storage: StorageClass): boolean => !['integer', 'bigint', 'float', 'decimal'].includes(storage);

export function wordAt({ words, text, offsets, nullCode }: Vector, code: number): Value {
  if (words !== null) return words[code] as Value;
  return code === nullCode ? null : text.slice((offsets as Int32Array)[code], (offsets as Int32Array)[code + 1]);
}

export function valueAt(vector: Vector, storage: StorageClass, row: number): Value {
  const stored = vector.values[row] as number;
  if (isCoded(storage)) return wordAt(vector, stored);
  if (vector.nulls?.[row]) return null;
  return storage === 'decimal' ? { units: stored, scale: vector.scales?.[row] ?? vector.scale } : stored;
}

function numbersOf(
  values: readonly (number | bigint | null)[],
  storage: StorageClass,
): Pick<Vector, 'values' | 'nulls' | 'least' | 'greatest'> {
  let nulls: Uint8Array | null = null;
  let small = storage !== 'float';
  let safe = true;
  let [least, greatest] = [2 ** 31 - 1, -(2 ** 31)];
  let filler: number | bigint = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i] as number | bigint | null;
    if (value === null) {
      nulls ??= new Uint8Array(values.length);
      nulls[i] = 1;
      continue;
    }
    filler = value;
    if (typeof value === 'bigint') safe = false;
    else if ((value | 0) !== value) small = false;
    else [least, greatest] = [Math.min(least, value), Math.max(greatest, value)];
  }
  // A NULL takes a neighbour's value, which keeps the range narrow.
  const filled = (nulls ? values.map((value) => value ?? filler) : values) as number[];
  return { values: !safe ? filled : small ? new Int32Array(filled) : new Float64Array(filled), nulls, least, greatest };
}

function decimalsOf(values: readonly (Decimal | null)[]): Vector {
  const scale = values.find((value) => value !== null)?.scale ?? 0;
  const uniform = values.every((value) => value === null || value.scale === scale);
  const units = values.map((value) => value?.units ?? null);
  const scales = uniform ? null : Uint16Array.from(values, (value) => value?.scale ?? 0);
  return { ...EMPTY_VECTOR, ...numbersOf(units, 'decimal'), scale, scales };
}

function codedOf(values: readonly Value[], storage: StorageClass): Vector {
  const known = new Map<Value, number>();
  const codes = new Uint16Array(values.length);
  for (let i = 0; i < values.length; i++) {
    const value = values[i] as Value;
    let code = known.get(value);
    if (code === undefined) {
      code = known.size;
      known.set(value, code);
    }
    codes[i] = code;
  }
  const words = [...known.keys()];
  if (storage !== 'text' || words.length <= MAX_SEPARATE_WORDS) return { ...EMPTY_VECTOR, values: codes, words };
  const offsets = new Int32Array(words.length + 1);
  for (let code = 0; code < words.length; code++)
    offsets[code + 1] = (offsets[code] as number) + ((words[code] as string | null)?.length ?? 0);
  return { ...EMPTY_VECTOR, values: codes, text: words.join(''), offsets, nullCode: known.get(null) ?? -1 };
}

export function vectorOf(values: readonly Value[], storage: StorageClass): Vector {
  if (isCoded(storage)) return codedOf(values, storage);
  if (storage === 'decimal') return decimalsOf(values as (Decimal | null)[]);
  return { ...EMPTY_VECTOR, ...numbersOf(values as (number | null)[], storage) };
}
