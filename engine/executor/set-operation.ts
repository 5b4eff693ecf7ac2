import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { ordersOf, textKeyOf } from '../tables/keys.ts';
import { compilePlan } from './compile.ts';
import type { Runner } from './frame.ts';

export function compileSetOperation(catalog: Catalog, { op, all, columns, inputs }: PlanOf<'setOperation'>): Runner {
  const runners = inputs.map((input) => compilePlan(catalog, input.plan, input.columns));
  if (op === 'union') {
    return function* (frame) {
      for (const run of runners) yield* run(frame);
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
    /** For each distinct row, how many right rows have not yet been paired with a left one. */
    const unpaired = new Map<unknown, number>();
    const count = (row: Row) => {
      const key = keyOf(row);
      unpaired.set(key, (unpaired.get(key) ?? 0) + 1);
    };
    const passes = (row: Row) => {
      const key = keyOf(row);
      const others = unpaired.get(key) ?? 0;
      // Without ALL, a row's first appearance settles all its later ones.
      if (!all) unpaired.set(key, op === 'intersect' ? 0 : 1);
      else if (others > 0) unpaired.set(key, others - 1);
      return others > 0 === (op === 'intersect');
    };
    for (const item of right(frame)) {
      if (item instanceof Promise) yield item;
      else item.forEach(count);
    }
    for (const item of left(frame)) {
      const kept = item instanceof Promise ? item : item.filter(passes);
      if (kept instanceof Promise || kept.length > 0) yield kept;
    }
  };
}
