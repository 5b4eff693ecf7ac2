import type { Env } from '../../catalog/env.ts';
import type { Accumulator } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { runTask } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import { type AggregateCall, ascending } from '../algebra/plan.ts';
import { callSite } from './expression-code.ts';
import { rowSorter } from './radix-sort.ts';

export function accumulatorOf(catalog: Catalog, call: AggregateCall): Accumulator {
  const definition = catalog.function(call.fn);
  if (definition.kind !== 'aggregate') throw new Error(`${call.fn} is not an aggregate`);
  const plain = definition.implement(callSite(catalog, call.args, call.column.type));
  return call.distinct || call.order.length > 0 ? sorting(catalog, call, plain) : plain;
}

/** For DISTINCT and ORDER BY: keeps each row's arguments and sort values, and runs the aggregate at the end. */
function sorting(catalog: Catalog, { args, order, distinct }: AggregateCall, plain: Accumulator): Accumulator<Row[]> {
  const columns = [...args, ...order.map(({ value }) => value)].map(
    ({ type }, id): ColumnRef => ({ kind: 'column', id, type }),
  );
  const orderKeys = order.map((key, i) => ({ ...key, column: columns[args.length + i] as ColumnRef }));
  const keys = [...orderKeys, ...(distinct ? columns.slice(0, args.length).map(ascending) : [])];
  const { compare, sort } = rowSorter(catalog, columns, keys);
  return {
    init: () => [],
    step(rows, ...values: Value[]) {
      rows.push(values);
      return rows;
    },
    final(rows, env: Env) {
      let state = plain.init();
      let previous: Row | undefined;
      for (const row of runTask(sort(rows)) as Row[]) {
        if (distinct && previous && compare(row, previous) === 0) continue;
        state =
          args.length === 1
            ? plain.step(state, row[0] as never)
            : plain.step(state, ...(row.slice(0, args.length) as never[]));
        previous = row;
      }
      return plain.final(state, env);
    },
  };
}
