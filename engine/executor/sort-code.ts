import { floatOrder } from '../../catalog/types/float.ts';
import { orderOf } from '../../catalog/types/type.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { produce } from './compile.ts';
import { comparisonCode } from './expression-code.ts';
import type { Code, Program } from './program.ts';
import { positionsOf, rowComparator } from './row-order.ts';
import { bindKept, keptForm } from './scaled.ts';
import { MEASURED_ROWS, Sorter, type SortRules } from './sorter.ts';

/** A numeric's units sort as floats do, NaN included, but may be bigints. */
const UNITS_ORDER = { ...floatOrder, identity: undefined };

/** The whole body of a sort's function: the loop that fills a `Sorter`, and then its batches. */
export function sortCode(program: Program, plan: PlanOf<'sort'>): Code {
  const { keys, keep, keepEach } = plan;
  const output = outputOf(plan);
  const sorter = program.name('sorter');
  const arrays = output.map(() => program.name('kept'));
  const positions = positionsOf(
    output,
    keys.map(({ column }) => column),
  );
  let forms: ReturnType<typeof keptForm>[] = [];

  /** A NULL or NaN on either side passes, and is judged when the rows are sorted. */
  const beatsCutoff = (): Code => {
    const [first, form] = [keys[0], forms[positions[0] as number]];
    if (keep === undefined || !first || !form) return 'true';
    const [value, cutoff] = [program.variable(), program.variable()];
    const past = first.descending ? '<' : '>';
    const isPast =
      form.scale === undefined
        ? comparisonCode(program, first.column.type, past, value, cutoff)
        : `${value} ${past} ${cutoff}`;
    return `(${cutoff} = ${sorter}.cutoff) === null || (${value} = ${form.code}) === null || !(${isPast})`;
  };
  const fill = produce(program, plan.input, () => {
    forms = output.map(({ id }) => keptForm(program, id));
    return `if (${beatsCutoff()}) {
      ${forms.map(({ code }, i) => `${arrays[i]}.push(${code});`).join(' ')}
      if (${keep === undefined ? '' : `!${sorter}.dropIfLate() && `}++${sorter}.size % ${MEASURED_ROWS} === 0 && ${sorter}.isFull()) yield* ${sorter}.relieve();
    }`;
  });

  const rules: SortRules = {
    keep,
    keepEach,
    compare: rowComparator(program.catalog, output, keys),
    keys: keys.map(({ column, descending, nullsFirst }, i) => {
      const position = positions[i] as number;
      const order = forms[position]?.scale === undefined ? orderOf(program.catalog.type(column.type)) : UNITS_ORDER;
      return { position, order, descending, nullsFirst };
    }),
  };
  for (const [i, { id }] of output.entries()) bindKept(program, id, `${arrays[i]}[at]`, forms[i]?.scale);
  return `${arrays.map((array) => `const ${array} = [];`).join(' ')}
    const ${sorter} = new ${program.ref(Sorter)}(frame, ${program.ref(rules)}, [${arrays}], (positions, from, to) => {
      const rows = [];
      for (let next = from; next < to; next++) { const at = positions[next]; rows.push(${program.row(output)}); }
      return rows;
    });
    try { ${fill} yield* ${sorter}.sorted(); } finally { ${sorter}.close(); }`;
}
