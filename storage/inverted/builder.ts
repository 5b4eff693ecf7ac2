// Turns rows' terms into the pages of a pack.

import type { Steps } from '../../catalog/functions/stepwise.ts';
import type { Term } from '../../catalog/inverted/terms.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Key } from '../store/tree.ts';
import { bitmapBytes, entryOf, KEYS_PER_PAGE, LIST_HEADER, PACK_ROWS, type Pack, pageOfTerm } from './format.ts';

/** These bound a builder's memory, at about 50 MB. */
const MAX_POSTINGS = 2 ** 22;
const MAX_TERMS = 2 ** 18;
/** On average. A search reads a whole page for each term. */
const PAGE_BYTES = 900;
const ROWS_PER_STEP = 1024;
const TERMS_PER_STEP = 2048;

/** A term's fields, side by side so that they share a cache line. A `COUNT` of 0 marks a free slot. */
const [TERM, COUNT, LAST_ROW, ID, FIELDS] = [0, 1, 2, 3, 4];

const gapBytes = (gap: number) => (gap < 2 ** 7 ? 1 : gap < 2 ** 14 ? 2 : 3);

export class PackBuilder {
  readonly keys: Key[] = [];
  readonly #unindexed: number[] = [];
  /** An open hash table. A `Map` takes three times as long, and this is most of the work. */
  #slots = new Int32Array(FIELDS * 1024);
  #terms = 0;
  /** The ids of each row's terms, one row after another. */
  #postings = new Int32Array(1024);
  #used = 0;
  readonly #rowStarts: number[] = [];

  get isFull(): boolean {
    return this.keys.length === PACK_ROWS || this.#used >= MAX_POSTINGS || this.#terms >= MAX_TERMS;
  }

  startRow(key: Key): void {
    this.keys.push(key);
    this.#rowStarts.push(this.#used);
  }

  /** Makes the latest row a candidate of every search. */
  leaveUnindexed(): void {
    this.#unindexed.push(this.keys.length - 1);
  }

