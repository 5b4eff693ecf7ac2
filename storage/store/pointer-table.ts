import type { Database, Statement } from 'better-sqlite3';
import type { Row } from '../../catalog/types/type.ts';
import { BaseTable, type NoteChanges } from './base-table.ts';
import { type KeptOrder, keyMaker, keysTable } from './orders.ts';
import type { Key, TreeSpec } from './tree.ts';

/**
 * An order whose rows this copy keeps in another. Each commit reaches that other first, and until it reaches this one
 * too, the delta hides the keys whose places are out of date.
 */
export class PointerTable extends BaseTable {
  readonly #insert: Statement;
  readonly #placeOf: (row: Row) => Key;

  constructor(db: Database, name: string, noteChanges: NoteChanges, source: KeptOrder) {
    super(db, name, noteChanges, keysTable(name));
    this.#insert = db.prepare(`REPLACE INTO ${keysTable(name)} VALUES (?, ?)`);
    this.#placeOf = keyMaker(source);
  }

  override put(_: TreeSpec, keys: readonly Key[], rows: readonly Row[]): void {
    this.noteChanges(this.name, keys, rows);
    for (const [i, row] of rows.entries()) this.#insert.run(keys[i], this.#placeOf(row));
    this.findHighest();
  }
}
