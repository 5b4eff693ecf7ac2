import type { Encoding } from '../../catalog/encodings.ts';
import { decodeUtf8 } from '../../catalog/encodings.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';

export const protocolViolation = (message: string): SqlError => new SqlError(SqlState.protocolViolation, message);

/** For fewer ASCII characters than this, a loop is faster than a call into the runtime. */
const SHORT_TEXT = 12;

/** Reads the fields of one message from a client. */
export class MessageReader {
  /** Undefined for UTF-8. */
  encoding: Encoding | undefined;

  private constructor(
    private readonly body: Buffer,
    private at: number,
    private readonly end: number,
  ) {}

  static readonly over = (chunk: Buffer, start: number, end: number) => new MessageReader(chunk, start, end);

  byte(): number {
    return this.body[this.#advance(1)] as number;
  }

  uint16(): number {
    return (this.byte() << 8) | this.byte();
  }

  int32(): number {
    return (this.uint16() << 16) | this.uint16();
  }

  bytes(length = this.end - this.at): Buffer {
    return this.body.subarray(this.#advance(length), this.at);
  }

  /** Text that ends with a zero byte. */
  string(): string {
    const { body, at } = this;
    let end = at;
    while (end < at + SHORT_TEXT && body[end] !== 0) end++;
    if (body[end] !== 0) end = body.indexOf(0, end);
    if (end < 0 || end >= this.end) throw protocolViolation('invalid string in message');
    const text = this.text(end - at);
    this.at++;
    return text;
  }

  text(length: number): string {
    const { body } = this;
    const start = this.#advance(length);
    if (length < SHORT_TEXT) {
      let text = '';
      for (let i = start; i < this.at && ((body[i] as number) - 1) >>> 0 < 127; i++)
        text += String.fromCharCode(body[i] as number);
      if (text.length === length) return text;
    }
    if (this.encoding) return this.encoding.decode(body.subarray(start, this.at));
    const text = body.toString('utf8', start, this.at);
    // Invalid bytes decode to U+FFFD, so only then is the slower check needed.
    return text.includes('\ufffd') || text.includes('\0') ? decodeUtf8(body.subarray(start, this.at)) : text;
  }

  /** A count, and then that many items. */
  list<T>(item: () => T): T[] {
    const items: T[] = [];
    for (let count = this.uint16(); count > 0; count--) items.push(item());
    return items;
  }

  #advance(length: number): number {
    if (length < 0 || this.at + length > this.end) throw protocolViolation('insufficient data left in message');
    this.at += length;
    return this.at - length;
  }
}
