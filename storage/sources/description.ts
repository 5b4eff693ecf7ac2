// What a source says of its own tables, before the catalog gives them OIDs.
import type { ForeignColumn } from '../../catalog/schema/foreign.ts';
import type { ReferentialAction } from '../../catalog/schema/objects.ts';

export interface ColumnDescription extends Omit<ForeignColumn, 'number'> {
  readonly remoteName: string;
  /** No value was sampled, so another file's type may take its place. */
  readonly unseen?: boolean;
}

/** Columns and tables are given by their names in Skerry. */
export interface IndexDescription {
  readonly name?: string;
  readonly keys: readonly Readonly<{ column?: string; expression?: string; descending: boolean }>[];
  readonly unique: boolean;
  readonly constraint?: 'primary' | 'unique';
  readonly predicate?: string;
}

export interface ReferenceDescription {
  readonly columns: readonly string[];
  readonly table: string;
  /** Empty for the table's primary key. */
  readonly referenced: readonly string[];
  readonly onDelete: ReferentialAction;
  readonly onUpdate: ReferentialAction;
}

export interface TableDescription {
  readonly name: string;
  readonly remoteName: string;
  readonly isView: boolean;
  readonly columns: readonly ColumnDescription[];
  readonly indexes: readonly IndexDescription[];
  readonly references: readonly ReferenceDescription[];
  readonly checks: readonly Readonly<{ name?: string; expression: string }>[];
  readonly definition?: string;
  readonly problem?: string;
  readonly rows: number;
}

/** For a view or any other table whose size costs too much to learn. */
export const UNKNOWN_ROWS = 10_000;

const MAX_NAME_BYTES = 63;

/** Cuts a name to PostgreSQL's length, and numbers it if `isTaken` refuses it. */
export function freeName(wanted: string, isTaken: (name: string) => boolean): string {
  for (let attempt = 1; ; attempt++) {
    const suffix = attempt === 1 ? '' : `_${attempt}`;
    const characters = [...wanted].slice(0, MAX_NAME_BYTES);
    while (Buffer.byteLength(characters.join('') + suffix) > MAX_NAME_BYTES) characters.pop();
    const name = characters.join('') + suffix;
    if (name && !isTaken(name)) return name;
  }
}
