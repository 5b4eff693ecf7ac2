import { SqlError, SqlState } from '../errors.ts';
import { defineSetting } from '../settings.ts';
import { defineType } from './type.ts';

defineSetting({
  name: 'bytea_output',
  initial: 'hex',
  description: 'How binary strings are printed.',
  kind: 'enum',
  choices: ['escape', 'hex'],
});

export function decodeHex(text: string): Buffer {
  const plain = Buffer.from(text, 'hex');
  if (plain.length * 2 === text.length && Buffer.byteLength(text) === text.length) return plain;
  // White space may stand between the pairs.
  const [rest] = text.replace(/[\da-f]{2}|[ \t\r\n]/gi, '').match(/[^\da-f]|.$/iu) ?? [];
  if (rest === undefined) return Buffer.from(text.replace(/\s/g, ''), 'hex');
  const problem = /[\da-f]/i.test(rest) ? 'data: odd number of digits' : `digit: "${rest}"`;
  throw new SqlError(SqlState.invalidParameterValue, `invalid hexadecimal ${problem}`);
}

export function decodeEscapes(text: string): Buffer {
  const bytes = Buffer.from(text)
    .toString('latin1')
    .replace(/\\(\\|[0-3][0-7]{2})?/g, (_, code?: string) => {
      if (!code) throw new SqlError(SqlState.invalidTextRepresentation, 'invalid input syntax for type bytea');
      return code === '\\' ? code : String.fromCharCode(Number.parseInt(code, 8));
    });
  return Buffer.from(bytes, 'latin1');
}

/** Writes the bytes that `special` matches with a backslash. */
export const encodeEscapes = (bytes: Buffer, special: RegExp): string =>
  bytes
    .toString('latin1')
    .replace(special, (byte) => (byte === '\\' ? '\\\\' : `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`));

export const bytea = defineType<Buffer>({
  oid: 17,
  arrayOid: 1001,
  name: 'bytea',
  displayName: 'bytea',
  category: 'U',
  byteLength: -1,
  storage: 'blob',
  parse: (text) => (text.startsWith('\\x') ? decodeHex(text.slice(2)) : decodeEscapes(text)),
  format: (bytes, env) =>
    env.settings.changed.bytea_output === 'escape'
      ? encodeEscapes(bytes, /[^ -[\]-~]/g)
      : `\\x${bytes.toString('hex')}`,
  // The message's memory is reused, so the value is a copy.
  binary: { read: (bytes) => Buffer.from(bytes), write: (bytes) => bytes },
  order: {
    compare: Buffer.compare,
    key: (bytes) => `x${bytes.toString('hex')}!`,
    identity: (bytes) => bytes.toString('latin1'),
  },
});
