// Aggregates whose result for a large group follows exactly from their results for its parts.
import { must } from '../../catalog/errors.ts';
import { float4, float8 } from '../../catalog/types/float.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import type { Call, ColumnRef, Expr } from '../algebra/expression.ts';
import type { AggregateCall, Assignment } from '../algebra/plan.ts';
import type { Binder } from './binder.ts';
import { applyFunction } from './calls.ts';
import { coerce } from './coerce.ts';
import { bindTemplate } from './template.ts';

const COMBINERS: Readonly<Record<string, string>> = {
  count: 'sum',
  sum: 'sum',
  min: 'min',
  max: 'max',
  bool_and: 'bool_and',
  bool_or: 'bool_or',
};

export interface TwoSteps {
  readonly parts: AggregateCall[];
  /** Over the columns of `parts`. */
  readonly wholes: AggregateCall[];
  /** Each original column, from the columns of `wholes`. */
  readonly results: Assignment[];
}

/** Undefined unless every call can be split. A sum of floats cannot, since its rounding depends on the order. */
export function inTwoSteps(binder: Binder, calls: readonly AggregateCall[]): TwoSteps | undefined {
  const steps: TwoSteps = { parts: [], wholes: [], results: [] };
  const add = (list: AggregateCall[], name: string, given: readonly Expr[], filter?: Expr): ColumnRef => {
    const { fn, args, type } = applyFunction(binder, { schema: 'pg_catalog', name }, given) as Call;
    return must(
      list[list.push({ column: binder.newColumn({ type }), fn, args, filter, distinct: false, order: [] }) - 1],
    ).column;
  };
  for (const { column, fn, args, filter, distinct, order } of calls) {
    const { name } = binder.catalog.function(fn);
    const whole = (part: string) => add(steps.wholes, must(COMBINERS[part]), [add(steps.parts, part, args, filter)]);
    const isMean = name === 'avg' && column.type === numeric.oid;
    const rounds = name === 'sum' && (column.type === float4.oid || column.type === float8.oid);
    if (distinct || order.length > 0 || rounds || !(isMean || Object.hasOwn(COMBINERS, name))) return undefined;
    const value = isMean
      ? bindTemplate(binder, 'total::numeric / nullif(n, 0)', { total: whole('sum'), n: whole('count') })
      : bindTemplate(binder, name === 'count' ? 'coalesce(x, 0)' : 'x', { x: whole(name) });
    steps.results.push({ column, value: coerce(binder, value, column.type, 'explicit') });
  }
  return steps;
}
