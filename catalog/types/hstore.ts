import { clientBytes, clientText } from '../encodings.ts';
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { type Entry, entriesOf, JSON_NULL, type JsonObject, objectOf } from '../json/value.ts';
import { BinaryReader, int32Bytes, lengthPrefixed } from './container-binary.ts';
import { compareJson, jsonKey } from './json.ts';
import { defineType } from './type.ts';

export type Pair = Entry<string | null>;

/** It is held as a `jsonb` object of strings and nulls, whose keys have the same order. */
export type Hstore = JsonObject;

export const pairsOf = (value: Hstore): Pair[] =>
  entriesOf(value).map(([key, item]) => [key, typeof item === 'string' ? item : null]);

/** The first pair with a key wins. */
export const hstoreOf = (pairs: readonly Pair[]): Hstore =>
  objectOf(pairs.map(([key, value]) => [key, value ?? JSON_NULL] as const).reverse());

export const nullKey = () => new SqlError(SqlState.nullValueNotAllowed, 'null value not allowed for hstore key');

function parse(text: string): Hstore {
  let at = 0;
  const refuse = () => new SqlError(SqlState.syntaxError, `syntax error in hstore, at position ${at}`);
  const isBlank = () => /[ \t\n\r\f]/.test(text[at] ?? '');
  const skipBlanks = () => {
    while (isBlank()) at++;
  };
  const word = (end: string): [word: string, isQuoted: boolean] => {
    skipBlanks();
    const isQuoted = text[at] === '"';
    if (isQuoted) at++;
    else if (at >= text.length || (end === '=' && text[at] === end)) throw refuse();
    let found = '';
    while (isQuoted ? text[at] !== '"' : at < text.length && !isBlank() && (text[at] !== end || found === '')) {
      if (text[at] === '\\') at++;
      if (at >= text.length) throw refuse();
      found += text[at++];
    }
    if (isQuoted) at++;
    skipBlanks();
    return [found, isQuoted];
  };
  const pairs: Pair[] = [];
  for (skipBlanks(); at < text.length; skipBlanks()) {
    const [key] = word('=');
    if (!text.startsWith('=>', at)) throw refuse();
    at += 2;
    const [value, isQuoted] = word(',');
    pairs.push([key, !isQuoted && value.toLowerCase() === 'null' ? null : value]);
    if (at < text.length && text[at++] !== ',') throw refuse();
  }
  return hstoreOf(pairs);
}

const quote = (text: string | null) => (text === null ? 'NULL' : `"${text.replace(/["\\]/g, '\\$&')}"`);

function read(bytes: Buffer, env: Env): Hstore {
  const reader = new BinaryReader(bytes);
  const pairs: Pair[] = [];
  for (let count = reader.int32(); count > 0; count--) {
    const [key, value] = [reader.member(), reader.member()];
    if (!key) throw nullKey();
    pairs.push([clientText(key, env), value && clientText(value, env)]);
  }
  reader.end();
  return hstoreOf(pairs);
}

const write = (value: Hstore, env: Env): Buffer =>
  Buffer.concat([
    int32Bytes(value.keys.length),
    ...pairsOf(value)
      .flat()
      .flatMap((text) => lengthPrefixed(text === null ? null : clientBytes(text, env))),
  ]);

export const hstore = defineType<Hstore>({
  oid: 15_002,
  arrayOid: 15_003,
  name: 'hstore',
  displayName: 'hstore',
  extension: 'hstore',
  category: 'U',
  byteLength: -1,
  storage: 'packed',
  parse,
  format: (value) =>
    pairsOf(value)
      .map((pair) => pair.map(quote).join('=>'))
      .join(', '),
  binary: { read, write },
  order: { compare: compareJson, key: jsonKey, identity: jsonKey },
});
