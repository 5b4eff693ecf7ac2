// An aggregate with DISTINCT or ORDER BY holds on to its input, for all groups together, and on disk past `work_mem`.
import type { Accumulator } from '../../catalog/functions/function.ts';
import { int4 } from '../../catalog/types/integer.ts';
import type { Row } from '../../catalog/types/type.ts';
import { type Batch, nextBatch, type Stream, type Task } from '../../storage/stream.ts';
import { type ColumnRef, type Expr, sameExpr } from '../algebra/expression.ts';
import { type AggregateCall, type Assignment, ascending, type SortKey } from '../algebra/plan.ts';
import { isVolatile } from '../algebra/walk.ts';
import { accumulatorOf } from './accumulators.ts';
import { rowsCode } from './compile.ts';
import { GroupTable, SpilledGroups } from './group-table.ts';
import { findCode, keyNumberCode, spillHashCode } from './key-numbers.ts';
import type { Code, Program } from './program.ts';
import { assignCode } from './row-code.ts';
import { type RowComparator, rowComparator } from './row-order.ts';
import { bindKept, keptForm } from './scaled.ts';
import { SorterCode } from './sort-code.ts';
import type { Sorter } from './sorter.ts';

/** Stands for the current call's first argument, once that has been evaluated. */
export const ARGUMENT = -1;
/** Stands for the number of the row's group. The ids below it are for the values that a call sorts. */
const GROUP: ColumnRef = { kind: 'column', id: -2, type: int4.oid };

export interface HeldInput {
  create(): Code;
  /** Runs after the last row, and before the groups are emitted. */
  drain(): Code;
  /** Frees what it holds, and readies it for another table of groups. */
  clear(): Code;
}

/** Counts and sums do not depend on order, so their DISTINCT is a table of the (group, value) pairs seen. */
export class DistinctInput implements HeldInput {
  readonly #seen: Code;
  readonly #spilled: Code;
  readonly #value: ColumnRef;
  #again: (pair: Code) => Code = () => '';

  constructor(
    private readonly program: Program,
    { args }: AggregateCall,
    private readonly group: Code,
  ) {
    [this.#seen, this.#spilled] = [program.name('seen'), program.name('spilled')];
    this.#value = { kind: 'column', id: ARGUMENT, type: (args[0] as Expr).type };
  }

  /** Runs `step` if the pair is new, now or once there is room. It may read the ARGUMENT and what `locate` declares. */
  add(locate: () => Code, step: Code): Code {
    const { program } = this;
    const { code: value, scale } = keptForm(program, ARGUMENT);
    this.#again = (pair) => {
      bindKept(program, ARGUMENT, value, scale);
      return `const ${this.group} = ${pair}[0], ${value} = ${pair}[1]; ${locate()} ${this.#ifNew(step)}`;
    };
    return this.#ifNew(step);
  }

  create(): Code {
    const { program } = this;
    return `const ${this.#seen} = new ${program.ref(GroupTable)}(2, env), ${this.#spilled} = new ${program.ref(SpilledGroups)}(frame);`;
  }

  drain(): Code {
    const partition = this.program.name('partition');
    return `for (let ${partition}; ${partition} = ${this.#spilled}.next(); ) {
      ${this.#seen}.clear(); ${rowsCode(this.program, partition, this.#again)}
    }`;
  }

  clear(): Code {
    return `${this.#seen}.clear(); ${this.#spilled}.close();`;
  }

  #ifNew(step: Code): Code {
    const { program, group } = this;
    const entry = program.name('s');
    program.bind(GROUP, group);
    const keys = [group, keyNumberCode(program, `${this.#seen}.interner`, this.#value, true)];
    const pair = `[${group}, ${keptForm(program, ARGUMENT).code}]`;
    return `${findCode(program, this.#seen, 2, entry, keys, step)}
      if (${entry} < 0) ${this.#spilled}.add(${spillHashCode(program, [GROUP, this.#value])}, ${pair});`;
  }
}

/** Hands out a sorter's rows, which are in the order of their groups, one group after another. */
class SortedGroups {
  #stream: Stream | undefined;
  #batch: Batch = [];
  #next = 0;

  constructor(
    private readonly sorter: Sorter,
    private readonly accumulator: Accumulator,
    private readonly step: (state: unknown, row: Row) => unknown,
    /** With DISTINCT. */
    private readonly compare: RowComparator | undefined,
  ) {}

