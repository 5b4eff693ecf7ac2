/** A list of 32-bit integers outside the heap, where a long one is not copied by each garbage collection. */
export class IntegerList {
  /** Valid up to `length`, and until the next `push`. */
  items = new Int32Array(16);
  length = 0;

  push(value: number): void {
    if (this.length === this.items.length) {
      const larger = new Int32Array(4 * this.length);
      larger.set(this.items);
      this.items = larger;
    }
    this.items[this.length++] = value;
  }

  at(position: number): number {
    return this.items[position] as number;
  }
}

/** The same for integers that are nearly always all alike. It takes no memory until one differs. */
export class MostlyAlike {
  #first = 0;
  #all: IntegerList | undefined;
  #length = 0;

  get length(): number {
    return this.#length;
  }

  set length(length: number) {
    this.#length = length;
    if (this.#all) this.#all.length = length;
  }

  push(value: number): void {
    if (this.#length === 0) this.#first = value;
    if (!this.#all && value !== this.#first) {
      this.#all = new IntegerList();
      while (this.#all.length < this.#length) this.#all.push(this.#first);
    }
    this.#all?.push(value);
    this.#length++;
  }

  at(position: number): number {
    return this.#all ? this.#all.at(position) : this.#first;
  }
}
