// PostgreSQL's hashes of values, which are Bob Jenkins's lookup3 over its own forms of them.

import { ownEntry } from '../own-entry.ts';
import { FIRST_USER_OID } from '../schema/objects.ts';
import type { Exact } from './exact.ts';
import { byteOfChar } from './system.ts';
import { trimPadding } from './text.ts';
import type { Datum, SqlType } from './type.ts';
import { orderOf } from './type.ts';
import { uuidBytes } from './uuid.ts';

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

const floatBytes = (value: number) => (value === 0 ? undefined : Buffer.from(Float64Array.of(value).buffer));
const dateBytes = (days: number) => wordBytes(Math.max(-(2 ** 31), Math.min(days, 2 ** 31 - 1)));
const timeBytes = (micros: Exact) =>
  bigintBytes(micros === Infinity ? 2n ** 63n - 1n : micros === -Infinity ? -(2n ** 63n) : micros);
const plainBytes = (value: string | Buffer) => Buffer.from(value);

/** By the type's name. Each gives nothing for a value that hashes to the seed. */
const FORMS: Readonly<Record<string, (value: never) => Buffer | undefined>> = {
  bool: (value: boolean) => wordBytes(Number(value)),
  char: (value: string) => wordBytes(byteOfChar(value)),
  bpchar: (value: string) => Buffer.from(trimPadding(value)),
  int2: wordBytes,
  int4: wordBytes,
  oid: wordBytes,
  int8: bigintBytes,
  float4: floatBytes,
  float8: floatBytes,
  text: plainBytes,
  varchar: plainBytes,
  name: plainBytes,
  bytea: plainBytes,
  uuid: uuidBytes,
  date: dateBytes,
  time: timeBytes,
  timestamp: timeBytes,
  timestamptz: timeBytes,
};

/** 64 bits, unsigned. With no seed, the low 32 are the plain hash. A type that has no form above is hashed by its key. */
export function hashValue(type: SqlType, value: Datum, seed: bigint): bigint {
  const { name, oid } = type.base ?? type;
  const form = oid < FIRST_USER_OID ? ownEntry(FORMS, name) : undefined;
  const bytes = form ? form(value as never) : Buffer.from(orderOf(type, 'equality').key(value));
  if (!bytes) return BigInt.asUintN(64, seed);
  const [, high, low] = hashBytes(bytes, seed);
  return (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0);
}
