// The hash join that is fused into the loop over its left input. If its table outgrows `work_mem`, the plan is
// compiled again with `spilling-join.ts` in its place.

import { isCoded } from '../../storage/columns/vector.ts';
import type { Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { type Consume, produce } from './compile.ts';
import { conditionCode } from './expression-code.ts';
import { hashBudget } from './group-table.ts';
import { NO_KEY } from './interner.ts';
import { JoinTable } from './join-table.ts';
import { firstCode, hashCode, isWhole, keyNumberCode } from './key-numbers.ts';
import type { Code, Program } from './program.ts';
import { rangeCode } from './range-code.ts';
import { bindKept, keptForm } from './scaled.ts';
import { addSieve, sievableColumns } from './sieves.ts';
import { weightCode } from './weight-code.ts';

const MIRRORED = { inner: 'inner', full: 'full', left: 'right', semi: 'rightSemi', anti: 'rightAnti' } as const;

/** The join with its build side on the right. */
function oriented(join: PlanOf<'join'>) {
  const { type, left, right, keys = [] } = join;
  if (!join.buildsLeft) return { type, left, right, keys };
  return {
    type: MIRRORED[type],
    left: right,
    right: left,
    keys: keys.map((key) => ({ left: key.right, right: key.left })),
  };
}

export function hashJoinCode(program: Program, join: PlanOf<'join'>, consume: Consume): Code {
  const plan = oriented(join);
  const { type, keys } = plan;
  const { conjuncts } = join;
  const [table, entry, found, marks] = ['table', 'e', 'found', 'marks'].map((prefix) => program.name(prefix)) as [
    Code,
    Code,
    Code,
    Code,
  ];
  const keyArrays = keys.map(() => program.name('keys'));
  const right = outputOf(plan.right).map(({ id, type }) => ({
    id,
    isCoded: isCoded(program.catalog.type(type).storage),
    array: program.name('kept'),
    scale: undefined as number | undefined,
  }));
  const emitsLonelyRight = type === 'full' || type === 'right' || type === 'rightAnti';
  const marksRight = emitsLonelyRight || type === 'rightSemi';
  const extendsLeft = type === 'left' || type === 'full';
  const reusesEntries = !extendsLeft && (join.estimate?.rows ?? 0) > 3 * (plan.right.estimate?.rows ?? Infinity);

  const pace = () => program.pace(`${table}.longest`);
  const evaluateKeys = (values: readonly Expr[]) => {
    const names = values.map(() => program.name('k'));
    const code = values
      .map((value, i) => `const ${names[i]} = ${keyNumberCode(program, table, value, false)};`)
      .join(' ');
    return { names, code, present: names.map((name) => `${name} !== ${NO_KEY}`).join(' && ') };
  };
  const bindRight = (valueIn: (array: Code) => Code) => {
    for (const { id, array, scale } of right) bindKept(program, id, valueIn(array), scale);
  };

  const build = produce(program, plan.right, () => {
    const { names, code, present } = evaluateKeys(keys.map((key) => key.right));
    const pushes = right.map((column) => {
      const kept = keptForm(program, column.id);
      column.scale = kept.scale;
      return `${column.array}.push(${kept.code});`;
    });
    const weight = weightCode(program, outputOf(plan.right), (i) => `${right[i]?.array}[${table}.size]`);
    return `${code} if (${emitsLonelyRight || present}) {
      ${names.map((name, i) => `${keyArrays[i]}.push(${name});`).join(' ')} ${pushes.join(' ')} ${table}.added(${weight ?? 0});
    }`;
  });

  // The code above may be made twice, and must find each column in the same form both times.
  const leftScales = new Map<number, number | undefined>();
  const probe = produce(program, plan.left, () => {
    for (const { id } of outputOf(plan.left)) leftScales.set(id, keptForm(program, id).scale);
    const { names, code, present } = evaluateKeys(keys.map((key) => key.left));
    const first = `(${present} ? ${firstCode(program, table, hashCode(program, names))} : -1)`;
    const next = `${table}.next[${entry} + 1] - 1`;
    bindRight((array) => (extendsLeft ? `(${entry} < 0 ? null : ${array}[${entry}])` : `${array}[${entry}]`));
    for (const { id, array, isCoded } of reusesEntries && program.isInKernel ? right : []) {
      const coded = { dictionary: array, size: `${array}.length`, uses: 'Infinity', code: entry };
      if (isCoded) program.rebind(id, { code: program.column(id), coded });
    }
    const matches = `${names.map((name, i) => `${keyArrays[i]}[${entry}] === ${name}`).join(' && ')} && ${conditionCode(program, conjuncts)}`;
    const mark = marksRight ? `${marks}[${entry}] = 1;` : '';
    const chain = (body: Code) =>
      `for (let ${entry} = ${first}; ${entry} >= 0; ${entry} = ${next}) { ${pace()} ${body} }`;
    if (type === 'inner' || type === 'right') return `${code} ${chain(`if (${matches}) { ${mark} ${consume()} }`)}`;
    if (type === 'rightSemi' || type === 'rightAnti')
      return `${code} ${chain(`if (${marks}[${entry}] === 0 && ${matches}) ${mark}`)}`;
    if (!extendsLeft) {
      return `${code} let ${found} = false; ${chain(`if (${matches}) { ${found} = true; break; }`)}
        if (${found} === ${type === 'semi'}) { ${consume()} }`;
    }
    // One turn past the end of the chain emits the NULL-extended row, so the code above appears only once.
    return `${code} let ${found} = false;
      for (let ${entry} = ${first}; ${entry} >= -1; ${entry} = ${entry} < 0 ? -2 : ${next}) {
        ${pace()}
        if (${entry} < 0 ? !${found} : ${matches}) { ${found} = true; ${mark && `if (${entry} >= 0) ${mark}`} ${consume()} }
      }`;
  });

  const afterwards = () => {
    bindRight((array) => `${array}[${entry}]`);
    for (const [id, scale] of leftScales) bindKept(program, id, 'null', scale);
    const isWanted = `${marks}[${entry}] === ${type === 'rightSemi' ? 1 : 0}`;
    return rangeCode(
      program,
      plan.right,
      { i: entry, from: '0', to: `${table}.size` },
      () => `if (${isWanted}) { ${consume()} }`,
    );
  };
  const dropsUnmatched = !extendsLeft && type !== 'anti';
  const sifted = [...keys].reduce<Code>((code, { left }, i) => {
    const columns =
      dropsUnmatched && left.kind === 'column' && isWhole(program, left.type)
        ? sievableColumns(plan.left, left.id)
        : [];
    if (columns.length === 0) return code;
    const remove = program.name('remove');
    return `const ${remove} = ${program.ref(addSieve)}(frame, ${program.ref(columns)}, yield* ${table}.sieve(${i}, frame.control.pace)); try { ${code} } finally { ${remove}(); }`;
  }, probe);
  const columnArrays = right.map(({ array }) => array);
  const budget = `${program.ref(hashBudget)}(env)`;
  return `const ${[...keyArrays, ...columnArrays].map((array) => `${array} = []`)};
    const ${table} = new ${program.ref(JoinTable)}([${keyArrays}], [${columnArrays}], ${budget}, ${program.ref(join)});
    ${build}
    yield* ${table}.finish(frame.control.pace);
    ${marksRight ? `const ${marks} = new Uint8Array(${table}.size);` : ''}
    ${sifted}
    ${marksRight ? afterwards() : ''}`;
}
