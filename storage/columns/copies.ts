import type { Database } from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { bisect } from '../../catalog/bisect.ts';
import type { Row } from '../../catalog/types/type.ts';
import { decode, encode } from '../codec.ts';
import { BATCH_BYTES, LONG_ROW_BYTES, valueBytes } from '../footprint.ts';
import type { Key } from '../store/tree.ts';
import { Segment, type SegmentHeader } from './segment.ts';
import type { Vector } from './vector.ts';
import { decodeVector } from './vector-codec.ts';

const DEFAULT_CACHE_MEGABYTES = 768;

function bytesOf({ values, nulls, words, text, offsets }: Vector): number {
  const own = ArrayBuffer.isView(values) ? values.byteLength : values.length * 24;
  const dictionary =
    words?.reduce<number>((sum, word) => sum + (typeof word === 'string' ? 24 + word.length : 200), 0) ?? 0;
  return 200 + own + dictionary + text.length + (nulls?.byteLength ?? 0) + (offsets?.byteLength ?? 0);
}

const cacheOf = (megabytes: number) =>
  new LRUCache<string, Vector>({ maxSize: Math.max(1, megabytes) * 2 ** 20, sizeCalculation: bytesOf });

/** One limit for all the stores of a process. */
let cache = cacheOf(DEFAULT_CACHE_MEGABYTES);
let instances = 0;

export function limitVectorCache(megabytes: number): void {
  cache = cacheOf(megabytes);
}

/** Past this share of changed rows a segment is dropped, which bounds both the patches' memory and the cost to writers. */
const MAX_CHANGED_SHARE = 1 / 32;

/**
 * The column copies in one base. They are written in the base's own transaction, so after any crash they match it.
 * Keys that no segment covers are read as rows.
 */
export class ColumnCopies {
  /** For each tree that is being copied, what has changed since its next segment was begun. */
  readonly building = new Map<string, Map<Key, Row | null>>();
  readonly #name = instances++;
  /** In key order. */
  readonly #segments = new Map<string, Segment[]>();
  readonly #unsaved = new Set<Segment>();
  #lastId = 0;

  constructor(private readonly db: Database) {
    db.exec(`
      CREATE TABLE IF NOT EXISTS skerry_segments (id INTEGER PRIMARY KEY, tree TEXT, header BLOB, changed BLOB);
      CREATE TABLE IF NOT EXISTS skerry_vectors (segment INTEGER, position INTEGER, bytes BLOB, UNIQUE (segment, position))`);
    const stored = db.prepare<[], [string, Buffer, Buffer]>('SELECT tree, header, changed FROM skerry_segments').raw();
    for (const [tree, header, changed] of stored.all()) {
      const segment = new Segment(decode<SegmentHeader>(header));
      for (const key of decode<Key[]>(changed)) segment.changed.set(key, undefined);
      this.#lastId = Math.max(this.#lastId, segment.header.id);
      this.#list(tree, segment);
    }
  }

  segmentsOf(tree: string): readonly Segment[] {
    return this.#segments.get(tree) ?? [];
  }

  /** The first segment that ends at or above `key`. */
  segmentFrom(tree: string, key: Key | undefined, open = false): Segment | undefined {
    const segments = this.segmentsOf(tree);
    if (key === undefined) return segments[0];
    const endsBefore = ({ header: { high } }: Segment) => high < key || (open && high === key);
    return segments[bisect(0, segments.length, (i) => endsBefore(segments[i] as Segment))];
  }

  vector({ header: { id, rows } }: Segment, position: number): Vector {
    const name = `${this.#name}:${id}:${position}`;
    let vector = cache.get(name);
    if (!vector) {
      const read = this.db.prepare<[number, number], Buffer>(
        'SELECT bytes FROM skerry_vectors WHERE segment = ? AND position = ?',
      );
      vector = decodeVector(read.pluck().get(id, position) as Buffer);
      // Long values cost little to read again, and would soon take the whole cache.
      if (bytesOf(vector) <= rows * LONG_ROW_BYTES) cache.set(name, vector);
    }
    return vector;
  }

  evict({ header: { id } }: Segment, position: number): void {
    cache.delete(`${this.#name}:${id}:${position}`);
  }

  /** The base calls this for every row that it writes. Without `rows`, the keys were deleted. */
  noteChanges(tree: string, keys: readonly Key[], rows?: readonly Row[]): void {
    const building = this.building.get(tree);
    if (!building && !this.#segments.has(tree)) return;
    for (const [i, key] of keys.entries()) {
      building?.set(key, rows?.[i] ?? null);
      const segment = this.segmentFrom(tree, key);
      if (!segment || (segment.header.low !== undefined && key <= segment.header.low)) continue;
      segment.changed.set(key, rows?.[i] ?? null);
      segment.patches = undefined;
      this.#unsaved.add(segment);
      const bytes = valueBytes(rows?.[i]);
      if (bytes > LONG_ROW_BYTES) segment.longBytes += bytes;
      if (segment.changed.size > 64 + segment.header.rows * MAX_CHANGED_SHARE || segment.longBytes > BATCH_BYTES)
        this.remove(tree, segment);
    }
  }

  /** Replaces the segments that it overlaps. */
  add(tree: string, fields: Omit<SegmentHeader, 'id'>, vectors: ReadonlyMap<number, Buffer>): Segment {
    const segment = new Segment({ ...fields, id: ++this.#lastId });
    const { id, low, high } = segment.header;
    for (
      let old = this.segmentFrom(tree, low, true);
      old && !((old.header.low as Key) >= high);
      old = this.segmentFrom(tree, low, true)
    ) {
      this.remove(tree, old);
    }
    this.db
      .prepare('INSERT INTO skerry_segments VALUES (?, ?, ?, ?)')
      .run(id, tree, encode(segment.header), encode([]));
    const insert = this.db.prepare('INSERT INTO skerry_vectors VALUES (?, ?, ?)');
    for (const [position, bytes] of vectors) insert.run(id, position, bytes);
    this.#list(tree, segment);
    this.#unsaved.add(segment);
    return segment;
  }

  remove(tree: string, segment: Segment): void {
    const { id, classes } = segment.header;
    const rest = this.segmentsOf(tree).filter((other) => other !== segment);
    if (rest.length > 0) this.#segments.set(tree, rest);
    else this.#segments.delete(tree);
    this.#unsaved.delete(segment);
    for (let position = -2; position < classes.length; position++) this.evict(segment, position);
    this.db.prepare('DELETE FROM skerry_segments WHERE id = ?').run(id);
    this.db.prepare('DELETE FROM skerry_vectors WHERE segment = ?').run(id);
  }

  /** For a tree that is dropped, or whose rows change in a way that `noteChanges` does not see. */
  forget(tree: string): void {
    this.building.delete(tree);
    for (const segment of this.segmentsOf(tree)) this.remove(tree, segment);
  }

  /** Must precede each commit of the base. */
  save(): void {
    const update = this.db.prepare('UPDATE skerry_segments SET changed = ? WHERE id = ?');
    for (const { header, changed } of this.#unsaved) update.run(encode([...changed.keys()]), header.id);
    this.#unsaved.clear();
  }

  #list(tree: string, segment: Segment): void {
    this.#segments.set(
      tree,
      [...this.segmentsOf(tree), segment].sort((a, b) => (a.header.high < b.header.high ? -1 : 1)),
    );
  }
}
