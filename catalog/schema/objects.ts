// The definitions in the catalog. They are plain data and are stored, so a change here is a change of format.

import type { TypeId, Value } from '../types/type.ts';
import type { Acl, DefaultPrivileges, Role } from './access.ts';
import {
  type CompositeType,
  type Described,
  type Domain,
  type EnumType,
  type Extension,
  inputTypes,
  type MultirangeType,
  type PartitionBound,
  type Partitioning,
  type RangeType,
  type Routine,
  type StoredQuery,
  type Trigger,
  type UserCast,
  type View,
} from './definitions.ts';
import type { ForeignTable, Server } from './foreign.ts';
import type { Placement } from './placement.ts';
import type { Policy } from './policies.ts';
import type { Sequence } from './sequence.ts';

export type Oid = number;

/** Objects below this are built in. */
export const FIRST_USER_OID = 16384;

export interface ObjectBase extends Described {
  readonly oid: Oid;
  readonly name: string;
  /** What it lies in and is dropped with: a schema, a database, or 0 for the whole cluster. */
  readonly parent: Oid;
  readonly owner: Oid;
  /** Absent while it has the default privileges of its kind. */
  readonly acl?: Acl;
}

export type { Role };

export interface Database extends ObjectBase {
  readonly kind: 'database';
  /** What sessions start with, unless their client says otherwise. */
  readonly settings?: Readonly<Record<string, string>>;
  readonly connectionLimit?: number;
  readonly refusesConnections?: boolean;
  readonly isTemplate?: boolean;
  readonly defaultPrivileges?: readonly DefaultPrivileges[];
}

export interface Schema extends ObjectBase {
  readonly kind: 'schema';
  /** Set if it holds a session's temporary objects: the life of the node that the session is on. */
  readonly temporary?: { readonly node: string; readonly incarnation: string };
}

export interface Column extends Described {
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
  /** A stored generated column's expression. */
  readonly generated?: string;
  readonly identity?: { readonly always: boolean; readonly sequence: Oid };
  /** As declared. Every collation orders as "C" does. */
  readonly collation?: string;
  /** As declared, with the letters of `pg_attribute`. It changes nothing. */
  readonly tuning?: Readonly<{
    statistics?: number;
    storage?: string;
    compression?: string;
    options?: Readonly<Record<string, string>>;
  }>;
  readonly acl?: Acl;
  readonly dropped?: boolean;
}

export interface Deferrability {
  readonly deferrable?: boolean;
  readonly initiallyDeferred?: boolean;
}

