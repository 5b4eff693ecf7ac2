// A stored query is its parse tree, with a note on each name of what that meant. Binding and printing it start
// from a copy that has today's names.

import type { A_Const, A_Expr, ColumnRef, FuncCall, RangeFunction, RangeVar, TypeName } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { SqlFunction } from '../../catalog/functions/function.ts';
import { RANGE_CONSTRUCTOR } from '../../catalog/functions/user-ranges.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Dependency, StoredQuery } from '../../catalog/schema/definitions.ts';
import { columnsOf, definerOf, distinctDependencies } from '../../catalog/schema/dependencies.ts';
import { extensionNamed } from '../../catalog/schema/names.ts';
import {
  type Column,
  FIRST_USER_OID,
  findColumn,
  liveColumns,
  type Oid,
  type Relation,
} from '../../catalog/schema/objects.ts';
import { REG_TYPES } from '../../catalog/types/reg.ts';
import type { TypeId, Value } from '../../catalog/types/type.ts';
import type { ColumnRef as BoundColumn, Constant, Expr } from '../algebra/expression.ts';
import { columnsIn, somePlan } from '../algebra/walk.ts';
import { type Ast, as, eachNode, itemsOf, qualifiedName, someNode, stringsOf, syntaxError } from '../sql/ast.ts';
import { Binder, type Observer, type Variables } from '../sql/binder.ts';
import { columnNameOf } from '../sql/column-names.ts';
import type { NamedColumn, Range, Scope } from '../sql/scope.ts';
import { type BoundStatement, bindStatement } from '../sql/statement.ts';
import { findType } from '../sql/type-names.ts';
import { noteTypes } from './implied-types.ts';

/** What a column reference, or one column of a `*`, found. `relation` and `number` are set if it is read straight from one. */
export interface FoundColumn {
  readonly qualifier?: string;
  readonly name: string;
  readonly relation?: Oid;
  readonly number?: number;
}

export type Pinned<T, Pin> = T & { pin?: Pin };
/** The names that its columns had, in order of number. A dropped one is null. */
export type PinnedRange = Pinned<RangeVar, { oid: Oid; columns: readonly (string | null)[] }>;
export type PinnedColumn = Pinned<ColumnRef, readonly FoundColumn[]> & { isParameter?: boolean; isWholeRow?: boolean };
export type PinnedLiteral = Pinned<A_Const, { type: TypeId; value: Value }>;

const isTypeName = (key: string): boolean => key === 'typeName' || key === 'TypeName';

class Recorder implements Observer {
  readonly used: Dependency[] = [];
  readonly functions = new Map<number, SqlFunction>();
  readonly literals = new Map<number, Constant>();
  readonly storedColumns = new Map<number, Dependency>();

  constructor(private readonly catalog: Catalog) {}

