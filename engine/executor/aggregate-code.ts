// Hash aggregation. Counts and sums are kept inline as doubles, and any other aggregate through its accumulator.

import { must } from '../../catalog/errors.ts';
import { addFloat } from '../../catalog/functions/float.ts';
import { float8 } from '../../catalog/types/float.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import { type ColumnRef, sameExpr } from '../algebra/expression.ts';
import type { AggregateCall, PlanOf } from '../algebra/plan.ts';
import { columnsIn, isVolatile, outputOf, partsOf } from '../algebra/walk.ts';
import { accumulatorOf } from './accumulators.ts';
import { ARGUMENT, DistinctInput, type HeldInput, SortedInput } from './aggregate-inputs.ts';
import { type Consume, rowsCode } from './compile.ts';
import { comparisonCode, expressionCode, unitsCode } from './expression-code.ts';
import { GroupTable, SpilledGroups } from './group-table.ts';
import { findCode, isWhole, keyNumberCode, spillHashCode } from './key-numbers.ts';
import type { Code, Program } from './program.ts';
import { rangeCode } from './range-code.ts';
import { assignCode } from './row-code.ts';
import { bindKept, decimalOf, keptForm, scaleOf, UNIT_COMPARISONS } from './scaled.ts';

/** How one aggregate is kept. All the code is for the current group. */
interface State {
  /** Its first value in the table's `objects`, if it has one there. */
  readonly initial?: Code;
  readonly step: Code;
  /** Its state, as its accumulator has it. */
  readonly state: Code;
  /** Its result in the form for `bindKept`, if that needs no accumulator. */
  readonly result?: { readonly code: Code; readonly scale?: number };
}

/** The doubles that an inline aggregate takes: a count, a total, and for a numeric the total's scale. */
const slotsFor = ({ args: [arg] }: AggregateCall): number => (!arg ? 1 : arg.type === numeric.oid ? 3 : 2);

/** The code to add rows to one table of groups, and to emit its groups. */
class GroupingCode {
  readonly table: Code;
  readonly #group: Code;
  readonly #inputs = new Map<AggregateCall, HeldInput>();
  /** The table's `numbers`, and where the current group's begin. */
  readonly #numbers: Code;
  readonly #base: Code;
  readonly #keys: readonly ColumnRef[];
  #width = 0;
  #states: State[] = [];
  /** The group columns that are kept in `objects`. A whole number is read back from its key. */
  #held: { id: number; code: Code; scale?: number }[] = [];

  constructor(
    private readonly program: Program,
    private readonly plan: PlanOf<'aggregate'>,
  ) {
    this.table = program.name('groups');
    this.#group = program.name('g');
    this.#numbers = program.name('numbers');
    this.#base = program.name('base');
    // A key that follows from the others is only carried along.
    this.#keys = plan.groups.flatMap(({ column, dependent }) => (dependent ? [] : column));
  }

  /** Call it after `add`, which decides how each aggregate is kept. */
  create(): Code {
    const Table = this.program.ref(GroupTable);
    const only = this.plan.groups.length === 0 ? `${this.table}.add(0); ${this.#initialize()}` : '';
    return `const ${this.table} = new ${Table}(${this.#width}, env, ${this.program.constant(this.plan.estimate?.rows ?? 0)}); ${only} ${this.#forEachInput((input) => input.create())}`;
  }

  /** Frees the temporary files of DISTINCT and ORDER BY. */
  release(): Code {
    return this.#forEachInput((input) => input.clear());
  }

