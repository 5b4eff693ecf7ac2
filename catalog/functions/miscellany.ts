import type { Env } from '../env.ts';
import { bytea } from '../types/bytea.ts';
import { int4 } from '../types/integer.ts';
import { any } from '../types/pseudo.ts';
import { builtinTypes, type Datum, type Value } from '../types/type.ts';
import { defineFunction, fn } from './function.ts';

for (const [name, countsNulls] of Object.entries({ num_nulls: true, num_nonnulls: false })) {
  defineFunction({
    kind: 'function',
    name,
    args: [any.oid],
    returns: int4.oid,
    variadic: true,
    strict: false,
    implement: () => (values: Value[]) => values.filter((value) => (value === null) === countsNulls).length,
  });
}

// Each of these gives a value's binary form.
const SEND_NAMES: readonly [types: RegExp, suffix: string][] = [
  [/^(bool|int[248]|float[48]|text|varchar|bpchar|name|bytea|oid)$/, 'send'],
  [/^(numeric|date|time(stamp)?(tz)?|interval|uuid|jsonb?|inet|cidr|(var)?bit)$/, '_send'],
];

for (const type of builtinTypes().values()) {
  const suffix = SEND_NAMES.find(([types]) => types.test(type.name))?.[1];
  if (suffix) fn(type.name + suffix, [type], bytea, (value: Datum, env: Env) => type.binary?.write(value, env) ?? null);
}
