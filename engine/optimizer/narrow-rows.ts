import type { ColumnId } from '../algebra/expression.ts';
import { type Plan, passThrough } from '../algebra/plan.ts';
import { columnsIn, idsOf, mapPlan, outerColumnsOf, outputOf, partsOf } from '../algebra/walk.ts';

/** The operators that emit their input's columns, and whether they keep or ship its rows. */
const HOLDS_ROWS: Partial<Record<Plan['kind'], boolean>> = {
  join: true,
  sort: true,
  gather: true,
  dispatch: true,
  exchange: true,
  bitVector: true,
  filter: false,
  limit: false,
};

/** After the search: drops columns that earlier joins needed, before their rows are hashed, sorted or shipped. */
export function narrowRows(plan: Plan, needed: ReadonlySet<ColumnId>): Plan {
  const holds = HOLDS_ROWS[plan.kind];
  if (plan.kind === 'project') {
    const columns = plan.columns.filter(({ column, value }) => value.kind !== 'column' || needed.has(column.id));
    const read = new Set<ColumnId>();
    for (const { value } of columns) columnsIn(value, read);
    return { ...plan, columns, input: narrowRows(plan.input, read) };
  }
  const readsAll = holds === undefined && (plan.kind !== 'aggregate' || plan.step === 'final');
  if (readsAll) return mapPlan(plan, (input) => narrowRows(input, idsOf(outputOf(input))));

  const read = new Set(holds === undefined ? [] : needed);
  for (const expr of partsOf(plan).expressions) columnsIn(expr, read);
  if (plan.kind === 'join') for (const id of outerColumnsOf(plan.right)) read.add(id);
  const keys = plan.kind === 'sort' ? plan.keys : 'order' in plan && plan.kind !== 'window' ? (plan.order ?? []) : [];
  for (const { column } of keys) read.add(column.id);
  return mapPlan(plan, (input) => {
    const narrowed = narrowRows(input, read);
    const output = outputOf(narrowed);
    const kept = output.filter(({ id }) => read.has(id));
    // These have been narrowed below, and the operator above may need to find them as they are.
    const ships = input.kind === 'gather' || input.kind === 'dispatch' || input.kind === 'exchange';
    if (!holds || ships || kept.length === output.length) return narrowed;
    return { kind: 'project', input: narrowed, columns: kept.map(passThrough), estimate: input.estimate };
  });
}