  #composite(type: TypeId | undefined): { oid: Oid; columns: readonly Column[] } | undefined {
    const object = type === undefined ? undefined : this.catalog.objects.get(this.catalog.type(type).base?.oid ?? type);
    return object && 'columns' in object ? object : undefined;
  }

  field(node: { pin?: Dependency }, type: TypeId, name: string): void {
    const composite = this.#composite(type);
    const column = composite && findColumn(composite, name)?.number;
    if (!composite || !column) return;
    node.pin = { oid: composite.oid, column };
    this.used.push(node.pin);
  }

  functionRows(node: Pick<PinnedRange, 'pin'>, { rowType, columns }: Range): void {
    const composite = this.#composite(rowType);
    if (!composite) return;
    const { oid } = composite;
    const live = liveColumns(composite);
    node.pin = { oid, columns: composite.columns.map((column) => columns[live.indexOf(column)]?.name ?? null) };
    for (const [i, { value }] of columns.entries())
      if (value.kind === 'column') this.storedColumns.set(value.id, { oid, column: live[i]?.number });
  }

  needs(oid: Oid, column?: number): void {
    this.used.push(column ? { oid, column } : { oid });
  }

  variable(node: PinnedColumn): void {
    node.isParameter = true;
  }

  wholeRow(node: PinnedColumn): void {
    node.isWholeRow = true;
  }

  relation(node: PinnedRange, { oid, columns }: Relation, row: readonly BoundColumn[]): void {
    node.pin = { oid, columns: columns.map(({ name, dropped }) => (dropped ? null : name)) };
    this.used.push({ oid });
    for (const [column, { id }] of row.entries()) if (column > 0) this.storedColumns.set(id, { oid, column });
  }

  columns(node: PinnedColumn, scope: Scope, columns: readonly NamedColumn[]): void {
    const ranges: Range[] = [];
    for (let next: Scope | undefined = scope; next; next = next.parent) ranges.push(...next.ranges);
    const found = columns.map((column) => {
      const range = ranges.find((range) => range.alias !== undefined && range.columns.includes(column));
      for (const id of columnsIn(column.value)) this.use(id);
      // An inner range of the same name would hide it, and a repeated name could not be written.
      const isHidden = ranges.find(({ alias }) => alias === range?.alias) !== range && range !== undefined;
      const isRepeated = (range?.columns ?? columns).some((other) => other !== column && other.name === column.name);
      const origin = range?.relation && column.origin;
      return isRepeated
        ? undefined
        : {
            qualifier: isHidden ? undefined : range?.alias,
            name: column.name,
            relation: origin?.table,
            number: origin?.column,
          };
    });
    if (!found.includes(undefined)) node.pin = found as FoundColumn[];
  }

  call(location: number, definition: SqlFunction): void {
    this.functions.set(location, definition);
  }

  expression(node: Ast, bound: Expr): void {
    noteTypes(node, bound);
  }

  literal(location: number, value: Constant): void {
    this.literals.set(location, value);
  }

  use(id: number): void {
    const column = this.storedColumns.get(id);
    if (column) this.used.push(column);
  }
}

function pinNames(env: Env, tree: Ast, { functions, literals, used }: Recorder): void {
  const userType = (names: Ast[] | undefined) => {
    const type = findType(env, qualifiedName(stringsOf(names)));
    const { oid = 0 } = extensionNamed(env, (type?.element ?? type)?.extension) ?? type ?? {};
    if (oid < FIRST_USER_OID) return undefined;
    used.push({ oid: definerOf(oid) });
    return definerOf(oid) === oid ? oid : undefined;
  };
  eachNode(tree, (node, key) => {
    const location = Number(node.location);
    if (isTypeName(key)) node.pin = userType((node as TypeName).names);
    else if (key === 'FuncCall') {
      const called = functions.get(location);
      const owner = called?.routine ?? extensionNamed(env, called?.extension)?.oid;
      // A user's range type is also its constructor.
      const isBuiltin = called && !called.id.startsWith(RANGE_CONSTRUCTOR);
      node.pin = owner || (isBuiltin ? called.schema : userType((node as FuncCall).funcname));
      if (owner) used.push({ oid: owner });
    } else if (key === 'A_Expr' && functions.has(location)) {
      const { routine, extension } = must(functions.get(location));
      const owner = routine ?? extensionNamed(env, extension)?.oid ?? 0;
      // The other forms have no place for a schema.
      if (/^AEXPR_(OP|I?LIKE)/.test(String(node.kind))) {
        node.pin = owner;
        functions.delete(location);
      }
      used.push({ oid: owner });
    } else if (key === 'A_Const' && literals.has(location)) {
      const { type, value } = must(literals.get(location));
      node.pin = { type, value };
      used.push({ oid: definerOf(type) }, { oid: REG_TYPES.some(({ oid }) => oid === type) ? Number(value) : 0 });
    }
  });
  if ([...functions.values()].some(({ kind, routine }) => kind === 'operator' && routine))
    throw unsupported("storing a query that uses a user's operator through IN, CASE, USING or a subquery");
}

