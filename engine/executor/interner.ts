/** Stands for no value at all. It is no integer, and so no key. */
export const NO_KEY = -0.5;

/** Up to this many values are found soonest in a Map, which knows the hash of a string that it has met before. */
const FEW_VALUES = 512;

function hashText(text: string): number {
  let hash = 0x1505;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash ^ (hash >>> 15);
}

/** Numbers the distinct values that it is given, from 0. */
export class Interner {
  /** Once set, a new value gets NO_KEY. */
  frozen = false;
  bytes = 0;
  readonly #identities: unknown[] = [];
  #numbers: Map<unknown, number> | undefined;
  /**
   * For many strings: pairs of a hash and a number plus one. A Map reads each string in a bucket, which for a slice
   * of a column's text is a cache miss and a call out of JavaScript.
   */
  #slots: Int32Array | undefined;

  number(identity: unknown): number {
    if (this.#slots !== undefined && typeof identity === 'string') return this.#textNumber(identity, this.#slots);
    this.#numbers ??= new Map();
    const known = this.#numbers.get(identity);
    if (known !== undefined || this.frozen) return known ?? NO_KEY;
    const number = this.#add(identity);
    this.#numbers.set(identity, number);
    if (number >= FEW_VALUES && typeof identity === 'string') this.#useSlots();
    return number;
  }

  /** For NULL, a bigint or the like, among keys that stand for themselves. */
  fraction(identity: unknown): number {
    const number = this.number(identity);
    return number === NO_KEY ? NO_KEY : number + 0.5;
  }

  /** What `fraction` was given. */
  behind(fraction: number): unknown {
    return this.#identities[fraction - 0.5];
  }

  #add(identity: unknown): number {
    this.bytes += 72 + (typeof identity === 'string' ? identity.length : 0);
    return this.#identities.push(identity) - 1;
  }

  #textNumber(text: string, slots: Int32Array): number {
    const hash = hashText(text);
    const mask = slots.length - 2;
    for (let at = (hash << 1) & mask; slots[at + 1] !== 0; at = (at + 2) & mask) {
      const number = (slots[at + 1] as number) - 1;
      if (slots[at] === hash && this.#identities[number] === text) return number;
    }
    if (this.frozen) return NO_KEY;
    const number = this.#add(text);
    place(slots, hash, number + 1);
    if (4 * number > slots.length) {
      const larger = new Int32Array(4 * slots.length);
      for (let at = 0; at < slots.length; at += 2)
        if (slots[at + 1] !== 0) place(larger, slots[at] as number, slots[at + 1] as number);
      this.#slots = larger;
    }
    return number;
  }

  #useSlots(): void {
    const slots = new Int32Array(2 ** (35 - Math.clz32(this.#identities.length)));
    for (const [number, identity] of this.#identities.entries())
      if (typeof identity === 'string') place(slots, hashText(identity), number + 1);
    this.#slots = slots;
  }
}

function place(slots: Int32Array, hash: number, entry: number): void {
  const mask = slots.length - 2;
  let at = (hash << 1) & mask;
  while (slots[at + 1] !== 0) at = (at + 2) & mask;
  slots[at] = hash;
  slots[at + 1] = entry;
}
