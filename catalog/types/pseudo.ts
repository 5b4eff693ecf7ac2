// Types that appear in signatures and literals, but never in a table.

import { SqlError, SqlState } from '../errors.ts';
import type { SqlArray } from './array.ts';
import { stringType } from './text.ts';
import { type Datum, defineType, type SqlType } from './type.ts';

/** A quoted literal or NULL, until its context gives it a type. */
export const unknown = defineType<string>({
  ...stringType,
  oid: 705,
  name: 'unknown',
  displayName: 'unknown',
  category: 'X',
  byteLength: -2,
});

export const voidType = defineType<string>({
  ...stringType,
  oid: 2278,
  name: 'void',
  displayName: 'void',
  category: 'P',
  byteLength: 4,
  parse: () => '',
  binary: { read: () => '', write: () => Buffer.alloc(0) },
});

export function definePseudoType<T extends Datum = Datum>(oid: number, name: string, displayName = name): SqlType<T> {
  const refuse = (): never => {
    throw new SqlError(SqlState.featureNotSupported, `cannot accept a value of type ${name}`);
  };
  return defineType<T>({
    oid,
    name,
    displayName,
    category: 'P',
    byteLength: 4,
    storage: 'packed',
    parse: refuse,
    format: refuse,
  });
}

export const any = definePseudoType(2276, 'any', '"any"');
export const anyelement = definePseudoType(2283, 'anyelement');
export const anynonarray = definePseudoType(2776, 'anynonarray');

export const anyarray = definePseudoType<SqlArray>(2277, 'anyarray');
export const anyenum = definePseudoType(3500, 'anyenum');
export const anyrange = definePseudoType(3831, 'anyrange');
export const anymultirange = definePseudoType(4537, 'anymultirange');
export const anycompatible = definePseudoType(5077, 'anycompatible');
export const anycompatiblearray = definePseudoType<SqlArray>(5078, 'anycompatiblearray');
export const anycompatiblenonarray = definePseudoType(5079, 'anycompatiblenonarray');
export const anycompatiblerange = definePseudoType(5080, 'anycompatiblerange');
export const anycompatiblemultirange = definePseudoType(4538, 'anycompatiblemultirange');

// No function takes it, but tools that read `pg_type` expect to find it.
definePseudoType(2281, 'internal');
