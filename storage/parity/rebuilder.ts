import type { Database } from 'better-sqlite3';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Disk } from '../host.ts';
import { Base } from '../store/base.ts';
import { baseFile } from '../store/base-image.ts';
import { type BlockPart, parseSlot, rowsOf, type StoredRow, sumOf } from './block.ts';
import { Directory } from './directory.ts';
import { addToDigest, type Generation } from './generation.ts';

const MAX_BOUND_VALUES = 2000;

/** Takes rows as blocks hold them, without their trailing nulls. */
export function insertRows(db: Database, tree: string): (rows: readonly StoredRow[]) => void {
  const width = db.prepare(`SELECT * FROM ${tree}`).columns().length;
  const group = Math.max(1, Math.min(8, Math.floor(MAX_BOUND_VALUES / width)));
  const insert = (count: number) =>
    db.prepare(`REPLACE INTO ${tree} VALUES ${Array(count).fill(`(${Array(width).fill('?')})`)}`);
  const [many, one] = [insert(group), insert(1)];
  return (rows) => {
    for (let next = 0; next < rows.length; ) {
      const count = rows.length - next >= group ? group : 1;
      const bound: unknown[] = [];
      for (const end = next + count; next < end; next++)
        for (let i = 0; i < width; i++) bound.push(rows[next]?.[i] ?? null);
      (count === 1 ? one : many).run(bound);
    }
  };
}

/** Makes a base from the slots of one generation, in a folder that is empty. Parity then fits it as it did the lost one. */
export class Rebuilder {
  readonly #base: Base;
  readonly #directory: Directory;
  readonly #inserts = new Map<string, (rows: readonly StoredRow[]) => void>();
  /** The blocks of which only some parts have come. */
  readonly #partial = new Map<string, BlockPart[]>();
  #digest = 0;

  constructor(
    disk: Disk,
    private readonly store: string,
    private readonly generation: Generation,
  ) {
    this.#base = new Base(disk, baseFile(store));
    this.#directory = Directory.inside(this.#base.db);
    for (const { name, sql, rows } of generation.trees) {
      this.#base.db.exec(sql);
      this.#base.rowCounts.set(name, rows);
      this.#base.table(name);
      this.#inserts.set(name, insertRows(this.#base.db, name));
    }
  }

  add(slot: number, bytes: Buffer): void {
    const [part, sum] = [parseSlot(bytes), sumOf(bytes)];
    this.#directory.put({ ...part, slot, sum });
    this.#digest = addToDigest(this.#digest, sum);
    const name = `${part.tree} ${part.low}`;
    const parts = this.#partial.get(name) ?? [];
    if (parts.push(part) < part.parts) return void this.#partial.set(name, parts);
    this.#partial.delete(name);
    this.#inserts.get(part.tree)?.(rowsOf(parts.sort((a, b) => a.part - b.part)));
  }

  /** Resolves once all that was added is durable. It also keeps the write-ahead file small. */
  async flush(): Promise<void> {
    if (!(await this.#base.checkpoint(this.generation.state)))
      throw new SqlError(SqlState.objectInUse, `another program is reading the file of store ${this.store}`);
  }

  finish(): Promise<void> {
    if (this.#digest !== this.generation.digest)
      throw new SqlError(SqlState.dataCorrupted, `what parity gave for store ${this.store} fails its checksum`);
    this.#directory.generation = this.generation;
    return this.flush();
  }

  close(): void {
    this.#base.close();
  }
}
