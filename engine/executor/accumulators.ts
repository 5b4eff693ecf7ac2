import type { Env } from '../../catalog/env.ts';
import type { Accumulator } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import { type AggregateCall, ascending } from '../algebra/plan.ts';
import { callSite } from './expression-code.ts';
import { rowComparator } from './row-order.ts';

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
  const compare = rowComparator(catalog, columns, [
    ...orderKeys,
    ...(distinct ? columns.slice(0, args.length).map(ascending) : []),
  ]);
  return {
    init: () => [],
    step(rows, ...values: Value[]) {
      rows.push(values);
      return rows;
    },
    final(rows, env: Env) {
      let state = plain.init();
      for (const [i, row] of rows.sort(compare).entries()) {
        if (distinct && i > 0 && compare(row, rows[i - 1] as Row) === 0) continue;
        state = plain.step(state, ...(row.slice(0, args.length) as never[]));
      }
      return plain.final(state, env);
    },
  };
}