  /** For a row whose group columns are in scope. `overflow` takes it if there is no room for its group. */
  add(overflow: Code): Code {
    const { program, plan, table } = this;
    const group = this.#group;
    // After the keys comes the number of the group's rows.
    let numbers = this.#keys.length + 1;
    const totals: { call: AggregateCall; offset: number }[] = [];
    const inline = plan.aggregates.map((call) => {
      if (!this.#mayInline(call)) return undefined;
      // A sum and an average of the same values share their total.
      const first = totals.find((other) =>
        sameExpr({ ...other.call, column: 0, fn: 0 }, { ...call, column: 0, fn: 0 }),
      );
      const shares = first && !call.args.some((arg) => isVolatile(program.catalog, arg)) && !call.filter;
      const offset = shares ? first.offset : numbers;
      if (!shares) numbers += slotsFor(call);
      const state = this.#inline(call, offset);
      if (state && !this.#isCount(call)) totals.push({ call, offset });
      return state && shares ? { ...state, step: '' } : state;
    });
    this.#width = numbers;
    this.#held = plan.groups
      .filter(({ column, dependent }) => dependent || !isWhole(program, column.type))
      .map(({ column: { id } }) => ({ id, ...keptForm(program, id) }));
    const objects = this.#held.length + inline.filter((state) => !state).length;
    let next = this.#held.length;
    this.#states = plan.aggregates.map(
      (call, i) => inline[i] ?? this.#general(call, `${table}.objects[${group} * ${objects} + ${next++}]`),
    );
    const counting = inline.some(Boolean) ? `${this.#rows}++;` : '';
    const steps = `${this.#locate()} ${counting} ${this.#states.map(({ step }) => step).join('\n')}`;
    if (plan.groups.length === 0) return `{ const ${group} = 0; ${steps} }`;
    const keys = this.#keys.map((column) => keyNumberCode(program, `${table}.interner`, column, true));
    return `{ ${findCode(program, table, this.#width, group, keys, this.#initialize())} if (${group} < 0) { ${overflow} } else { ${steps} } }`;
  }

  emit(consume: Consume): Code {
    const { program, plan, table } = this;
    const each = () => `${this.#declareResults()} ${consume()}`;
    return `${this.#forEachInput((input) => input.drain())} ${rangeCode(program, plan, { i: this.#group, from: '0', to: `${table}.size` }, each)}`;
  }

  #declareResults(): Code {
    const { program, plan, table } = this;
    const group = this.#group;
    const objects = this.#held.length + this.#states.filter(({ initial }) => initial).length;
    const keys = plan.groups.map(({ column }) => {
      const held = this.#held.findIndex(({ id }) => id === column.id);
      if (held >= 0)
        return { code: `${table}.objects[${group} * ${objects} + ${held}]`, scale: this.#held[held]?.scale };
      return { code: `${table}.whole(${this.#base} + ${this.#keys.indexOf(column)})`, scale: undefined };
    });
    const results = plan.aggregates.map((call, i): NonNullable<State['result']> => {
      const { state, result } = this.#states[i] as State;
      if (plan.step === 'partial' || plan.emitsStates) return { code: state };
      if (result) return result;
      return { code: `${program.ref(accumulatorOf(program.catalog, call))}.final(${state}, env)` };
    });
    const declarations = [...keys, ...results].map(({ code, scale }, i) => {
      const name = program.name('c');
      bindKept(program, must(outputOf(plan)[i]).id, name, scale);
      return `const ${name} = ${code};`;
    });
    return `${this.#locate()} ${declarations.join(' ')}`;
  }

  get #rows(): Code {
    return `${this.#numbers}[${this.#base} + ${this.#keys.length}]`;
  }

