// Turns a fragment scan into requests to the local store: key lookups, or ranges of keys.

import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import { AFTER_PREFIX, NULL_KEY } from '../../catalog/types/key.ts';
import { compareText } from '../../catalog/types/text.ts';
import { compareNative, type Datum, type Row, type SqlType, type Value } from '../../catalog/types/type.ts';
import { asVectors, type Stretches, scanVectors } from '../../storage/columns/scan.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import { lookUp, lookUpNow, scan } from '../../storage/store/read.ts';
import { StoreTransaction } from '../../storage/store/transaction.ts';
import type { ColumnFilter, Key, KeyRange, Projection } from '../../storage/store/tree.ts';
import { BATCH_ROWS, type Batch, type Stream, type Task } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { ColumnBuilder } from '../columns/builder.ts';
import { tablesByStorage } from '../growth/store-images.ts';
import { compileSearch } from '../inverted/search.ts';
import { countedScan, countLookUp } from '../measurement/accesses.ts';
import { coveringOf } from '../tables/covering.ts';
import { ordersOf, textKeyOf } from '../tables/keys.ts';
import { isIntegerKey, treeName } from '../tables/layout.ts';
import { type BoundValues, compileBounds } from './bounds.ts';
import { compileValue } from './evaluate.ts';
import type { Frame, Runner } from './frame.ts';
import type { SegmentSource } from './vector-scan.ts';

/** An index entry is just its row's key. */
const ENTRY: Projection = { columns: [0] };
/** What a key takes in a set. */
const KEY_BYTES = 48;
/** An index's first rows are fetched a few at a time, since a LIMIT or EXISTS above may want no more. */
const FIRST_FETCH_ROWS = 4;

/** A store compares text by its bytes, which is wrong for a type such as `char(n)` that only keeps its values as text. */
const sortsAsStored = ({ storage, order }: SqlType): boolean =>
  storage !== 'text' || order?.compare === compareText || order?.native === true;

/** How a scan's bounds and filters become keys, ranges and a store's filters. */
function compileRequests(catalog: Catalog, plan: PlanOf<'fragmentScan'>) {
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

  return {
    keys: loneKey ? (frame: Frame) => listOf(loneKey(frame)) : (frame: Frame) => keysOf(evaluateBounds(frame)),
    ranges(frame: Frame): KeyRange[] {
      const values = evaluateBounds(frame);
      return (integer ? values.prefixes.map(() => '') : keysOf(values)).map((prefix) =>
        rangeOf(prefix as string, values),
      );
    },
    filters: (frame: Frame) =>
      filters.flatMap(({ column, comparison, evaluate }): ColumnFilter[] => {
        const value = evaluate(frame);
        return value === null ? [] : [{ column, comparison, value }];
      }),
  };
}

/** A name that is built afresh must be hashed afresh by each map that it is looked up in. */
function treeNames(storage: StorageId): (fragment: number) => string {
  const names: string[] = [];
  return (fragment) => (names[fragment] ??= treeName(storage, fragment));
}

function compileFetch({ storage, projection }: PlanOf<'fragmentScan'>) {
  const treeOf = treeNames(storage);
  return function* (frame: Frame, keys: readonly Key[]): Stream {
    const fragment = must(frame.fragment);
    const { trees } = frame.node.store(fragment.store);
    const tree = treeOf(fragment.id);
    const gauge = keys.length > 1 ? new BatchGauge() : undefined;
    let rows: Row[] = [];
    for (const key of keys) {
      let row = lookUpNow(trees, frame.view, tree, key, projection);
      if (row instanceof StoreTransaction) row = yield* lookUp(trees, frame.view, tree, key, projection);
      if (!row) continue;
      rows.push(row);
      if (!gauge?.isFilledBy(row)) continue;
      yield rows;
      rows = [];
      const pause = frame.control.pace();
      if (pause) yield pause;
    }
    if (rows.length > 0) yield rows;
  };
}

