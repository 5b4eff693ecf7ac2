import type { Env } from '../catalog/env.ts';
import type { Decimal } from '../catalog/types/decimal.ts';
import { isIntegerType } from '../catalog/types/integer.ts';
import { numeric } from '../catalog/types/numeric.ts';
import type { Datum, SqlType } from '../catalog/types/type.ts';

/** For fewer ASCII characters than this, a loop is faster than a call into the runtime. */
const SHORT_STRING = 40;
/** Below this, room for the worst case is cheaper than counting the bytes. */
const LONG_STRING = 2048;
export const NO_BYTES: Buffer = Buffer.alloc(0);

const isSmall = (value: number): boolean => value >= 0 && value < 2 ** 31;

/** Builds output in one growing buffer. Numbers are big-endian. */
export class ByteWriter {
  buffer = NO_BYTES;
  /** Where the next byte goes. Lowering it takes back what was written. */
  at = 0;

  byte(value: number): this {
    this.#reserve(1);
    this.buffer[this.at++] = value;
    return this;
  }

  int16(value: number): this {
    return this.byte((value >> 8) & 0xff).byte(value & 0xff);
  }

  int32(value: number): this {
    this.#reserve(4);
    this.at += 4;
    return this.setInt32(this.at - 4, value);
  }

  /** Without the checks of `writeInt32BE`, which cost more than the write. */
  setInt32(position: number, value: number): this {
    const { buffer } = this;
    buffer[position] = value >> 24;
    buffer[position + 1] = value >> 16;
    buffer[position + 2] = value >> 8;
    buffer[position + 3] = value;
    return this;
  }

  bytes(value: Uint8Array): this {
    this.#reserve(value.length);
    this.buffer.set(value, this.at);
    this.at += value.length;
    return this;
  }

  utf8(value: string): this {
    const { length } = value;
    this.#reserve(length < LONG_STRING ? length * 3 : Buffer.byteLength(value));
    const { buffer, at } = this;
    let seen = length < SHORT_STRING ? 0 : 128;
    for (let i = 0; i < length && seen < 128; i++) {
      const code = value.charCodeAt(i);
      buffer[at + i] = code;
      seen |= code;
    }
    this.at += seen < 128 ? length : buffer.write(value, at);
    return this;
  }

  /** A value as text, in UTF-8. Most integers and numerics need no string on the way. */
  formatted(type: SqlType, value: Datum, env: Env): this {
    if (typeof value === 'number') {
      if (isSmall(value) && isIntegerType(type.oid)) return this.#digits(value, 0);
    } else if (type.oid === numeric.oid) {
      const { units, scale } = value as Decimal;
      if (typeof units === 'number' && isSmall(units)) return this.#digits(units, scale);
    }
    return this.utf8(type.format(value, env));
  }

  /** With a point before the last `scale` of them. */
  #digits(value: number, scale: number): this {
    let count = 1;
    for (let limit = 10; value >= limit; limit *= 10) count++;
    const length = scale === 0 ? count : Math.max(count, scale + 1) + 1;
    this.#reserve(length);
    const { buffer, at } = this;
    const point = scale === 0 ? -1 : at + length - scale - 1;
    for (let i = at + length - 1, rest = value | 0; i >= at; i--) {
      if (i === point) buffer[i--] = 0x2e;
      const tens = (rest / 10) | 0;
      buffer[i] = 48 + rest - tens * 10;
      rest = tens;
    }
    this.at += length;
    return this;
  }

  /** Gives what has been written, and starts afresh. */
  take(): Buffer {
    const bytes = this.buffer.subarray(0, this.at);
    [this.buffer, this.at] = [NO_BYTES, 0];
    return bytes;
  }

  protected allocate(size: number): Buffer {
    return Buffer.allocUnsafe(size);
  }

  #reserve(bytes: number): void {
    if (this.at + bytes > this.buffer.length) this.#grow(bytes);
  }

  #grow(bytes: number): void {
    const larger = this.allocate(Math.max(this.buffer.length * 4, this.at + bytes + 64));
    if (this.at > 0) this.buffer.copy(larger, 0, 0, this.at);
    this.buffer = larger;
  }
}
