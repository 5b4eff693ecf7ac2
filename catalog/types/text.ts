import { clientBytes, clientText } from '../encodings.ts';
import { invalidParameter, SqlError, SqlState } from '../errors.ts';
import { textKey } from './key.ts';
import { defineType, type Ordering, type TypeModifier } from './type.ts';

/** Compares in UTF-8 byte order, which differs from JavaScript's only where a surrogate meets U+E000 or above. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  const length = Math.min(a.length, b.length);
  for (let i = 0; i < length; i++) {
    const x = a.charCodeAt(i);
    const y = b.charCodeAt(i);
    if (x === y) continue;
    return x >= 0xd800 && y >= 0xd800 ? (x < 0xe000 ? x + 0x2800 : x) - (y < 0xe000 ? y + 0x2800 : y) : x - y;
  }
  return a.length - b.length;
}

const SURROGATE = /[\ud800-\udfff]/;

export const characterCount = (value: string): number => (SURROGATE.test(value) ? [...value].length : value.length);

export const sliceCharacters = (value: string, start: number, end?: number): string =>
  SURROGATE.test(value) ? [...value].slice(start, end).join('') : value.slice(start, end);

export function trimPadding(value: string): string {
  let end = value.length;
  while (value.charCodeAt(end - 1) === 32) end--;
  return value.slice(0, end);
}

/** Cuts an identifier to PostgreSQL's 63 bytes, on a character boundary. */
export function truncateName(value: string, bytes = 63): string {
  if (value.length * 3 <= bytes) return value;
  return value.slice(0, new TextEncoder().encodeInto(value, new Uint8Array(bytes)).read);
}

const MAX_DECLARED_LENGTH = 10_485_760;

function lengthModifier(shortName: string, displayName: string, pads: boolean): TypeModifier<string> {
  return {
    parse([length = 0, ...rest]) {
      if (rest.length > 0) throw invalidParameter('invalid type modifier');
      if (length < 1) throw invalidParameter(`length for type ${shortName} must be at least 1`);
      if (length > MAX_DECLARED_LENGTH)
        throw invalidParameter(`length for type ${shortName} cannot exceed ${MAX_DECLARED_LENGTH}`);
      return length + 4;
    },
    describe: (typmod) => `${displayName}(${typmod - 4})`,
    apply(value, typmod, explicit) {
      const limit = typmod - 4;
      if (!pads && value.length <= limit) return value;
      const length = characterCount(value);
      if (length <= limit) return pads ? value + ' '.repeat(limit - length) : value;
      if (!explicit && characterCount(trimPadding(value)) > limit) {
        throw new SqlError(SqlState.stringDataRightTruncation, `value too long for type ${displayName}(${limit})`);
      }
      return sliceCharacters(value, 0, limit);
    },
  };
}

export const textOrder: Ordering<string> = { compare: compareText, key: textKey };

/** What every type held as a plain string has in common. */
export const stringType = {
  category: 'S',
  byteLength: -1,
  storage: 'text',
  parse: (value: string) => value,
  format: (value: string) => value,
  binary: { read: clientText, write: clientBytes },
} as const;

export const text = defineType<string>({
  ...stringType,
  oid: 25,
  arrayOid: 1009,
  name: 'text',
  displayName: 'text',
  preferred: true,
  order: textOrder,
});

export const varchar = defineType<string>({
  ...stringType,
  oid: 1043,
  arrayOid: 1015,
  name: 'varchar',
  displayName: 'character varying',
  order: textOrder,
  modifier: lengthModifier('varchar', 'character varying', false),
});

export const bpchar = defineType<string>({
  ...stringType,
  oid: 1042,
  arrayOid: 1014,
  name: 'bpchar',
  displayName: 'character',
  order: {
    compare: (a, b) => compareText(trimPadding(a), trimPadding(b)),
    key: (value) => textKey(trimPadding(value)),
    identity: trimPadding,
  },
  modifier: lengthModifier('char', 'character', true),
});

export const name = defineType<string>({
  ...stringType,
  oid: 19,
  arrayOid: 1003,
  name: 'name',
  displayName: 'name',
  byteLength: 64,
  parse: (value) => truncateName(value),
  binary: { read: (bytes, env) => truncateName(clientText(bytes, env)), write: clientBytes },
  order: textOrder,
});
