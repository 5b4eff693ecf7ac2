// The hash join that is fused into the loop over its left input. If its table outgrows `work_mem`, the plan is
// compiled again with `spilling-join.ts` in its place.
import type { Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { type Consume, produce } from './compile.ts';
import { conditionCode } from './expression-code.ts';
import { hashBudget } from './group-table.ts';
import { JoinTable } from './join-table.ts';
import { hashCode, isWhole, keyNumberCode, NO_KEY } from './key-numbers.ts';
import type { Code, Program } from './program.ts';
import { bindKept, keptForm } from './scaled.ts';
import { addSieve, sievableColumns } from './sieves.ts';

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
  const right = outputOf(plan.right).map(({ id }) => ({
    id,
    array: program.name('kept'),
    scale: undefined as number | undefined,
  }));
  const emitsLonelyRight = type === 'full' || type === 'right' || type === 'rightAnti';
  const marksRight = emitsLonelyRight || type === 'rightSemi';
  const extendsLeft = type === 'left' || type === 'full';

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
    return `${code} if (${emitsLonelyRight || present}) {
      ${names.map((name, i) => `${keyArrays[i]}.push(${name});`).join(' ')} ${pushes.join(' ')} ${table}.added();
    }`;
  });

  const probe = produce(program, plan.left, () => {
    const { names, code, present } = evaluateKeys(keys.map((key) => key.left));
    const first = `(${present} ? ${table}.heads[${hashCode(program, names)} & ${table}.mask] - 1 : -1)`;
    const next = `${table}.next[${entry} + 1] - 1`;
    bindRight((array) => (extendsLeft ? `(${entry} < 0 ? null : ${array}[${entry}])` : `${array}[${entry}]`));
    const matches = `${names.map((name, i) => `${keyArrays[i]}[${entry}] === ${name}`).join(' && ')} && ${conditionCode(program, conjuncts)}`;
    const mark = marksRight ? `${marks}[${entry}] = 1;` : '';
    const chain = (body: Code) =>
      `for (let ${entry} = ${first}; ${entry} >= 0; ${entry} = ${next}) { ${program.pace()} ${body} }`;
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
        ${program.pace()}
        if (${entry} < 0 ? !${found} : ${matches}) { ${found} = true; ${mark && `if (${entry} >= 0) ${mark}`} ${consume()} }
      }`;
  });

  const afterwards = () => {
    bindRight((array) => `${array}[${entry}]`);
    for (const column of outputOf(plan.left)) program.bind(column, 'null');
    return `for (let ${entry} = 0; ${entry} < ${table}.size; ${entry}++) {
      ${program.pace()} if (${marks}[${entry}] === ${type === 'rightSemi' ? 1 : 0}) { ${consume()} }
    }`;
  };
  const dropsUnmatched = !extendsLeft && type !== 'anti';
  const sifted = [...keys].reduce<Code>((code, { left }, i) => {
    const columns =
      dropsUnmatched && left.kind === 'column' && isWhole(program, left.type)
        ? sievableColumns(plan.left, left.id)
        : [];
    if (columns.length === 0) return code;
    const remove = program.name('remove');
    return `const ${remove} = ${program.ref(addSieve)}(frame, ${program.ref(columns)}, ${table}.sieve(${i})); try { ${code} } finally { ${remove}(); }`;
  }, probe);
  const columnArrays = right.map(({ array }) => array);
  const budget = `${program.ref(hashBudget)}(env)`;
  return `const ${[...keyArrays, ...columnArrays].map((array) => `${array} = []`)};
    const ${table} = new ${program.ref(JoinTable)}([${keyArrays}], [${columnArrays}], ${budget}, ${program.ref(join)});
    ${build}
    ${table}.finish();
    ${marksRight ? `const ${marks} = new Uint8Array(${table}.size);` : ''}
    ${sifted}
    ${marksRight ? afterwards() : ''}`;
}
