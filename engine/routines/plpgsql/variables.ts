// A running PL/pgSQL routine's variables, and the evaluation of its expressions and queries.

import type { Env } from '../../../catalog/env.ts';
import { must, SqlError, SqlState, unsupported } from '../../../catalog/errors.ts';
import type { Catalog } from '../../../catalog/schema/catalog.ts';
import { bool } from '../../../catalog/types/boolean.ts';
import { int4 } from '../../../catalog/types/integer.ts';
import { isRowType, RECORD_OID, type RecordField, type SqlRecord } from '../../../catalog/types/record.ts';
import { text } from '../../../catalog/types/text.ts';
import type { Row, Value } from '../../../catalog/types/type.ts';
import type { Task } from '../../../storage/stream.ts';
import type { Typed } from '../../algebra/expression.ts';
import { Prepared } from '../../session/prepared.ts';
import type { Result } from '../../session/result.ts';
import { syntaxError } from '../../sql/ast.ts';
import { parse } from '../../sql/parse.ts';
import { intoOf } from '../../sql/statement.ts';
import { resolveTypeName } from '../../sql/type-names.ts';
import type { Activation } from '../activation.ts';
import { outcomeOf, RoutineQuery, runFor } from '../routine-query.ts';
import { assigned, fieldsOfType, packRow, spread } from '../values.ts';
import { checkNotConstant } from './declarations.ts';
import { extraCheck } from './settings.ts';
import type { Expression, Program, Source, Target, Variable } from './syntax.ts';

export const [BOOL, INTEGER, TEXT] = [{ type: bool.oid }, { type: int4.oid }, { type: text.oid }];

const declaredTypes = (_: Catalog) => new WeakMap<Variable, Typed>();

export class Variables {
  /** That of the expression that was evaluated last. */
  lastType: Typed = TEXT;
  /** The text of the SQL statement that is under way, for an error's context. */
  runningSql: string | undefined;
  /** How many open loops read the rows of an INSERT, UPDATE or DELETE. */
  changingLoops = 0;

  constructor(
    readonly activation: Activation,
    readonly program: Program,
  ) {}

  get env(): Env {
    return this.activation.statement;
  }

  /** Undefined, with nothing done, if it may have to wait. */
  evaluateNow(expression: Expression): Value | undefined {
    const select = expression.selectFor(this.activation);
    if (!select?.immediate) return undefined;
    this.lastType = select.columns[0] as Typed;
    return select.immediate(this.activation.frame);
  }

  /** Whether a condition holds, or undefined as for `evaluateNow`. */
  holdsNow(condition: Expression): boolean | undefined {
    const value = this.evaluateNow(condition);
    return value === undefined ? value : assigned(this.env, value, this.lastType, BOOL) === true;
  }

  *evaluate(expression: Expression): Task<Value> {
    const { columns = [], rows } = yield* expression.run(this.activation, 2);
    if (columns.length !== 1) throw syntaxError(`query returned ${columns.length} columns`);
    if (rows.length > 1) throw new SqlError(SqlState.cardinalityViolation, 'query returned more than one row');
    this.lastType = must(columns[0]);
    return rows[0]?.[0] ?? null;
  }

  *evaluateAs(expression: Expression, type: Typed): Task<Value> {
    return assigned(this.env, yield* this.evaluate(expression), this.lastType, type);
  }

  /** As the value's type prints it. */
  *print(expression: Expression): Task<string | null> {
    const value = yield* this.evaluate(expression);
    return value === null ? null : this.env.catalog.type(this.lastType.type).format(value, this.env);
  }

  /** The statements of an EXECUTE, and their parameters. */
  *dynamic({ text: written, using }: Exclude<Source, RoutineQuery>): Task<[Prepared[], Row]> {
    const sql = yield* this.print(written);
    if (sql === null) throw new SqlError(SqlState.nullValueNotAllowed, 'query string argument of EXECUTE is null');
    const [params, types]: [Value[], number[]] = [[], []];
    for (const expression of using) {
      params.push(yield* this.evaluate(expression));
      types.push(this.lastType.type);
    }
    const trees = parse(sql);
    if (trees.some((ast) => 'SelectStmt' in ast && intoOf(ast.SelectStmt)))
      throw unsupported('EXECUTE of SELECT ... INTO');
    this.runningSql = sql;
    return [trees.map((ast) => new Prepared(ast, using.length > 0 ? types : undefined)), params];
  }

  *start(source: Source): Task<Result> {
    if (source instanceof RoutineQuery) {
      this.runningSql = source.text;
      return yield* source.start(this.activation);
    }
    const [statements, params] = yield* this.dynamic(source);
    const last = statements.pop();
    for (const earlier of statements) yield* outcomeOf(yield* runFor(this.activation, earlier, params));
    return last ? yield* runFor(this.activation, last, params) : { tag: '' };
  }

