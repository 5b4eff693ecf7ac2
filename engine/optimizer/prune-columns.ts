import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { ColumnId, ColumnRef } from '../algebra/expression.ts';
import { type Plan, passThrough } from '../algebra/plan.ts';
import { columnsIn, idsOf, isVolatile, mapPlan, outerColumnsOf, outputOf, partsOf } from '../algebra/walk.ts';

/** Drops the columns that nothing above reads, so that they are never fetched, computed or shipped. */
export function pruneColumns(catalog: Catalog, plan: Plan, needed: ReadonlySet<ColumnId>): Plan {
  const wanted = ({ column }: { column: ColumnRef }) => needed.has(column.id);
  switch (plan.kind) {
    case 'scan':
      return { ...plan, columns: plan.columns.filter(wanted) };
    case 'project': {
      // A volatile call is made for its effect too.
      const columns = plan.columns.filter((item) => wanted(item) || isVolatile(catalog, item.value));
      return pruneInputs(catalog, { ...plan, columns }, []);
    }
    case 'aggregate': {
      return pruneInputs(catalog, { ...plan, aggregates: plan.aggregates.filter(wanted) }, []);
    }
    case 'setOperation': {
      // The others compare whole rows.
      const isKept = (_: unknown, i: number) => plan.op !== 'union' || needed.has((plan.columns[i] as ColumnRef).id);
      const inputs = plan.inputs.map((input) => {
        const columns = input.columns.filter(isKept);
        return { plan: pruneColumns(catalog, input.plan, idsOf(columns)), columns };
      });
      return { ...plan, columns: plan.columns.filter(isKept), inputs };
    }
    case 'filter': {
      const pruned = pruneInputs(catalog, plan, needed);
      const output = outputOf(pruned);
      const kept = output.filter(({ id }) => needed.has(id));
      // What only a scan's filter reads need not leave the fragment's node.
      return plan.input.kind === 'scan' && kept.length < output.length
        ? { kind: 'project', input: pruned, columns: kept.map(passThrough) }
        : pruned;
    }
    case 'sort':
      return pruneInputs(catalog, plan, [...needed, ...plan.keys.map(({ column }) => column.id)]);
    case 'lock':
    case 'modify':
      return pruneInputs(catalog, plan, [...needed, ...idsOf(plan.row)]);
    default:
      return pruneInputs(catalog, plan, needed);
  }
}

/** The inputs must supply what passes through, and what the operator itself reads. */
function pruneInputs(catalog: Catalog, plan: Plan, passing: Iterable<ColumnId>): Plan {
  const needed = new Set(passing);
  for (const expr of partsOf(plan).expressions) for (const id of columnsIn(expr)) needed.add(id);
  if (plan.kind === 'join') for (const id of outerColumnsOf(plan.right)) needed.add(id);
  return mapPlan(plan, (input) => pruneColumns(catalog, input, needed));
}
