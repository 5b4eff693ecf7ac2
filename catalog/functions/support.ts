// What PostgreSQL builds its types and aggregates from, and users may call too. This must be imported after the types.

import type { Env } from '../env.ts';
import { must } from '../errors.ts';
import { bytea } from '../types/bytea.ts';
import { addExact } from '../types/exact.ts';
import { imageOf } from '../types/image.ts';
import { checkInt8, int4, int8 } from '../types/integer.ts';
import { any } from '../types/pseudo.ts';
import { stringType } from '../types/text.ts';
import { builtinTypeNamed, type Datum, defineType, orderOf, type SqlType } from '../types/type.ts';
import { defineFunction, fn, STABLE } from './function.ts';

const cstring = defineType<string>({
  ...stringType,
  oid: 2275,
  arrayOid: 1263,
  name: 'cstring',
  displayName: 'cstring',
  category: 'P',
  byteLength: -2,
});

const typesNamed = (names: string): SqlType[] => names.split(/\s+/).flatMap((name) => builtinTypeNamed(name) ?? []);

// PostgreSQL joins a type's name to a suffix with or without an underscore, by the type's age.
const JOINED = typesNamed('bool char int2 int4 int8 float4 float8 text name bytea oid tid xid');
const UNDERSCORED = typesNamed('date uuid json jsonb jsonpath inet cidr macaddr macaddr8 pg_lsn');
/** Their input functions take a modifier too, and are left out. */
const MODIFIED = {
  '': typesNamed('varchar bpchar'),
  _: typesNamed('numeric time timetz timestamp timestamptz interval bit varbit'),
};

for (const [joint, plain] of [
  ['', JOINED],
  ['_', UNDERSCORED],
] as const) {
  for (const type of [...plain, ...MODIFIED[joint]]) {
    const named = (suffix: string) => type.name + joint + suffix;
    if (plain.includes(type)) fn(named('in'), [cstring], type, (written, env) => type.parse(written, env), STABLE);
    fn(named('out'), [type], cstring, (value: Datum, env: Env) => type.format(value, env), STABLE);
    fn(named('send'), [type], bytea, (value: Datum, env: Env) => type.binary?.write(value, env) ?? null);
  }
}

for (const [joint, names] of Object.entries({
  '': 'int2 int4 int8 float4 float8 oid',
  _: 'text numeric date time timestamp timestamptz interval',
})) {
  for (const type of typesNamed(names)) {
    const { compare } = orderOf(type);
    fn(`${type.name}${joint}larger`, [type, type], type, (a, b) => (compare(a, b) > 0 ? a : b));
    fn(`${type.name}${joint}smaller`, [type, type], type, (a, b) => (compare(a, b) < 0 ? a : b));
  }
}

fn('int8inc', [int8], int8, (count) => checkInt8(addExact(count, 1)));
fn('int8inc_any', [int8, any], int8, (count) => checkInt8(addExact(count, 1)));

defineFunction({
  kind: 'function',
  name: 'pg_column_size',
  args: [any.oid],
  returns: int4.oid,
  volatility: 'stable',
  // The size of the binary form, with the four bytes in which PostgreSQL keeps a length that varies.
  implement:
    ({ args: [type] }) =>
    (value: Datum, env: Env) => {
      const { byteLength } = must(type);
      return byteLength > 0 ? byteLength : 4 + imageOf(must(type), value, env).length;
    },
});
