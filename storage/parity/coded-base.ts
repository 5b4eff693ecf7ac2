import { LRUCache } from 'lru-cache';
import { must } from '../../catalog/errors.ts';
import type { Disk } from '../host.ts';
import type { Base, BaseGuard, BaseState } from '../store/base.ts';
import { baseFile } from '../store/base-image.ts';
import type { Key } from '../store/tree.ts';
import { type BlockName, EMPTY, labelOf, parseSlot, RowWriter, rowsOf, type StoredRow, type Sum } from './block.ts';
import { combine } from './code.ts';
import { Cutter } from './cutter.ts';
import { Directory, type SlotEntry } from './directory.ts';
import { addToDigest, type Generation, type LabelledChange } from './generation.ts';
import { insertRows } from './insert-rows.ts';

const CACHE_BYTES = 16 * 2 ** 20;
const NO_BYTES = Buffer.alloc(0);

/** A row that is not what parity says. One side is absent if there is, or should be, no such row. */
export interface WrongRow {
  readonly found?: StoredRow;
  readonly right?: StoredRow;
}

const bytesOf = (row: StoredRow | undefined): Buffer => (row ? new RowWriter().add(row).bytes() : NO_BYTES);
const isSame = (a: StoredRow | undefined, b: StoredRow | undefined): boolean => bytesOf(a).equals(bytesOf(b));

/**
 * The base of a store that has parity. What it last committed is what parity encodes, and a second connection reads
 * that, however far the store's own has gone on. So it commits only when `gate` has sent the difference to parity.
 */
export class CodedBase implements BaseGuard {
  /** The one that is committed. */
  generation: Generation;
  /** Absent on any copy but the primary, which therefore never commits. */
  gate: BaseGuard['checkpoint'] | undefined;
  readonly cutter: Cutter;
  readonly #own: Directory;
  #second: Directory | undefined;
  /** Spares a checkpoint from making each block twice. */
  readonly #cache = new LRUCache<Sum, Buffer>({ maxSize: CACHE_BYTES, sizeCalculation: ({ length }) => length });
  /** By slot: what damaged ones should hold, or null if that is past recovery. */
  readonly #recovered = new Map<number, Buffer | null>();

  constructor(
    private readonly disk: Disk,
    private readonly store: string,
    private readonly base: Base,
  ) {
    // Parity is there to save disk space, so the write-ahead file is cut back at the first commit after a checkpoint.
    base.db.pragma('journal_size_limit = 0');
    this.#own = Directory.inside(base.db);
    this.generation = this.#own.generation;
    const isKnown = (entry: SlotEntry) => this.#recovered.has(entry.slot) || !!this.#contents(this.#committed, entry);
    this.cutter = new Cutter(base, this.#own, this.generation.slots, isKnown, ({ sum }, bytes) =>
      this.#cache.set(sum, bytes),
    );
    base.guard = this;
  }

  get hasChanges(): boolean {
    return this.cutter.hasWork || this.cutter.touched.size > 0;
  }

  noteChanges(tree: string, keys: readonly Key[]): void {
    this.cutter.noteChanges(tree, keys);
  }

