import { SqlError, SqlState } from '../../catalog/errors.ts';
import { decodeUtf8 } from '../../catalog/types/text.ts';

export const protocolViolation = (message: string): SqlError => new SqlError(SqlState.protocolViolation, message);

/** Reads the fields of one message from a client. */
export class MessageReader {
  #at = 0;

  constructor(private readonly body: Buffer) {}

  byte(): number {
    return this.body.readUInt8(this.#advance(1));
  }

  uint16(): number {
    return this.body.readUInt16BE(this.#advance(2));
  }

  int32(): number {
    return this.body.readInt32BE(this.#advance(4));
  }

  bytes(length = this.body.length - this.#at): Buffer {
    return this.body.subarray(this.#advance(length), this.#at);
  }

  string(): string {
    const end = this.body.indexOf(0, this.#at);
    if (end < 0) throw protocolViolation('invalid string in message');
    const start = this.#advance(end + 1 - this.#at);
    const text = this.body.toString('utf8', start, end);
    // Invalid bytes decode to U+FFFD, so only then is the slower check needed.
    return text.includes('\ufffd') ? decodeUtf8(this.body.subarray(start, end)) : text;
  }

  /** A count, and then that many items. */
  list<T>(item: () => T): T[] {
    const items: T[] = [];
    for (let count = this.uint16(); count > 0; count--) items.push(item());
    return items;
  }

  #advance(length: number): number {
    if (length < 0 || this.#at + length > this.body.length)
      throw protocolViolation('insufficient data left in message');
    this.#at += length;
    return this.#at - length;
  }
}
