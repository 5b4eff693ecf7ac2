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
