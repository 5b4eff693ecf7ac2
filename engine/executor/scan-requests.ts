import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { AFTER_PREFIX, NULL_KEY } from '../../catalog/types/key.ts';
import { compareText } from '../../catalog/types/text.ts';
import { compareNative, type Datum, type SqlType, type Value } from '../../catalog/types/type.ts';
import type { ColumnFilter, Key, KeyRange, Projection } from '../../storage/store/tree.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { ordersOf, textKeyOf } from '../tables/keys.ts';
import { isIntegerKey } from '../tables/layout.ts';
import { type BoundValues, compileBounds } from './bounds.ts';
import { compileValue } from './evaluate.ts';
import type { Frame } from './frame.ts';

/** An index entry is just its row's key. */
export const ENTRY: Projection = { columns: [0] };

/** A store compares text by its bytes, which is wrong for a type such as `char(n)` that only keeps its values as text. */
const sortsAsStored = ({ storage, order }: SqlType): boolean =>
  storage !== 'text' || order?.compare === compareText || order?.native === true;

/** How a scan's bounds and filters become keys, ranges and a store's filters. */
export function compileRequests(catalog: Catalog, plan: PlanOf<'fragmentScan'>) {
  const { index, bounds, reverse } = plan;
  const evaluateBounds = compileBounds(catalog, bounds);
  const typeAt = (position: number) => catalog.type(must(plan.columns[plan.projection.columns.indexOf(position)]).type);
  const filters = plan.filters
    .filter(({ column }) => sortsAsStored(typeAt(column)))
    .map((filter) => ({ ...filter, evaluate: compileValue(catalog, filter.value) }));
  const orders = ordersOf(catalog, bounds.types);
  const integer = index === undefined && isIntegerKey(bounds.types);

  const [lowOpen, highOpen] = [bounds.lower?.inclusive === false, bounds.upper?.inclusive === false];

  const [only] = integer && bounds.equal[0]?.length === 1 && !bounds.lower && !bounds.upper ? bounds.equal[0] : [];
  /** The commonest request of all, which needs none of the lists that bounds are in general. */
  const loneKey = only && compileValue(catalog, only);
  const listOf = (key: Value) => (key === null ? [] : [key as Key]);

  const keysOf = ({ prefixes }: BoundValues): Key[] => {
    const keys = prefixes.map((values) => (integer ? (values[0] as Key) : textKeyOf(orders, values)));
    return keys.length < 2
      ? keys
      : [...new Set(keys)].sort((a, b) => (reverse ? compareNative(b, a) : compareNative(a, b)));
  };

  const rangeOf = (prefix: string, { lower, upper }: BoundValues): KeyRange => {
    if (integer) return { low: lower as Key, high: upper as Key, lowOpen, highOpen };
    const keyAt = (value: Datum) => prefix + must(orders[bounds.equal.length]).key(value);
    const low = lower === undefined ? prefix : keyAt(lower) + (lowOpen ? AFTER_PREFIX : '');
    const end = prefix + (lower === undefined ? AFTER_PREFIX : NULL_KEY);
    return { low, high: upper === undefined ? end : keyAt(upper) + (highOpen ? '' : AFTER_PREFIX), highOpen: true };
  };

  const rangesOf = (prefix: string, values: BoundValues): KeyRange[] => {
    if (!bounds.nulls) return [rangeOf(prefix, values)];
    const others = { low: prefix, high: prefix + NULL_KEY, highOpen: true };
    const nulls = { low: prefix + NULL_KEY, high: prefix + AFTER_PREFIX, highOpen: true };
    return bounds.nulls === 'only' ? [nulls] : reverse ? [others, nulls] : [nulls, others];
  };

  return {
    keys: loneKey ? (frame: Frame) => listOf(loneKey(frame)) : (frame: Frame) => keysOf(evaluateBounds(frame)),
    ranges(frame: Frame): KeyRange[] {
      const values = evaluateBounds(frame);
      return (integer ? values.prefixes.map(() => '') : keysOf(values)).flatMap((prefix) =>
        rangesOf(prefix as string, values),
      );
    },
    filters: (frame: Frame) =>
      filters.flatMap(({ column, comparison, evaluate }): ColumnFilter[] => {
        const value = evaluate(frame);
        return value === null ? [] : [{ column, comparison, value }];
      }),
  };
}
