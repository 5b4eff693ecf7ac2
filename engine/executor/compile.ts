// Plans to generated loops. Operators that handle a row at a time are fused into one function, each wrapping the
// code of the one above it. The others are ordinary generators (`sources.ts`), which such a loop reads in batches.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Value } from '../../catalog/types/type.ts';
import { BATCH_ROWS, type Batch, type Task } from '../../storage/stream.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { aggregateCode } from './aggregate-code.ts';
import { conditionCode, expressionCode } from './expression-code.ts';
import type { Frame, Runner } from './frame.ts';
import { joinCode } from './join-code.ts';
import { type Code, Program } from './program.ts';
import { compileSource, isSource } from './sources.ts';

/** The code for one row, whose columns are in scope when it is called. It must not `break` or `continue` a loop. */
export type Consume = () => Code;

export function compilePlan(catalog: Catalog, plan: Plan, output: readonly ColumnRef[] = outputOf(plan)): Runner {
  const sameColumns = (columns: readonly ColumnRef[]) =>
    columns.length === output.length && columns.every(({ id }, i) => id === output[i]?.id);
  if (isSource(plan) && sameColumns(outputOf(plan))) return compileSource(catalog, plan);
  if (
    plan.kind === 'project' &&
    plan.columns.every(({ column, value }) => value.kind === 'column' && value.id === column.id)
  ) {
    return compilePlan(catalog, plan.input, output);
  }
  const program = new Program(catalog);
  const emit = () => `if (out.push(${program.row(output)}) === ${BATCH_ROWS}) { yield out; out = []; }`;
  const loops = plan.kind === 'join' ? joinCode(program, plan, emit) : produce(program, plan, emit);
  return program.build('function*', 'frame', `let out = []; ${loops} if (out.length > 0) yield out;`);
}

/** Loops over a stream. `perRow` gets the name of each of its rows. */
export function streamCode(program: Program, plan: Plan, run: unknown, perRow: (row: Code) => Code): Code {
  const [batch, i, row] = [program.name('b'), program.name('i'), program.name('row')];
  return `for (const ${batch} of ${program.withOuter(plan, `${program.ref(run)}(frame)`)}) {
    if (${batch} instanceof Promise) yield ${batch};
    else for (let ${i} = 0; ${i} < ${batch}.length; ${i}++) { const ${row} = ${batch}[${i}]; ${program.pace()} ${perRow(row)} }
  }`;
}

export function produce(program: Program, plan: Plan, consume: Consume): Code {
  switch (plan.kind) {
    case 'filter':
      return produce(program, plan.input, () => `if (${conditionCode(program, plan.conjuncts)}) { ${consume()} }`);
    case 'project': {
      const computed = plan.columns.filter(({ column, value }) => value.kind !== 'column' || value.id !== column.id);
      const columns = computed.map(({ column }) => column);
      const valueAt = (i: number) => expressionCode(program, computed[i]?.value as Expr);
      return produce(program, plan.input, () => `${program.declare(columns, valueAt)} ${consume()}`);
    }
    case 'limit':
      return limitCode(program, plan, consume);
    case 'aggregate':
      return aggregateCode(program, plan, consume);
    case 'join':
      // A full join emits from two places, so fusing it would double the code above it.
      if (plan.type !== 'full') return joinCode(program, plan, consume);
  }
  const run = compilePlan(program.catalog, plan);
  return streamCode(
    program,
    plan,
    run,
    (row) => `${program.declare(outputOf(plan), (i) => `${row}[${i}]`)} ${consume()}`,
  );
}

function rowCount(value: Value, clause: 'LIMIT' | 'OFFSET'): number {
  if (value === null) return clause === 'LIMIT' ? Infinity : 0;
  if (Number(value) >= 0) return Number(value);
  const code =
    clause === 'LIMIT' ? SqlState.invalidRowCountInLimitClause : SqlState.invalidRowCountInResultOffsetClause;
  throw new SqlError(code, `${clause} must not be negative`);
}

function limitCode(program: Program, plan: PlanOf<'limit'>, consume: Consume): Code {
  const [skip, left, label] = [program.name('skip'), program.name('left'), program.name('limit')];
  const count = (expr: Expr | undefined, clause: string) =>
    `${program.ref(rowCount)}(${expr ? expressionCode(program, expr) : null}, '${clause}')`;
  return `let ${skip} = ${count(plan.offset, 'OFFSET')}, ${left} = ${count(plan.count, 'LIMIT')};
    ${label}: if (${left} > 0) {
      ${produce(program, plan.input, () => `if (${skip} > 0) ${skip}--; else { ${consume()} if (--${left} === 0) break ${label}; }`)}
    }`;
}

/** Computes a new row from each of `rows`. */
export type Evaluator = (frame: Frame, rows: Batch) => Task<Value[][]>;

export function compileExpressions(
  catalog: Catalog,
  input: readonly ColumnRef[],
  expressions: readonly Expr[],
): Evaluator {
  const program = new Program(catalog);
  const body = `const out = [];
    for (const row of rows) {
      ${program.declare(input, (i) => `row[${i}]`)} ${program.pace()}
      out.push([${expressions.map((expr) => expressionCode(program, expr))}]);
    }
    return out;`;
  return program.build('function*', 'frame, rows', body);
}

/** For an expression that reads no input and never waits, such as a key bound. */
export function compileValue(catalog: Catalog, expr: Expr): (frame: Frame) => Value {
  if (expr.kind === 'const') return () => expr.value;
  if (expr.kind === 'param') return (frame) => frame.params[expr.index] ?? null;
  if (expr.kind === 'column') return (frame) => frame.outer[expr.id] ?? null;
  const program = new Program(catalog);
  return program.build('function', 'frame', `return ${expressionCode(program, expr)};`);
}
