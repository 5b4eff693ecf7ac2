// The manual's "Binary String Functions".

import { createHash } from 'node:crypto';
import { type Encoding, encodingNamed, findEncoding, isSingleByte } from '../encodings.ts';
import { invalidParameter, SqlError, SqlState, unsupported } from '../errors.ts';
import { joinBytes } from '../memory.ts';
import { bytea, decodeEscapes, decodeHex, encodeEscapes } from '../types/bytea.ts';
import { int4, int8 } from '../types/integer.ts';
import { name, text } from '../types/text.ts';
import { defineComparisons, fn, operator, STABLE } from './function.ts';
import { defineSequenceFunctions } from './slicing.ts';
import { TRIMS, trim } from './strings.ts';

defineComparisons(bytea);
defineSequenceFunctions(bytea, {
  length: (bytes) => bytes.length,
  slice: (bytes, start, end) => bytes.subarray(start, end),
  join: (...parts) => joinBytes(parts),
});
operator('||', [bytea, bytea], bytea, (a, b) => joinBytes([a, b]));
fn('length', [bytea], int4, (bytes) => bytes.length);
fn('octet_length', [bytea], int4, (bytes) => bytes.length);
fn('bit_length', [bytea], int4, (bytes) => bytes.length * 8);
fn('position', [bytea, bytea], int4, (bytes, part) => bytes.indexOf(part) + 1);
fn('bit_count', [bytea], int8, (bytes) => {
  let count = 0;
  for (let byte of bytes) for (; byte > 0; byte &= byte - 1) count++;
  return count;
});

for (const [alias, left, right] of TRIMS) {
  fn(alias, [bytea, bytea], bytea, (bytes, set) =>
    Buffer.from(trim(bytes.toString('latin1'), set.toString('latin1'), left, right), 'latin1'),
  );
}

export function checkIndex(index: number, length: number): number {
  if (index >= 0 && index < length) return index;
  throw new SqlError(SqlState.arraySubscriptError, `index ${index} out of valid range, 0..${length - 1}`);
}

export function checkBit(bit: number): number {
  if (bit !== 0 && bit !== 1) throw invalidParameter('new bit must be 0 or 1');
  return bit;
}

const byteWithBit = (bytes: Buffer, bit: number) => Math.floor(checkIndex(bit, bytes.length * 8) / 8);
const withByte = (bytes: Buffer, at: number, byte: number) => Buffer.from(bytes).fill(byte & 255, at, at + 1);

fn('get_byte', [bytea, int4], int4, (bytes, at) => bytes.readUInt8(checkIndex(at, bytes.length)));
fn('set_byte', [bytea, int4, int4], bytea, (bytes, at, byte) => withByte(bytes, checkIndex(at, bytes.length), byte));
fn(
  'get_bit',
  [bytea, int8],
  int4,
  (bytes, at) => (bytes.readUInt8(byteWithBit(bytes, Number(at))) >> (Number(at) % 8)) & 1,
);
fn('set_bit', [bytea, int8, int4], bytea, (bytes, at, bit) => {
  const [index, shift] = [byteWithBit(bytes, Number(at)), Number(at) % 8];
  return withByte(bytes, index, (bytes.readUInt8(index) & ~(1 << shift)) | (checkBit(bit) << shift));
});

fn('md5', [text], text, (value) => createHash('md5').update(value).digest('hex'));
fn('md5', [bytea], text, (bytes) => createHash('md5').update(bytes).digest('hex'));
for (const algorithm of ['sha224', 'sha256', 'sha384', 'sha512']) {
  fn(algorithm, [bytea], bytea, (bytes) => createHash(algorithm).update(bytes).digest());
}

function decodeBase64(value: string): Buffer {
  const packed = value.replace(/[ \t\r\n]/g, '');
  const stray = /[^A-Za-z\d+/=]/u.exec(packed)?.[0];
  if (stray) throw invalidParameter(`invalid symbol "${stray}" found while decoding base64 sequence`);
  const padding = packed.indexOf('=');
  if (padding >= 0 && padding % 4 < 2) throw invalidParameter('unexpected "=" while decoding base64 sequence');
  if (packed.length % 4 !== 0) throw invalidParameter('invalid base64 end sequence');
  return Buffer.from(packed, 'base64');
}

interface Codec {
  toText(bytes: Buffer): string;
  toBytes(value: string): Buffer;
}

const FORMATS = new Map<string, Codec>([
  ['hex', { toText: (bytes) => bytes.toString('hex'), toBytes: decodeHex }],
  ['base64', { toText: (bytes) => bytes.toString('base64').replace(/.{75}[^=]/g, '$&\n'), toBytes: decodeBase64 }],
  ['escape', { toText: (bytes) => encodeEscapes(bytes, /[\0\\\x80-\xff]/g), toBytes: decodeEscapes }],
]);

function formatNamed(format: string): Codec {
  const codec = FORMATS.get(format.toLowerCase());
  if (!codec) throw invalidParameter(`unrecognized encoding: "${format}"`);
  return codec;
}

fn('encode', [bytea, text], text, (bytes, format) => formatNamed(format).toText(bytes));
fn('decode', [text, text], bytea, (value, format) => formatNamed(format).toBytes(value));

function requireEncoding(written: string): Encoding {
  const known = encodingNamed(written);
  if (!known) throw invalidParameter(`invalid encoding name "${written}"`);
  const encoding = findEncoding(known);
  if (!encoding) throw unsupported(`the encoding ${known}`);
  return encoding;
}

const textOf = (bytes: Buffer, encoding: string): string => requireEncoding(encoding).decode(bytes);
const bytesOf = (value: string, encoding: string): Buffer =>
  requireEncoding(encoding).encode?.(value) ?? Buffer.from(value);

/** A byte that stands for no character is still a whole one, so long as nothing translates it. */
const lengthIn = (bytes: Buffer, encoding: string): number =>
  [...textOf(bytes, isSingleByte(requireEncoding(encoding).name) ? 'LATIN1' : encoding)].length;

function convert(bytes: Buffer, from: string, to: string): Buffer {
  if (encodingNamed(to) !== 'SQL_ASCII' && encodingNamed(to) !== encodingNamed(from))
    return bytesOf(textOf(bytes, from), to);
  lengthIn(bytes, from);
  return bytes;
}

fn('convert_from', [bytea, name], text, textOf, STABLE);
fn('convert_to', [text, name], bytea, bytesOf, STABLE);
fn('convert', [bytea, name, name], bytea, convert, STABLE);
fn('length', [bytea, name], int4, lengthIn, STABLE);
