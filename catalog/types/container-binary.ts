// What the binary forms of arrays and rows share: 32-bit words, and members that follow their length.
import { SqlError, SqlState } from '../errors.ts';

export const int32Bytes = (...words: number[]): Buffer => Buffer.from(Int32Array.from(words).buffer).swap32();

export const lengthPrefixed = (bytes: Buffer | null): Buffer[] =>
  bytes ? [int32Bytes(bytes.length), bytes] : [int32Bytes(-1)];

export class BinaryReader {
  #at = 0;

  constructor(private readonly bytes: Buffer) {}

  int32(): number {
    return this.#take(4).readInt32BE();
  }

  member(): Buffer | null {
    const length = this.int32();
    return length === -1 ? null : this.#take(length);
  }

  end(): void {
    if (this.#at < this.bytes.length)
      throw new SqlError(SqlState.invalidBinaryRepresentation, 'incorrect binary data format');
  }

  #take(length: number): Buffer {
    const start = this.#at;
    this.#at += length;
    if (length < 0 || this.#at > this.bytes.length)
      throw new SqlError(SqlState.invalidBinaryRepresentation, 'insufficient data left in message');
    return this.bytes.subarray(start, this.#at);
  }
}