  /** The state after the next `count` rows. */
  *fold(count: number): Task<unknown> {
    let state = this.accumulator.init(count);
    for (let left = count, last: Row | undefined; left > 0; ) {
      if (this.#next === this.#batch.length) {
        this.#stream ??= this.sorter.sorted();
        [this.#batch, this.#next] = [(yield* nextBatch(this.#stream)) as Batch, 0];
      }
      const end = Math.min(this.#batch.length, this.#next + left);
      state = this.#stepTo(end, state, last);
      left -= end - this.#next;
      this.#next = end;
      last = this.#batch[end - 1];
    }
    return state;
  }

  close(): void {
    this.#stream?.return();
    this.sorter.close();
    [this.#stream, this.#batch, this.#next] = [undefined, [], 0];
  }

  #stepTo(end: number, state: unknown, last: Row | undefined): unknown {
    const { compare, step } = this;
    for (let i = this.#next; i < end; i++) {
      const row = this.#batch[i] as Row;
      if (!compare || !last || compare(last, row) !== 0) state = step(state, row);
      last = row;
    }
    return state;
  }
}

/** Sorts by group and then by the call's own keys. The aggregate runs as its group is emitted. */
export class SortedInput implements HeldInput {
  readonly #reader: Code;
  /** Each value once, however often the call names it. Constants, such as a percentile's fraction, are left out. */
  readonly #kept: Assignment[] = [];
  readonly #columns: ColumnRef[];
  readonly #args: Expr[];
  readonly #keys: SortKey[];
  readonly #sorting: SorterCode;

  /** Without `group`, there is only one. */
  constructor(
    private readonly program: Program,
    private readonly call: AggregateCall,
    private readonly group: Code | undefined,
  ) {
    this.#reader = program.name('sorted');
    this.#args = call.args.map((arg) => this.#keep(arg));
    this.#keys = group ? [ascending(GROUP)] : [];
    for (const { value, descending, nullsFirst } of call.order) {
      const column = this.#keep(value);
      if (column.kind === 'column') this.#keys.push({ column, descending, nullsFirst });
    }
    for (const arg of call.distinct ? this.#args : [])
      if (arg.kind === 'column' && !this.#keys.some(({ column }) => column === arg)) this.#keys.push(ascending(arg));
    this.#columns = [...(group ? [GROUP] : []), ...this.#kept.map(({ column }) => column)];
    this.#sorting = new SorterCode(program, this.#columns, { keys: this.#keys });
  }

  /** `count` is where the group keeps the number of its rows. */
  add(count: Code): Code {
    const { program } = this;
    const values = assignCode(program, this.#kept);
    if (this.group) program.bind(GROUP, this.group);
    const present = (program.catalog.function(this.call.fn).strict ? this.#args : []).map((arg) =>
      arg.kind === 'const' ? arg.value !== null : `${keptForm(program, (arg as ColumnRef).id).code} !== null`,
    );
    return `${values} if (${present.join(' && ') || true}) { ${count}++; ${this.#sorting.add()} }`;
  }

  /** The current group's state. It must be asked for each group in turn. */
  state(count: Code): Code {
    return `(yield* ${this.#reader}.fold(${count}))`;
  }

  create(): Code {
    const { program, call } = this;
    const accumulator = program.ref(accumulatorOf(program.catalog, call));
    const args = this.#args.map((arg) =>
      arg.kind === 'const' ? program.constant(arg.value) : `row[${this.#columns.indexOf(arg as ColumnRef)}]`,
    );
    const compare = call.distinct
      ? program.ref(rowComparator(program.catalog, this.#columns, this.#keys))
      : 'undefined';
    return `${this.#sorting.create()} const ${this.#reader} = new ${program.ref(SortedGroups)}(
      ${this.#sorting.sorter}, ${accumulator}, (state, row) => ${accumulator}.step(${['state', ...args]}), ${compare});`;
  }

  drain(): Code {
    return '';
  }

  clear(): Code {
    return `${this.#reader}.close();`;
  }

  #keep(value: Expr): Expr {
    if (value.kind === 'const') return value;
    const known = this.#kept.find((other) => sameExpr(other.value, value) && !isVolatile(this.program.catalog, value));
    if (known) return known.column;
    const column: ColumnRef = { kind: 'column', id: GROUP.id - 1 - this.#kept.length, type: value.type };
    this.#kept.push({ column, value });
    return column;
  }
}
