// Bit strings, held as strings of 0 and 1.
import { SqlError, SqlState } from '../errors.ts';
import { compareNative, defineType, type SqlType } from './type.ts';

const MAX_DECLARED_BITS = 83_886_080;

/** Binary digits, or hexadecimal ones after an `x`. */
function parseBits(text: string): string {
  const isHex = /^x/i.test(text);
  const digits = text.replace(/^[bx]/i, '');
  const stray = (isHex ? /[^\da-f]/iu : /[^01]/u).exec(digits)?.[0];
  if (stray)
    throw new SqlError(
      SqlState.invalidTextRepresentation,
      `"${stray}" is not a valid ${isHex ? 'hexadecimal' : 'binary'} digit`,
    );
  return isHex ? digits.replace(/./g, (digit) => Number.parseInt(digit, 16).toString(2).padStart(4, '0')) : digits;
}

const binary = {
  read(bytes: Buffer): string {
    const length = bytes.length < 4 ? -1 : bytes.readInt32BE();
    if (length < 0 || bytes.length !== 4 + Math.ceil(length / 8)) {
      throw new SqlError(SqlState.invalidBinaryRepresentation, 'invalid length in external bit string');
    }
    return parseBits(`x${bytes.toString('hex', 4)}`).slice(0, length);
  },
  write(bits: string): Buffer {
    const bytes = Buffer.alloc(4 + Math.ceil(bits.length / 8));
    bytes.writeInt32BE(bits.length);
    for (let at = 0; at < bits.length; at += 8)
      bytes[4 + at / 8] = Number.parseInt(bits.slice(at, at + 8).padEnd(8, '0'), 2);
    return bytes;
  },
};

const order = { compare: compareNative, key: (bits: string) => `${bits}!`, native: true };

function bitType(
  oid: number,
  name: string,
  displayName: string,
  fit: (bits: string, length: number, explicit: boolean) => string,
): SqlType<string> {
  return defineType<string>({
    oid,
    arrayOid: oid + 1,
    name,
    displayName,
    category: 'V',
    preferred: name === 'varbit',
    byteLength: -1,
    storage: 'text',
    parse: parseBits,
    format: (bits) => bits,
    binary,
    order,
    modifier: {
      parse([length = 0, ...rest]) {
        if (rest.length === 0 && length >= 1 && length <= MAX_DECLARED_BITS) return length;
        throw new SqlError(
          SqlState.invalidParameterValue,
          `length for type ${name} must be between 1 and ${MAX_DECLARED_BITS}`,
        );
      },
      describe: (length) => `${displayName}(${length})`,
      apply: fit,
    },
  });
}

export const bit = bitType(1560, 'bit', 'bit', (bits, length, explicit) => {
  if (explicit || bits.length === length) return bits.slice(0, length).padEnd(length, '0');
  throw new SqlError(
    SqlState.stringDataLengthMismatch,
    `bit string length ${bits.length} does not match type bit(${length})`,
  );
});

export const varbit = bitType(1562, 'varbit', 'bit varying', (bits, length, explicit) => {
  if (explicit || bits.length <= length) return bits.slice(0, length);
  throw new SqlError(SqlState.stringDataRightTruncation, `bit string too long for type bit varying(${length})`);
});
