// Hash aggregation. Counts and sums are kept inline as doubles, and any other aggregate through its accumulator.

import { must } from '../../catalog/errors.ts';
import { addFloat } from '../../catalog/functions/float.ts';
import { float8 } from '../../catalog/types/float.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import { type ColumnRef, sameExpr } from '../algebra/expression.ts';
import type { AggregateCall, PlanOf } from '../algebra/plan.ts';
import { columnsIn, isVolatile, outputOf, partsOf } from '../algebra/walk.ts';
import { ordersOf, textKeyOf } from '../tables/keys.ts';
import { accumulatorOf } from './accumulators.ts';
import { assignCode, type Consume, rowsCode } from './compile.ts';
import { expressionCode } from './expression-code.ts';
import { GroupTable, SpilledGroups } from './group-table.ts';
import { hashCode, keyNumberCode } from './key-numbers.ts';
import type { Code, Program } from './program.ts';
import { bindKept, decimalOf, keptForm, scaleOf, unitsCode } from './scaled.ts';

/** How one aggregate is kept. All the code is for the current group. */
interface State {
  /** Its first value in the table's `objects`, if it has one there. */
  readonly initial?: Code;
  readonly step: Code;
  /** Its state, as its accumulator has it. */
  readonly state: Code;
}

/** Stands for the current call's first argument, once that has been evaluated. */
const ARGUMENT = -1;

/** The code to add rows to one table of groups, and to emit its groups. */
class GroupingCode {
  readonly table: Code;
  readonly #group: Code;
  /** Tables of the (group, value) pairs seen, for DISTINCT. */
  readonly #seen: Code[] = [];
  readonly #width: number;
  #states: State[] = [];

  constructor(
    private readonly program: Program,
    private readonly plan: PlanOf<'aggregate'>,
  ) {
    this.table = program.name('groups');
    this.#group = program.name('g');
    this.#width = plan.groups.length + 2 * plan.aggregates.filter((call) => this.#mayInline(call)).length;
  }

