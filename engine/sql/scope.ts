import type { WindowDef } from 'libpg-query';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid, Relation } from '../../catalog/schema/objects.ts';
import type { ColumnId, ColumnRef, Expr } from '../algebra/expression.ts';
import type { AggregateCall, Assignment, Plan } from '../algebra/plan.ts';
import { idsOf, isVolatile, readsAny } from '../algebra/walk.ts';
import type { WindowCall, WindowSpec } from '../algebra/window.ts';
import type { Ast } from './ast.ts';
import type { Binder } from './binder.ts';
import type { WithQueries } from './named-rows.ts';
import { refuseUnbuilt } from './unbuilt.ts';

export interface NamedColumn {
  readonly name: string;
  readonly value: Expr;
  /** For an item of a select list. */
  readonly written?: Ast;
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
  /** Only their names reach these, and `*` does not. */
  readonly hidden?: readonly NamedColumn[];
  readonly relation?: Relation;
  /** The plans of the relations and subqueries that it stands for, where FOR UPDATE looks for rows to lock. */
  readonly sources?: readonly Plan[];
  /** A relation's whole stored row, from position 0. */
  readonly row?: readonly ColumnRef[];
  /** Its whole row, where a stored query can name only the columns that it had then. */
  readonly whole?: readonly NamedColumn[];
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
  /** Everything in FROM, even where a join's alias hides it. */
  readonly items: Range[] = [];
  readonly aggregates: AggregateCall[] = [];
  /** Set-returning calls in the select list. */
  readonly setCalls: SetCall[] = [];
  readonly windowCalls: (WindowCall & { readonly spec: WindowSpec })[] = [];
  readonly groupingCalls: { readonly column: ColumnRef; readonly args: readonly Expr[] }[] = [];
  /** Of ordered-set aggregates. They may read only what is grouped. */
  readonly directArgs: Expr[] = [];
  namedWindows: readonly WindowDef[] = [];

  /** `isTop` is for the statement itself, and not a query inside it. */
  constructor(readonly isTop = false) {}

  readsAny(expr: Expr, calls: readonly { readonly column: ColumnRef }[]): boolean {
    return calls.length > 0 && readsAny(expr, idsOf(calls.map(({ column }) => column)));
  }
}

export interface Clause {
  /** As it appears in "... are not allowed in WHERE". */
  readonly name: string;
  readonly allowsAggregates?: boolean;
  readonly allowsSets?: boolean;
  readonly allowsWindows?: boolean;
  readonly forbidsSubqueries?: boolean;
  /** Its literals may become parameters: all, or where a plan gains from knowing them, those that have been seen to vary. */
  readonly liftsLiterals?: true | 'varying';
}

/** The names that an expression can see, and what may appear in it. */
export class Scope {
  constructor(
    readonly binder: Binder,
    readonly parent?: Scope,
    readonly level = new QueryLevel(),
    readonly ranges: readonly Range[] = [],
    readonly clause: Clause = { name: 'this context' },
    readonly withQueries?: WithQueries,
  ) {}

  /** For a query nested in this one. */
  nested(): Scope {
    return new Scope(this.binder, this, undefined, undefined, undefined, this.withQueries);
  }

  /** For one side of this level's set operation. */
  sibling(): Scope {
    return new Scope(this.binder, this.parent, undefined, undefined, undefined, this.withQueries);
  }

  naming(queries: WithQueries): Scope {
    return new Scope(
      this.binder,
      this.parent,
      this.level,
      this.ranges,
      this.clause,
      (name) => queries(name) ?? this.withQueries?.(name),
    );
  }

  seeing(ranges: readonly Range[]): Scope {
    return new Scope(this.binder, this.parent, this.level, ranges, this.clause, this.withQueries);
  }

  in(clause: Clause): Scope {
    return new Scope(this.binder, this.parent, this.level, this.ranges, clause, this.withQueries);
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
    const { catalog, env } = this.binder;
    if (qualifier.length > 2 && qualifier.at(-3) !== catalog.find(env.database)?.name)
      throw new SqlError(
        SqlState.featureNotSupported,
        `cross-database references are not implemented: ${qualifier.join('.')}`,
        { location },
      );
    const range = this.findRange(alias, location, qualifier.at(-2));
    if (!range)
      throw new SqlError(SqlState.undefinedTable, `missing FROM-clause entry for table "${alias}"`, { location });
    return range;
  }

  findColumn(name: string, location?: number): NamedColumn | undefined {
    const named: NamedColumn[] = [];
    for (const { columns, qualifiedOnly } of this.ranges)
      for (const column of columns) if (column.name === name && !qualifiedOnly) named.push(column);
    const hidden = () => this.ranges.flatMap((range) => (range.qualifiedOnly ? [] : (range.hidden ?? [])));
    return (
      onlyNamed(named, name, location) ?? onlyNamed(hidden(), name, location) ?? this.parent?.findColumn(name, location)
    );
  }

  /** Whether a call with these arguments may use the result of one like it. Each volatile call is made, unless it only names a key. */
  mayShare(args: readonly Expr[]): boolean {
    return (
      /^(ORDER BY|GROUP BY|DISTINCT ON)$/.test(this.clause.name) ||
      !args.some((arg) => isVolatile(this.binder.catalog, arg))
    );
  }

  requireColumn(path: readonly string[], location?: number): NamedColumn {
    const name = path.at(-1) ?? '';
    const qualified = path.length > 1;
    const found = qualified
      ? columnOf(this.requireRange(path.slice(0, -1), location), name, location)
      : this.findColumn(name, location);
    if (found) return found;
    if (this.ranges.some(({ hidden }) => hidden)) refuseUnbuilt('column', name, location);
    throw new SqlError(
      SqlState.undefinedColumn,
      `column ${qualified ? path.slice(-2).join('.') : `"${name}"`} does not exist`,
      { location },
    );
  }
}

export const columnOf = ({ columns, hidden = [] }: Range, name: string, location?: number): NamedColumn | undefined =>
  onlyNamed(columns, name, location) ?? onlyNamed(hidden, name, location);

export function onlyNamed(columns: readonly NamedColumn[], name: string, location?: number): NamedColumn | undefined {
  const found = columns.filter((column) => column.name === name);
  if (found.length > 1)
    throw new SqlError(SqlState.ambiguousColumn, `column reference "${name}" is ambiguous`, { location });
  return found[0];
}
