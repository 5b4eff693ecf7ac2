import type { Database } from 'better-sqlite3';
import type { KeyRange } from '../store/tree.ts';
import { AFTER_ALL_KEYS, type BlockName, parseLabel, type StoredKey } from './block.ts';
import { statementsOf } from './statements.ts';

export interface Located extends BlockName {
  readonly slot: number;
}

export interface SlotSearch {
  readonly tree: string;
  readonly range: KeyRange;
  readonly reverse: boolean;
  readonly most: number;
}

const IS_AT = 'member = ? AND tree = ? AND low = ? AND part = ? AND slot = ?';

/** A parity node's copy of each member's directory. It says which stripes a read of a lost member must decode. */
export class BlockIndex {
  readonly #sql: ReturnType<typeof statementsOf>;

  constructor(db: Database) {
    db.exec(`CREATE TABLE IF NOT EXISTS blocks (
      member INTEGER, tree TEXT, low, part INTEGER, slot INTEGER, PRIMARY KEY (member, tree, low, part)) WITHOUT ROWID`);
    this.#sql = statementsOf(db);
  }

  put(member: number, label: Buffer, slot: number): void {
    this.#sql('REPLACE INTO blocks VALUES (?, ?, ?, ?, ?)').run(member, ...parseLabel(label), slot);
  }

  /** Leaves it be if it has since been put in another slot. */
  remove(member: number, label: Buffer, slot: number): void {
    this.#sql(`DELETE FROM blocks WHERE ${IS_AT}`).run(member, ...parseLabel(label), slot);
  }

  has(member: number, label: Buffer, slot: number): boolean {
    return !!this.#sql(`SELECT 1 FROM blocks WHERE ${IS_AT}`).get(member, ...parseLabel(label), slot);
  }

  clear(member: number): void {
    this.#sql('DELETE FROM blocks WHERE member = ?').run(member);
  }

  /** The first `most` that pass `test`, of the slots that may have keys in a range, from one end of it. */
  find(member: number, { tree, range, reverse, most }: SlotSearch, test: (found: Located) => boolean): Located[] {
    const { low: from = -Infinity, high = AFTER_ALL_KEYS } = range;
    const ofTree = 'FROM blocks WHERE member = :member AND tree = :tree';
    const first = `ifnull((SELECT max(low) ${ofTree} AND low <= :from), :from)`;
    const sql = `SELECT low, slot ${ofTree} AND low BETWEEN ${first} AND :high ORDER BY low ${reverse ? 'DESC' : ''}`;
    const found: Located[] = [];
    for (const [low, slot] of this.#sql<[StoredKey, bigint]>(sql)
      .safeIntegers()
      .iterate({ member, tree, from, high })) {
      const located = { tree, low, slot: Number(slot) };
      if (test(located) && found.push(located) === most) break;
    }
    return found;
  }
}