  #locate(): Code {
    return `const ${this.#numbers} = ${this.table}.numbers, ${this.#base} = ${this.#group} * ${this.#width};`;
  }

  #initialize(): Code {
    const values = [...this.#held.map(({ code }) => code), ...this.#states.flatMap(({ initial }) => initial ?? [])];
    return values.map((value) => `${this.table}.objects.push(${value});`).join(' ');
  }

  #isCount(call: AggregateCall): boolean {
    return this.program.catalog.function(call.fn).name === 'count';
  }

  #mayInline(call: AggregateCall): boolean {
    if (this.plan.step === 'final' || call.order.length > 0) return false;
    return accumulatorOf(this.program.catalog, call).fromTotal !== undefined;
  }

  /** Runs `step` for the rows that the call takes in. `present` tests their arguments. */
  #guarded(call: AggregateCall, declarations: Code, present: Code, step: Code): Code {
    const passes = call.filter ? expressionCode(this.program, call.filter) : true;
    return `if (${passes}) { ${declarations} if (${present}) { ${step} } }`;
  }

  /** The code to add rows is made more than once, and each time finds the same one. */
  #inputOf<Input extends HeldInput>(call: AggregateCall, make: () => Input): Input {
    if (!this.#inputs.has(call)) this.#inputs.set(call, make());
    return this.#inputs.get(call) as Input;
  }

  #forEachInput(code: (input: HeldInput) => Code): Code {
    return [...this.#inputs.values()].map(code).join(' ');
  }

  /** Keeps a count at `offset` and a total after it. Undefined for an argument that is not a plain number. */
  #inline(call: AggregateCall, offset: number): State | undefined {
    const { program, table } = this;
    const [arg] = call.args;
    const position = `${this.#base} + ${offset + 1}`;
    const [counter, total] = [`${this.#numbers}[${this.#base} + ${offset}]`, `${this.#numbers}[${position}]`];
    // Most calls take in nearly every row, so it is less work to count those that they miss.
    const countsMisses = !call.filter && !call.distinct;
    const count = countsMisses ? `(${this.#rows} - ${counter})` : counter;
    const [value, sum] = [program.name('a'), program.name('sum')];
    const once = (step: Code) =>
      call.distinct
        ? this.#inputOf(call, () => new DistinctInput(program, call, this.#group)).add(() => this.#locate(), step)
        : step;
    const make = (argument: Code, add: Code, result: Code): State => ({
      step: countsMisses
        ? `const ${value} = ${argument}; if (${value} === null) ${counter}++; else { ${add} }`
        : this.#guarded(call, `const ${value} = ${argument};`, `${value} !== null`, once(`${add} ${counter}++;`)),
      state: `${program.ref(accumulatorOf(program.catalog, call))}.fromTotal(${result}, ${count})`,
    });
    const scale = arg && scaleOf(program, arg);
    bindKept(program, ARGUMENT, value, scale);
    const argument = () => (!arg ? '0' : scale === undefined ? expressionCode(program, arg) : unitsCode(program, arg));
    if (!arg || this.#isCount(call)) return { ...make(argument(), '', '0'), result: { code: count } };
    if (arg.type === float8.oid)
      return make(
        argument(),
        `${total} = ${count} === ${countsMisses ? 1 : 0} ? ${value} : ${program.ref(addFloat)}(${total}, ${value});`,
        total,
      );
    if (scale === undefined && arg.type === numeric.oid)
      return make(
        argument(),
        `${table}.addDecimal(${position}, ${value}.units, ${value}.scale);`,
        `${table}.decimal(${position})`,
      );
    if (scale === undefined && !isIntegerType(arg.type)) return undefined;
    const add = `let ${sum}; if (typeof ${value} === 'number' && Math.abs(${sum} = ${total} + ${value}) <= ${Number.MAX_SAFE_INTEGER}) ${total} = ${sum};
      else ${table}.carry(${position}, ${value});`;
    const units = `${table}.total(${position})`;
    const state = make(argument(), add, scale === undefined ? units : `${program.ref(decimalOf)}(${units}, ${scale})`);
    const isNumericSum = call.column.type === numeric.oid && program.catalog.function(call.fn).name === 'sum';
    return isNumericSum ? { ...state, result: { code: `${count} === 0 ? null : ${units}`, scale: scale ?? 0 } } : state;
  }

  /** `min` and `max`, with the comparison written into the loop. */
  #extreme(call: AggregateCall, state: Code): State | undefined {
    const { program } = this;
    const { schema, name } = program.catalog.function(call.fn);
    const [arg] = call.args;
    if (schema !== 'pg_catalog' || (name !== 'min' && name !== 'max') || !arg) return undefined;
    const scale = scaleOf(program, arg);
    const [value, best, beats] = [program.name('a'), program.name('best'), name === 'min' ? '<' : '>'] as const;
    const argument = scale === undefined ? expressionCode(program, arg) : unitsCode(program, arg);
    // Where equal values can look different, the later one wins, as in PostgreSQL.
    const wins =
      scale === undefined
        ? comparisonCode(
            program,
            arg.type,
            program.catalog.type(arg.type).order?.identity ? `${beats}=` : beats,
            value,
            best,
          )
        : UNIT_COMPARISONS[beats](value, best);
    const step = `const ${best} = ${state}; if (${best} === null || ${wins}) ${state} = ${value};`;
    return {
      initial: 'null',
      step: this.#guarded(call, `const ${value} = ${argument};`, `${value} !== null`, step),
      state: scale === undefined ? state : `${program.ref(decimalOf)}(${state}, ${scale})`,
      result: { code: state, scale },
    };
  }

  #general(call: AggregateCall, state: Code): State {
    const { program } = this;
    if (call.distinct || call.order.length > 0) {
      const group = this.plan.groups.length > 0 ? this.#group : undefined;
      const input = this.#inputOf(call, () => new SortedInput(program, call, group));
      return { initial: '0', step: this.#guarded(call, '', 'true', input.add(state)), state: input.state(state) };
    }
    const accumulator = program.ref(accumulatorOf(program.catalog, call));
    const kept = { initial: `${accumulator}.init()`, state };
    if (this.plan.step === 'final')
      return { ...kept, step: `${state} = ${accumulator}.merge(${state}, ${program.column(call.column.id)});` };
    const extreme = this.#extreme(call, state);
    if (extreme) return extreme;
    const names = call.args.map(() => program.name('a'));
    const declarations = call.args
      .map((value, i) => `const ${names[i]} = ${expressionCode(program, value)};`)
      .join(' ');
    const required = program.catalog.function(call.fn).strict ? names : [];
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
    return `${grouping.create()} try { ${read} ${grouping.emit(consume)} } finally { ${grouping.release()} }`;
  }
  const [spilled, groups] = [program.name('spilled'), plan.groups.map(({ column }) => column)];
  const read = new Set(plan.step === 'final' ? plan.aggregates.map(({ column }) => column.id) : []);
  for (const expr of partsOf({ ...plan, groups: [] }).expressions) columnsIn(expr, read);
  const kept: ColumnRef[] = [
    ...groups,
    ...outputOf(plan.input).filter(({ id }) => read.has(id) && !groups.some((group) => group.id === id)),
  ];
  // Spilled rows keep the form that they had, so that both ways into the table keep each aggregate alike.
  let forms: { code: Code; scale?: number }[] = [];
  const add = () => {
    forms = kept.map(({ id }) => keptForm(program, id));
    return grouping.add(`${spilled}.add(${spillHashCode(program, groups)}, [${forms.map(({ code }) => code)}]);`);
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
        ${grouping.table}.clear(); ${grouping.release()} ${again}
      }
    } finally { ${spilled}.close(); ${grouping.release()} }`;
}
