// A join or a subquery that looks a key up in a partitioned table needs only one partition for each outer row.
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { findColumn, type Table } from '../../catalog/schema/objects.ts';
import { sameExpr } from '../algebra/expression.ts';
import type { PartitionLookup, Plan, PlanOf } from '../algebra/plan.ts';
import { idsOf, outputOf } from '../algebra/walk.ts';
import { equatedWith } from './facts.ts';
import { keyColumnsIn } from './limits.ts';
import { sortAlike } from './partition-chooser.ts';

const rootOf = (catalog: Catalog, table: Table): Table =>
  table.partitionOf ? rootOf(catalog, catalog.get(table.partitionOf.table, 'table')) : table;

/** If the plan reads one partition, and each key of its root must equal an outer column. */
function lookupIn(catalog: Catalog, plan: Plan): { leaf: Table; root: Table; key: PartitionLookup['key'] } | undefined {
  if (plan.kind === 'project') return lookupIn(catalog, plan.input);
  if (plan.kind !== 'filter' || plan.input.kind !== 'scan') return undefined;
  const { input: scan, conjuncts } = plan;
  const leaf = catalog.find(scan.relation);
  if (leaf?.kind !== 'table' || !leaf.partitionOf) return undefined;
  const root = rootOf(catalog, leaf);
  const equalities = conjuncts.map((conjunct) => equatedWith(conjunct, idsOf(outputOf(scan))) ?? []);
  const key = keyColumnsIn(root, root).map((column) => {
    const own = column && scan.columns.find(({ number }) => number === findColumn(leaf, column.name)?.number)?.column;
    const [, value] =
      equalities.find(
        ([side, other]) =>
          side?.kind === 'column' &&
          side.id === own?.id &&
          other?.kind === 'column' &&
          sortAlike(catalog, own.type, side.type),
      ) ?? [];
    return value;
  });
  return key.every((value) => value !== undefined) ? { leaf, root, key } : undefined;
}

export function partitionLookupOf(catalog: Catalog, { inputs }: PlanOf<'setOperation'>): PartitionLookup | undefined {
  const first = inputs[0] && lookupIn(catalog, inputs[0].plan);
  if (!first) return undefined;
  const leaves = inputs.flatMap(({ plan }) => {
    const found = lookupIn(catalog, plan);
    return found?.root === first.root && sameExpr(found.key, first.key) ? found.leaf.oid : [];
  });
  return leaves.length === inputs.length ? { table: first.root.oid, leaves, key: first.key } : undefined;
}