  /** Gives a variable its declared type, and NULL. */
  reset(slot: number): void {
    const { types, values } = this.activation;
    const variable = must(this.program.variables[slot]);
    const type = must(variable.type);
    values[slot] = null;
    if ('like' in type) {
      types[slot] =
        type.field === undefined ? must(types[type.like]) : this.#field({ slot: type.like, field: type.field })[1];
      return;
    }
    const known = this.env.catalog.derive(declaredTypes);
    types[slot] = known.get(variable) ?? resolveTypeName(this.env, type);
    known.set(variable, types[slot]);
  }

  assign({ slot, field }: Target, value: Value, from: Typed): void {
    const {
      env,
      activation: { types, values },
    } = this;
    const { name, notNull, isRecord } = must(this.program.variables[slot]);
    const type = must(types[slot]);
    const composite = field === undefined ? undefined : env.catalog.type(type.type);
    const at = composite?.fields?.findIndex((candidate) => candidate.name === field && !candidate.dropped) ?? -1;
    if (composite?.fields && at >= 0 && !composite.base) {
      const { type: fieldType, typmod } = must(composite.fields[at]);
      const old = values[slot] as Row | null;
      const row = composite.fields.map((_, i) => old?.[i] ?? null);
      row[at] = assigned(env, value, from, { type: fieldType.oid, typmod });
      values[slot] = row;
    } else if (field !== undefined) {
      const [position, described] = this.#field({ slot, field });
      const fields = must(fieldsOfType(env, type));
      const old = values[slot] === null ? fields.map(() => null) : spread(env, must(values[slot]), type.type).values;
      const row = old.with(position, assigned(env, value, from, described));
      values[slot] = type.type === RECORD_OID ? { fields, values: row } : packRow(env, row, fields, type);
    } else if (value === null && notNull) {
      throw new SqlError(
        SqlState.nullValueNotAllowed,
        `null value cannot be assigned to variable "${name}" declared NOT NULL`,
      );
    } else if (!isRecord) values[slot] = assigned(env, value, from, type);
    else {
      const isRow = isRowType(env.catalog.type(from.type));
      if (value !== null && !isRow)
        throw new SqlError(SqlState.datatypeMismatch, 'cannot assign non-composite value to a record variable');
      values[slot] = value;
      types[slot] =
        isRow && from.type !== RECORD_OID
          ? { type: from.type }
          : { type: RECORD_OID, fields: (value as SqlRecord | null)?.fields };
    }
  }

  /** A lone row variable takes all the columns, and otherwise each target takes one. No row is a row of NULLs. */
  assignRow(targets: readonly Target[], row: Row | undefined, columns: readonly RecordField[]): void {
    const [first] = targets as [Target];
    const isWhole = targets.length === 1 && first.field === undefined && this.holdsRow(first.slot);
    const wanted = isWhole ? this.#widthOf(first.slot) : targets.length;
    if (row && (wanted ?? columns.length) !== columns.length)
      extraCheck(this.activation.statement, 'strict_multi_assignment')?.(
        SqlState.datatypeMismatch,
        'number of source and target fields in assignment does not match',
      );
    if (isWhole) this.assign(first, { fields: columns, values: row ?? columns.map(() => null) }, { type: RECORD_OID });
    else for (const [i, target] of targets.entries()) this.assign(target, row?.[i] ?? null, columns[i] ?? TEXT);
  }

  /** Undefined for a record, which takes any row. */
  #widthOf(slot: number): number | undefined {
    if (this.program.variables[slot]?.isRecord) return undefined;
    return fieldsOfType(this.env, must(this.activation.types[slot]))?.length;
  }

  checkVariable(slot: number): void {
    checkNotConstant(must(this.program.variables[slot]));
  }

  holdsRow(slot: number): boolean {
    return isRowType(this.env.catalog.type(must(this.activation.types[slot]).type));
  }

  set found(value: boolean) {
    this.activation.values[this.program.found] = value;
  }

  #field({ slot, field }: Target): [position: number, field: RecordField] {
    const { name } = must(this.program.variables[slot]);
    const fields = fieldsOfType(this.env, must(this.activation.types[slot]));
    if (!fields && !this.holdsRow(slot)) throw syntaxError(`"${name}.${field}" is not a known variable`);
    if (!fields) throw new SqlError(SqlState.objectNotInPrerequisiteState, `record "${name}" is not assigned yet`);
    const position = fields.findIndex((candidate) => candidate.name === field);
    if (position < 0) throw new SqlError(SqlState.undefinedColumn, `record "${name}" has no field "${field}"`);
    return [position, must(fields[position])];
  }
}
