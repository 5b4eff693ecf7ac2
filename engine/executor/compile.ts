// Plans to generated loops. Operators that handle a row at a time are fused into one function, each wrapping the
// code of the one above it. The others are ordinary generators, which such a loop reads in batches.

import { claimMemory } from '../../catalog/memory.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Value } from '../../catalog/types/type.ts';
import { BATCH_BYTES } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, type Task } from '../../storage/stream.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import { type Plan, type PlanOf, passesThrough } from '../algebra/plan.ts';
import { isVolatile, outputOf, partsOf, somePlan } from '../algebra/walk.ts';
import type { Frame, Runner } from './frame.ts';
import { lowerGather } from './local-gather.ts';
import type { CodeOf } from './program.ts';
import { type Code, Program } from './program.ts';
import { rangeCode } from './range-code.ts';
import { weightCode } from './weight-code.ts';

/** The code for one row, whose columns are in scope when it is called. It must not `break` or `continue` a loop. */
export type Consume = () => Code;

export interface Operator<P extends Plan> {
  /** As a generator of all its columns. Undefined where a generated loop does better. */
  run?(catalog: Catalog, plan: P): Runner | undefined;
  /** As a loop around the code above it. Undefined where it must run apart. `conjuncts` are as for `produce`. */
  fuse?(program: Program, plan: P, consume: Consume, conjuncts?: readonly Expr[]): Code | undefined;
  /** As the outermost loop of a function, where that differs. */
  loop?(program: Program, plan: P, consume: Consume): Code;
  /** As a whole generated function, which yields batches of all its columns. */
  body?(program: Program, plan: P): Code;
}

export type Operators = { readonly [K in Plan['kind']]: Operator<PlanOf<K>> };

let operators: Operators;

/** Operators compile their own inputs, so they depend on this file and not it on them. `operators.ts` lists them. */
export function defineOperators(all: Operators): void {
  operators = all;
}

const operatorOf = (plan: Plan) => operators[plan.kind] as Operator<Plan>;

const sameColumns = (a: readonly ColumnRef[], b: readonly ColumnRef[]): boolean =>
  a.length === b.length && a.every(({ id }, i) => id === b[i]?.id);

export function compilePlan(catalog: Catalog, plan: Plan, output: readonly ColumnRef[] = outputOf(plan)): Runner {
  const lowered = plan.kind === 'gather' ? lowerGather(plan) : undefined;
  if (lowered) return compilePlan(catalog, lowered, output);
  const operator = operatorOf(plan);
  const own = operator.run && sameColumns(outputOf(plan), output) && operator.run(catalog, plan);
  if (own) return own;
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

/** Each batch is one row, so none is computed before it is asked for. */
export function compileRowByRow(catalog: Catalog, plan: Plan): Runner {
  const program = new Program(catalog);
  const loops = produce(program, plan, () => `yield [${program.row(outputOf(plan))}];`);
  return program.build('function*', 'frame', loops);
}

const WRITES: readonly string[] = ['modify', 'lock'];

function generate(program: Program, plan: Plan, output: readonly ColumnRef[]): Runner {
  const operator = operatorOf(plan);
  if (operator.body && sameColumns(outputOf(plan), output))
    return program.build('function*', 'frame', operator.body(program, plan));
  const [made, bytes] = [program.name('made'), program.name('bytes')];
  const emit = () => {
    const weight = weightCode(program, output, (i) => `${made}[${i}]`);
    const isFull = `out.push(${made}) >= ${BATCH_ROWS}${weight ? ` || (${bytes} += ${weight}) > ${BATCH_BYTES}` : ''}`;
    return `{ const ${made} = ${program.row(output)}; if (${isFull}) ${program.soon(`yield out; out = []; ${bytes} = 0;`)} }`;
  };
  const loops = operator.loop?.(program, plan, emit) ?? produce(program, plan, emit);
  return program.build('function*', 'frame', `let out = [], ${bytes} = 0; ${loops} if (out.length > 0) yield out;`);
}

/** Loops over a stream. `perRow` gets the name of each of its rows. `source` tells how many to expect. */
export function rowsCode(program: Program, stream: Code, perRow: (row: Code) => Code, source?: Plan): Code {
  const [batch, i, row] = [program.name('b'), program.name('i'), program.name('row')];
  return `for (const ${batch} of ${stream}) {
    if (${batch} instanceof Promise) yield ${batch};
    else ${rangeCode(program, source, { i, from: '0', to: `${batch}.length` }, () => `const ${row} = ${batch}[${i}]; ${perRow(row)}`)}
  }`;
}

export const streamCode = (program: Program, plan: Plan, run: unknown, perRow: (row: Code) => Code): Code =>
  rowsCode(program, program.withOuter(plan, `${program.ref(run)}(frame)`), perRow, plan);

/** `conjuncts` are a hint from a filter directly above: rows that fail them need not be produced. */
export function produce(program: Program, plan: Plan, consume: Consume, conjuncts?: readonly Expr[]): Code {
  const lowered = plan.kind === 'gather' ? lowerGather(plan) : undefined;
  if (lowered) return produce(program, lowered, consume);
  const fused = operatorOf(plan).fuse?.(program, plan, consume, conjuncts);
  return fused ?? readCode(program, plan, compilePlan(program.catalog, plan), consume);
}

/** Loops over the rows of a plan that has been compiled apart. */
export const readCode = (program: Program, plan: Plan, run: Runner, consume: Consume): Code =>
  streamCode(program, plan, run, (row) => `${program.declare(outputOf(plan), (i) => `${row}[${i}]`)} ${consume()}`);

/** Computes a new row from each of `rows`. With `mayStop` it gives only the first few, if those fill a batch. */
export type Evaluator = (frame: Frame, rows: Batch, mayStop?: boolean) => Task<Value[][]>;

export function evaluator(
  catalog: Catalog,
  input: readonly ColumnRef[],
  expressions: readonly Expr[],
  codeOf: CodeOf,
): Evaluator {
  const program = new Program(catalog);
  const weight = weightCode(program, expressions, (i) => `made[${i}]`);
  // Even rows that share one long value take its room each, once they are written or sent.
  const whenHeavy = `if (mayStop) break; ${program.ref(claimMemory)}(bytes);`;
  const body = `const out = []; let bytes = 0;
    for (const row of rows) {
      ${program.declare(input, (i) => `row[${i}]`)} ${program.pace()}
      const made = [${expressions.map((expr) => codeOf(program, expr))}];
      out.push(made);
      ${weight ? `if ((bytes += ${weight}) > ${BATCH_BYTES}) { ${whenHeavy} }` : ''}
    }
    return out;`;
  return program.build('function*', 'frame, rows, mayStop', body);
}

/** Thrown out of a generated loop whose hash table has outgrown `work_mem`, before that loop has emitted a row. */
export class Overflow {
  constructor(readonly join: unknown) {}
}