  /** Call it after `add`, which decides how each aggregate is kept. */
  create(): Code {
    const Table = this.program.ref(GroupTable);
    const only = this.plan.groups.length === 0 ? `${this.table}.add(0); ${this.#initialize()}` : '';
    return `const ${[`${this.table} = new ${Table}(${this.#width}, env)`, ...this.#seen.map((name) => `${name} = new ${Table}(2)`)]}; ${only}`;
  }

  clear(): Code {
    return [this.table, ...this.#seen].map((name) => `${name}.clear();`).join(' ');
  }

  /** For a row whose group columns are in scope. `overflow` takes it if there is no room for its group. */
  add(overflow: Code): Code {
    const { program, plan, table } = this;
    const group = this.#group;
    let numbers = plan.groups.length;
    const totals: { call: AggregateCall; offset: number }[] = [];
    const inline = plan.aggregates.map((call) => {
      if (!this.#mayInline(call)) return undefined;
      // A sum and an average of the same values share their total.
      const first = totals.find((other) =>
        sameExpr({ ...other.call, column: 0, fn: 0 }, { ...call, column: 0, fn: 0 }),
      );
      const shares = first && !call.args.some((arg) => isVolatile(program.catalog, arg)) && !call.filter;
      const offset = shares ? first.offset : numbers;
      numbers += 2;
      const state = this.#inline(call, offset);
      if (state && !this.#isCount(call)) totals.push({ call, offset });
      return state && shares ? { ...state, step: '' } : state;
    });
    const objects = plan.groups.length + inline.filter((state) => !state).length;
    let next = plan.groups.length;
    this.#states = plan.aggregates.map(
      (call, i) => inline[i] ?? this.#general(call, `${table}.objects[${group} * ${objects} + ${next++}]`),
    );
    const steps = this.#states.map(({ step }) => step).join('\n');
    if (plan.groups.length === 0) return `{ const ${group} = 0; ${steps} }`;
    // A key that follows from the others is only carried along.
    const keys = plan.groups
      .filter(({ dependent }) => !dependent)
      .map(({ column }) => keyNumberCode(program, `${table}.interner`, column, true));
    return `{ ${this.#find(table, this.#width, group, keys, this.#initialize())} if (${group} < 0) { ${overflow} } else { ${steps} } }`;
  }

  emit(consume: Consume): Code {
    const { program, plan, table } = this;
    const group = this.#group;
    const objects = plan.groups.length + this.#states.filter(({ initial }) => initial).length;
    const results = plan.aggregates.map((call, i) => {
      const state = this.#states[i]?.state as Code;
      return plan.step === 'partial'
        ? state
        : `${program.ref(accumulatorOf(program.catalog, this.#asRun(call)))}.final(${state}, env)`;
    });
    const columns = program.declare(
      outputOf(plan),
      (i) => results[i - plan.groups.length] ?? `${table}.objects[${group} * ${objects} + ${i}]`,
    );
    return `for (let ${group} = 0; ${group} < ${table}.size; ${group}++) { ${program.pace()} ${columns} ${consume()} }`;
  }

  #initialize(): Code {
    const values = [
      ...this.plan.groups.map(({ column }) => this.program.column(column.id)),
      ...this.#states.flatMap(({ initial }) => initial ?? []),
    ];
    return values.map((value) => `${this.table}.objects.push(${value});`).join(' ');
  }

  /** Declares `entry` as the one that has these keys, running `onNew` if it had to be added. */
  #find(table: Code, width: number, entry: Code, keys: readonly Code[], onNew: Code): Code {
    const { program } = this;
    const names = keys.map(() => program.name('k'));
    const hash = program.name('hash');
    const slot = (i: number) => `${table}.numbers[${entry} * ${width} + ${i}]`;
    return `const ${names.map((name, i) => `${name} = ${keys[i]}`)}, ${hash} = ${hashCode(program, names)};
      let ${entry} = ${table}.heads[${hash} & ${table}.mask] - 1;
      while (${entry} >= 0 && (${names.map((name, i) => `${slot(i)} !== ${name}`).join(' || ')})) ${entry} = ${table}.links[2 * ${entry}] - 1;
      if (${entry} < 0 && (${entry} = ${table}.add(${hash})) >= 0) { ${names.map((name, i) => `${slot(i)} = ${name};`).join(' ')} ${onNew} }`;
  }

  /** Counts and sums do not depend on order, so their DISTINCT is a test before each step, and needs no sort. */
  #asRun(call: AggregateCall): AggregateCall {
    return call.distinct && this.#mayInline(call) ? { ...call, distinct: false } : call;
  }

  #isCount(call: AggregateCall): boolean {
    return this.program.catalog.function(call.fn).name === 'count';
  }

