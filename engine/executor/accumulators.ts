import type { Accumulator } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { AggregateCall } from '../algebra/plan.ts';
import { callSite } from './expression-code.ts';

/** It knows nothing of the call's DISTINCT and ORDER BY: see `aggregate-inputs.ts`. */
export function accumulatorOf(catalog: Catalog, call: AggregateCall): Accumulator {
  const definition = catalog.function(call.fn);
  if (definition.kind !== 'aggregate') throw new Error(`${call.fn} is not an aggregate`);
  return definition.implement(callSite(catalog, call.args, call.column.type));
}

/** Whether parts of its input can be aggregated apart. */
export const canMerge = (catalog: Catalog, call: AggregateCall): boolean =>
  !call.distinct && call.order.length === 0 && accumulatorOf(catalog, call).merge !== undefined;
