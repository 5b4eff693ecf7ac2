import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid, Relation } from '../../catalog/schema/objects.ts';
import type { ColumnId, ColumnRef, Expr } from '../algebra/expression.ts';
import type { AggregateCall, Assignment } from '../algebra/plan.ts';
import type { Binder } from './binder.ts';

export interface NamedColumn {
  readonly name: string;
  readonly value: Expr;
  /** Where it comes straight from a table, for RowDescription. */
  readonly origin?: { readonly table: Oid; readonly column: number };
}

/** Something in FROM that names refer to. */
export interface Range {
  /** Absent for a join that has none. */
  readonly alias?: string;
  readonly columns: readonly NamedColumn[];
  /** Inside a join: its columns can then be named only with its alias. */
  readonly qualifiedOnly?: boolean;
  readonly relation?: Relation;
  /** A relation's whole stored row, from position 0. */
  readonly row?: readonly ColumnRef[];
  /** The type of its whole row, if that is not `record`. */
  readonly rowType?: Oid;
  /** For a function that gives one value and not a row: that value. */
  readonly scalar?: Expr;
  /** On the nullable side of an outer join: a column that is NULL exactly where the join found no match. */
  readonly presence?: ColumnRef;
}

/** `depth` counts the set-returning calls nested in its arguments. Those of one depth run side by side. */
export type SetCall = Assignment & { readonly depth: number };

/** One SELECT, or one INSERT, UPDATE or DELETE. It collects the calls that are not evaluated where they are written. */
export class QueryLevel {
  readonly columns = new Set<ColumnId>();
  readonly aggregates: AggregateCall[] = [];
  /** Set-returning calls in the select list. */
  readonly setCalls: SetCall[] = [];
}

export interface Clause {
  /** As it appears in "... are not allowed in WHERE". */
  readonly name: string;
  readonly allowsAggregates?: boolean;
  readonly allowsSets?: boolean;
  readonly forbidsSubqueries?: boolean;
  /** No literal here shapes the plan, so each may become a parameter. */
  readonly liftsLiterals?: boolean;
}

/** The names that an expression can see, and what may appear in it. */
export class Scope {
  constructor(
    readonly binder: Binder,
    readonly parent?: Scope,
    readonly level = new QueryLevel(),
    readonly ranges: readonly Range[] = [],
    readonly clause: Clause = { name: 'this context' },
  ) {}

  /** For a query nested in this one. */
  nested(): Scope {
    return new Scope(this.binder, this);
  }

  seeing(ranges: readonly Range[]): Scope {
    return new Scope(this.binder, this.parent, this.level, ranges, this.clause);
  }

  in(clause: Clause): Scope {
    return new Scope(this.binder, this.parent, this.level, this.ranges, clause);
  }

  /** The columns that `*` stands for. */
  get visibleColumns(): NamedColumn[] {
    return this.ranges.flatMap((range) => (range.qualifiedOnly ? [] : range.columns));
  }

  findRange(alias: string, location?: number, schema?: string): Range | undefined {
    const inSchema = ({ relation }: Range) =>
      schema === undefined || (relation && this.binder.catalog.find(relation.parent)?.name === schema);
    const found = this.ranges.filter((range) => range.alias === alias && inSchema(range));
    if (found.length > 1)
      throw new SqlError(SqlState.ambiguousAlias, `table reference "${alias}" is ambiguous`, { location });
    return found[0] ?? this.parent?.findRange(alias, location, schema);
  }

  requireRange(qualifier: readonly string[], location?: number): Range {
    const alias = qualifier.at(-1) ?? '';
    const range = this.findRange(alias, location, qualifier.at(-2));
    if (!range)
      throw new SqlError(SqlState.undefinedTable, `missing FROM-clause entry for table "${alias}"`, { location });
    return range;
  }

  findColumn(name: string, location?: number): NamedColumn | undefined {
    return onlyNamed(this.visibleColumns, name, location) ?? this.parent?.findColumn(name, location);
  }

  requireColumn(path: readonly string[], location?: number): NamedColumn {
    const name = path.at(-1) ?? '';
    const qualified = path.length > 1;
    const found = qualified
      ? onlyNamed(this.requireRange(path.slice(0, -1), location).columns, name, location)
      : this.findColumn(name, location);
    if (found) return found;
    throw new SqlError(
      SqlState.undefinedColumn,
      `column ${qualified ? path.slice(-2).join('.') : `"${name}"`} does not exist`,
      { location },
    );
  }
}

export function onlyNamed(columns: readonly NamedColumn[], name: string, location?: number): NamedColumn | undefined {
  const found = columns.filter((column) => column.name === name);
  if (found.length > 1)
    throw new SqlError(SqlState.ambiguousColumn, `column reference "${name}" is ambiguous`, { location });
  return found[0];
}
