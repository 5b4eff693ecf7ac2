// Every join method comes down to a left row and a list of candidate right rows, so they share one inner loop.
import type { Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { isLateral, outputOf } from '../algebra/walk.ts';
import { type Consume, produce, streamCode } from './compile.ts';
import { conditionCode, expressionCode } from './expression-code.ts';
import { compileMergeJoin } from './merge-join.ts';
import type { Code, Program } from './program.ts';

type Join = PlanOf<'join'>;

export function joinCode(program: Program, plan: Join, consume: Consume): Code {
  if (plan.method === 'merge') {
    return streamCode(program, plan, compileMergeJoin(program.catalog, plan), (pair) => {
      const left = program.declare(outputOf(plan.left), (i) => `${pair}[0][${i}]`);
      return `${left} ${candidatesCode(program, plan, `${pair}[1]`, consume)}`;
    });
  }
  if (isLateral(plan.left, plan.right)) return lateralCode(program, plan, consume);
  return plan.method === 'hash' ? hashCode(program, plan, consume) : loopCode(program, plan, consume);
}

/** One turn past the last candidate emits the NULL-extended row, so the code above appears only once. */
function candidatesCode(
  program: Program,
  plan: Join,
  candidates: Code,
  consume: Consume,
  onMatch?: (row: Code) => Code,
): Code {
  const [list, i, row, matched] = ['list', 'i', 'row', 'matched'].map((prefix) => program.name(prefix)) as [
    Code,
    Code,
    Code,
    Code,
  ];
  const outer = plan.type === 'left' || plan.type === 'full';
  const columns = program.declare(outputOf(plan.right), (n) =>
    outer ? `${row} === undefined ? null : ${row}[${n}]` : `${row}[${n}]`,
  );
  const condition = conditionCode(program, plan.conjuncts);
  const loop = (body: Code) => `const ${list} = ${candidates}; let ${matched} = false;
    for (let ${i} = 0; ${i} ${outer ? '<=' : '<'} ${list}.length; ${i}++) {
      const ${row} = ${i} < ${list}.length ? ${list}[${i}] : undefined; ${program.pace()} ${columns} ${body}
    }`;
  if (plan.type === 'inner') return loop(`if (${condition}) { ${consume()} }`);
  if (outer) {
    return loop(
      `if (${row} === undefined ? !${matched} : ${condition}) { ${matched} = true; ${onMatch?.(row) ?? ''} ${consume()} }`,
    );
  }
  return `${loop(`if (${condition}) { ${matched} = true; break; }`)} if (${plan.type === 'anti' ? '!' : ''}${matched}) { ${consume()} }`;
}

function lateralCode(program: Program, plan: Join, consume: Consume): Code {
  return produce(program, plan.left, () => {
    if (plan.type === 'inner')
      return produce(program, plan.right, () => `if (${conditionCode(program, plan.conjuncts)}) { ${consume()} }`);
    const rows = program.name('rows');
    const gather = produce(program, plan.right, () => `${rows}.push(${program.row(outputOf(plan.right))});`);
    return `const ${rows} = []; ${gather} ${candidatesCode(program, plan, rows, consume)}`;
  });
}

/** Reads the right input into memory with `keep`, and then probes it with `lookUp` for each left row. */
function buildAndProbe(
  program: Program,
  plan: Join,
  consume: Consume,
  keep: (row: Code) => Code,
  lookUp: (probe: (list: Code) => Code) => Code,
): Code {
  const [row, unmatched] = [program.name('row'), program.name('unmatched')];
  const right = outputOf(plan.right);
  const full = plan.type === 'full';
  const build = produce(
    program,
    plan.right,
    () => `const ${row} = ${program.row(right)}; ${full ? `${unmatched}.add(${row});` : ''} ${keep(row)}`,
  );
  const onMatch = full ? (match: Code) => `${unmatched}.delete(${match});` : undefined;
  const probe = produce(program, plan.left, () =>
    lookUp((list) => candidatesCode(program, plan, list, consume, onMatch)),
  );
  if (!full) return `${build} ${probe}`;
  return `const ${unmatched} = new Set(); ${build} ${probe}
    for (const ${row} of ${unmatched}) {
      ${program.declare(outputOf(plan.left), () => 'null')} ${program.declare(right, (i) => `${row}[${i}]`)} ${consume()}
    }`;
}

function loopCode(program: Program, plan: Join, consume: Consume): Code {
  const rows = program.name('rows');
  return `const ${rows} = []; ${buildAndProbe(
    program,
    plan,
    consume,
    (row) => `${rows}.push(${row});`,
    (probe) => probe(rows),
  )}`;
}

function hashCode(program: Program, plan: Join, consume: Consume): Code {
  const keys = plan.keys ?? [];
  const table = program.name('table');
  const types = keys.map(({ left }) => left.type);
  /** NULL joins nothing, so a key with one in it is null. */
  const keyCode = (values: readonly Expr[]) => {
    const names = values.map(() => program.variable());
    const anyNull = values.map((value, i) => `(${names[i]} = ${expressionCode(program, value)}) === null`).join(' || ');
    return `(${anyNull} ? null : ${program.hashKey(types, names)})`;
  };
  const keep = (row: Code) => `{
    const key = ${keyCode(keys.map(({ right }) => right))};
    if (key !== null) { const list = ${table}.get(key); if (list) list.push(${row}); else ${table}.set(key, [${row}]); }
  }`;
  const lookUp = (probe: (list: Code) => Code) =>
    probe(`${table}.get(${keyCode(keys.map(({ left }) => left))}) ?? ${program.ref([])}`);
  return `const ${table} = new Map(); ${buildAndProbe(program, plan, consume, keep, lookUp)}`;
}
