// Subqueries inside expressions. One that reads no outer column runs once for each execution.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Value } from '../../catalog/types/type.ts';
import { type Batch, collect, type Task } from '../../storage/stream.ts';
import { type ColumnId, type Compare, conjunctsOf, type Expr, type Subquery } from '../algebra/expression.ts';
import { columnsIn, idsOf, isVolatile, outerColumnsOf, readsAny, readsOnly } from '../algebra/walk.ts';
import { ordersOf } from '../tables/keys.ts';
import { compilePlan, evaluator } from './compile.ts';
import type { Frame } from './frame.ts';
import { type Code, type CodeOf, Program } from './program.ts';
import { RowSet } from './row-set.ts';

/** How many results of one correlated subquery are kept. */
const REMEMBERED = 1024;
const NEGATIVE_ZERO = Symbol();

/** Results by the values of the outer columns, one level of maps for each. Objects count as equal only if identical. */
class Results {
  #root = new Map<unknown, unknown>();
  #count = 0;

  *of(frame: Frame, outer: readonly ColumnId[], compute: (frame: Frame) => Task<unknown>): Task<unknown> {
    if (this.#count === REMEMBERED) [this.#root, this.#count] = [new Map(), 0];
    let level = this.#root;
    for (const id of outer) {
      const key = Object.is(frame.outer[id], -0) ? NEGATIVE_ZERO : frame.outer[id];
      if (!level.has(key)) level.set(key, new Map());
      level = level.get(key) as Map<unknown, unknown>;
    }
    if (!level.has(this)) {
      this.#count++;
      level.set(this, yield* compute(frame));
    }
    return level.get(this);
  }
}

function resultCode(program: Program, subquery: Subquery, compute: (frame: Frame) => Task<unknown>): Code {
  const { plan, mode } = subquery;
  const outer = [...outerColumnsOf(plan)];
  if (outer.length > 0) {
    // A join repeats its outer rows' values, so a small result is worth keeping.
    const keeps =
      mode !== 'any' && !program.catalog.type(subquery.type).element && !isVolatile(program.catalog, subquery);
    if (!keeps) return program.withOuter(plan, `yield* ${program.ref(compute)}(frame)`);
    const results = program.hoist(`new ${program.ref(Results)}()`);
    return program.withOuter(plan, `yield* ${results}.of(frame, ${program.ref(outer)}, ${program.ref(compute)})`);
  }
  function* once(frame: Frame): Task<unknown> {
    if (!frame.memo.has(compute)) frame.memo.set(compute, yield* compute(frame));
    return frame.memo.get(compute);
  }
  const result = program.variable();
  return `(${result} !== undefined ? ${result} : ${result} = yield* ${program.ref(once)}(frame))`;
}

export function subqueryCode(program: Program, subquery: Subquery, codeOf: CodeOf): Code {
  const run = compilePlan(program.catalog, subquery.plan, subquery.columns);
  const rowsOf = (frame: Frame) => collect(run(frame));
  if (subquery.mode === 'any') return anyCode(program, subquery, rowsOf, codeOf);
  return resultCode(program, subquery, function* (frame) {
    const rows = yield* rowsOf(frame);
    if (subquery.mode === 'exists') return rows.length > 0;
    if (rows.length > 1)
      throw new SqlError(
        SqlState.cardinalityViolation,
        'more than one row returned by a subquery used as an expression',
      );
    return rows[0]?.[0] ?? null;
  });
}

function anyCode(program: Program, subquery: Subquery, rowsOf: (frame: Frame) => Task<Batch>, codeOf: CodeOf): Code {
  const test = must(subquery.args[0]);
  const own = idsOf(subquery.columns);
  const terms = conjunctsOf(test);
  const isKey = (term: Expr): term is Compare =>
    term.kind === 'compare' && term.op === '=' && !readsAny(term.args[0], own) && readsOnly(term.args[1], own);
  if (isKey(test)) return hashedCode(program, subquery, rowsOf, codeOf, ...test.args);
  if (terms.every(isKey)) {
    const members = evaluator(
      program.catalog,
      subquery.columns,
      terms.map(({ args }) => args[1]),
      codeOf,
    );
    const orders = ordersOf(
      program.catalog,
      terms.map(({ args }) => args[0].type),
    );
    const set = resultCode(program, subquery, function* (frame) {
      return new RowSet(orders, yield* members(frame, yield* rowsOf(frame)));
    });
    return `${set}.has([${terms.map(({ args }) => codeOf(program, args[0]))}])`;
  }
  const evaluate = evaluator(program.catalog, subquery.columns, [test], codeOf);
  function* anyTrue(frame: Frame, rows: Batch): Task<Value> {
    const verdicts = (yield* evaluate(frame, rows)).map(([verdict]) => verdict);
    return verdicts.includes(true) || (verdicts.includes(null) ? null : false);
  }
  const handOver = [...columnsIn(test)]
    .filter((id) => !own.has(id))
    .map((id) => `frame.outer[${id}] = ${program.column(id)}`);
  return `(${[...handOver, `yield* ${program.ref(anyTrue)}(frame, ${resultCode(program, subquery, rowsOf)})`]})`;
}

/** `probe IN (subquery)`, through a set of the subquery's values. */
function hashedCode(
  program: Program,
  subquery: Subquery,
  rowsOf: (frame: Frame) => Task<Batch>,
  codeOf: CodeOf,
  probe: Expr,
  member: Expr,
): Code {
  const builder = new Program(program.catalog);
  const value = builder.variable();
  const fill = builder.build<(frame: Frame, rows: Batch) => Task<Set<unknown>>>(
    'function*',
    'frame, rows',
    `const set = new Set();
    for (const row of rows) {
      ${builder.declare(subquery.columns, (i) => `row[${i}]`)}
      ${value} = ${codeOf(builder, member)};
      set.add(${builder.identity(probe.type, value)});
    }
    return set;`,
  );
  const [set, key] = [program.variable(), program.variable()];
  const build = resultCode(program, subquery, function* (frame) {
    return yield* fill(frame, yield* rowsOf(frame));
  });
  return `((${set} = ${build}).size === 0 ? false : (${key} = ${codeOf(program, probe)}) === null ? null
    : ${set}.has(${program.identity(probe.type, key)}) || (${set}.has(null) ? null : false))`;
}
