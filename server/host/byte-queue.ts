/** Bytes from a socket that have not yet made a whole message. A long message is copied once, when it is complete. */
export class ByteQueue {
  length = 0;
  #chunks: Buffer[] = [];
  #offset = 0;

  push(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.length += chunk.length;
  }

  byteAt(position: number): number {
    return this.#front(position + 1)[this.#offset + position] as number;
  }

  int32At(position: number): number {
    return this.#front(position + 4).readInt32BE(this.#offset + position);
  }

  /** Removes `count` bytes, and gives a view of those after the first `skip`. */
  take<T>(count: number, skip: number, view: (chunk: Buffer, start: number, end: number) => T): T {
    const front = this.#front(count);
    const bytes = view(front, this.#offset + skip, this.#offset + count);
    this.#offset += count;
    this.length -= count;
    if (this.#offset === front.length) {
      this.#chunks.shift();
      this.#offset = 0;
    }
    return bytes;
  }

  /** The first chunk, once it holds at least `count` unread bytes. */
  #front(count: number): Buffer {
    const first = this.#chunks[0] as Buffer;
    if (first.length - this.#offset >= count) return first;
    const joined = Buffer.concat([first.subarray(this.#offset), ...this.#chunks.slice(1)]);
    this.#chunks = [joined];
    this.#offset = 0;
    return joined;
  }
}

export const asBuffer = (chunk: Buffer, start: number, end: number): Buffer => chunk.subarray(start, end);
