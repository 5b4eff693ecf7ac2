// What the engine asks of an attached source. The source writes its own statement from this, so no user's SQL
// reaches it as text. All of it is plain data.
import type { ForeignColumn } from '../../catalog/schema/foreign.ts';
import type { Row, TypeId, Value } from '../../catalog/types/type.ts';

interface Typed {
  readonly type: TypeId;
  /** For a `numeric` that SQLite holds as a whole number of units. */
  readonly scale?: number;
}

export type ColumnTerm = Typed &
  Readonly<{ op: 'column'; table: number; column: ForeignColumn /** It leads an index. */; indexed: boolean }>;

/** A value of the request's `args`. For `keys`, that is a list. */
export type ArgTerm = Typed & Readonly<{ op: 'arg'; index: number }>;

export type Operation =
  | ('=' | '<>' | '<' | '<=' | '>' | '>=')
  | ('and' | 'or' | 'not' | 'isNull' | 'in' | 'case' | 'coalesce' | 'cast')
  /** Whether `args[0]` is among the join keys in `args[1]`. */
  | 'keys'
  | ('like' | 'ilike' | 'lower' | 'upper' | 'length')
  | ('+' | '-' | '*' | '/' | '%')
  | ('count' | 'sum' | 'min' | 'max');

export type Term =
  | ColumnTerm
  | ArgTerm
  /** A glob's `_source`, and whatever identifies a row to a later write. */
  | (Typed & Readonly<{ op: 'source' }>)
  | (Typed & Readonly<{ op: 'identity'; table: number }>)
  /** `date_trunc` of a `timestamp`. */
  | (Typed & Readonly<{ op: 'truncate'; unit: string; args: readonly Term[] }>)
  | (Typed & Readonly<{ op: Operation; args: readonly Term[] }>);

export interface SourceTable {
  readonly name: string;
  readonly schema?: string;
  /** Its name in Skerry, for messages. */
  readonly label: string;
  /** Unique within the query. Column terms name their table by it. */
  readonly id: number;
}

export type From =
  | SourceTable
  | Readonly<{ join: 'inner' | 'left' | 'semi' | 'anti'; left: From; right: SourceTable; on: readonly Term[] }>;

export type OrderTerm = Readonly<{ term: Term; descending: boolean; nullsFirst: boolean }>;

export interface SourceQuery {
  readonly from: From;
  readonly where: readonly Term[];
  readonly select: readonly Term[];
  /** Set for an aggregate: how many of the leading `select` terms it groups by. */
  readonly groups?: number;
  readonly order: readonly OrderTerm[];
  readonly limit?: number;
}

export interface WriteRequest {
  readonly table: string;
  readonly schema?: string;
  readonly action: 'insert' | 'update' | 'delete';
  /** The columns that each change gives values for, and those to return. */
  readonly columns: readonly ForeignColumn[];
  readonly returning: readonly ForeignColumn[];
  readonly changes: readonly Readonly<{ identity: Value; values: Row }>[];
}

export const tablesOf = (from: From): SourceTable[] => ('join' in from ? [...tablesOf(from.left), from.right] : [from]);

export const someTerm = (term: Term, test: (term: Term) => boolean): boolean =>
  test(term) || ('args' in term && term.args.some((arg) => someTerm(arg, test)));

/** Replaces each of the query's outermost terms. */
export function mapTerms(query: SourceQuery, change: (term: Term) => Term): SourceQuery {
  const inFrom = (from: From): From =>
    'join' in from ? { ...from, left: inFrom(from.left), on: from.on.map(change) } : from;
  return {
    ...query,
    from: inFrom(query.from),
    where: query.where.map(change),
    select: query.select.map(change),
    order: query.order.map((key) => ({ ...key, term: change(key.term) })),
  };
}

/** Those that every source must take in a `truncate`. */
export const TRUNCATION_UNITS = ['second', 'minute', 'hour', 'day', 'month', 'year'];
