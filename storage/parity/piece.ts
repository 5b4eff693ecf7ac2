import type { Database } from 'better-sqlite3';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Disk } from '../host.ts';
import { EMPTY, labelOf, parseSlot, SUM_BYTES, type Sum, sumOf } from './block.ts';
import { BlockIndex } from './block-index.ts';
import { EMPTY_GENERATION, type Generation, type LabelledChange, type SlotSummary } from './generation.ts';
import { statementsOf } from './statements.ts';
import { addToStripe, encodeStripe, type Stripe, type StripeReading } from './stripe.ts';

const SLOTS_PER_STEP = 128;
const NO_BYTES = Buffer.alloc(0);

interface Member {
  /** Null while it is being told the sums of another. */
  readonly generation: Generation | null;
  /** The generation that its changes lead to. */
  readonly stagedFor?: string;
  /** Set once they are all here. */
  readonly next?: Generation;
}

/** By member: what could be read of one slot. */
export type Blocks = readonly (Buffer | null | undefined)[];

/**
 * One row of a group's parity, in a SQLite file. A member's changes are first staged, so that they can be read with or
 * without them, and are folded into the stripes once the member has committed. A stripe that does not hold what its
 * members' generations call for is owed, and is mended from their blocks.
 */
export class Piece {
  readonly #db: Database;
  readonly #sql: ReturnType<typeof statementsOf>;
  readonly #members: Member[];
  readonly #index: BlockIndex;

