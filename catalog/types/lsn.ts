import { invalidInput } from '../errors.ts';
import { type Exact, narrow } from './exact.ts';
import { integerOrder } from './integer.ts';
import { defineType, fixedBinary } from './type.ts';

/** A position in a log, as an unsigned 64-bit number. */
export const lsn = defineType<Exact>({
  oid: 3220,
  arrayOid: 3221,
  name: 'pg_lsn',
  displayName: 'pg_lsn',
  category: 'U',
  byteLength: 8,
  storage: 'packed',
  parse(text) {
    const [, high, low] = /^([\da-f]{1,8})\/([\da-f]{1,8})$/i.exec(text) ?? [];
    if (!low) throw invalidInput('pg_lsn', text);
    return narrow(BigInt(`0x${high}${low.padStart(8, '0')}`));
  },
  format: (value) =>
    `${(BigInt(value) >> 32n).toString(16)}/${BigInt.asUintN(32, BigInt(value)).toString(16)}`.toUpperCase(),
  binary: fixedBinary<Exact>(
    8,
    (bytes) => narrow(bytes.readBigUInt64BE()),
    (bytes, value) => bytes.writeBigUInt64BE(BigInt(value)),
  ),
  order: integerOrder,
});