export function compileSegmentScan(catalog: Catalog, plan: PlanOf<'fragmentScan'>): SegmentSource {
  const requests = compileRequests(catalog, plan);
  const [{ projection }, classes] = [plan, classesOf(catalog, plan.columns)];
  const rowsIn = (runs: Stretches) => runs.reduce((sum, { start, end }) => sum + end - start, 0);
  const [search, fetchRows] = [compileSearch(catalog, plan), compileFetch(plan)];
  return countedScan(plan, rowsIn, function* (frame, examined) {
    const found = search && (yield* search(frame));
    if (found) return yield* asVectors(fetchRows(frame, found), classes);
    const { node, view, control } = frame;
    const { id, store } = must(frame.fragment);
    const tree = treeName(plan.storage, id);
    node.service(ColumnBuilder).want(store, tree);
    for (const range of requests.ranges(frame)) {
      yield* scanVectors(
        node.store(store).trees,
        view,
        { tree, projection, classes, range, filters: requests.filters(frame), examined },
        control.pace,
      );
    }
  });
}

export const compileKeys = (catalog: Catalog, plan: PlanOf<'fragmentScan'>) => compileRequests(catalog, plan).keys;

export const compileFilters = (catalog: Catalog, plan: PlanOf<'fragmentScan'>) =>
  compileRequests(catalog, plan).filters;

export function compileFragmentScan(catalog: Catalog, plan: PlanOf<'fragmentScan'>): Runner {
  const { storage, index, projection, bounds, reverse } = plan;
  const requests = compileRequests(catalog, plan);

  const others = plan.intersect?.map((other) => ({
    storage: other.index,
    ranges: compileRequests(catalog, { ...plan, index: other.index, bounds: other.bounds }).ranges,
  }));

  /** The keys that all the other indexes have. One that has too many to hold is left out, as the filter checks again. */
  function* keysInOthers(frame: Frame): Task<Set<Key> | undefined> {
    const { id, store } = must(frame.fragment);
    const most = (frame.env.settings.number('work_mem') * 1024) / KEY_BYTES;
    let common: Set<Key> | undefined;
    for (const other of others ?? []) {
      const found = new Set<Key>();
      for (const range of other.ranges(frame)) {
        const request = { tree: treeName(other.storage, id), projection: ENTRY, range };
        for (const item of scan(frame.node.store(store).trees, frame.view, request, frame.control.pace)) {
          if (item instanceof Promise) yield item;
          else for (const [key] of item) if (common?.has(key as Key) ?? true) found.add(key as Key);
          if (found.size > most) return common;
        }
      }
      common = found;
    }
    return common;
  }

  const fetchRows = compileFetch(plan);
  if (index === undefined && bounds.equal.length === bounds.types.length)
    return (frame) => fetchRows(frame, countLookUp(frame, storage, requests.keys(frame)));
  const rowsIn = ({ length }: Batch) => length;
  const search = compileSearch(catalog, plan);
  const treeOf = treeNames(index ?? storage);
  // Another node does not know an index that has yet to commit, and so fetches the rows.
  const table = index === undefined ? undefined : catalog.derive(tablesByStorage).get(index);
  const cover = table && coveringOf(catalog, table, must(index), projection.columns);
  return countedScan(plan, rowsIn, function* (frame, examined) {
    const found = search && (yield* search(frame));
    if (found) return yield* fetchRows(frame, found);
    const fragment = must(frame.fragment);
    const { trees } = frame.node.store(fragment.store);
    const pushed = requests.filters(frame);
    const allowed = others && (yield* keysInOthers(frame));
    const tree = treeOf(fragment.id);
    let step = FIRST_FETCH_ROWS;
    for (const range of requests.ranges(frame)) {
      if (index === undefined) {
        yield* scan(
          trees,
          frame.view,
          { tree, projection, range, reverse, filters: pushed, examined },
          frame.control.pace,
        );
        continue;
      }
      const request = { tree, projection: ENTRY, range, reverse, examined, keyed: cover !== undefined };
      for (const item of scan(trees, frame.view, request, frame.control.pace)) {
        if (item instanceof Promise) {
          yield item;
          continue;
        }
        const entries = allowed ? item.filter(([key]) => allowed.has(key as Key)) : item;
        if (cover && entries.length > 0) yield entries.map(cover);
        for (let start = 0; !cover && start < entries.length; step = Math.min(4 * step, BATCH_ROWS)) {
          const keys: Key[] = [];
          const end = entries.length - start <= 3 * step ? entries.length : start + step;
          for (; start < end; start++) keys.push((entries[start] as Row)[0] as Key);
          yield* fetchRows(frame, keys);
        }
      }
    }
  });
}

export const classesOf = (catalog: Catalog, columns: readonly ColumnRef[]) =>
  columns.map(({ type }) => catalog.type(type).storage);
