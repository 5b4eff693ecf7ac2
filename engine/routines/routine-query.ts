// A statement in a routine's body. The routine's variables are its parameters, by slot.

import type { ColumnRef } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { isRowType, RECORD_OID } from '../../catalog/types/record.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import { constant, type Expr, someExpr, type Typed } from '../algebra/expression.ts';
import { ONE_ROW } from '../algebra/plan.ts';
import { isVolatile, partsOf, somePlan } from '../algebra/walk.ts';
import type { Evaluator } from '../executor/compile.ts';
import { compileExpressions, compileValue } from '../executor/evaluate.ts';
import type { Frame } from '../executor/frame.ts';
import { execute } from '../session/execute.ts';
import { Binding, type Executable } from '../session/prepared.ts';
import type { QueryPlan } from '../session/query-plan.ts';
import type { Result } from '../session/result.ts';
import { runPlan } from '../session/run-plan.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, as, describeKind, kindOf, stringsOf } from '../sql/ast.ts';
import { Binder, type Variables } from '../sql/binder.ts';
import { bindIndirection } from '../sql/indirection.ts';
import { onlyNamed, type Scope } from '../sql/scope.ts';
import { type BoundStatement, bindStatement, isQuery } from '../sql/statement.ts';
import { type Activation, lookUp, type Names } from './activation.ts';
import { type ArrayEdit, compileArrayEdit, slotsShared } from './array-edits.ts';

/** What a name means if it could be a column and a variable. */
export type Conflict = 'error' | 'use_variable' | 'use_column';

/** The variable that holds a trigger's transition table. No identifier can have this name. */
export const transitionName = (table: string): string => `\0${table}`;

function namesColumn(scope: Scope, path: readonly string[], isStar: boolean): boolean {
  const name = must(path.at(-1));
  if (isStar) return scope.findRange(name) !== undefined;
  if (path.length === 1) return (scope.findColumn(name) ?? scope.findRange(name)) !== undefined;
  return onlyNamed(scope.findRange(must(path.at(-2)))?.columns ?? [], name) !== undefined;
}

export class RoutineVariables implements Variables {
  /** The types that binding assumed. */
  readonly assumed = new Map<number, Typed>();

  constructor(
    private readonly names: Names | undefined,
    private readonly types: readonly Typed[],
    private readonly conflict: Conflict,
    private readonly values: Row = [],
  ) {}

  named(scope: Scope, { fields = [], location }: ColumnRef): Expr | undefined {
    const path = stringsOf(fields);
    const isStar = path.length < fields.length;
    const holdsRow = (slot: number) => isRowType(scope.binder.catalog.type(must(this.types[slot]).type));
    const found = lookUp(this.names, path).find(({ slot, used }) =>
      used === fields.length ? true : used === fields.length - 1 && holdsRow(slot),
    );
    if (!found) return undefined;
    if (this.conflict !== 'use_variable' && namesColumn(scope, path, isStar)) {
      if (this.conflict === 'use_column') return undefined;
      throw new SqlError(SqlState.ambiguousColumn, `column reference "${path.join('.')}" is ambiguous`, {
        detail: 'It could refer to either a PL/pgSQL variable or a table column.',
      });
    }
    const variable = this.#read(found.slot);
    if (found.used === path.length) return variable;
    if (variable.type === RECORD_OID && !variable.fields)
      throw new SqlError(SqlState.objectNotInPrerequisiteState, `record "${path.at(-2)}" is not assigned yet`);
    return bindIndirection(scope, variable, fields.slice(found.used), location);
  }

  numbered(number: number): Expr | undefined {
    const [found] = lookUp(this.names, [`$${number}`]);
    return found && this.#read(found.slot);
  }

  cursor(name: string): string | undefined {
    const value = this.values[lookUp(this.names, [name])[0]?.slot ?? -1];
    return typeof value === 'string' ? value : undefined;
  }

  table(name: string): Ast | undefined {
    const sval = transitionName(name);
    return lookUp(this.names, [sval]).length > 0 ? { ColumnRef: { fields: [{ String: { sval } }] } } : undefined;
  }

  #read(slot: number): Expr {
    const typed = must(this.types[slot]);
    this.assumed.set(slot, typed);
    return { kind: 'param', index: slot, type: typed.type, typmod: typed.typmod, fields: typed.fields };
  }
}

const sameShape = (a: Typed, b: Typed | undefined): boolean =>
  a === b ||
  (a.type === b?.type &&
    a.typmod === b.typmod &&
    (a.fields === b.fields || JSON.stringify(a.fields) === JSON.stringify(b.fields)));