  noteDrop(tree: string): void {
    for (const entry of this.#own.entries('tree = ?', tree)) this.cutter.markDirty(entry);
  }

  async checkpoint(state: BaseState, commit: () => Promise<boolean>): Promise<boolean> {
    // Nothing settles during a checkpoint, so one that lasts as long as the gaps do leaves the rows to the rebuilder.
    if (this.base.gaps) return this.base.gaps.closed.then(() => false);
    try {
      return (await this.gate?.(state, commit)) ?? false;
    } finally {
      this.#cache.clear();
    }
  }

  close(): void {
    this.#second?.db.close();
  }

  /** Of the committed generation. `condition` may end with an order and a limit. */
  entries(condition: string, ...values: unknown[]): SlotEntry[] {
    return this.generation.slots === 0 ? [] : this.#committed.entries(condition, ...values);
  }

  /** What a slot holds in the committed generation. Null if its rows are damaged. */
  read(slot: number): Buffer | null {
    const [entry] = this.entries('slot = ?', slot);
    return entry ? (this.#committed.read(entry) ?? this.#recovered.get(slot) ?? null) : NO_BYTES;
  }

  /** Makes the next checkpoint deal with a slot that is damaged. */
  suspect(slot: number): void {
    for (const { tree, low } of this.entries('slot = ?', slot)) this.cutter.noteChanges(tree, [low]);
  }

  isDamaged(entry: SlotEntry): boolean {
    return !this.#committed.read(entry);
  }

  partsOf(block: BlockName): SlotEntry[] {
    return this.#committed.partsOf(block);
  }

  /** How each slot differs from the committed generation, once the cutter has no more work. */
  *changes(): Generator<LabelledChange> {
    for (const slot of [...this.cutter.touched].sort((a, b) => a - b)) {
      const [[before], after] = [this.entries('slot = ?', slot), this.#own.at(slot)];
      const [was, sum] = [before?.sum ?? EMPTY, after?.sum ?? EMPTY];
      if (was === sum) continue;
      const old = before ? (this.#contents(this.#committed, before) ?? this.#recovered.get(slot)) : NO_BYTES;
      const bytes = after ? must(this.#contents(this.#own, after)) : NO_BYTES;
      const delta = old ? combine([old, bytes].map((term) => [1, term])) : null;
      yield { slot, was, sum, delta, labels: [before ? labelOf(before) : null, after ? labelOf(after) : null] };
    }
  }

  /** The generation that `changes` lead to. */
  next(id: string, state: BaseState, digest: number): Generation {
    const tables = this.base.db.prepare("SELECT name, sql FROM sqlite_schema WHERE type = 'table'").raw().all();
    const statements = new Map(tables as [string, string][]);
    const trees = [...this.base.rowCounts].map(([name, rows]) => ({
      name,
      sql: must(statements.get(name)),
      rows,
      slots: this.#own.slotCountOf(name),
    }));
    const { number, digest: before } = this.generation;
    return { id, number: number + 1, state, trees, slots: this.cutter.slots, digest: addToDigest(before, digest) };
  }

  /** `commit` must commit before it first waits. */
  advanceTo(generation: Generation, commit: () => Promise<boolean>): Promise<boolean> {
    this.#own.generation = generation;
    this.generation = generation;
    this.cutter.touched.clear();
    this.#recovered.clear();
    return commit();
  }

  /** Compares a damaged block with what its slots should hold. A row that has since been written again is not wrong. */
  wrongRowsIn(block: BlockName, slots: readonly Buffer[]): WrongRow[] {
    if (!this.base.rowCounts.has(block.tree)) return [];
    const byKey = (rows: readonly StoredRow[]) => new Map(rows.map((row) => [row[0], row]));
    const [found, right] = [byKey(this.#committed.rowsIn(block)), byKey(rowsOf(slots.map(parseSlot)))];
    const select = this.base.db.prepare(`SELECT * FROM ${block.tree} WHERE key = ?`).raw().safeIntegers();
    return [...new Set([...right.keys(), ...found.keys()])]
      .filter((key) => !isSame(found.get(key), right.get(key)) && isSame(found.get(key), select.get(key) as StoredRow))
      .map((key) => ({ found: found.get(key), right: right.get(key) }));
  }

  /** Puts a damaged block's rows right. Without `slots`, it takes them as they are. Gives how many it changed. */
  heal(block: BlockName, slots: readonly Buffer[] | undefined): number {
    const { tree } = block;
    const wrong = slots ? this.wrongRowsIn(block, slots) : [];
    for (const { found, right } of wrong) {
      if (right) insertRows(this.base.db, tree)([right]);
      else this.base.db.prepare(`DELETE FROM ${tree} WHERE key = ?`).run(found?.[0]);
    }
    if (wrong.length > 0) {
      this.base.table(tree)?.findHighest();
      this.base.columns.forget(tree);
    }
    for (const { slot, part } of this.partsOf(block)) this.#recovered.set(slot, slots?.[part] ?? null);
    this.cutter.noteChanges(tree, [block.low]);
    return wrong.length;
  }

  get #committed(): Directory {
    this.#second ??= new Directory(this.disk.openDatabase(baseFile(this.store)));
    return this.#second;
  }

  #contents(directory: Directory, entry: SlotEntry): Buffer | undefined {
    const bytes = this.#cache.get(entry.sum) ?? directory.read(entry);
    if (bytes) this.#cache.set(entry.sum, bytes);
    return bytes;
  }
}