export interface IndexKey {
  /** -1 for an expression. */
  readonly column: number;
  readonly expression?: { readonly text: string; readonly type: TypeId; readonly name: string };
  /** As declared, if it was. It changes nothing. */
  readonly operatorClass?: string;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

export interface Index extends Described {
  readonly oid: Oid;
  readonly name: string;
  readonly keys: readonly IndexKey[];
  readonly unique: boolean;
  /** For an EXCLUDE constraint: the operator for each key. */
  readonly excludes?: readonly string[];
  readonly nullsNotDistinct?: boolean;
  /** A partial index's condition. */
  readonly predicate?: string;
  readonly include?: readonly number[];
  /** As declared, if not `btree`. */
  readonly method?: string;
  readonly options?: Readonly<Record<string, string>>;
  /** Named by CLUSTER. It changes nothing. */
  readonly clustered?: boolean;
  /** On a partition: the index of the partitioned table that this one serves. */
  readonly inheritedFrom?: Oid;
  readonly constraintComment?: string;
  /** Set if a constraint of the same name owns the index. */
  readonly constraint?: { readonly oid: Oid; readonly kind: 'primary' | 'unique' | 'exclusion' } & Deferrability;
}

export interface Check extends Described {
  readonly oid: Oid;
  readonly name: string;
  readonly expression: string;
  readonly notValid?: boolean;
  readonly noInherit?: boolean;
  readonly inheritedFrom?: Oid;
}

export type ReferentialAction = 'no action' | 'restrict' | 'cascade' | 'set null' | 'set default';
/** By the letters that PostgreSQL's parser and `pg_constraint` use. */
export const REFERENTIAL_ACTIONS: Readonly<Record<string, ReferentialAction>> = {
  a: 'no action',
  r: 'restrict',
  c: 'cascade',
  n: 'set null',
  d: 'set default',
};

export interface ForeignKey extends Described, Deferrability {
  readonly oid: Oid;
  readonly name: string;
  readonly columns: readonly number[];
  readonly referenced: { readonly table: Oid; readonly index: Oid; readonly columns: readonly number[] };
  readonly matchFull: boolean;
  readonly onDelete: ReferentialAction;
  readonly onUpdate: ReferentialAction;
  /** The only columns that ON DELETE SET NULL or SET DEFAULT sets. */
  readonly deleteSets?: readonly number[];
  readonly notValid?: boolean;
  readonly inheritedFrom?: Oid;
}

/** A table as its statements declare it, before it has anywhere to live. */
export interface TableShape extends ObjectBase {
  readonly kind: 'table';
  /** In order of number, dropped ones included. */
  readonly columns: readonly Column[];
  readonly indexes: readonly Index[];
  readonly checks: readonly Check[];
  readonly foreignKeys: readonly ForeignKey[];
  readonly triggers?: readonly Trigger[];
  readonly policies?: readonly Policy[];
  /** The policies apply, and they apply to the owner too. */
  readonly rowSecurity?: boolean;
  readonly forcesRowSecurity?: boolean;
  /** Set for a materialized view. */
  readonly materialized?: { readonly query: StoredQuery; readonly populated: boolean };
  /** Set for a partitioned table, which holds no rows itself. Each partition is a table, with its own fragments. */
  readonly partitioning?: Partitioning;
  readonly partitionOf?: { readonly table: Oid; readonly bound: PartitionBound };
  /** For a typed table: its composite type. */
  readonly ofType?: Oid;
  /** Set by DISABLE TRIGGER ALL: changes to its rows are not checked against foreign keys. */
  readonly foreignKeysOff?: boolean;
  /** A temporary table is one that lies in a session's `pg_temp_N` schema. */
  readonly onCommit?: 'delete rows' | 'drop';
  /** As declared. It is logged like any other. */
  readonly unlogged?: boolean;
  /** As declared, with the letter of `pg_class`. It changes nothing. */
  readonly replicaIdentity?: Readonly<{ kind: string; index?: Oid }>;
  /** Only the storage options that its user set. */
  readonly options: Readonly<Record<string, string>>;
}

export interface Table extends TableShape {
  readonly placement: Placement;
}

export type { ForeignTable, Server };

/** A part of the dictionary, whose rows are computed when it is read. It is built in, and never stored. */
export interface SystemTable extends ObjectBase {
  readonly kind: 'systemTable';
  readonly columns: readonly Column[];
}

export type UserType = EnumType | Domain | CompositeType | RangeType | MultirangeType;
export type Relation = Table | View | Sequence | ForeignTable | SystemTable;
export type CatalogObject = UserType | UserCast | Routine | Extension | Role | Database | Schema | Server | Relation;
export type ObjectOf<K extends CatalogObject['kind']> = Extract<CatalogObject, { kind: K }>;

/** Names are unique within one parent and one of these. */
export type NameSpace =
  'type' | 'cast' | 'routine' | 'extension' | 'role' | 'database' | 'schema' | 'server' | 'relation';

export const nameKey = (space: NameSpace, parent: Oid, name: string): string => `${space}:${parent}:${name}`;

/** Every name that an object takes. A table also takes those of its indexes. */
export function nameKeysOf(object: CatalogObject): string[] {
  switch (object.kind) {
    case 'table':
      return [
        ...[object, ...object.indexes].map(({ name }) => nameKey('relation', object.parent, name)),
        nameKey('type', object.parent, object.name),
      ];
    case 'view':
    case 'composite':
      return [nameKey('relation', object.parent, object.name), nameKey('type', object.parent, object.name)];
    case 'enum':
    case 'range':
    case 'multirange':
    case 'domain':
      return [nameKey('type', object.parent, object.name)];
    case 'routine':
      return [nameKey('routine', object.parent, `${object.name}(${inputTypes(object)})`)];
    case 'foreignTable':
    case 'sequence':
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

/** An index of any other method is kept as a definition only: it has no entries, and no query uses it. */
export const isOrdered = ({ method }: Pick<Index, 'method'>): boolean => method === undefined || method === 'hash';

/** It has an entry for every row, and its keys are columns. */
export const isPlainIndex = (index: Index): boolean =>
  isOrdered(index) && index.predicate === undefined && index.keys.every(({ expression }) => !expression);
