// Reads several runs as one, a key at a time.
import type { Key, KeyRange } from '../tree.ts';
import type { OpenBlock } from './block.ts';
import type { Run } from './run.ts';

/** Stands at the first record of one key of a run. */
export class Cursor {
  /** Undefined at the end. */
  key: Key | undefined;
  block!: OpenBlock;
  index = 0;
  #position: number;

  constructor(
    readonly run: Run,
    /** Higher for a run that was added later. */
    readonly age: number,
    private readonly range: KeyRange,
    private readonly reverse: boolean,
  ) {
    const startsInside = range.low !== undefined && range.low >= run.first;
    const from = reverse ? range.high : startsInside ? range.low : run.first;
    const lastBlock = run.blocks.length - 1;
    this.#position = from === undefined ? lastBlock : Math.min(run.blockFor(from), lastBlock);
    this.block = run.open(this.#position);
    if (from === undefined) this.#moveTo(this.block.count - 1);
    else if (reverse) this.#moveTo(this.block.seek(from, range.highOpen === true) - 1);
    else this.#moveTo(this.block.seek(from, !(startsInside && range.lowOpen)));
  }

  advance(): void {
    let next = this.index + (this.reverse ? -1 : 1);
    while (!this.reverse && this.block.repeatsKey(next)) next++;
    this.#moveTo(next);
  }

  #moveTo(wanted: number): void {
    const { run, reverse, range } = this;
    let index = wanted;
    this.key = undefined;
    if (index < 0 || index >= this.block.count) {
      this.#position += reverse ? -1 : 1;
      if (this.#position < 0 || this.#position >= run.blocks.length) return;
      this.block = run.open(this.#position);
      index = reverse ? this.block.count - 1 : 0;
    }
    const key = this.block.key(index);
    while (reverse && this.block.repeatsKey(index)) index--;
    this.index = index;
    const end = reverse ? range.low : range.high;
    if (end === undefined || (key === end ? !(reverse ? range.lowOpen : range.highOpen) : key < end !== reverse))
      this.key = key;
  }
}

/** A heap of cursors. Among those at one key, the latest run comes first. */
export class Merge {
  readonly #heap: Cursor[];

  constructor(
    runs: readonly Run[],
    range: KeyRange,
    private readonly reverse = false,
  ) {
    this.#heap = runs
      .flatMap((run, age) => (run.overlaps(range) ? new Cursor(run, age, range, reverse) : []))
      .filter(({ key }) => key !== undefined)
      .sort((a, b) => (this.#precedes(a, b) ? -1 : 1));
  }

  get top(): Cursor | undefined {
    return this.#heap[0];
  }

  advance(): void {
    const heap = this.#heap;
    let cursor = heap[0] as Cursor;
    cursor.advance();
    if (cursor.key === undefined) {
      cursor = heap.pop() as Cursor;
      if (heap.length === 0) return;
    }
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && this.#precedes(heap[child + 1] as Cursor, heap[child] as Cursor)) child++;
      if (!this.#precedes(heap[child] as Cursor, cursor)) break;
      heap[at] = heap[child] as Cursor;
      at = child;
    }
    heap[at] = cursor;
  }

  #precedes(a: Cursor, b: Cursor): boolean {
    return a.key === b.key ? a.age > b.age : (a.key as Key) < (b.key as Key) !== this.reverse;
  }
}
