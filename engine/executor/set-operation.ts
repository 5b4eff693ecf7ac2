import { groupBy } from '../../catalog/group-by.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row } from '../../catalog/types/type.ts';
import { valueBytes } from '../../storage/footprint.ts';
import { type Batch, mapBatches } from '../../storage/stream.ts';
import type { PartitionLookup, PlanOf } from '../algebra/plan.ts';
import { leavesWithKey } from '../optimizer/partition-chooser.ts';
import { hashOfKey, ordersOf, textKeyOf } from '../tables/keys.ts';
import { compilePlan } from './compile.ts';
import { compileValue } from './evaluate.ts';
import type { Frame, Runner } from './frame.ts';
import { hashBudget, SpilledGroups } from './group-table.ts';
import { rowComparator } from './row-order.ts';
import { mergeSorted } from './sort.ts';

/** What a Map takes for each key. */
const ENTRY_BYTES = 48;

/** Gives the inputs that read the partition of the outer row's key. */
function compileLookup(catalog: Catalog, { table, leaves, key }: PartitionLookup, runners: readonly Runner[]) {
  const byLeaf = groupBy(runners.keys(), (i) => leaves[i]);
  const evaluators = key.map((value) => compileValue(catalog, value));
  return (frame: Frame): readonly Runner[] => {
    // Another node may know of other partitions than the statement does.
    if (frame.site) return runners;
    const values = evaluators.map((evaluate) => evaluate(frame));
    const found = leavesWithKey(catalog, catalog.get(table, 'table'), values);
    return found.flatMap((leaf) => byLeaf.get(leaf) ?? []).map((i) => runners[i] as Runner);
  };
}

export function compileSetOperation(
  catalog: Catalog,
  { op, all, columns, inputs, order, lookup }: PlanOf<'setOperation'>,
): Runner {
  const runners = inputs.map((input) => compilePlan(catalog, input.plan, input.columns));
  const runnersFor = lookup ? compileLookup(catalog, lookup, runners) : () => runners;
  if (order) {
    const compare = rowComparator(catalog, columns, order);
    return (frame) =>
      mergeSorted(
        runnersFor(frame).map((run) => run(frame)),
        compare,
        frame.control,
      );
  }
  if (op === 'union') {
    return function* (frame) {
      for (const run of runnersFor(frame)) yield* run(frame);
    };
  }
  const [left, right] = runners as [Runner, Runner];
  const orders = ordersOf(
    catalog,
    columns.map(({ type }) => type),
  );
  const keyOf =
    orders.length === 1 && !orders[0]?.identity ? (row: Row) => row[0] : (row: Row) => textKeyOf(orders, row);
  return function* (frame) {
    const spilled = new SpilledGroups(frame);
    const budget = hashBudget(frame.env);
    /** For each distinct row, how many right rows have not yet been paired with a left one. */
    const unpaired = new Map<unknown, number>();
    let bytes = 0;
    /** Once the table is full, a row that it lacks waits on disk, where the right rows come before the left ones. */
    const passes = (row: Row, isLeft: boolean): boolean => {
      const key = keyOf(row);
      const others = unpaired.get(key);
      if (others === undefined) {
        if (bytes > budget) {
          spilled.add(hashOfKey(orders, row), [...row, isLeft]);
          return false;
        }
        if (isLeft && (all || op === 'intersect')) return op === 'except';
        bytes += ENTRY_BYTES + valueBytes(key);
      }
      // Without ALL, a row's first appearance settles all its later ones.
      const settled = op === 'intersect' ? 0 : 1;
      unpaired.set(key, !isLeft ? (others ?? 0) + 1 : all ? Math.max(0, (others ?? 0) - 1) : settled);
      return isLeft && !!others === (op === 'intersect');
    };
    const again = (batch: Batch) =>
      batch.map((row) => row.slice(0, -1)).filter((row, i) => passes(row, batch[i]?.at(-1) === true));
    try {
      yield* mapBatches(right(frame), (batch) => batch.filter((row) => passes(row, false)));
      yield* mapBatches(left(frame), (batch) => batch.filter((row) => passes(row, true)));
      for (let partition = spilled.next(); partition; partition = spilled.next()) {
        unpaired.clear();
        bytes = 0;
        yield* mapBatches(partition, again);
      }
    } finally {
      spilled.close();
    }
  };
}
