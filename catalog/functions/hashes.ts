import { type Exact, narrow } from '../types/exact.ts';
import { float4, float8 } from '../types/float.ts';
import { int2, int4, int8, oid } from '../types/integer.ts';
import { byteOfChar, char } from '../types/system.ts';
import { bpchar, name, text, trimPadding } from '../types/text.ts';
import type { Datum, SqlType } from '../types/type.ts';
import { uuid, uuidBytes } from '../types/uuid.ts';
import { fn } from './function.ts';

type State = [number, number, number];

const rotate = (word: number, by: number) => (word << by) | (word >>> (32 - by));

function mix([a, b, c]: State): State {
  for (const by of [4, 6, 8, 16, 19, 4]) [a, b, c] = [b, (c + b) | 0, (a - c) ^ rotate(c, by)];
  return [a, b, c];
}

function finish([a, b, c]: State): State {
  for (const by of [14, 11, 25, 16, 4, 14, 24]) [a, b, c] = [b, ((c ^ b) - rotate(b, by)) | 0, a];
  return [c, a, b];
}

const plus = ([a, b, c]: State, x: number, y: number, z: number): State => [(a + x) | 0, (b + y) | 0, (c + z) | 0];

function hashBytes(bytes: Buffer, seed: bigint): State {
  const start = (0x9e3779b9 + bytes.length + 3_923_095) | 0;
  let state: State = [start, start, start];
  if (seed !== 0n) state = mix(plus(state, Number(BigInt.asIntN(32, seed >> 32n)), Number(BigInt.asIntN(32, seed)), 0));
  let at = 0;
  for (; at + 12 <= bytes.length; at += 12)
    state = mix(plus(state, bytes.readInt32LE(at), bytes.readInt32LE(at + 4), bytes.readInt32LE(at + 8)));
  const tail = Buffer.alloc(12);
  bytes.copy(tail, 0, at);
  return finish(plus(state, tail.readInt32LE(0), tail.readInt32LE(4), tail.readInt32LE(8) << 8));
}

const wordBytes = (word: number) => Buffer.from(Int32Array.of(word).buffer);

/** Equal integers of any size hash alike. */
function bigintBytes(value: Exact): Buffer {
  const whole = BigInt(value);
  return wordBytes(Number(BigInt.asIntN(32, whole ^ (whole < 0n ? ~(whole >> 32n) : whole >> 32n))));
}

/** `bytesOf` gives nothing for a value that hashes to the seed. */
function defineHash<T extends Datum>(
  called: string,
  type: SqlType<T>,
  bytesOf: (value: T) => Buffer | undefined,
): void {
  fn(called, [type], int4, (value) => {
    const bytes = bytesOf(value as T);
    return bytes ? hashBytes(bytes, 0n)[2] : 0;
  });
  fn(`${called}${called.includes('_') ? '_' : ''}extended`, [type, int8], int8, (value, seed) => {
    const bytes = bytesOf(value as T);
    if (!bytes) return seed;
    const [, high, low] = hashBytes(bytes, BigInt(seed));
    return narrow((BigInt(high) << 32n) | BigInt(low >>> 0));
  });
}

for (const type of [int2, int4, oid]) defineHash(`hash${type.name}`, type, wordBytes);
for (const type of [text, name]) defineHash(`hash${type.name}`, type, (value) => Buffer.from(value));
for (const type of [float4, float8])
  defineHash(`hash${type.name}`, type, (value) =>
    value === 0 ? undefined : Buffer.from(Float64Array.of(value).buffer),
  );
defineHash('hashint8', int8, bigintBytes);
defineHash('hashchar', char, (value) => wordBytes(byteOfChar(value)));
defineHash('hashbpchar', bpchar, (value) => Buffer.from(trimPadding(value)));
defineHash('uuid_hash', uuid, uuidBytes);