  #mayInline(call: AggregateCall): boolean {
    if (this.plan.step === 'final' || call.order.length > 0) return false;
    return accumulatorOf(this.program.catalog, { ...call, distinct: false }).fromTotal !== undefined;
  }

  /** Runs `step` for the rows that the call takes in. `present` tests their arguments. */
  #guarded(call: AggregateCall, declarations: Code, present: Code, step: Code): Code {
    const { program } = this;
    let body = step;
    if (call !== this.#asRun(call)) {
      const position = this.plan.aggregates.filter((other) => other !== this.#asRun(other)).indexOf(call);
      this.#seen[position] ??= program.name('seen');
      const seen = this.#seen[position];
      const keys = [
        this.#group,
        keyNumberCode(
          program,
          `${seen}.interner`,
          { kind: 'column', id: ARGUMENT, type: must(call.args[0]).type },
          true,
        ),
      ];
      body = this.#find(seen, 2, program.name('s'), keys, step);
    }
    return `if (${call.filter ? expressionCode(program, call.filter) : true}) { ${declarations} if (${present}) { ${body} } }`;
  }

  /** Keeps a count at `offset` and a total after it. Undefined for an argument that is not a plain number. */
  #inline(call: AggregateCall, offset: number): State | undefined {
    const { program, table } = this;
    const [arg] = call.args;
    const position = `${this.#group} * ${this.#width} + ${offset + 1}`;
    const [count, total] = [`${table}.numbers[${position} - 1]`, `${table}.numbers[${position}]`];
    const [value, sum] = [program.name('a'), program.variable()];
    const make = (argument: Code, add: Code, result: Code): State => ({
      step: this.#guarded(call, `const ${value} = ${argument};`, `${value} !== null`, `${add} ${count}++;`),
      state: `${program.ref(accumulatorOf(program.catalog, this.#asRun(call)))}.fromTotal(${result}, ${count})`,
    });
    const scale = arg && scaleOf(program, arg);
    bindKept(program, ARGUMENT, value, scale);
    const argument = () => (!arg ? '0' : scale === undefined ? expressionCode(program, arg) : unitsCode(program, arg));
    if (!arg || this.#isCount(call)) return make(argument(), '', '0');
    if (arg.type === float8.oid)
      return make(
        argument(),
        `${total} = ${count} === 0 ? ${value} : ${program.ref(addFloat)}(${total}, ${value});`,
        total,
      );
    if (scale === undefined && !isIntegerType(arg.type)) return undefined;
    const add = `if (typeof ${value} === 'number' && Math.abs(${sum} = ${total} + ${value}) <= ${Number.MAX_SAFE_INTEGER}) ${total} = ${sum};
      else ${table}.carry(${position}, ${value});`;
    const units = `${table}.total(${position})`;
    return make(argument(), add, scale === undefined ? units : `${program.ref(decimalOf)}(${units}, ${scale})`);
  }

  #general(call: AggregateCall, state: Code): State {
    const { program } = this;
    const accumulator = program.ref(accumulatorOf(program.catalog, this.#asRun(call)));
    const kept = { initial: `${accumulator}.init()`, state };
    if (this.plan.step === 'final')
      return { ...kept, step: `${state} = ${accumulator}.merge(${state}, ${program.column(call.column.id)});` };
    const values = [...call.args, ...call.order.map(({ value }) => value)];
    const names = values.map(() => program.name('a'));
    const declarations = values.map((value, i) => `const ${names[i]} = ${expressionCode(program, value)};`).join(' ');
    bindKept(program, ARGUMENT, names[0] ?? 'null');
    const required = program.catalog.function(call.fn).strict ? names.slice(0, call.args.length) : [];
    const present = required.map((name) => `${name} !== null`).join(' && ') || 'true';
    return {
      ...kept,
      step: this.#guarded(call, declarations, present, `${state} = ${accumulator}.step(${[state, ...names]});`),
    };
  }
}

/** `input` gives the loop over the plan's input. */
export function aggregateCode(
  program: Program,
  plan: PlanOf<'aggregate'>,
  input: (add: Consume) => Code,
  consume: Consume,
): Code {
  const grouping = new GroupingCode(program, plan);
  if (plan.groups.length === 0) {
    const read = input(() => grouping.add(''));
    return `${grouping.create()} ${read} ${grouping.emit(consume)}`;
  }
  const [spilled, groups] = [program.name('spilled'), plan.groups.map(({ column }) => column)];
  const read = new Set(plan.step === 'final' ? plan.aggregates.map(({ column }) => column.id) : []);
  for (const expr of partsOf({ ...plan, groups: [] }).expressions) columnsIn(expr, read);
  const kept: ColumnRef[] = [
    ...groups,
    ...outputOf(plan.input).filter(({ id }) => read.has(id) && !groups.some((group) => group.id === id)),
  ];
  const orders = ordersOf(
    program.catalog,
    groups.map(({ type }) => type),
  );
  // Spilled rows keep the form that they had, so that both ways into the table keep each aggregate alike.
  let forms: { code: Code; scale?: number }[] = [];
  const add = () => {
    forms = kept.map(({ id }) => keptForm(program, id));
    const key = `${program.ref(textKeyOf)}(${program.ref(orders)}, ${program.row(groups)})`;
    return grouping.add(`${spilled}.add(${key}, [${forms.map(({ code }) => code)}]);`);
  };
  const first = input(() => `${assignCode(program, plan.groups)} ${add()}`);
  const partition = program.name('partition');
  const again = rowsCode(program, partition, (row) => {
    for (const [i, { id }] of kept.entries()) bindKept(program, id, `${row}[${i}]`, forms[i]?.scale);
    return add();
  });
  return `${grouping.create()} const ${spilled} = new ${program.ref(SpilledGroups)}(frame);
    try {
      ${first}
      for (;;) {
        ${grouping.emit(consume)}
        const ${partition} = ${spilled}.next();
        if (!${partition}) break;
        ${grouping.clear()} ${again}
      }
    } finally { ${spilled}.close(); }`;
}
