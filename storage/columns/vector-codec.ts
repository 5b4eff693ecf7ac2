// Vectors as stored. Whole numbers are kept as distances from their minimum, in as few bytes as the largest needs.
import { decode, encode } from '../codec.ts';
import { EMPTY_VECTOR, type Vector } from './vector.ts';

const ARRAYS = { Uint8Array, Uint16Array, Int32Array, Uint32Array, Float64Array };
type ArrayName = keyof typeof ARRAYS;
type Numbers = InstanceType<(typeof ARRAYS)[ArrayName]>;

interface Packed {
  readonly array: ArrayName;
  readonly storedAs: ArrayName;
  readonly minimum: number;
  readonly bytes: Uint8Array;
}

const NUMBER_FIELDS = ['values', 'nulls', 'scales', 'offsets'] as const;

function pack(numbers: Numbers): Packed {
  let [minimum, maximum, whole] = [Infinity, -Infinity, true];
  for (let i = 0; i < numbers.length; i++) {
    const value = numbers[i] as number;
    whole &&= Number.isSafeInteger(value) && !Object.is(value, -0);
    if (value < minimum) minimum = value;
    if (value > maximum) maximum = value;
  }
  const array = numbers.constructor.name as ArrayName;
  const span = whole ? maximum - minimum : Infinity;
  if (span >= 2 ** 32) return { array, storedAs: array, minimum: 0, bytes: Buffer.from(numbers.buffer) };
  const storedAs = span < 2 ** 8 ? 'Uint8Array' : span < 2 ** 16 ? 'Uint16Array' : 'Uint32Array';
  const distances = new ARRAYS[storedAs](numbers.length);
  for (let i = 0; i < numbers.length; i++) distances[i] = (numbers[i] as number) - minimum;
  return { array, storedAs, minimum, bytes: Buffer.from(distances.buffer) };
}

function unpack({ array, storedAs, minimum, bytes }: Packed): Numbers {
  // The copy aligns the bytes. The result is in shared memory, so that helper threads read it where it is.
  const stored = new ARRAYS[storedAs](new Uint8Array(bytes).buffer);
  const numbers = new ARRAYS[array](
    new SharedArrayBuffer(stored.length * ARRAYS[array].BYTES_PER_ELEMENT) as never as ArrayBuffer,
  );
  numbers.set(stored);
  if (minimum !== 0) for (let i = 0; i < numbers.length; i++) numbers[i] = (numbers[i] as number) + minimum;
  return numbers;
}

export function encodeVector(vector: Vector): Buffer {
  const stored: Record<string, unknown> = { ...vector };
  for (const field of NUMBER_FIELDS)
    if (ArrayBuffer.isView(vector[field])) stored[field] = pack(vector[field] as Numbers);
  return encode(stored);
}

export function decodeVector(bytes: Buffer): Vector {
  const stored = decode<Record<string, unknown>>(bytes);
  for (const field of NUMBER_FIELDS)
    if (stored[field] && !Array.isArray(stored[field])) stored[field] = unpack(stored[field] as Packed);
  return { ...EMPTY_VECTOR, ...stored };
}