interface Variant {
  readonly user: number;
  readonly temporarySchema: number | undefined;
  readonly fingerprint: string;
  readonly assumed: readonly Readonly<{ slot: number; typed: Typed }>[];
  readonly binding: Binding;
  /** Set if it reads no table, and so needs no plan and no snapshot. */
  readonly evaluate?: Evaluator;
  /** Set if it is also one value, which can be had without waiting. */
  readonly immediate?: (frame: Frame) => Value;
  /** The variables whose values it may keep or pass on. */
  readonly shared: readonly number[];
  /** Set if it reads no table, and changes a few items of a variable's array. */
  readonly edit?: ArrayEdit;
  readonly columns: readonly Column[];
  /** It calls something volatile, so computing more rows than are read would show. */
  readonly isVolatile: boolean;
}

function stillHolds({ assumed }: Variant, types: readonly Typed[]): boolean {
  for (const { slot, typed } of assumed) if (!sameShape(typed, types[slot])) return false;
  return true;
}

type Column = Typed & { readonly name: string };

/** Rows, with the names and types of their columns. */
export interface Outcome {
  readonly columns: readonly Column[] | undefined;
  readonly rows: Batch;
  /** How many rows it gave or changed. */
  readonly count: number;
}

const MAX_VARIANTS = 8;
const ONE_EMPTY_ROW: Batch = [[]];

function simpleEvaluator(
  catalog: Catalog,
  { plan, columns }: BoundStatement,
  types: readonly Typed[],
): Partial<Variant> {
  if (plan.kind !== 'project' || plan.input !== ONE_ROW) return {};
  // A stable routine reads with its caller's snapshot, which must then be a new one.
  const reads = (part: Expr) => {
    const called = part.kind === 'call' ? catalog.function(part.fn) : undefined;
    return part.kind === 'subquery' || (called?.routine !== undefined && called.volatility === 'stable');
  };
  if (plan.columns.some(({ value }) => someExpr(value, reads))) return {};
  const values = columns.map(
    ({ column }) => must(plan.columns.find((assigned) => assigned.column.id === column.id)).value,
  );
  const waits = (part: Expr) => {
    const called = part.kind === 'call' ? catalog.function(part.fn) : undefined;
    return called !== undefined && called.kind !== 'aggregate' && Boolean(called.waits || called.steps);
  };
  const [only, another] = values;
  const immediate = only && !another && !someExpr(only, waits) ? compileValue(catalog, only) : undefined;
  const edit = only && !another ? compileArrayEdit(catalog, only, types) : undefined;
  return { evaluate: compileExpressions(catalog, [], values), immediate, edit, shared: values.flatMap(slotsShared) };
}

export const columnsOfResult = ({ columns }: Result): Column[] | undefined =>
  columns?.map(({ name, type, typmod }) => ({ name, type: type.oid, typmod }));

/** Reads at most `limit` rows, and closes the result. */
export function* outcomeOf(result: Result, limit = Infinity): Task<Outcome> {
  const rows: Row[] = [];
  try {
    for (const item of result.rows ?? []) {
      if (item instanceof Promise) yield item;
      else {
        for (const row of item) rows.push(row);
        if (rows.length >= limit) break;
      }
    }
  } finally {
    result.close?.();
  }
  const counted =
    typeof result.tag === 'string' ? Number(/\d+$/.exec(result.tag)?.[0] ?? rows.length) : Math.min(rows.length, limit);
  return { columns: columnsOfResult(result), rows, count: counted };
}

/** Runs any statement for a routine, and gives its result unread. */
export function* runFor(activation: Activation, executable: Executable, params: Row): Task<Result> {
  const { statement } = activation;
  const kind = executable.ast && kindOf(executable.ast);
  if (kind === 'TransactionStmt' || (kind === 'CopyStmt' && !executable.isQuery))
    throw new SqlError(SqlState.featureNotSupported, `${describeKind(kind)} commands are not allowed in a routine`);
  if (activation.isVolatile) {
    const { session } = statement;
    const { inBatch } = session;
    // A command in a routine is never alone in its transaction. Only another procedure may end that.
    session.inBatch ||= !executable.isQuery && kind !== 'DoStmt';
    try {
      return yield* execute(session, executable, params);
    } finally {
      session.inBatch = inBatch;
    }
  }
  if (!executable.isQuery) activation.refuseChange(describeKind(kind ?? ''));
  const [plan, values] = executable.resolve(statement, params);
  if (plan.writes) activation.refuseChange(plan.bound.tag.replace(' 0', '').replace('SELECT', 'SELECT FOR UPDATE'));
  return { ...(yield* runPlan(statement, plan, values)), close: undefined };
}