/** `what` is the plural of the kind of object that it is for. A routine's body passes its `variables`, and may write. */
export function storeQuery(
  env: Env,
  written: Ast,
  what: string,
  variables?: Variables,
): { query: StoredQuery; bound: BoundStatement; dependsOn: Dependency[] } {
  if (!variables) {
    if (!('SelectStmt' in written)) throw syntaxError(`${what} must be defined by a SELECT`);
    if (someNode(written, 'intoClause'))
      throw new SqlError(SqlState.featureNotSupported, `${what} must not contain SELECT INTO`);
    if (['InsertStmt', 'UpdateStmt', 'DeleteStmt'].some((kind) => someNode(written, kind)))
      throw new SqlError(SqlState.featureNotSupported, `${what} must not contain data-modifying statements in WITH`);
  }
  const tree = structuredClone(written);
  const binder = new Binder(env);
  const recorder = new Recorder(env.catalog);
  Object.assign(binder, { observer: recorder, variables });
  const bound = bindStatement(binder, tree);
  pinNames(env, tree, recorder);
  // The conditions of USING and NATURAL read columns that nothing names.
  somePlan(bound.plan, (plan) => {
    for (const condition of plan.kind === 'join' ? plan.conjuncts : [])
      for (const id of columnsIn(condition)) recorder.use(id);
    return false;
  });
  eachNode(tree, (node, key) => {
    // A result's name must not follow a function or a type that is renamed.
    const { val, name } = node as { val?: Ast; name?: string };
    if (key === 'ResTarget' && val && name === undefined && !someNode(val, 'A_Star')) node.implied = columnNameOf(val);
    for (const field of Object.keys(node))
      if (/location$|^rexpr_list_|^list_(start|end)$/.test(field) || node[field] === undefined) delete node[field];
  });
  const dependsOn = distinctDependencies(recorder.used.filter(({ oid }) => oid >= FIRST_USER_OID));
  return { query: { tree }, bound, dependsOn };
}

const strings = (...names: string[]): Ast[] => names.map((sval) => ({ String: { sval } }));

/** Gives a function in FROM, and its columns, the names that they had, as aliases. */
function nameFunctionRows(catalog: Catalog, node: RangeFunction & Pick<PinnedRange, 'pin'>): void {
  const aliasname = stringsOf(as(itemsOf(node.functions?.[0])[0], 'FuncCall')?.funcname).at(-1);
  if (aliasname) node.alias ??= { aliasname };
  if (!node.pin) return;
  const { oid, columns } = node.pin;
  const live = liveColumns({ columns: columnsOf(must(catalog.find(oid))) });
  node.alias = {
    ...node.alias,
    colnames: strings(...live.map(({ name, number }) => columns[number - 1] ?? `${name}_${number}`)),
  };
}

/** The tree with each function and type under its present name, and its schema. */
export function currentTree({ catalog }: Env, query: StoredQuery): Ast {
  const tree = structuredClone(query.tree) as Ast;
  const nameOf = (pin: Oid | string, written: string) => {
    if (typeof pin === 'string') return strings(pin, written);
    const object = must(catalog.find(pin));
    if (object.kind === 'extension') return strings(must(catalog.find(object.schema)).name, written);
    return strings(must(catalog.find(object.parent)).name, object.name);
  };
  eachNode(tree, (node, key) => {
    // A user's routine or type, an extension, or the schema of a built-in function.
    const pin = node.pin as Oid | string | undefined;
    if (key === 'FuncCall' && pin) node.funcname = nameOf(pin, must(stringsOf((node as FuncCall).funcname).at(-1)));
    else if (key === 'A_Expr' && pin) node.name = nameOf(pin, must(stringsOf((node as A_Expr).name).at(-1)));
    else if (isTypeName(key) && pin) node.names = nameOf(pin, must(stringsOf((node as TypeName).names).at(-1)));
    else if (key === 'ResTarget' && node.implied) node.name = node.implied;
    else if (key === 'String' && pin) {
      const { oid, column = 0 } = node.pin as Dependency;
      node.sval = columnsOf(must(catalog.find(oid)))[column - 1]?.name;
    } else if (key === 'RangeFunction') nameFunctionRows(catalog, node);
  });
  return tree;
}

/** Binds it apart from the statement that uses it, with the rights of `owner`. */
export function bindStoredQuery(binder: Binder, query: StoredQuery, owner?: Oid, bind = bindStatement): BoundStatement {
  return binder.apart(query, owner, () => bind(binder, currentTree(binder.env, query)));
}
