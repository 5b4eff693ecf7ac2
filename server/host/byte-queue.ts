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

  /** Removes `count` bytes, and gives those after the first `skip`. */
  take(count: number, skip = 0): Buffer {
    const front = this.#front(count);
    const bytes = front.subarray(this.#offset + skip, this.#offset + count);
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
