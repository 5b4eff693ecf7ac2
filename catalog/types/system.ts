// The small types that PostgreSQL's catalog is made of.
import { invalidInput } from '../errors.ts';
import type { Exact } from './exact.ts';
import { integerOrder, oid } from './integer.ts';
import { stringType, textOrder } from './text.ts';
import { defineType, fixedBinary } from './type.ts';

export const charOfByte = (byte: number): string => (byte === 0 ? '' : String.fromCharCode(byte & 0xff));
export const byteOfChar = (value: string): number => value.charCodeAt(0) || 0;

export const parseChar = (text: string): string =>
  charOfByte(/^\\[0-3][0-7]{2}$/.test(text) ? Number.parseInt(text.slice(1), 8) : (Buffer.from(text)[0] ?? 0));
export const formatChar = (value: string): string => (value < '\x80' ? value : `\\${byteOfChar(value).toString(8)}`);

/** One byte, held as a string of one character, or of none for zero. */
export const char = defineType<string>({
  oid: 18,
  arrayOid: 1002,
  name: 'char',
  displayName: '"char"',
  category: 'Z',
  byteLength: 1,
  storage: 'text',
  parse: parseChar,
  format: formatChar,
  binary: fixedBinary<string>(
    1,
    (bytes) => charOfByte(bytes.readUInt8()),
    (bytes, value) => bytes.writeUInt8(byteOfChar(value)),
  ),
  order: textOrder,
});

const OFFSETS = 2 ** 16;

/** A row's 48-bit id, shown as PostgreSQL shows a block and an offset. */
export const tid = defineType<Exact>({
  oid: 27,
  arrayOid: 1010,
  name: 'tid',
  displayName: 'tid',
  category: 'U',
  byteLength: 6,
  storage: 'bigint',
  parse(text) {
    const [, block, offset] = (/^\s*\(\s*(-?\d+)\s*,\s*(\d+)\s*\)\s*$/.exec(text) ?? []).map(Number);
    if (block === undefined || offset === undefined || block < -(2 ** 31) || block >= 2 ** 32 || offset >= OFFSETS)
      throw invalidInput('tid', text);
    return (block >>> 0) * OFFSETS + offset;
  },
  format: (value) => `(${Math.floor(Number(value) / OFFSETS)},${Number(value) % OFFSETS})`,
  binary: fixedBinary<Exact>(
    6,
    (bytes) => bytes.readUIntBE(0, 6),
    (bytes, value) => bytes.writeUIntBE(Number(value), 0, 6),
  ),
  order: integerOrder,
});

/** As in C, a number may be octal or hexadecimal. */
const asDecimal = (text: string): string =>
  text.replace(
    /^\s*0(x[\da-f]{1,8}|[0-7]{1,11})\s*$/i,
    (_, digits) => `${Number(/^x/i.test(digits) ? `0${digits}` : `0o${digits}`)}`,
  );

const counter = (name: string, typeOid: number, arrayOid: number) =>
  defineType<number>({
    ...oid,
    oid: typeOid,
    arrayOid,
    name,
    displayName: name,
    category: 'U',
    preferred: false,
    parse: (text, env) => oid.parse(asDecimal(text), env),
  });

export const xid = counter('xid', 28, 1011);
export const cid = counter('cid', 29, 1012);

/** An expression in the catalog. Skerry's are SQL text already, so `pg_get_expr` has little to do. */
export const nodeTree = defineType<string>({
  ...stringType,
  oid: 194,
  name: 'pg_node_tree',
  displayName: 'pg_node_tree',
  category: 'Z',
  order: textOrder,
});
