import { invalidInput } from '../errors.ts';
import { compareNative, defineType, fixedBinary } from './type.ts';

const CANONICAL = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/;
const ACCEPTED = /^(?:[\da-f]{4}-?){7}[\da-f]{4}$/i;

const hyphenate = (hex: string): string => hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');

export const uuidFromBytes = (bytes: Buffer): string => hyphenate(bytes.toString('hex', 0, 16));
export const uuidBytes = (value: string): Buffer => Buffer.from(value.replaceAll('-', ''), 'hex');

/** Held in its printed form, which sorts as its bytes do. */
export const uuid = defineType<string>({
  oid: 2950,
  arrayOid: 2951,
  name: 'uuid',
  displayName: 'uuid',
  category: 'U',
  byteLength: 16,
  storage: 'text',
  parse(text) {
    if (CANONICAL.test(text)) return text;
    const bare = text.startsWith('{') && text.endsWith('}') ? text.slice(1, -1) : text;
    if (!ACCEPTED.test(bare)) throw invalidInput('uuid', text);
    return hyphenate(bare.replaceAll('-', '').toLowerCase());
  },
  format: (value) => value,
  binary: fixedBinary(16, uuidFromBytes, (bytes, value) => uuidBytes(value).copy(bytes)),
  order: { compare: compareNative, key: (value) => value, native: true },
});
