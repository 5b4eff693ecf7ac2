import { SqlError, SqlState } from '../../catalog/errors.ts';
import { gather } from '../../catalog/memory.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { SqlRecord } from '../../catalog/types/record.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import type { Task } from '../../storage/stream.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { columnsIn, returnsSet } from '../algebra/walk.ts';
import type { Consume } from './compile.ts';
import { compileExpressions } from './evaluate.ts';
import { expressionCode } from './expression-code.ts';
import { isFeed } from './feed.ts';
import type { Frame, Runner } from './frame.ts';
import type { Code, Program } from './program.ts';

/** A record that describes itself must match the query's column definition list. */
function bareRow(value: Value, columns: readonly ColumnRef[]): Row {
  if (value === null || Array.isArray(value)) return value ?? [];
  const { fields, values } = value as SqlRecord;
  if (fields.length === columns.length && fields.every(({ type }, i) => type === columns[i]?.type)) return values;
  throw new SqlError(SqlState.datatypeMismatch, 'function return row and query-specified return row do not match');
}

/** The usual case, of one set-returning call, as a loop within the loop around it. Undefined for any other. */
export function loneSetCode(program: Program, plan: PlanOf<'functionScan'>, consume: Consume): Code | undefined {
  const [only, another] = plan.calls;
  if (!only || another || isFeed(plan) || !returnsSet(program.catalog, only.call)) return undefined;
  const [item, row, number] = [program.name('item'), program.name('row'), program.name('number')];
  return `let ${number} = 0;
    for (const ${item} of ${expressionCode(program, only.call)} ?? []) {
      ${program.pace()}
      ${only.spreads ? `const ${row} = ${program.ref(bareRow)}(${item}, ${program.ref(only.columns)});` : ''}
      ${program.declare(only.columns, (i) => `${only.spreads ? `${row}[${i}]` : item} ?? null`)}
      ${program.declare(plan.ordinality ? [plan.ordinality] : [], () => `++${number}`)}
      ${consume()}
    }`;
}

function listed(values: Iterable<Value>): Value[] {
  const list: Value[] = [];
  for (const value of values) gather(list, value);
  return list;
}

/** With `keeps`, the scan runs again for the sake of another call, and as in PostgreSQL this one does not. */
function compileCall(catalog: Catalog, call: Expr, keeps: boolean): (frame: Frame) => Task<Value> {
  const evaluate = compileExpressions(catalog, [], [call]);
  return function* (frame) {
    if (keeps && frame.memo.has(call)) return frame.memo.get(call) as Value;
    const value = (yield* evaluate(frame, [[]]))[0]?.[0] ?? null;
    if (!keeps) return value;
    const result = value !== null && returnsSet(catalog, call) ? listed(value as Iterable<Value>) : value;
    frame.memo.set(call, result);
    return result;
  };
}

export function compileFunctionScan(catalog: Catalog, { calls, ordinality }: PlanOf<'functionScan'>): Runner {
  const isLateral = calls.some(({ call }) => columnsIn(call).size > 0);
  const evaluators = calls.map(({ call }) => compileCall(catalog, call, isLateral && columnsIn(call).size === 0));
  const shapes = calls.map(({ call, columns, spreads }) => ({ isSet: returnsSet(catalog, call), columns, spreads }));
  return function* (frame) {
    const results: Value[] = [];
    for (const evaluate of evaluators) results.push(yield* evaluate(frame));
    const sources = shapes.map((shape, i) => {
      const values = (shape.isSet ? (results[i] ?? []) : [results[i]]) as Iterable<Value>;
      return { ...shape, iterator: values[Symbol.iterator]() };
    });
    const gauge = new BatchGauge();
    let out: Row[] = [];
    for (let number = 1; ; number++) {
      const row: Value[] = [];
      let live = false;
      for (const { iterator, columns, spreads } of sources) {
        const { done, value = null } = iterator.next();
        live ||= !done;
        if (spreads) {
          const fields = bareRow(value, columns);
          for (let i = 0; i < columns.length; i++) row.push(fields[i] ?? null);
        } else row.push(value);
      }
      if (!live) break;
      if (ordinality) row.push(number);
      out.push(row);
      if (!gauge.isFilledBy(row)) continue;
      yield out;
      out = [];
      const pause = frame.control.pace();
      if (pause) yield pause;
    }
    if (out.length > 0) yield out;
  };
}
