// The definitions in the catalog. They are plain data and are stored, so a change here is a change of format.
import type { TypeId, Value } from '../types/type.ts';
import type { Placement } from './placement.ts';

export type Oid = number;

/** Objects below this are built in. */
export const FIRST_USER_OID = 16384;

export interface ObjectBase {
  readonly oid: Oid;
  readonly name: string;
  /** What it lies in and is dropped with: a schema, a database, or 0 for the whole cluster. */
  readonly parent: Oid;
  readonly owner: Oid;
}

export interface Role extends ObjectBase {
  readonly kind: 'role';
  readonly superuser: boolean;
  /** A SCRAM verifier, in PostgreSQL's text form. */
  readonly password?: string;
}

export interface Database extends ObjectBase {
  readonly kind: 'database';
  /** What sessions start with, unless their client says otherwise. */
  readonly settings?: Readonly<Record<string, string>>;
}

export interface Schema extends ObjectBase {
  readonly kind: 'schema';
}

export interface Column {
  /** From 1, never reused. It is also the column's position in a stored row, whose position 0 is the row's id. */
  readonly number: number;
  readonly name: string;
  readonly type: TypeId;
  readonly typmod: number;
  readonly notNull: boolean;
  /** SQL text, like every expression in the catalog. */
  readonly default?: string;
  /** The value in rows that were written before the column was added. */
  readonly missing?: Value;
  readonly dropped?: boolean;
}

export interface IndexKey {
  readonly column: number;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

export interface Index {
  readonly oid: Oid;
  readonly name: string;
  readonly keys: readonly IndexKey[];
  readonly unique: boolean;
  /** Set if a constraint of the same name owns the index. */
  readonly constraint?: { readonly oid: Oid; readonly kind: 'primary' | 'unique' };
}

export interface Check {
  readonly oid: Oid;
  readonly name: string;
  readonly expression: string;
}

export type ReferentialAction = 'no action' | 'restrict' | 'cascade' | 'set null' | 'set default';

export interface ForeignKey {
  readonly oid: Oid;
  readonly name: string;
  readonly columns: readonly number[];
  readonly referenced: { readonly table: Oid; readonly index: Oid; readonly columns: readonly number[] };
  readonly matchFull: boolean;
  readonly onDelete: ReferentialAction;
  readonly onUpdate: ReferentialAction;
}

/** A table as its statements declare it, before it has anywhere to live. */
export interface TableShape extends ObjectBase {
  readonly kind: 'table';
  /** In order of number, dropped ones included. */
  readonly columns: readonly Column[];
  readonly indexes: readonly Index[];
  readonly checks: readonly Check[];
  readonly foreignKeys: readonly ForeignKey[];
  /** Only the storage options that its user set. */
  readonly options: Readonly<Record<string, string>>;
}

export interface Table extends TableShape {
  readonly placement: Placement;
}

/** An attached source. */
export interface Server extends ObjectBase {
  readonly kind: 'server';
  readonly wrapper: 'sqlite';
  readonly options: Readonly<Record<string, string>>;
}

export interface ForeignTable extends ObjectBase {
  readonly kind: 'foreignTable';
  readonly server: Oid;
  readonly remoteName: string;
  readonly columns: readonly (Column & { readonly remoteName: string })[];
  readonly estimatedRows: number;
}

/** A part of the dictionary, whose rows are computed when it is read. It is built in, and never stored. */
export interface SystemTable extends ObjectBase {
  readonly kind: 'systemTable';
  readonly columns: readonly Column[];
}

export type Relation = Table | ForeignTable | SystemTable;
export type CatalogObject = Role | Database | Schema | Server | Relation;
export type ObjectOf<K extends CatalogObject['kind']> = Extract<CatalogObject, { kind: K }>;

/** Names are unique within one parent and one of these. */
export type NameSpace = 'role' | 'database' | 'schema' | 'server' | 'relation';

export const nameKey = (space: NameSpace, parent: Oid, name: string): string => `${space}:${parent}:${name}`;

/** Every name that an object takes. A table also takes those of its indexes. */
export function nameKeysOf(object: CatalogObject): string[] {
  switch (object.kind) {
    case 'table':
      return [object, ...object.indexes].map(({ name }) => nameKey('relation', object.parent, name));
    case 'foreignTable':
    case 'systemTable':
      return [nameKey('relation', object.parent, object.name)];
    default:
      return [nameKey(object.kind, object.parent, object.name)];
  }
}

export const liveColumns = <C extends Column>(relation: { readonly columns: readonly C[] }): C[] =>
  relation.columns.filter((column) => !column.dropped);

export function columnAt<C extends Column>(relation: { readonly columns: readonly C[] }, number: number): C {
  const column = relation.columns[number - 1];
  if (!column) throw new Error(`no column ${number}`);
  return column;
}

export const findColumn = (relation: Pick<Relation, 'columns'>, name: string): Column | undefined =>
  relation.columns.find((column) => column.name === name && !column.dropped);

export const primaryKeyOf = (table: TableShape): Index | undefined =>
  table.indexes.find((index) => index.constraint?.kind === 'primary');

export const keyColumns = (index: Index): number[] => index.keys.map((key) => key.column);
