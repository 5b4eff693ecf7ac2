// Plans to generated loops. Operators that handle a row at a time are fused into one function, each wrapping the
// code of the one above it. The others are ordinary generators (`sources.ts`), which such a loop reads in batches.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Value } from '../../catalog/types/type.ts';
import { isFull } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, type Task } from '../../storage/stream.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import { type Assignment, type Plan, type PlanOf, passesThrough, passThrough } from '../algebra/plan.ts';
import { isVolatile, outputOf, partsOf, somePlan } from '../algebra/walk.ts';
import { readsVectors } from '../columns/policy.ts';
import { compileShared } from '../threads/share.ts';
import { splitForThreads } from '../threads/split.ts';
import { aggregateCode } from './aggregate-code.ts';
import { compileDictionaryScan, isDictionaryScan } from './dictionary-scan.ts';
import { conditionCode, expressionCode } from './expression-code.ts';
import type { Frame, Runner } from './frame.ts';
import { loneSetCode } from './function-scan.ts';
import { joinCode } from './join-code.ts';
import { Overflow } from './join-table.ts';
import { isLocal, lowerGather } from './local-gather.ts';
import { beginCount, endCount } from './measure.ts';
import { type Code, Program } from './program.ts';
import { bindKept, scaleOf, unitsCode } from './scaled.ts';
import { sortCode } from './sort-code.ts';
import { compileSource, isSource } from './sources.ts';
import { vectorScanCode } from './vector-scan.ts';

/** The code for one row, whose columns are in scope when it is called. It must not `break` or `continue` a loop. */
export type Consume = () => Code;

const sameColumns = (a: readonly ColumnRef[], b: readonly ColumnRef[]): boolean =>
  a.length === b.length && a.every(({ id }, i) => id === b[i]?.id);

export function compilePlan(catalog: Catalog, plan: Plan, output: readonly ColumnRef[] = outputOf(plan)): Runner {
  const lowered = plan.kind === 'gather' ? lowerGather(plan) : undefined;
  if (lowered) return compilePlan(catalog, lowered, output);
  if (isSource(plan) && !vectorScanIn(plan) && sameColumns(outputOf(plan), output)) return compileSource(catalog, plan);
  if (plan.kind === 'project' && plan.columns.every(passesThrough)) return compilePlan(catalog, plan.input, output);
  if (!somePlan(plan, (part) => part.kind === 'join' && part.method === 'hash'))
    return generate(new Program(catalog), plan, output);

  // Every hash table is built before the first row leaves, so one that overflows can be met by starting again.
  const repeatable = !somePlan(
    plan,
    (part) => WRITES.includes(part.kind) || partsOf(part).expressions.some((expr) => isVolatile(catalog, expr)),
  );
  const overflowed = new Set<unknown>();
  const fused = new Set<unknown>();
  const fuses = (join: Plan) => repeatable && !overflowed.has(join) && fused.add(join).size > 0;
  let run = generate(new Program(catalog, fuses), plan, output);
  return function* (frame) {
    for (;;) {
      try {
        return yield* run(frame);
      } catch (error) {
        if (!(error instanceof Overflow) || !fused.has(error.join)) throw error;
        overflowed.add(error.join);
        run = generate(new Program(catalog, fuses), plan, output);
      }
    }
  };
}

const doubled = new WeakSet<Program>();

const WRITES: readonly string[] = ['modify', 'lock'];

function generate(program: Program, plan: Plan, output: readonly ColumnRef[]): Runner {
  if (plan.kind === 'sort' && sameColumns(outputOf(plan), output))
    return program.build('function*', 'frame', sortCode(program, plan));
  const mayBeWide = output.some(({ type }) => ['text', 'blob', 'packed'].includes(program.catalog.type(type).storage));
  const full = mayBeWide ? `${program.ref(isFull)}(out)` : `out.length === ${BATCH_ROWS}`;
  const emit = () => `out.push(${program.row(output)}); if (${full}) { yield out; out = []; }`;
  const loops = plan.kind === 'join' ? joinCode(program, plan, emit) : produce(program, plan, emit);
  return program.build('function*', 'frame', `let out = []; ${loops} if (out.length > 0) yield out;`);
}

function vectorScanIn(plan: Plan): PlanOf<'fragmentScan'> | undefined {
  const scan = plan.kind === 'gather' && isLocal(plan) ? plan.input : plan;
  return scan.kind === 'fragmentScan' && (scan.fed || readsVectors(scan)) ? scan : undefined;
}

/** Loops over a stream. `perRow` gets the name of each of its rows. */
export function rowsCode(program: Program, stream: Code, perRow: (row: Code) => Code): Code {
  const [batch, i, row] = [program.name('b'), program.name('i'), program.name('row')];
  return `for (const ${batch} of ${stream}) {
    if (${batch} instanceof Promise) yield ${batch};
    else for (let ${i} = 0; ${i} < ${batch}.length; ${i}++) { const ${row} = ${batch}[${i}]; ${program.pace()} ${perRow(row)} }
  }`;
}

export const streamCode = (program: Program, plan: Plan, run: unknown, perRow: (row: Code) => Code): Code =>
  rowsCode(program, program.withOuter(plan, `${program.ref(run)}(frame)`), perRow);

