// Aggregates that combine booleans, bits and strings, and `min` and `max` of arrays and enums.
import { gather, joinBytes, joinText } from '../memory.ts';
import { bool } from '../types/boolean.ts';
import { bytea } from '../types/bytea.ts';
import { type Exact, narrow } from '../types/exact.ts';
import { int2, int4, int8 } from '../types/integer.ts';
import { anyarray, anyenum } from '../types/pseudo.ts';
import { tid } from '../types/system.ts';
import { text } from '../types/text.ts';
import { type Datum, orderOf, type SqlType } from '../types/type.ts';
import { defineMinMax, folding } from './aggregates.ts';
import { type Accumulator, aggregate, defineFunction } from './function.ts';

const combining = <T>(combine: (a: T, b: T) => T) => folding(combine, (total) => total);

for (const name of ['bool_and', 'every'])
  aggregate(
    name,
    [bool],
    bool,
    combining((a: boolean, b) => a && b),
  );
aggregate(
  'bool_or',
  [bool],
  bool,
  combining((a: boolean, b) => a || b),
);

const BITWISE: Record<string, (a: bigint, b: bigint) => bigint> = {
  bit_and: (a, b) => a & b,
  bit_or: (a, b) => a | b,
  bit_xor: (a, b) => a ^ b,
};
for (const [name, combine] of Object.entries(BITWISE)) {
  for (const type of [int2, int4, int8] as SqlType<Exact>[])
    aggregate(
      name,
      [type],
      type,
      combining((a: Exact, b) => narrow(combine(BigInt(a), BigInt(b)))),
    );
}

/** A NULL value is skipped, but a NULL separator only separates nothing. */
function stringAggregate<T extends Datum>(type: SqlType<T>, join: (parts: T[]) => T): void {
  const accumulator = {
    init: (): T[] => [],
    step(parts: T[], value: T | null, separator: T | null) {
      if (value !== null && separator !== null && parts.length > 0) gather(parts, separator);
      if (value !== null) gather(parts, value);
      return parts;
    },
    final: (parts: T[]) => (parts.length === 0 ? null : join(parts)),
  };
  defineFunction({
    kind: 'aggregate',
    name: 'string_agg',
    args: [type.oid, type.oid],
    returns: type.oid,
    strict: false,
    implement: () => accumulator as Accumulator,
  });
}
stringAggregate(text, joinText);
stringAggregate(bytea, joinBytes);

defineMinMax(tid);
for (const [name, sign] of [
  ['min', -1],
  ['max', 1],
] as const) {
  for (const { oid } of [anyarray, anyenum])
    defineFunction({
      kind: 'aggregate',
      name,
      args: [oid],
      returns: oid,
      implement: ({ returns }) =>
        combining((a: Datum, b) => (sign * orderOf(returns).compare(a, b) > 0 ? a : b)) as Accumulator,
    });
}