  /** To the latest row, which may already have it. */
  add(term: Term): void {
    const slots = this.#slots;
    const at = slotOf(slots, term);
    const row = this.keys.length;
    if (slots[at + LAST_ROW] === row) return;
    const count = slots[at + COUNT] as number;
    if (count === 0) {
      slots[at + TERM] = term;
      slots[at + ID] = this.#terms++;
    }
    slots[at + COUNT] = count + 1;
    slots[at + LAST_ROW] = row;
    if (this.#used === this.#postings.length) {
      const longer = new Int32Array(2 * this.#used);
      longer.set(this.#postings);
      this.#postings = longer;
    }
    this.#postings[this.#used++] = slots[at + ID] as number;
    if (count === 0 && 2 * FIELDS * this.#terms > slots.length) this.#grow();
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(2 * old.length);
    for (let at = 0; at < old.length; at += FIELDS) {
      if (old[at + COUNT] === 0) continue;
      const to = slotOf(this.#slots, old[at + TERM] as number);
      for (let field = 0; field < FIELDS; field++) this.#slots[to + field] = old[at + field] as number;
    }
  }

  /** A counting sort. The rows of the term with an id run from `starts[id]` to `starts[id + 1]`. */
  *#invert(): Steps<{ terms: Int32Array; starts: Int32Array; rows: Uint16Array }> {
    const [slots, postings] = [this.#slots, this.#postings];
    const terms = new Int32Array(this.#terms);
    const starts = new Int32Array(this.#terms + 1);
    for (let at = 0; at < slots.length; at += FIELDS) {
      if (slots[at + COUNT] === 0) continue;
      terms[slots[at + ID] as number] = slots[at + TERM] as number;
      starts[(slots[at + ID] as number) + 1] = slots[at + COUNT] as number;
    }
    for (let id = 0; id < terms.length; id++) starts[id + 1] = (starts[id + 1] as number) + (starts[id] as number);
    const [next, rows] = [starts.slice(), new Uint16Array(this.#used)];
    for (let row = 0, at = 0; row < this.keys.length; row++) {
      for (const end = this.#rowStarts[row + 1] ?? this.#used; at < end; at++)
        rows[(next[postings[at] as number] as number)++] = row;
      if (row % ROWS_PER_STEP === 0) yield;
    }
    return { terms, starts, rows };
  }

  *finish(id: number): Steps<{ pack: Pack; pages: Row[] }> {
    const { keys, isFull } = this;
    const { terms, starts, rows } = yield* this.#invert();
    const dense = bitmapBytes(keys.length);
    const lengths = new Int32Array(terms.length);
    let total = 0;
    for (let i = 0; i < terms.length; i++) {
      lengths[i] = listLength(rows, starts[i] as number, starts[i + 1] as number, dense);
      total += LIST_HEADER + (lengths[i] as number);
      if (i % TERMS_PER_STEP === 0) yield;
    }
    const termPages = Math.ceil(total / PAGE_BYTES);
    const ends = new Int32Array(termPages + 1);
    for (let i = 0; i < terms.length; i++)
      (ends[pageOfTerm(terms[i] as Term, termPages) + 1] as number) += LIST_HEADER + (lengths[i] as number);
    for (let page = 0; page < termPages; page++) (ends[page + 1] as number) += ends[page] as number;

    // Each page's entry in `ends` starts at its beginning, and moves on as its lists are written.
    const bytes = Buffer.alloc(total);
    for (let i = 0; i < terms.length; i++) {
      const [term, length] = [terms[i] as Term, lengths[i] as number];
      const page = pageOfTerm(term, termPages);
      const at = bytes.writeUInt16LE(length, bytes.writeInt32LE(term, ends[page] as number));
      (length === dense ? writeBitmap : writeGaps)(bytes, at, rows, starts[i] as number, starts[i + 1] as number);
      ends[page] = at + length;
      if (i % TERMS_PER_STEP === 0) yield;
    }
    const pages = Array.from({ length: termPages }, (_, i): Row => [bytes.subarray(ends[i - 1] ?? 0, ends[i]), null]);
    const [first] = keys;
    const firstKey = typeof first === 'number' && keys.every((key, i) => key === first + i) ? first : undefined;
    for (let at = 0; firstKey === undefined && at < keys.length; at += KEYS_PER_PAGE)
      pages.push(entryOf(keys.slice(at, at + KEYS_PER_PAGE)));
    return { pack: { id, rows: keys.length, termPages, firstKey, unindexed: this.#unindexed, isFull }, pages };
  }
}

function slotOf(slots: Int32Array, term: Term): number {
  const mask = slots.length - 1;
  let at = (FIELDS * (Math.imul(term, 0x9e3779b1) >>> Math.clz32(mask >> 2))) & mask;
  while (slots[at + COUNT] !== 0 && slots[at + TERM] !== term) at = (at + FIELDS) & mask;
  return at;
}

function listLength(rows: Uint16Array, start: number, end: number, dense: number): number {
  let length = 0;
  for (let i = start, last = 0; i < end && length < dense; last = rows[i++] as number)
    length += gapBytes((rows[i] as number) - last);
  return Math.min(length, dense);
}

function writeBitmap(bytes: Buffer, at: number, rows: Uint16Array, start: number, end: number): void {
  for (let i = start; i < end; i++)
    (bytes[at + ((rows[i] as number) >> 3)] as number) |= 1 << ((rows[i] as number) & 7);
}

function writeGaps(bytes: Buffer, from: number, rows: Uint16Array, start: number, end: number): void {
  for (let i = start, last = 0, at = from; i < end; last = rows[i++] as number) {
    let gap = (rows[i] as number) - last;
    for (; gap > 127; gap >>= 7) bytes[at++] = (gap & 127) | 128;
    bytes[at++] = gap;
  }
}