export class RoutineQuery {
  readonly isQuery: boolean;
  /** As it was written, where an error's context quotes it. */
  text: string | undefined;
  readonly #isSelect: boolean;
  /** By the catalog's definitions, and weakly, as a plan keeps its version alive. */
  readonly #variants = new WeakMap<object, readonly Variant[]>();
  readonly #limited: RoutineQuery[] = [];

  constructor(
    readonly ast: Ast,
    private readonly names: Names | undefined,
    private readonly conflict: Conflict,
    private readonly bindWith: (binder: Binder, ast: Ast) => BoundStatement = bindStatement,
  ) {
    this.isQuery = isQuery(ast);
    this.#isSelect = this.isQuery && 'SelectStmt' in ast;
  }

  binder(env: Env, types: readonly Typed[], values?: Row): Binder {
    const binder = new Binder(env);
    // A materialized view's first rows must be those of its stored query, which has no variables.
    const names = as(this.ast, 'CreateTableAsStmt')?.objtype === 'OBJECT_MATVIEW' ? undefined : this.names;
    binder.variables = new RoutineVariables(names, types, this.conflict, values);
    return binder;
  }

  /** Another statement that sees the same variables. */
  beside(ast: Ast): RoutineQuery {
    return new RoutineQuery(ast, this.names, this.conflict);
  }

  executableFor(activation: Activation): Executable {
    return {
      ast: this.ast,
      isQuery: this.isQuery,
      resolve: (statement, params) => this.#resolve(statement, activation, params),
      beside: (ast) => this.beside(ast).executableFor(activation),
    };
  }

  /** The rows may be read while the variables change, so it runs with a copy of them. */
  start(activation: Activation): Task<Result> {
    return runFor(activation, this.executableFor(activation), activation.values.slice());
  }

  /** Undefined unless it is a SELECT. */
  selectFor(activation: Activation): Variant | undefined {
    if (!this.#isSelect) return undefined;
    const variant = this.#variant(activation.statement, activation.types);
    activation.share(variant.shared);
    return variant;
  }

  editFor({ statement, types }: Activation): ArrayEdit | undefined {
    return this.#isSelect ? this.#variant(statement, types).edit : undefined;
  }

  *run(activation: Activation, limit?: number): Task<Outcome> {
    const variant = this.selectFor(activation);
    if (!variant?.evaluate) {
      const query = limit !== undefined && variant?.isVolatile ? this.#limitedTo(limit) : this;
      return yield* outcomeOf(yield* query.start(activation), limit);
    }
    const rows = yield* variant.evaluate(activation.frame, ONE_EMPTY_ROW);
    return { columns: variant.columns, rows, count: 1 };
  }

  #limitedTo(count: number): RoutineQuery {
    this.#limited[count] ??= new RoutineQuery(this.ast, this.names, this.conflict, (binder, ast) => {
      const bound = this.bindWith(binder, ast);
      return { ...bound, plan: { kind: 'limit', input: bound.plan, count: constant(int8.oid, count) } };
    });
    return this.#limited[count];
  }

  #resolve(statement: Statement, activation: Activation, params: Row): [QueryPlan, Row] {
    const { binding, assumed } = this.#variant(statement, activation.types, params);
    // Even a glance counts here, since a cursor takes it later.
    activation.share(assumed.map(({ slot }) => slot));
    return [binding.planFor(statement, params), params];
  }

  #variant(env: Env, types: readonly Typed[], values?: Row): Variant {
    const { catalog, user, temporarySchema } = env;
    const { fingerprint } = env.settings;
    const variants = this.#variants.get(catalog.definitions) ?? [];
    for (const known of variants) {
      if (known.user !== user || known.fingerprint !== fingerprint) continue;
      if (known.temporarySchema === temporarySchema && stillHolds(known, types)) return known;
    }
    const binder = this.binder(env, types, values);
    const bound = this.bindWith(binder, this.ast);
    const { assumed } = binder.variables as RoutineVariables;
    const variant = {
      user,
      temporarySchema,
      fingerprint,
      assumed: [...assumed].map(([slot, typed]) => ({ slot, typed })),
      shared: [...assumed.keys()],
      binding: new Binding(bound, []),
      ...simpleEvaluator(catalog, bound, types),
      isVolatile: somePlan(bound.plan, (part) => partsOf(part).expressions.some((expr) => isVolatile(catalog, expr))),
      columns: bound.columns.map(({ name, column: { type, typmod } }) => ({ name, type, typmod })),
    };
    if (binder.reusable) this.#variants.set(catalog.definitions, [...variants.slice(1 - MAX_VARIANTS), variant]);
    return variant;
  }
}
