// Functions and procedures in LANGUAGE sql.
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { isInput, type Routine } from '../../catalog/schema/definitions.ts';
import { isRowType, RECORD_OID, type RecordField } from '../../catalog/types/record.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { canCoerce } from '../sql/coerce.ts';
import { bindStatement } from '../sql/statement.ts';
import type { Activation, Names } from './activation.ts';
import { RoutineQuery } from './routine-query.ts';
import { parameterNames, resultRow, type Signature } from './signature.ts';
import { sqlStatementsOf } from './sql-body.ts';
import { assigned, spread } from './values.ts';

export const sqlNames = (routine: Routine): Names =>
  parameterNames(
    routine,
    routine.parameters.flatMap((parameter, slot) => (isInput(parameter) ? slot : [])),
  );

const bodies = (_: Catalog) => new WeakMap<Routine, RoutineQuery[]>();

function bodyOf(env: Env, routine: Routine): RoutineQuery[] {
  let body = env.catalog.derive(bodies).get(routine);
  if (!body) {
    body = sqlStatementsOf(env, routine).map((tree) => new RoutineQuery(tree, sqlNames(routine), 'use_column'));
    env.catalog.derive(bodies).set(routine, body);
  }
  return body;
}

/** Gives the result for each row of the last statement, whose columns must suit the declared type. */
function resultMaker(
  env: Env,
  routine: Routine,
  signature: Signature,
  columns: readonly RecordField[] | undefined,
): (row: Row) => Value {
  const { catalog } = env;
  const { returns, fields } = signature;
  const mismatch = (detail: string) => {
    const message = `return type mismatch in function declared to return ${catalog.type(returns.type).displayName}`;
    return new SqlError(SqlState.invalidFunctionDefinition, message, { detail });
  };
  if (!columns) throw mismatch("Function's final statement must be SELECT or INSERT/UPDATE/DELETE RETURNING.");
  const fits = (from: number, to: number) => canCoerce(catalog, from, to, 'assignment');
  const only = columns.length === 1 ? columns[0] : undefined;
  if (!isRowType(catalog.type(returns.type))) {
    if (!only) throw mismatch('Final statement must return exactly one column.');
    if (!fits(only.type, returns.type)) throw mismatch(`Actual return type is ${catalog.type(only.type).displayName}.`);
    return ([value = null]) => assigned(env, value, only, returns);
  }
  if (only && !routine.procedure && isRowType(catalog.type(only.type)) && fits(only.type, returns.type)) {
    return ([value = null]) => {
      if (value === null || (only.type === returns.type && returns.type !== RECORD_OID)) return value;
      const row = spread(env, value, only.type);
      if (
        fields &&
        (row.fields.length !== fields.length ||
          row.fields.some(
            ({ type }, i) =>
              type !== fields[i]?.type && catalog.type(type).category !== 'X' && returns.type === RECORD_OID,
          ))
      )
        throw new SqlError(
          SqlState.datatypeMismatch,
          'function return row and query-specified return row do not match',
        );
      return resultRow(env, signature, row.values, row.fields);
    };
  }
  if (fields && fields.length !== columns.length)
    throw mismatch(`Final statement returns too ${columns.length < fields.length ? 'few' : 'many'} columns.`);
  const wrong = fields?.findIndex((field, i) => !fits(must(columns[i]).type, field.type)) ?? -1;
  if (wrong >= 0) throw mismatch(`Final statement returns the wrong type at column ${wrong + 1}.`);
  return (row) => resultRow(env, signature, row, columns);
}

/** What CREATE FUNCTION checks. A command may make what later statements use, so binding stops at the first. */
export function checkSqlBody(env: Env, routine: Routine, signature: Signature, binds: boolean): void {
  const body = bodyOf(env, routine);
  if (!binds) return;
  let columns: RecordField[] | undefined;
  for (const query of body) {
    const bound = query.isQuery ? bindStatement(query.binder(env, signature.parameters), query.ast) : undefined;
    columns = bound?.returnsRows ? bound.columns.map(({ name, column }) => ({ name, type: column.type })) : undefined;
  }
  if (!signature.isVoid) resultMaker(env, routine, signature, columns);
}

/** For a function whose whole body is one value that reads no table. Undefined, with nothing done, for any other. */
export function sqlResultNow(activation: Activation, routine: Routine, signature: Signature): Value | undefined {
  const body = bodyOf(activation.env, routine);
  const select = body.length === 1 && !routine.returnsSet ? body[0]?.selectFor(activation) : undefined;
  const { type } = signature.returns;
  const isPlain = select?.columns[0]?.type === type && type !== RECORD_OID && !signature.isVoid;
  return isPlain ? select.immediate?.(activation.frame) : undefined;
}

export function* runSqlRoutine(activation: Activation, routine: Routine, signature: Signature): Task<Value> {
  const { env } = activation;
  const body = bodyOf(env, routine);
  let at = 0;
  activation.place = () => `SQL function "${routine.name}" statement ${at + 1}`;
  for (; at < body.length - 1; at++) yield* must(body[at]).run(activation);
  const last = body.at(-1);
  const outcome = last && (yield* last.run(activation, routine.returnsSet ? undefined : 1));
  if (signature.isVoid) {
    if (routine.returnsSet) return [];
    const passesOn = !routine.procedure && outcome?.columns?.[0]?.type === routine.returns;
    return passesOn ? (outcome.rows[0]?.[0] ?? null) : null;
  }
  const make = resultMaker(env, routine, signature, outcome?.columns);
  const { rows } = must(outcome);
  return routine.returnsSet ? rows.map(make) : rows[0] ? make(rows[0]) : null;
}
