import type { ColumnRef as ColumnName, RangeVar } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { SqlFunction } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { StoredQuery } from '../../catalog/schema/definitions.ts';
import type { Oid, Relation } from '../../catalog/schema/objects.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import type { ColumnRef, Constant, Expr, Typed } from '../algebra/expression.ts';
import type { Ast } from './ast.ts';
import type { NamedColumn, Range, Scope } from './scope.ts';

/** A literal that the plan cache would like to become parameter `index`. */
export interface LiftedLiteral {
  readonly varies: boolean;
  readonly index: number;
  readonly text: string;
}

/** What a routine adds to the names that its statements can see. Each gives undefined for a name that is not its own. */
export interface Variables {
  named(scope: Scope, node: ColumnName): Expr | undefined;
  numbered(number: number): Expr | undefined;
  /** The name of the cursor that a variable holds now. */
  cursor(name: string): string | undefined;
  /** An expression for a transition table's rows, as an array. */
  table(name: string): Ast | undefined;
}

/** Is told what the names and literals of a query mean, so that the query can be stored. */
export interface Observer {
  relation(node: RangeVar, relation: Relation, row: readonly ColumnRef[]): void;
  columns(node: ColumnName, scope: Scope, columns: readonly NamedColumn[]): void;
  /** A field of a composite value, and a function whose rows are of a composite type. */
  field(node: object, type: TypeId, name: string): void;
  functionRows(node: object, range: Range): void;
  /** What the query needs without naming it: a user's cast, a primary key that shortens its GROUP BY, or a column that it sets. */
  needs(object: Oid, column?: number): void;
  /** A name that means a routine's parameter. */
  variable(node: ColumnName): void;
  /** A bare name that means a relation's row. */
  wholeRow(node: ColumnName): void;
  call(location: number, definition: SqlFunction): void;
  expression(node: Ast, bound: Expr): void;
  literal(location: number, value: Constant): void;
}

/** What binding one statement accumulates. */
export class Binder {
  readonly catalog: Catalog;
  /** False once the result depends on more than the catalog and the settings, as with the literal 'now'. */
  reusable = true;
  readsPartitions = false;
  variables: Variables | undefined;
  observer: Observer | undefined;
  /** Inside a view: the role whose rights its relations are read with. */
  viewOwner: Oid | undefined;
  /** The role whose rights each relation in FROM was read with. */
  readonly readers = new Map<Oid, Oid>();
  /** Some range has a column that may not be read. */
  hasRefusals = false;
  /** What COLLATE has been written on. */
  readonly collated = new Map<Expr, string>();
  readonly #open: StoredQuery[] = [];
  #columns = 0;

  constructor(
    readonly env: Env,
    /** Filled in as context decides each type. Absent where the statement can have no parameters. */
    readonly paramTypes?: (TypeId | undefined)[],
    /** By location. */
    readonly lifted?: ReadonlyMap<number, LiftedLiteral>,
  ) {
    this.catalog = env.catalog;
  }

  /** Unique in the statement, for anything that a plan refers to by number. */
  newId(): number {
    return this.#columns++;
  }

  /** Binds a view's query, which sees nothing of the statement that uses it. */
  apart<T>(query: StoredQuery, owner: Oid | undefined, bind: () => T): T {
    if (this.#open.includes(query))
      throw new SqlError(SqlState.invalidObjectDefinition, 'infinite recursion detected in a view or a policy');
    const { variables, observer, viewOwner } = this;
    Object.assign(this, { variables: undefined, observer: undefined, viewOwner: owner });
    this.#open.push(query);
    try {
      return bind();
    } finally {
      this.#open.pop();
      Object.assign(this, { variables, observer, viewOwner });
    }
  }

  newColumn({ type, typmod, fields }: Typed, name?: string, qualifier?: string): ColumnRef {
    return {
      kind: 'column',
      id: this.#columns++,
      type,
      typmod: typmod === -1 ? undefined : typmod,
      fields,
      name,
      qualifier,
    };
  }

  typeName({ type }: { type: TypeId }): string {
    return this.catalog.type(type).displayName;
  }
}
