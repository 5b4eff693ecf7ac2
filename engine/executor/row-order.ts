import type { Catalog } from '../../catalog/schema/catalog.ts';
import { orderOf, type Row } from '../../catalog/types/type.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { SortKey } from '../algebra/plan.ts';

import { instantiate } from './program.ts';

export type RowComparator = (a: Row, b: Row) => number;

export function positionsOf(columns: readonly ColumnRef[], wanted: readonly ColumnRef[]): number[] {
  return wanted.map(({ id }) => {
    const position = columns.findIndex((column) => column.id === id);
    if (position < 0) throw new Error(`column ${id} is not in the row`);
    return position;
  });
}

/** Compares rows of `columns`. With `otherPositions`, the second row has its keys there instead. */
export function rowComparator(
  catalog: Catalog,
  columns: readonly ColumnRef[],
  keys: readonly SortKey[],
  otherPositions?: number[],
): RowComparator {
  const positions = positionsOf(
    columns,
    keys.map(({ column }) => column),
  );
  const orders = keys.map(({ column }) => orderOf(catalog.type(column.type)));
  const steps = keys.map(({ descending, nullsFirst }, i) => {
    const [less, nullOrder] = [descending ? 1 : -1, nullsFirst ? -1 : 1];
    const differ = orders[i]?.native
      ? `return x < y ? ${less} : ${-less};`
      : `{ const order = orders[${i}].compare(x, y); if (order !== 0) return ${descending ? '-' : ''}order; }`;
    return `x = a[${positions[i]}]; y = b[${(otherPositions ?? positions)[i]}];
      if (x !== y) { if (x === null) return ${nullOrder}; if (y === null) return ${-nullOrder}; ${differ} }`;
  });
  return instantiate(`const orders = refs; return (a, b) => { let x, y; ${steps.join('\n')} return 0; };`, orders);
}