/** Brings computed columns into scope. */
export function assignCode(program: Program, assignments: readonly Assignment[]): Code {
  const computed = assignments.filter((assignment) => !passesThrough(assignment));
  const values = computed.map(({ value }) => {
    if (value.kind === 'column') return { binding: program.binding(value.id) };
    const scale = value.kind === 'const' ? undefined : scaleOf(program, value);
    return { scale, code: scale === undefined ? expressionCode(program, value) : unitsCode(program, value) };
  });
  const declarations = values.map(({ binding, scale, code }, i) => {
    const [{ id }, name] = [(computed[i] as Assignment).column, program.name('c')];
    if (binding) program.rebind(id, binding);
    else bindKept(program, id, name, scale);
    return binding ? '' : `const ${name} = ${code};`;
  });
  return declarations.join(' ');
}

/** `conjuncts` are a hint from a filter directly above: rows that fail them need not be produced. */
export function produce(program: Program, plan: Plan, consume: Consume, conjuncts?: readonly Expr[]): Code {
  const { catalog } = program;
  switch (plan.kind) {
    case 'filter':
      return filterCode(program, plan, consume);
    case 'project':
      return produce(program, plan.input, () => `${assignCode(program, plan.columns)} ${consume()}`);
    case 'limit':
      return limitCode(program, plan, consume);
    case 'aggregate': {
      const split = splitForThreads(catalog, plan);
      if (!split) return aggregateCode(program, plan, (add) => produce(program, plan.input, add), consume);
      const partials = (use: Consume) => readCode(program, plan, compileShared(catalog, split), use);
      if (plan.step === 'partial') return partials(consume);
      const groups = plan.groups.map(({ column }) => passThrough(column));
      return aggregateCode(program, { ...plan, input: split.plan, groups, step: 'final' }, partials, consume);
    }
    case 'join':
      if (plan.type !== 'full' && !(plan.type === 'left' && plan.buildsLeft)) return joinCode(program, plan, consume);
      // A join that emits from two places doubles the code above it, so only one such is fused.
      if (plan.method !== 'hash' || !program.fuses(plan) || doubled.has(program)) break;
      doubled.add(program);
      return joinCode(program, plan, consume);
    case 'functionScan': {
      const loop = loneSetCode(program, plan, consume);
      if (loop) return loop;
      break;
    }
    case 'gather':
    case 'fragmentScan': {
      const lowered = plan.kind === 'gather' ? lowerGather(plan) : undefined;
      if (lowered) return produce(program, lowered, consume);
      const scan = vectorScanIn(plan);
      if (scan) return vectorScanCode(program, plan, scan, consume, conjuncts);
    }
  }
  return readCode(program, plan, compilePlan(catalog, plan), consume);
}

/** Loops over the rows of a plan that has been compiled apart. */
export const readCode = (program: Program, plan: Plan, run: Runner, consume: Consume): Code =>
  streamCode(program, plan, run, (row) => `${program.declare(outputOf(plan), (i) => `${row}[${i}]`)} ${consume()}`);

function filterCode(program: Program, plan: PlanOf<'filter'>, consume: Consume): Code {
  const { input, conjuncts, watch } = plan;
  const source = (each: Consume) =>
    isDictionaryScan(program.catalog, input)
      ? streamCode(
          program,
          plan,
          compileDictionaryScan(program.catalog, input, conjuncts),
          (row) => `${program.declare(outputOf(input), (i) => `${row}[${i}]`)} ${each()}`,
        )
      : produce(program, input, each, conjuncts);
  const loop = (count: Code) => source(() => `if (${conditionCode(program, conjuncts)}) { ${count} ${consume()} }`);
  // A thread that shares a scan sees only some of its rows.
  if (watch === undefined || (input.kind === 'fragmentScan' && input.fed)) return loop('');
  const [passed, id] = [program.name('passed'), program.ref(watch)];
  return `let ${passed} = 0; ${program.ref(beginCount)}(frame, ${id}); ${loop(`${passed}++;`)}
    ${program.ref(endCount)}(frame, ${id}, ${passed});`;
}

function rowCount(value: Value, clause: 'LIMIT' | 'OFFSET'): number {
  if (value === null) return clause === 'LIMIT' ? Infinity : 0;
  if (Number(value) >= 0) return Number(value);
  const code =
    clause === 'LIMIT' ? SqlState.invalidRowCountInLimitClause : SqlState.invalidRowCountInResultOffsetClause;
  throw new SqlError(code, `${clause} must not be negative`);
}

function limitCode(program: Program, plan: PlanOf<'limit'>, consume: Consume): Code {
  const [skip, left, label] = [program.name('skip'), program.name('left'), program.label()];
  const count = (expr: Expr | undefined, clause: string) =>
    `${program.ref(rowCount)}(${expr ? expressionCode(program, expr) : null}, '${clause}')`;
  return `let ${skip} = ${count(plan.offset, 'OFFSET')}, ${left} = ${count(plan.count, 'LIMIT')};
    ${label}: if (${left} > 0) {
      ${produce(program, plan.input, () => `if (${skip} > 0) ${skip}--; else { ${consume()} if (--${left} === 0) ${program.leave(label)} }`)}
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
  program.mayPause = false;
  return program.build('function', 'frame', `return ${expressionCode(program, expr)};`);
}
