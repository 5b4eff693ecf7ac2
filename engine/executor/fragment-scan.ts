// Turns a fragment scan into requests to the local store: key lookups, or ranges of keys.
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { AFTER_PREFIX, NULL_KEY } from '../../catalog/types/key.ts';
import { compareNative, type Datum, type Row } from '../../catalog/types/type.ts';
import { lookUp, scan } from '../../storage/store/read.ts';
import type { ColumnFilter, Key, KeyRange, Projection } from '../../storage/store/tree.ts';
import { BATCH_ROWS, type Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { ordersOf, textKeyOf } from '../tables/keys.ts';
import { isIntegerKey, treeName } from '../tables/layout.ts';
import { type BoundValues, compileBounds } from './bounds.ts';
import { compileValue } from './compile.ts';
import type { Frame, Runner } from './frame.ts';

/** An index entry is just its row's key. */
const ENTRY: Projection = { columns: [0] };

export function compileFragmentScan(catalog: Catalog, plan: PlanOf<'fragmentScan'>): Runner {
  const { storage, index, projection, bounds, reverse } = plan;
  const evaluateBounds = compileBounds(catalog, bounds);
  const filters = plan.filters.map((filter) => ({ ...filter, evaluate: compileValue(catalog, filter.value) }));
  const orders = ordersOf(catalog, bounds.types);
  const integer = index === undefined && isIntegerKey(bounds.types);
  const wholeKey = index === undefined && bounds.equal.length === bounds.types.length;
  const [lowOpen, highOpen] = [bounds.lower?.inclusive === false, bounds.upper?.inclusive === false];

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

  function* fetchRows(frame: Frame, keys: readonly Key[]): Stream {
    const fragment = must(frame.fragment);
    const { trees } = frame.node.store(fragment.store);
    const tree = treeName(storage, fragment.id);
    let rows: Row[] = [];
    for (const key of keys) {
      const row = yield* lookUp(trees, frame.view, tree, key, projection);
      if (!row || rows.push(row) < BATCH_ROWS) continue;
      yield rows;
      rows = [];
    }
    if (rows.length > 0) yield rows;
  }

  if (wholeKey) return (frame) => fetchRows(frame, keysOf(evaluateBounds(frame)));
  return function* (frame) {
    const fragment = must(frame.fragment);
    const { trees } = frame.node.store(fragment.store);
    const values = evaluateBounds(frame);
    const pushed = filters.flatMap(({ column, comparison, evaluate }): ColumnFilter[] => {
      const value = evaluate(frame);
      return value === null ? [] : [{ column, comparison, value }];
    });
    const tree = treeName(index ?? storage, fragment.id);
    for (const prefix of integer ? values.prefixes.map(() => '') : keysOf(values)) {
      const range = rangeOf(prefix as string, values);
      if (index === undefined) {
        yield* scan(trees, frame.view, { tree, projection, range, reverse, filters: pushed }, frame.control.pace);
        continue;
      }
      for (const item of scan(trees, frame.view, { tree, projection: ENTRY, range, reverse }, frame.control.pace)) {
        if (item instanceof Promise) yield item;
        else yield* fetchRows(frame, item.flat() as Key[]);
      }
    }
  };
}
