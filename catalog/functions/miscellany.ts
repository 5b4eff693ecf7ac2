import { int4 } from '../types/integer.ts';
import { any } from '../types/pseudo.ts';
import type { Value } from '../types/type.ts';
import { defineFunction } from './function.ts';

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
