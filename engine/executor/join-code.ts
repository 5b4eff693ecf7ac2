// Every method but hashing comes down to a left row and a list of candidate right rows, so they share one inner loop.

import type { PlanOf } from '../algebra/plan.ts';
import { isLateral, outputOf } from '../algebra/walk.ts';
import { compileBatchJoin } from './batch-join.ts';
import { type Consume, produce, readCode, streamCode } from './compile.ts';
import { conditionCode } from './expression-code.ts';
import { hashJoinCode } from './hash-join-code.ts';
import { produceFor } from './look-ahead.ts';
import { compileMergeJoin } from './merge-join.ts';
import type { Code, Program } from './program.ts';
import { RowLists } from './row-list.ts';
import { compileSpillingJoin } from './spilling-join.ts';

type Join = PlanOf<'join'>;

export function joinCode(program: Program, plan: Join, consume: Consume): Code {
  if (plan.method === 'merge' || plan.method === 'batch') {
    const pairs = (plan.method === 'merge' ? compileMergeJoin : compileBatchJoin)(program.catalog, plan);
    return streamCode(program, plan, pairs, (pair) => {
      const left = program.declare(outputOf(plan.left), (i) => `${pair}[0][${i}]`);
      return `${left} ${candidatesCode(program, plan, `${pair}[1]`, consume)}`;
    });
  }
  if (isLateral(plan.left, plan.right)) return lateralCode(program, plan, consume);
  if (plan.method !== 'hash') return loopCode(program, plan, consume);
  if (program.fuses(plan)) return hashJoinCode(program, plan, consume);
  return readCode(program, plan, compileSpillingJoin(program.catalog, plan), consume);
}

/** One turn past the last candidate emits the NULL-extended row, so the code above appears only once. */
function candidatesCode(
  program: Program,
  plan: Join,
  candidates: Code,
  consume: Consume,
  onMatch?: (index: Code) => Code,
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
      const ${row} = ${i} < ${list}.length ? ${list}.at(${i}) : undefined; ${program.pace()} ${columns} ${body}
    }`;
  if (plan.type === 'inner') return loop(`if (${condition}) { ${consume()} }`);
  if (outer) {
    return loop(
      `if (${row} === undefined ? !${matched} : ${condition}) { ${matched} = true; ${onMatch?.(i) ?? ''} ${consume()} }`,
    );
  }
  return `${loop(`if (${condition}) { ${matched} = true; break; }`)} if (${plan.type === 'anti' ? '!' : ''}${matched}) { ${consume()} }`;
}

function lateralCode(program: Program, plan: Join, consume: Consume): Code {
  return produceFor(program, plan, () => {
    // Rows may already have left when the right side runs again, so nothing in it can start over.
    const { fuses, repeats } = program;
    Object.assign(program, { fuses: () => false, repeats: true });
    const rows = program.name('rows');
    const code =
      plan.type === 'inner'
        ? produce(program, plan.right, () => `if (${conditionCode(program, plan.conjuncts)}) { ${consume()} }`)
        : `const ${rows} = []; ${produce(program, plan.right, () => `${rows}.push(${program.row(outputOf(plan.right))});`)}
          ${candidatesCode(program, plan, rows, consume)}`;
    Object.assign(program, { fuses, repeats });
    return code;
  });
}

/** Reads the right input once, and tries all of it for each left row. */
function loopCode(program: Program, plan: Join, consume: Consume): Code {
  const [lists, rows, marks, i] = ['lists', 'rows', 'marks', 'i'].map((prefix) => program.name(prefix)) as [
    Code,
    Code,
    Code,
    Code,
  ];
  const right = outputOf(plan.right);
  const isFull = plan.type === 'full';
  const read = produce(program, plan.right, () => `${rows} = ${lists}.add(${rows}, ${program.row(right)});`);
  const onMatch = isFull ? (index: Code) => `${marks}[${index}] = 1;` : undefined;
  const loop = produce(program, plan.left, () => candidatesCode(program, plan, rows, consume, onMatch));
  const unmatched = () => `for (let ${i} = 0; ${i} < ${rows}.length; ${i}++) if (${marks}[${i}] === 0) {
      ${program.declare(outputOf(plan.left), () => 'null')} ${program.declare(right, (n) => `${rows}.at(${i})[${n}]`)} ${consume()}
    }`;
  return `const ${lists} = new ${program.ref(RowLists)}(frame); let ${rows} = [];
    try {
      ${read} ${isFull ? `const ${marks} = new Uint8Array(${rows}.length + 1); ${loop} ${unmatched()}` : loop}
    } finally { ${lists}.close(); }`;
}
