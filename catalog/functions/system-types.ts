// Casts and comparisons of the catalog's own types.
import { outOfRange } from '../errors.ts';
import { arrayOf, arrayType } from '../types/array.ts';
import { int2, int4, int8, oid } from '../types/integer.ts';
import { REG_TYPES, regclass, regoper, regoperator, regproc, regprocedure } from '../types/reg.ts';
import { byteOfChar, char, charOfByte, cid, formatChar, nodeTree, parseChar, tid, xid } from '../types/system.ts';
import { bpchar, name, text, varchar } from '../types/text.ts';
import { defineCast } from './cast.ts';
import { defineComparisons, fn } from './function.ts';

for (const type of REG_TYPES) {
  defineCast(oid, type, 'implicit');
  defineCast(type, oid, 'implicit');
  defineCast(int2, type, 'implicit', (value) => value >>> 0);
  defineCast(int4, type, 'implicit', (value) => value >>> 0);
  defineCast(int8, type, 'implicit', (value) => {
    if (value < 0 || value >= 2 ** 32) throw outOfRange('OID out of range');
    return Number(value);
  });
  defineCast(type, int4, 'assignment', (value) => value | 0);
  defineCast(type, int8, 'assignment');
  defineCast(type, text, 'assignment', (value, env) => type.format(value, env), 'stable');
  if (type !== regclass) defineCast(text, type, 'explicit', (value, env) => type.parse(value, env), 'stable');
}
for (const [short, long] of [
  [regproc, regprocedure],
  [regoper, regoperator],
] as const) {
  defineCast(short, long, 'implicit');
  defineCast(long, short, 'implicit');
}

for (const type of [text, varchar])
  defineCast(type, regclass, 'implicit', (value, env) => regclass.parse(value, env), 'stable');
for (const type of [text, varchar, bpchar]) {
  defineCast(char, type, type === text ? 'implicit' : 'assignment', formatChar);
  defineCast(type, char, 'assignment', parseChar);
}
defineCast(char, int4, 'explicit', (value) => (byteOfChar(value) << 24) >> 24);
defineCast(int4, char, 'explicit', (value) => {
  if (value < -128 || value > 127) throw outOfRange('"char" out of range');
  return charOfByte(value);
});
defineCast(nodeTree, text, 'implicit');

for (const type of [char, tid, xid, cid]) defineComparisons(type);
defineComparisons(xid, int4);

export const NAME_BYTES = fn('name_bytes', [name], arrayType(char), (value) =>
  arrayOf([...Buffer.from(value)].map(charOfByte), 0),
);
