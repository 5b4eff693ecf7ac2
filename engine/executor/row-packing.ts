// Batches as bytes, for other nodes and for temporary files. They go a column at a time, since numbers then need no
// tag and no call for each, which is most of what a general format costs.
import type { Decimal } from '../../catalog/types/decimal.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { decode, encode } from '../../storage/codec.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, type Stream, type Wait } from '../../storage/stream.ts';
import { instantiate } from './program.ts';

/** Fewer rows go as they are. */
const MIN_ROWS = 32;
/** A run ends once it is this long. A string that is kept holds its whole run in memory. */
const RUN_LENGTH = 4096;

/** Each value as its distance from `least`, in `width` bytes. With `scale`, they are the units of decimals. */
type Wholes = Readonly<{ least: number; width: 1 | 2 | 4; bytes: Uint8Array; nulls: number[]; scale: number | null }>;
/** Strings joined into runs, since one long string decodes several times faster than many. A NULL's length is -1. */
type Texts = Readonly<{ runs: string[]; lengths: number[] }>;
type Column = Wholes | Texts | Value[];
type Packed = Batch | Readonly<{ count: number; columns: Column[] }>;

/** Making a typed array costs as much as filling one, so all batches use the same. */
let scratch = scratchFor(2 * BATCH_ROWS);

function scratchFor(rows: number) {
  const buffer = new ArrayBuffer(4 * rows);
  const distances = { 1: new Uint8Array(buffer), 2: new Uint16Array(buffer), 4: new Uint32Array(buffer) };
  return { numbers: new Float64Array(rows), distances, bytes: Buffer.from(buffer) };
}

function roomFor(rows: number) {
  if (rows > scratch.numbers.length) scratch = scratchFor(2 * rows);
  return scratch;
}

/** An aggregate's state may have these two fields and more. */
function isDecimal(value: unknown): value is Decimal {
  if (typeof value !== 'object' || typeof (value as Decimal).scale !== 'number') return false;
  for (const field in value) if (field !== 'units' && field !== 'scale') return false;
  return true;
}

/** Undefined unless all are whole numbers, or all decimals of one scale, that lie close enough together. */
function wholesOf(batch: Batch, position: number): Wholes | undefined {
  const count = batch.length;
  const { numbers, distances, bytes } = roomFor(count);
  const nulls: number[] = [];
  let least = Infinity;
  let greatest = -Infinity;
  const first = batch.find((row) => row[position] !== null)?.[position];
  const scale = first !== undefined && isDecimal(first) ? first.scale : null;
  for (let i = 0; i < count; i++) {
    const value = (batch[i] as Row)[position];
    if (value === null) {
      nulls.push(i);
      continue;
    }
    const number = scale === null ? value : isDecimal(value) && value.scale === scale && value.units;
    if (typeof number !== 'number' || Math.floor(number) !== number || (number === 0 && 1 / number < 0))
      return undefined;
    if (number < least) least = number;
    if (number > greatest) greatest = number;
    numbers[i] = number;
  }
  const span = greatest - least;
  if (!Number.isSafeInteger(least) || !Number.isSafeInteger(greatest) || span >= 2 ** 32) return undefined;
  const width = span < 2 ** 8 ? 1 : span < 2 ** 16 ? 2 : 4;
  const target = distances[width];
  for (let i = 0; i < count; i++) target[i] = (numbers[i] as number) - least;
  return { least, width, bytes: Buffer.from(bytes.subarray(0, count * width)), nulls, scale };
}

function numbersIn({ least, width, bytes, nulls, scale }: Wholes): Value[] {
  const count = bytes.length / width;
  const room = roomFor(count);
  room.bytes.set(bytes);
  const distances = room.distances[width];
  const values: Value[] = Array(count).fill(null);
  for (let i = 0; i < count; i++) {
    const units = least + (distances[i] as number);
    values[i] = scale === null ? units : { units, scale };
  }
  for (const i of nulls) values[i] = null;
  return values;
}

function textsOf(batch: Batch, position: number): Texts | undefined {
  const runs: string[] = [];
  const lengths: number[] = [];
  let run = '';
  for (const row of batch) {
    const value = row[position];
    if (value !== null && typeof value !== 'string') return undefined;
    lengths.push(value?.length ?? -1);
    run += value ?? '';
    if (run.length < RUN_LENGTH) continue;
    runs.push(run);
    run = '';
  }
  runs.push(run);
  return { runs, lengths };
}

function stringsIn({ runs, lengths }: Texts): Value[] {
  const values: Value[] = [];
  let [run, start] = [0, 0];
  for (const length of lengths) {
    const end = start + Math.max(length, 0);
    values.push(length < 0 ? null : (runs[run] as string).slice(start, end));
    start = end < RUN_LENGTH ? end : 0;
    if (end >= RUN_LENGTH) run++;
  }
  return values;
}

const columnOf = (batch: Batch, position: number): Column =>
  wholesOf(batch, position) ?? textsOf(batch, position) ?? batch.map((row) => row[position] as Value);

const valuesIn = (column: Column): Value[] =>
  Array.isArray(column) ? column : 'runs' in column ? stringsIn(column) : numbersIn(column);

export function packRows(batch: Batch): Buffer {
  const [first = []] = batch;
  if (batch.length < MIN_ROWS || batch.some(({ length }) => length !== first.length)) return encode(batch);
  const columns = first.map((_, i) => columnOf(batch, i));
  return encode({ count: batch.length, columns } satisfies Packed);
}

type RowMaker = (count: number, columns: readonly Value[][]) => Row[];

/** By width. V8 makes an array fastest from a literal. */
const rowMakers: RowMaker[] = [];

function rowMakerFor(width: number): RowMaker {
  const names = Array.from({ length: width }, (_, i) => `c${i}`);
  return instantiate(
    `return (count, [${names}]) => {
      const rows = [];
      for (let i = 0; i < count; i++) rows.push([${names.map((name) => `${name}[i]`)}]);
      return rows;
    };`,
    [],
  );
}

export function unpackRows(bytes: Buffer): Batch {
  const stored = decode<Packed>(bytes);
  if (!('columns' in stored)) return stored;
  const columns = stored.columns.map(valuesIn);
  rowMakers[columns.length] ??= rowMakerFor(columns.length);
  return (rowMakers[columns.length] as RowMaker)(stored.count, columns);
}

export type PackedRows = Readonly<{ count: number; bytes: Buffer }>;
export type PackedStream = Generator<PackedRows | Wait, void, void>;

/** Small batches are packed together, and one of long rows in parts. */
export function* packed(stream: Stream): PackedStream {
  const gauge = new BatchGauge();
  let rows: Row[] = [];
  for (const item of stream) {
    if (item instanceof Promise) yield item;
    else {
      for (const row of item) {
        rows.push(row);
        if (!gauge.isFilledBy(row)) continue;
        yield { count: rows.length, bytes: packRows(rows) };
        rows = [];
      }
    }
  }
  if (rows.length > 0) yield { count: rows.length, bytes: packRows(rows) };
}

export function* unpacked(stream: PackedStream): Stream {
  for (const item of stream) yield item instanceof Promise ? item : unpackRows(item.bytes);
}
