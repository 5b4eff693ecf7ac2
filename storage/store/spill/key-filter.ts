import type { Key } from '../tree.ts';

function mix(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

export function filterHash(key: Key): number {
  if (typeof key !== 'string') return mix((Number(key) | 0) ^ mix((Number(key) / 2 ** 32) | 0));
  let hash = 0x811c9dc5;
  for (let i = 0; i < key.length; i++) hash = Math.imul(hash ^ key.charCodeAt(i), 0x01000193);
  return mix(hash);
}

const threeBits = (from: number): number => (1 << from) | (1 << (from >>> 5)) | (1 << (from >>> 10));

/** A Bloom filter of two bytes a key. A key's six bits lie in two adjacent words, so a test is one read of memory. */
export class KeyFilter {
  readonly #words: Int32Array;

  constructor(readonly capacity: number) {
    this.#words = new Int32Array(2 * Math.ceil(capacity / 4));
  }

  add(hash: number): void {
    const [words, at, bits] = [this.#words, this.#place(hash), mix(hash + 1)];
    words[at] = (words[at] as number) | threeBits(bits);
    words[at + 1] = (words[at + 1] as number) | threeBits(bits >>> 15);
  }

  mayHave(hash: number): boolean {
    const at = this.#place(hash);
    const bits = mix(hash + 1);
    const missing = threeBits(bits) & ~(this.#words[at] as number);
    return (missing | (threeBits(bits >>> 15) & ~(this.#words[at + 1] as number))) === 0;
  }

  #place(hash: number): number {
    return 2 * ((hash >>> 1) % (this.#words.length >> 1));
  }
}
