import { invalidInput } from '../errors.ts';
import { parseBoolean } from '../settings.ts';
import { compareNative, defineType, fixedBinary } from './type.ts';

export const bool = defineType<boolean>({
  oid: 16,
  arrayOid: 1000,
  name: 'bool',
  displayName: 'boolean',
  category: 'B',
  preferred: true,
  byteLength: 1,
  storage: 'boolean',
  parse(text) {
    const value = parseBoolean(text);
    if (value === undefined) throw invalidInput('boolean', text);
    return value;
  },
  format: (value) => (value ? 't' : 'f'),
  binary: fixedBinary<boolean>(
    1,
    (bytes) => bytes[0] !== 0,
    (bytes, value) => bytes.writeUInt8(Number(value)),
  ),
  order: { compare: compareNative, key: (value) => (value ? 't' : 'f'), native: true },
});
