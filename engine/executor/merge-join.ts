import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row } from '../../catalog/types/type.ts';
import { type Batch, nextBatch, type Stream } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import { ascending, type PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { compilePlan } from './compile.ts';
import type { Runner } from './frame.ts';
import { type RowList, RowLists } from './row-list.ts';
import { positionsOf, type RowComparator, rowComparator } from './row-order.ts';

export interface MergeRules {
  /** Compares a left row's key with a right row's. NULL sorts last, and compares equal to itself. */
  readonly compare: RowComparator;
  readonly hasNullKey: (left: Row) => boolean;
  readonly keepsUnmatchedLeft: boolean;
  /** For a full join: the row of NULLs that unmatched right rows are paired with. */
  readonly nullLeft?: Row;
}

const NO_ROWS: Batch = [];

/**
 * Pairs each left row with the right rows of the same key, as `[left, rights]`. It holds one batch of each input
 * and one key's right rows, and emits what it has before it reads more, so its first row leaves early.
 */
function* mergeStreams(
  left: Stream,
  right: Stream,
  { compare, hasNullKey, keepsUnmatchedLeft, nullLeft }: MergeRules,
  lists: RowLists,
): Stream {
  let rights: Batch | undefined = NO_ROWS;
  let next = 0;
  let group: RowList = [];
  let first: Row | undefined;
  let out: Row[] = [];
  try {
    for (const item of left) {
      if (item instanceof Promise) {
        yield item;
        continue;
      }
      for (const row of item) {
        const joinable = !hasNullKey(row);
        if (joinable && (!first || compare(row, first) !== 0)) {
          group = [];
          first = undefined;
          while (rights) {
            if (next === rights.length) {
              if (out.length > 0) yield out.splice(0);
              rights = yield* nextBatch(right);
              next = 0;
              continue;
            }
            const candidate = rights[next] as Row;
            const order = compare(row, candidate);
            if (order < 0) break;
            if (order === 0) {
              first ??= candidate;
              group = lists.add(group, candidate);
            } else if (nullLeft) out.push([nullLeft, [candidate]]);
            next++;
          }
        }
        if (joinable && group.length > 0) out.push([row, group]);
        else if (keepsUnmatchedLeft) out.push([row, NO_ROWS]);
      }
      if (out.length > 0) yield out;
      out = [];
      if (!rights && group.length === 0 && !keepsUnmatchedLeft) return;
    }
    for (; nullLeft && rights; rights = yield* nextBatch(right), next = 0) {
      if (next < rights.length) yield [[nullLeft, rights.slice(next)]];
    }
  } finally {
    right.return();
    lists.close();
  }
}

export function compileMergeJoin(catalog: Catalog, plan: PlanOf<'join'>): Runner {
  const [leftColumns, rightColumns] = [outputOf(plan.left), outputOf(plan.right)];
  const leftKeys = (plan.keys ?? []).map(({ left }) => left as ColumnRef);
  const rightKeys = (plan.keys ?? []).map(({ right }) => right as ColumnRef);
  const positions = positionsOf(leftColumns, leftKeys);
  const rules: MergeRules = {
    compare: rowComparator(catalog, leftColumns, leftKeys.map(ascending), positionsOf(rightColumns, rightKeys)),
    hasNullKey: (row) => positions.some((position) => row[position] === null),
    keepsUnmatchedLeft: plan.type !== 'inner' && plan.type !== 'semi',
    nullLeft: plan.type === 'full' ? leftColumns.map(() => null) : undefined,
  };
  const [left, right] = [compilePlan(catalog, plan.left), compilePlan(catalog, plan.right)];
  return (frame) => mergeStreams(left(frame), right(frame), rules, new RowLists(frame));
}
