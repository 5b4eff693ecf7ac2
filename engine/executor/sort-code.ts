import { floatOrder } from '../../catalog/types/float.ts';
import { orderOf } from '../../catalog/types/type.ts';
import { LONG_ROW_BYTES } from '../../storage/footprint.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { produce } from './compile.ts';
import { comparisonCode } from './expression-code.ts';
import type { Code, Program } from './program.ts';
import { positionsOf, rowComparator } from './row-order.ts';
import { bindKept, keptForm } from './scaled.ts';
import { MEASURED_ROWS, Sorter, type SortRules } from './sorter.ts';
import { weightCode } from './weight-code.ts';

/** A numeric's units sort as floats do, NaN included, but may be bigints. */
const UNITS_ORDER = { ...floatOrder, identity: undefined };

type Sorting = Pick<PlanOf<'sort'>, 'keys' | 'keep' | 'keepEach'>;

/** The code to fill one `Sorter` with rows of `columns`. */
export class SorterCode {
  readonly sorter: Code;
  readonly #arrays: Code[];
  readonly #positions: number[];
  #forms: ReturnType<typeof keptForm>[] = [];

  constructor(
    private readonly program: Program,
    private readonly columns: readonly ColumnRef[],
    private readonly sorting: Sorting,
  ) {
    this.sorter = program.name('sorter');
    this.#arrays = columns.map(() => program.name('kept'));
    this.#positions = positionsOf(
      columns,
      sorting.keys.map(({ column }) => column),
    );
  }

  /** For a row whose columns are in scope. */
  add(): Code {
    const { program, sorter } = this;
    this.#forms = this.columns.map(({ id }) => keptForm(program, id));
    const weight = weightCode(program, this.columns, (i) => this.#forms[i]?.code as Code);
    const isDue = `++${sorter}.size % ${MEASURED_ROWS} === 0${weight ? ` || ${weight} > ${LONG_ROW_BYTES}` : ''}`;
    const isKept = this.sorting.keep === undefined ? '' : `!${sorter}.dropIfLate() && `;
    return `if (${this.#beatsCutoff()}) {
      ${this.#forms.map(({ code }, i) => `${this.#arrays[i]}.push(${code});`).join(' ')}
      if (${isKept}(${isDue}) && ${sorter}.isFull()) ${program.soon(`yield* ${sorter}.relieve();`)}
    }`;
  }

  /** Call it after `add`, which decides the form that each column is kept in. */
  create(): Code {
    const { program, columns } = this;
    const { keys, keep, keepEach } = this.sorting;
    const rules: SortRules = {
      keep,
      keepEach,
      compare: rowComparator(program.catalog, columns, keys),
      keys: keys.map(({ column, descending, nullsFirst }, i) => {
        const position = this.#positions[i] as number;
        const isScaled = this.#forms[position]?.scale !== undefined;
        const order = isScaled ? UNITS_ORDER : orderOf(program.catalog.type(column.type));
        return { position, order, descending, nullsFirst };
      }),
    };
    for (const [i, { id }] of columns.entries()) bindKept(program, id, `${this.#arrays[i]}[at]`, this.#forms[i]?.scale);
    return `${this.#arrays.map((array) => `const ${array} = [];`).join(' ')}
      const ${this.sorter} = new ${program.ref(Sorter)}(frame, ${program.ref(rules)}, [${this.#arrays}], (positions, from, to) => {
        const rows = [];
        for (let next = from; next < to; next++) { const at = positions[next]; rows.push(${program.row(columns)}); }
        return rows;
      });`;
  }

  /** A NULL or NaN on either side passes, and is judged when the rows are sorted. */
  #beatsCutoff(): Code {
    const { program } = this;
    const [first, form] = [this.sorting.keys[0], this.#forms[this.#positions[0] as number]];
    if (this.sorting.keep === undefined || !first || !form) return 'true';
    const [value, cutoff] = [program.variable(), program.variable()];
    const past = first.descending ? '<' : '>';
    const isPast =
      form.scale === undefined
        ? comparisonCode(program, first.column.type, past, value, cutoff)
        : `${value} ${past} ${cutoff}`;
    return `(${cutoff} = ${this.sorter}.cutoff) === null || (${value} = ${form.code}) === null || !(${isPast})`;
  }
}

/** The whole body of a sort's function: the loop that fills a `Sorter`, and then its batches. */
export function sortCode(program: Program, plan: PlanOf<'sort'>): Code {
  const sorting = new SorterCode(program, outputOf(plan), plan);
  const fill = produce(program, plan.input, () => sorting.add());
  const { sorter } = sorting;
  return `${sorting.create()} try { ${fill} yield* ${sorter}.sorted(); } finally { ${sorter}.close(); }`;
}