  constructor(
    private readonly disk: Disk,
    private readonly file: string,
    members: number,
    readonly row: number,
  ) {
    this.#db = disk.openDatabase(file);
    this.#sql = statementsOf(this.#db);
    try {
      this.#db.exec(`
        PRAGMA auto_vacuum = FULL;
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        PRAGMA wal_autocheckpoint = 0;
        PRAGMA busy_timeout = 0;
        CREATE TABLE IF NOT EXISTS members (member INTEGER PRIMARY KEY, state TEXT);
        CREATE TABLE IF NOT EXISTS stripes (slot INTEGER PRIMARY KEY, sums BLOB, bytes BLOB);
        CREATE TABLE IF NOT EXISTS changes (member, slot, was, sum, delta BLOB, was_label, label, UNIQUE (member, slot));
        CREATE TABLE IF NOT EXISTS owed (slot, member, sum, PRIMARY KEY (slot, member)) WITHOUT ROWID`);
      this.#index = new BlockIndex(this.#db);
      this.#members = Array(members).fill({ generation: EMPTY_GENERATION });
      for (const [member, state] of this.#sql<[number, string]>('SELECT * FROM members').all())
        this.#members[member] = JSON.parse(state);
    } catch (error) {
      this.#db.close();
      throw error;
    }
  }

  generationOf(member: number): Generation | null {
    return this.#member(member).generation;
  }

  /** Where the blocks of a member's generation are. Undefined if the piece has another, or is still folding that in. */
  indexOf(member: number, generation: string): BlockIndex | undefined {
    return this.generationOf(member)?.id === generation && !this.#isFolding(member) ? this.#index : undefined;
  }

  /** Whether every stripe holds the member's generation. */
  covers(member: number): boolean {
    return !!this.generationOf(member) && !this.#sql('SELECT 1 FROM owed WHERE member = ? LIMIT 1').get(member);
  }

  /** No stripe, and none that is owed, is at this slot or above. */
  get slots(): number {
    const sql = 'SELECT max(ifnull((SELECT max(slot) FROM stripes), -1), ifnull((SELECT max(slot) FROM owed), -1))';
    return (this.#sql<[number]>(sql).get() as [number])[0] + 1;
  }

  /** Its file's bytes for each slot of each member. */
  get bytesPerSlot(): number {
    const size = (name: string) => this.#db.pragma(name, { simple: true }) as number;
    const slots = this.#members.reduce((sum, { generation }) => sum + (generation?.slots ?? 0), 0);
    return slots && (size('page_count') * size('page_size')) / slots;
  }

  /** Some of the changes that lead from generation `from` to `to`. The last of them come with that generation. */
  stage(member: number, from: string, to: string, changes: readonly LabelledChange[], next?: Generation): void {
    const { generation, stagedFor } = this.#member(member);
    if (generation?.id !== from || this.#isFolding(member))
      throw new SqlError(SqlState.systemError, 'its parity is of another generation');
    this.#write(() => {
      if (stagedFor !== to) this.#sql('DELETE FROM changes WHERE member = ?').run(member);
      const insert = this.#sql('REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)');
      for (const { slot, was, sum, delta, labels } of changes) insert.run(member, slot, was, sum, delta, ...labels);
      this.#setMember(member, { generation, stagedFor: to, next });
    });
  }

  /** Learns that the member has committed generation `id`. False if that is not one that it has, or has staged. */
  advance(member: number, id: string): boolean {
    const { next } = this.#member(member);
    if (next?.id === id) this.#setMember(member, { generation: next, stagedFor: id });
    return this.generationOf(member)?.id === id;
  }

  /** Folds some committed changes into the stripes. False once there are none. */
  foldSome(member: number): boolean {
    if (!this.#isFolding(member)) return false;
    this.#write(() => {
      const changes = this.#changes('member = ? ORDER BY slot LIMIT ?', member, SLOTS_PER_STEP);
      for (const { slot, was, sum, delta, labels } of changes) {
        if (labels[0]) this.#index.remove(member, labels[0], slot);
        if (labels[1]) this.#index.put(member, labels[1], slot);
        const stripe = this.#stripe(slot);
        const fits = delta && stripe.sums[member] === was;
        if (fits) this.#setStripe(slot, addToStripe(stripe, this.row, member, sum, delta));
        this.#expect(slot, member, sum, fits ? sum : stripe.sums[member]);
        this.#sql('DELETE FROM changes WHERE member = ? AND slot = ?').run(member, slot);
      }
      if (changes.length < SLOTS_PER_STEP) this.#setMember(member, { generation: this.generationOf(member) });
    });
    return true;
  }

  /** Some of the slots of a generation that no staged changes lead to. The last of them come with that generation. */
  adopt(member: number, first: number, slots: readonly SlotSummary[], generation: Generation | null): void {
    this.#write(() => {
      this.#sql('DELETE FROM changes WHERE member = ?').run(member);
      if (first === 0) this.#index.clear(member);
      for (const [i, summary] of slots.entries()) {
        this.#expect(first + i, member, summary?.[0] ?? EMPTY, this.#sumsAt(first + i)[member]);
        if (summary) this.#index.put(member, summary[1], first + i);
      }
      this.#setMember(member, { generation });
    });
  }

  read(slot: number): StripeReading {
    const staged = this.#members.map(({ stagedFor }, member) => (stagedFor && this.#change(member, slot)) || null);
    return { ...this.#stripe(slot), row: this.row, staged };
  }

  /** The sum of a slot in the member's generation. */
  expected(slot: number, member: number): Sum {
    const folding = this.#isFolding(member) ? this.#change(member, slot)?.sum : undefined;
    const owed = this.#sql<[Sum]>('SELECT sum FROM owed WHERE slot = ? AND member = ?').get(slot, member);
    return folding ?? owed?.[0] ?? (this.#sumsAt(slot)[member] as Sum);
  }

  /** The next slots that are owed, from `first` on. */
  owedFrom(first: number): number[] {
    const sql = 'SELECT DISTINCT slot FROM owed WHERE slot >= ? ORDER BY slot LIMIT ?';
    return this.#sql<[number]>(sql).all(first, SLOTS_PER_STEP).flat();
  }

  /** Whose blocks it takes to mend a stripe. One that is only missing can be added, but none can be taken out unseen. */
  neededFor(slot: number): number[] {
    const [sums, expected] = [this.#sumsAt(slot), this.#expectedAt(slot)];
    const isStale = sums.some((sum, member) => sum !== EMPTY && sum !== expected[member]);
    return [...sums.keys()].filter((member) => expected[member] !== EMPTY && (isStale || sums[member] === EMPTY));
  }

  /** Uses only blocks of the generations that it knows, and gives how many stripes it changed. */
  mend(slots: readonly number[], blocks: readonly Blocks[]): number {
    return this.#write(() => slots.filter((slot, i) => this.#mendStripe(slot, blocks[i] as Blocks)).length);
  }

  /** Whether a stripe is what the blocks give. Undefined if they are not all of the generations that it knows. */
  agreesWith(slot: number, blocks: Blocks): boolean | undefined {
    const current = this.#currentOf(slot, blocks);
    if (current.includes(undefined)) return undefined;
    const [right, found] = [encodeStripe(this.row, current as Buffer[]), this.#stripe(slot)];
    const isIndexed = this.#labelsIn(current).every(([member, label]) => this.#index.has(member, label, slot));
    return isIndexed && String(right.sums) === String(found.sums) && right.bytes.equals(found.bytes);
  }

  /** Resolves once all so far is durable. */
  async sync(): Promise<void> {
    const changes = () => this.#sql<[number]>('SELECT total_changes()').get()?.[0];
    const before = changes();
    if (!(await this.disk.checkpoint(this.file)))
      throw new SqlError(SqlState.objectInUse, 'another program is reading the file of its parity');
    if (this.#db.open && changes() === before) this.#db.pragma('wal_checkpoint(TRUNCATE)');
  }

  close(): void {
    this.#db.close();
  }

  #mendStripe(slot: number, blocks: Blocks): boolean {
    const current = this.#currentOf(slot, blocks);
    const [found, expected] = [this.#stripe(slot), this.#expectedAt(slot)];
    for (const [member, label] of this.#labelsIn(current)) this.#index.put(member, label, slot);
    let stripe = found;
    if (!current.includes(undefined)) stripe = encodeStripe(this.row, current as Buffer[]);
    for (const [member, bytes] of current.entries()) {
      if (bytes?.length && stripe.sums[member] === EMPTY)
        stripe = addToStripe(stripe, this.row, member, expected[member] as Sum, bytes);
    }
    if (stripe === found) return false;
    this.#setStripe(slot, stripe);
    for (const [member, sum] of expected.entries()) this.#expect(slot, member, sum, stripe.sums[member]);
    return true;
  }

  /** A member that has no generation is being told the labels of one. */
  #labelsIn(blocks: Blocks): (readonly [member: number, label: Buffer])[] {
    return blocks.flatMap((bytes, member) =>
      bytes?.length && this.generationOf(member) ? [[member, labelOf(parseSlot(bytes))] as const] : [],
    );
  }

  #currentOf(slot: number, blocks: Blocks): (Buffer | undefined)[] {
    return this.#expectedAt(slot).map((sum, member) => {
      const bytes = sum === EMPTY ? NO_BYTES : blocks[member];
      return bytes && sumOf(bytes) === sum && !this.#isFolding(member) ? bytes : undefined;
    });
  }

  #expectedAt(slot: number): Sum[] {
    return this.#members.map((_, member) => this.expected(slot, member));
  }

  #expect(slot: number, member: number, sum: Sum, held: Sum | undefined): void {
    if (sum === held) this.#sql('DELETE FROM owed WHERE slot = ? AND member = ?').run(slot, member);
    else this.#sql('REPLACE INTO owed VALUES (?, ?, ?)').run(slot, member, sum);
  }

  #member(member: number): Member {
    return this.#members[member] as Member;
  }

  #isFolding(member: number): boolean {
    const { generation, stagedFor } = this.#member(member);
    return stagedFor !== undefined && stagedFor === generation?.id;
  }

  #setMember(member: number, state: Member): void {
    this.#sql('REPLACE INTO members VALUES (?, ?)').run(member, JSON.stringify(state));
    this.#members[member] = state;
  }

  #change(member: number, slot: number): LabelledChange | undefined {
    return this.#changes('member = ? AND slot = ?', member, slot)[0];
  }

  #changes(condition: string, ...values: number[]): LabelledChange[] {
    const sql = `SELECT slot, was, sum, delta, was_label, label FROM changes WHERE ${condition}`;
    return this.#sql<[number, Sum, Sum, Buffer | null, Buffer | null, Buffer | null]>(sql)
      .all(values)
      .map(([slot, was, sum, delta, ...labels]) => ({ slot, was, sum, delta, labels }));
  }

  #sumsAt(slot: number): Sum[] {
    const [packed] = this.#sql<[Buffer]>('SELECT sums FROM stripes WHERE slot = ?').get(slot) ?? [];
    const isWhole = packed?.length === this.#members.length * SUM_BYTES;
    return this.#members.map((_, member) => (isWhole ? packed.readUIntLE(member * SUM_BYTES, SUM_BYTES) : EMPTY));
  }

  #stripe(slot: number): Stripe {
    const [bytes] = this.#sql<[Buffer]>('SELECT CAST(bytes AS BLOB) FROM stripes WHERE slot = ?').get(slot) ?? [];
    return { sums: this.#sumsAt(slot), bytes: bytes ?? NO_BYTES };
  }

  #setStripe(slot: number, { sums, bytes }: Stripe): void {
    if (sums.every((sum) => sum === EMPTY)) return void this.#sql('DELETE FROM stripes WHERE slot = ?').run(slot);
    const packed = Buffer.alloc(sums.length * SUM_BYTES);
    for (const [member, sum] of sums.entries()) packed.writeUIntLE(sum, member * SUM_BYTES, SUM_BYTES);
    this.#sql('REPLACE INTO stripes VALUES (?, ?, ?)').run(slot, packed, bytes);
  }

  /** If it throws, what is in memory may be ahead of the file, and the piece must be opened again. */
  #write<T>(work: () => T): T {
    return this.#db.transaction(work)();
  }
}
