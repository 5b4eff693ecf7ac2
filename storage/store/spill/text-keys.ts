import { IntegerList } from './integer-list.ts';

/** Shorter stretches are sorted by insertion. */
const FEW = 16;
/** A key's end, and then each byte. */
const BUCKETS = 257;

/**
 * Text keys as UTF-8 in one buffer, which sorts as they do (`catalog/types/key.ts`). A hundred thousand strings that
 * wait to be sorted cost the garbage collector more than the sort does.
 */
export class TextKeys {
  #bytes = Buffer.allocUnsafe(1024);
  /** Where each key starts, and then where the next will. */
  readonly #starts = new IntegerList();

  constructor() {
    this.#starts.push(0);
  }

  get length(): number {
    return this.#starts.length - 1;
  }

  set length(length: number) {
    this.#starts.length = length + 1;
  }

  push(key: string): void {
    const start = this.#starts.at(this.length);
    if (start + 3 * key.length > this.#bytes.length)
      this.#bytes = Buffer.concat([this.#bytes.subarray(0, start)], 2 * start + 3 * key.length);
    const bytes = this.#bytes;
    let seen = 0;
    for (let i = 0; i < key.length; i++) {
      const code = key.charCodeAt(i);
      bytes[start + i] = code;
      seen |= code;
    }
    this.#starts.push(start + (seen < 128 ? key.length : bytes.write(key, start)));
  }

  /** The keys at some positions. One string is decoded for all, since each call for one costs more than its bytes. */
  at(positions: Int32Array): string[] {
    const [bytes, starts] = [this.#bytes, this.#starts.items];
    // Looking up all the places first lets the processor wait for many reads of memory at once.
    const [froms, tos] = [new Int32Array(positions.length), new Int32Array(positions.length)];
    let size = 0;
    for (let n = 0; n < positions.length; n++) {
      froms[n] = starts[positions[n] as number] as number;
      tos[n] = starts[(positions[n] as number) + 1] as number;
      size += (tos[n] as number) - (froms[n] as number);
    }
    const gathered = Buffer.allocUnsafe(size);
    const ends: number[] = [];
    for (let n = 0, at = 0, characters = 0; n < positions.length; n++) {
      for (let i = froms[n] as number, end = tos[n] as number; i < end; i++) {
        const byte = bytes[i] as number;
        gathered[at++] = byte;
        if (byte < 0x80 || byte >= 0xc0) characters += byte < 0xf0 ? 1 : 2;
      }
      ends.push(characters);
    }
    const text = gathered.toString();
    return ends.map((end, i) => text.slice(i === 0 ? 0 : ends[i - 1], end));
  }

  isSame(a: number, b: number): boolean {
    return this.#compare(a, b, 0) === 0;
  }

  /** From the first byte on, and stable. It reads each key a few times, where comparing would read it twenty. */
  sort(order: Int32Array): void {
    const [bytes, starts] = [this.#bytes, this.#starts.items];
    const spare = new Int32Array(order.length);
    const codes = new Uint16Array(order.length);
    const ends = new Int32Array(BUCKETS);
    const stack = [0, order.length, 0];
    while (stack.length > 0) {
      const depth = stack.pop() as number;
      const end = stack.pop() as number;
      const start = stack.pop() as number;
      if (end - start <= FEW) {
        this.#insertionSort(order, start, end, depth);
        continue;
      }
      let lowest = BUCKETS;
      let highest = 0;
      for (let i = start; i < end; i++) {
        const position = order[i] as number;
        const at = (starts[position] as number) + depth;
        const code = at < (starts[position + 1] as number) ? (bytes[at] as number) + 1 : 0;
        codes[i] = code;
        if (code < lowest) lowest = code;
        if (code > highest) highest = code;
      }
      if (lowest === highest) {
        if (lowest > 0) stack.push(start, end, depth + 1);
        continue;
      }
      for (let code = lowest; code <= highest; code++) ends[code] = 0;
      for (let i = start; i < end; i++) (ends[codes[i] as number] as number)++;
      for (let code = lowest, at = start; code <= highest; code++) {
        const count = ends[code] as number;
        if (count > 1 && code > 0) stack.push(at, at + count, depth + 1);
        ends[code] = at;
        at += count;
      }
      for (let i = start; i < end; i++) spare[(ends[codes[i] as number] as number)++] = order[i] as number;
      for (let i = start; i < end; i++) order[i] = spare[i] as number;
    }
  }

  #insertionSort(order: Int32Array, start: number, end: number, depth: number): void {
    for (let i = start + 1; i < end; i++) {
      const position = order[i] as number;
      let at = i;
      for (; at > start && this.#compare(order[at - 1] as number, position, depth) > 0; at--)
        order[at] = order[at - 1] as number;
      order[at] = position;
    }
  }

  /** The two are known to be alike in their first `depth` bytes. */
  #compare(a: number, b: number, depth: number): number {
    const bytes = this.#bytes;
    const starts = this.#starts.items;
    const endOfA = starts[a + 1] as number;
    const endOfB = starts[b + 1] as number;
    let i = (starts[a] as number) + depth;
    let j = (starts[b] as number) + depth;
    for (; i < endOfA && j < endOfB; i++, j++)
      if (bytes[i] !== bytes[j]) return (bytes[i] as number) - (bytes[j] as number);
    return endOfA - i - (endOfB - j);
  }
}
