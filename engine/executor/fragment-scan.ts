// Turns a fragment scan into requests to the local store: key lookups, or ranges of keys.

import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import type { Row } from '../../catalog/types/type.ts';
import { asVectors, type Stretches, scanVectors } from '../../storage/columns/scan.ts';
import { BatchGauge } from '../../storage/footprint.ts';
import { lookUp, lookUpNow, scan } from '../../storage/store/read.ts';
import { StoreTransaction } from '../../storage/store/transaction.ts';
import type { Key } from '../../storage/store/tree.ts';
import { BATCH_ROWS, type Batch, type Stream } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { ColumnBuilder } from '../columns/builder.ts';
import { compileSearch } from '../inverted/search.ts';
import { countedScan, countLookUp } from '../measurement/accesses.ts';
import { coveringOf } from '../tables/covering.ts';
import { treeName } from '../tables/layout.ts';
import type { Frame, Runner } from './frame.ts';
import { compileIntersection, compileUnion } from './key-sets.ts';
import { compileRequests, ENTRY } from './scan-requests.ts';
import type { SegmentSource } from './vector-scan.ts';

/** An index's first rows are fetched a few at a time, since a LIMIT or EXISTS above may want no more. */
const FIRST_FETCH_ROWS = 4;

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

const compileKeyFinder = (catalog: Catalog, plan: PlanOf<'fragmentScan'>) =>
  compileSearch(catalog, plan) ?? compileUnion(catalog, plan);

export function compileSegmentScan(catalog: Catalog, plan: PlanOf<'fragmentScan'>): SegmentSource {
  const requests = compileRequests(catalog, plan);
  const [{ projection }, classes] = [plan, classesOf(catalog, plan.columns)];
  const rowsIn = (runs: Stretches) => runs.reduce((sum, { start, end }) => sum + end - start, 0);
  const [search, fetchRows] = [compileKeyFinder(catalog, plan), compileFetch(plan)];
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

  const fetchRows = compileFetch(plan);
  if (index === undefined && bounds.equal.length === bounds.types.length)
    return (frame) => fetchRows(frame, countLookUp(frame, storage, requests.keys(frame)));
  const rowsIn = ({ length }: Batch) => length;
  const [search, keysInOthers] = [compileKeyFinder(catalog, plan), compileIntersection(catalog, plan)];
  const treeOf = treeNames(index ?? storage);
  // Another node does not know an index that has yet to commit, and so fetches the rows.
  const table = index === undefined ? undefined : ownerOfStorage(catalog, index)?.table;
  const cover = table && coveringOf(catalog, table, must(index), projection.columns);
  return countedScan(plan, rowsIn, function* (frame, examined) {
    const found = search && (yield* search(frame));
    if (found) return yield* fetchRows(frame, found);
    const fragment = must(frame.fragment);
    const { trees } = frame.node.store(fragment.store);
    const pushed = requests.filters(frame);
    const allowed = keysInOthers && (yield* keysInOthers(frame));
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
