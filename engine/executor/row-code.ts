// The operators that need nothing but the current row: filter, project and limit.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { Expr } from '../algebra/expression.ts';
import { type Assignment, ascending, type Peers, type PlanOf, passesThrough } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import type { Consume } from './compile.ts';
import { produce, streamCode } from './compile.ts';
import { compileDictionaryScan, isDictionaryScan } from './dictionary-scan.ts';
import { conditionCode, expressionCode, unitsCode } from './expression-code.ts';
import { produceFor } from './look-ahead.ts';
import { beginCount, endCount } from './measure.ts';
import type { Code, Program } from './program.ts';
import { rowComparator } from './row-order.ts';
import { bindKept, scaleOf } from './scaled.ts';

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

export const projectCode = (program: Program, plan: PlanOf<'project'>, consume: Consume): Code =>
  produceFor(program, plan, () => `${assignCode(program, plan.columns)} ${consume()}`);

export function filterCode(program: Program, plan: PlanOf<'filter'>, consume: Consume): Code {
  const { input, conjuncts, watch } = plan;
  const source = (each: Consume) =>
    isDictionaryScan(program.catalog, input)
      ? streamCode(
          program,
          plan,
          compileDictionaryScan(program.catalog, input, conjuncts),
          (row) => `${program.declare(outputOf(input), (i) => `${row}[${i}]`)} ${each()}`,
        )
      : produceFor(program, plan, each, conjuncts);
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

function peersCode(
  program: Program,
  { input, count }: PlanOf<'limit'>,
  { columns, asOne }: Peers,
  consume: Consume,
): Code {
  const [left, last, key, label] = [program.name('left'), program.name('last'), program.name('key'), program.label()];
  const compare = program.ref(rowComparator(program.catalog, columns, columns.map(ascending)));
  const perRow = () => `const ${key} = ${program.row(columns)};
    if (${last} === null || ${compare}(${last}, ${key}) !== 0) {
      if (${left} <= 0) ${program.leave(label)}
      ${last} = ${key}; ${asOne ? `${left}--;` : ''}
    }
    ${asOne ? '' : `${left}--;`} ${consume()}`;
  return `let ${left} = ${expressionCode(program, must(count))}, ${last} = null; ${label}: { ${produce(program, input, perRow)} }`;
}

export function limitCode(program: Program, plan: PlanOf<'limit'>, consume: Consume): Code {
  if (plan.peers) return peersCode(program, plan, plan.peers, consume);
  const [skip, left, label] = [program.name('skip'), program.name('left'), program.label()];
  const count = (expr: Expr | undefined, clause: string) =>
    `${program.ref(rowCount)}(${expr ? expressionCode(program, expr) : null}, '${clause}')`;
  return `let ${skip} = ${count(plan.offset, 'OFFSET')}, ${left} = ${count(plan.count, 'LIMIT')};
    ${label}: if (${left} > 0) {
      ${produce(program, plan.input, () => `if (${skip} > 0) ${skip}--; else { ${consume()} if (--${left} === 0) ${program.leave(label)} }`)}
    }`;
}
