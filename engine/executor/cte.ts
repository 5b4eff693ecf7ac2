// WITH queries. While one is in scope its rows are a spool, which the frame's memo holds under its id.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { somePlan } from '../algebra/walk.ts';
import { ordersOf, textKeyOf } from '../tables/keys.ts';
import { compilePlan } from './compile.ts';
import type { Runner } from './frame.ts';
import { Spool } from './row-buffer.ts';

export function compileWith(catalog: Catalog, plan: PlanOf<'with'>): Runner {
  const input = compilePlan(catalog, plan.input);
  const queries = plan.queries.map((query) => ({ ...query, run: compilePlan(catalog, query.plan, query.columns) }));
  return function* (frame) {
    const spools = queries.map(({ id, run, writes }) => {
      const spool = new Spool(frame, run(frame));
      frame.memo.set(id, spool);
      return { spool, writes };
    });
    try {
      yield* input(frame);
      // As in PostgreSQL, the changes that nothing has read come last, the latest first.
      for (const { spool, writes } of spools.toReversed()) if (writes) yield* spool.fill(Infinity);
    } finally {
      for (const { spool } of spools) spool.close();
    }
  };
}

export const compileCteScan =
  ({ id }: PlanOf<'cteScan'>): Runner =>
  (frame) =>
    (frame.memo.get(id) as Spool).read();

/** A round of one row takes less time than reading the clock. */
const ROUNDS_PER_PAUSE = 8;

export function compileRecursive(catalog: Catalog, { id, columns, inputs, distinct }: PlanOf<'recursive'>): Runner {
  const [initial, step] = inputs.map((input) => compilePlan(catalog, input.plan, input.columns)) as [Runner, Runner];
  // A subquery can reach the last round's rows only through a WITH query, and its result then lasts one round.
  const forgets = inputs.some(({ plan }) => somePlan(plan, ({ kind }) => kind === 'with'));
  const orders = distinct
    ? ordersOf(
        catalog,
        columns.map(({ type }) => type),
      )
    : undefined;
  return function* (frame) {
    const seen = new Set<string>();
    const isNew = (row: Row) => seen.size < seen.add(textKeyOf(orders ?? [], row)).size;
    let [working, next] = [new Spool(frame), new Spool(frame)];
    try {
      for (let run = initial, round = 1; run === initial || working.rows.length > 0; run = step, round++) {
        frame.memo.set(id, working);
        const before = forgets ? new Set(frame.memo.keys()) : undefined;
        for (const item of run(frame)) {
          if (item instanceof Promise) {
            yield item;
            continue;
          }
          const rows = distinct ? item.filter(isNew) : item;
          for (const row of rows) next.rows.push(row);
          if (rows.length > 0) yield rows;
        }
        if (before) for (const key of frame.memo.keys()) if (!before.has(key)) frame.memo.delete(key);
        working.close();
        const emptied = working;
        working = next;
        next = emptied;
        const pause = (round % ROUNDS_PER_PAUSE === 0 || working.rows.length > 1) && frame.control.pace();
        if (pause) yield pause;
      }
    } finally {
      working.close();
      next.close();
    }
  };
}
