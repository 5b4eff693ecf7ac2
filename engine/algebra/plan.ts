// Typed relational algebra. A plan is plain data, so a part of it can travel to the node that holds its fragment.
// The binder makes the logical kinds, and the optimizer replaces `scan` and fills in each join's `method`.

import type { Comparison } from '../../catalog/functions/function.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { Distribution, Fragment, NodeName, StorageId } from '../../catalog/schema/placement.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import type { RowLock } from '../../storage/store/lock-modes.ts';
import type { Projection } from '../../storage/store/tree.ts';
import type { IndexSearch } from '../inverted/search.ts';
import type { ForeignStep } from '../sources/step.ts';
import type { ColumnRef, Expr } from './expression.ts';
import type { WindowCall, WindowSpec } from './window.ts';

/** A group key is `dependent` if the other keys decide its value, so that it need not be compared. */
export type Assignment = Readonly<{ column: ColumnRef; value: Expr; dependent?: true }>;
export type SortKey = Readonly<{ column: ColumnRef; descending: boolean; nullsFirst: boolean }>;
/** A relation's column by its number, where 0 is the row's id. */
export type ScanColumn = Readonly<{ column: ColumnRef; number: number }>;

export type AggregateCall = Readonly<{
  column: ColumnRef;
  fn: string;
  args: readonly Expr[];
  distinct: boolean;
  filter?: Expr;
  order: readonly Readonly<{ value: Expr; descending: boolean; nullsFirst: boolean }>[];
}>;

/** Limits on leading key columns: each of the first equals one of its values, and the next lies between two. */
export type KeyBounds = Readonly<{
  /** Of all the key's columns. */
  types: readonly TypeId[];
  equal: readonly (readonly Expr[])[];
  lower?: Readonly<{ value: Expr; inclusive: boolean }>;
  upper?: Readonly<{ value: Expr; inclusive: boolean }>;
  /** In place of those two, for an index: `only` the next column's NULLs, or those `apart`, at the other end. */
  nulls?: 'only' | 'apart';
}>;

/**
 * For a limit whose input is in the order of `columns`: it also passes the rows that equal its last one in those. With
 * `asOne`, all such rows count as one.
 */
export type Peers = Readonly<{ columns: readonly ColumnRef[]; asOne: boolean }>;

export type ChangeCase = Readonly<{
  when: Expr;
  action: 'insert' | 'update' | 'delete' | 'nothing';
  values: readonly Expr[];
}>;

/** Rows whose `keys` are not in the `bitVector` of this id may be held back where they are made. */
export type Probe = Readonly<{ id: number; keys: readonly ColumnRef[] }>;

/** For a union whose inputs read `leaves` of `table`, and give only rows with this partition key. */
export type PartitionLookup = Readonly<{ table: Oid; leaves: readonly Oid[]; key: readonly Expr[] }>;

export type JoinType = 'inner' | 'left' | 'full' | 'semi' | 'anti';

/** The optimizer's guesses, for EXPLAIN. */
export type Estimate = Readonly<{ rows: number; startup: number; cost: number }>;

type Operator<Kind extends string, Fields> = Readonly<{ kind: Kind; estimate?: Estimate } & Fields>;

export type Plan =
  /** Every row of a relation. It stays as it is for the dictionary's tables and for attached ones. */
  | Operator<'scan', { relation: Oid; alias: string; columns: readonly ScanColumn[] }>
  /** Work that involves an attached source: see `sources/step.ts`. */
  | Operator<
      'foreign',
      { step: ForeignStep; columns: readonly ColumnRef[]; inputs: readonly Plan[]; args: readonly Expr[] }
    >
  | Operator<'values', { columns: readonly ColumnRef[]; rows: readonly (readonly Expr[])[] }>
  /**
   * Set-returning functions side by side, the shorter padded with NULL. Any other expression gives one row. With
   * `spreads`, a call's values are rows, and each field goes to a column.
   */
  | Operator<
      'functionScan',
      {
        calls: readonly Readonly<{ call: Expr; columns: readonly ColumnRef[]; spreads?: boolean }>[];
        ordinality?: ColumnRef;
        /** Columns that it counts as reading, so that a join runs it for each of their rows and keeps their order. */
        follows?: readonly Expr[];
      }
    >
  /** Keeps a row when every conjunct is true; NULL drops it. Preserves order. With `watch`, it counts those that pass. */
  | Operator<'filter', { input: Plan; conjuncts: readonly Expr[]; watch?: number }>
  /** Emits exactly `columns`. One that passes through is assigned itself. Preserves order. */
  | Operator<'project', { input: Plan; columns: readonly Assignment[] }>
  /**
   * Pairs rows that agree on `keys` and pass `conjuncts`. `right` may read `left`'s columns, and then runs again
   * for each row. Semi and anti joins emit only the left row. All but a full join preserve the left's order.
   * A merge join's keys are columns that both inputs ascend by.
   */
  | Operator<
      'join',
      {
        type: JoinType;
        left: Plan;
        right: Plan;
        conjuncts: readonly Expr[];
        /** `batch` is a loop whose right side is a gather, which it runs for many left rows at a time. */
        method?: 'hash' | 'merge' | 'loop' | 'batch';
        keys?: readonly Readonly<{ left: Expr; right: Expr }>[];
        /** For a hash join: the same result, from a table of the left rows. */
        buildsLeft?: true;
      }
    >
  /**
   * One row a group; with no `groups`, always one. A `partial` step emits states in place of results, and the
   * `final` step merges those that it finds in the same columns. With `emitsStates`, a further one follows.
   */
  | Operator<
      'aggregate',
      {
        input: Plan;
        groups: readonly Assignment[];
        aggregates: readonly AggregateCall[];
        step?: 'partial' | 'final';
        emitsStates?: true;
      }
    >
  /**
   * Reads its whole input before it emits the first row. `keep` says that only so many rows will be read, and
   * `keepEach` only the first `rows` of each run that agrees on so many leading `keys`. It may drop the others.
   */
  | Operator<
      'sort',
      {
        input: Plan;
        keys: readonly SortKey[];
        keep?: number;
        keepEach?: Readonly<{ keys: number; rows: number; withTies: boolean }>;
      }
    >
  /** NULL for either means that there is none. */
  | Operator<'limit', { input: Plan; count?: Expr; offset?: Expr; peers?: Peers }>
  /** Each input's `columns` become the output's by position. A union is always ALL. */
  | Operator<
      'setOperation',
      {
        op: 'union' | 'intersect' | 'except';
        all: boolean;
        columns: readonly ColumnRef[];
        inputs: readonly Readonly<{ plan: Plan; columns: readonly ColumnRef[] }>[];
        /** For a union whose inputs each come in this order, and are merged. */
        order?: readonly SortKey[];
        lookup?: PartitionLookup;
      }
    >
  /**
   * Emits each input row followed by the calls' results, in the same order. The input must already be sorted by
   * `partition` and then `order`.
   */
  | Operator<'window', WindowSpec & { input: Plan; calls: readonly WindowCall[] }>
  /**
   * Emits `input`, while each of `queries` can be read by scans of its id, there or in the others. A query runs at
   * most once, only as far as it is read, and to its end if it `writes`.
   */
  | Operator<
      'with',
      {
        input: Plan;
        queries: readonly Readonly<{
          id: number;
          name: string;
          plan: Plan;
          columns: readonly ColumnRef[];
          writes: boolean;
        }>[];
      }
    >
  /** Reads a `with` query, or a recursion's last round, by position. `outer` are the outer columns that those rows depend on. */
  | Operator<
      'cteScan',
      { id: number; name: string; columns: readonly ColumnRef[]; outer: readonly Expr[]; isRecursive?: boolean }
    >
  /** Emits the first input, and then the second again and again, which scans the rows of the round before by `id`. */
  | Operator<
      'recursive',
      {
        id: number;
        distinct: boolean;
        columns: readonly ColumnRef[];
        inputs: readonly Readonly<{ plan: Plan; columns: readonly ColumnRef[] }>[];
      }
    >
  /** Locks the table row in `row` (whole, from position 0). One that had changed is read again, and must pass `recheck`. */
  | Operator<
      'lock',
      {
        input: Plan;
        table: Oid;
        row: readonly ColumnRef[];
        mode: RowLock;
        onBusy: 'wait' | 'error' | 'skip';
        recheck: readonly Expr[];
      }
    >
  /**
   * Writes a row for each input row, and emits the input row followed by `result`: the row as written, or as deleted.
   * `row` and `recheck` are as for `lock`, and empty for an insert. `values` is the new row, and empty for a delete.
   */
  | Operator<
      'modify',
      {
        action: 'insert' | 'update' | 'delete' | 'merge';
        input: Plan;
        table: Oid;
        row: readonly ColumnRef[];
        values: readonly Expr[];
        recheck: readonly Expr[];
        result: readonly ColumnRef[];
        /** The columns that an update assigns, for `UPDATE OF` triggers. */
        sets?: readonly number[];
        /** Each row is written before the next is computed, for a routine that could tell. */
        inTurn?: boolean;
        /** Under row security: each raises an error unless a new `row` of the table may be written by that action. */
        admits?: Readonly<{ row: readonly ColumnRef[]; insert: Expr; update: Expr }>;
        /** For MERGE, which joins on `recheck`, and for ON CONFLICT DO UPDATE. The first that applies is taken. */
        cases?: readonly ChangeCase[];
        /**
         * ON CONFLICT. `rival` finds the stored row that has the key of the `excluded` one. `cases` then read that
         * row as `result`, which has one more column at its end: 0 if the row is new.
         */
        conflict?: Readonly<{
          excluded: readonly ColumnRef[];
          arbiters: readonly Readonly<{ index: Oid; rival: Expr }>[];
        }>;
      }
    >
  /**
   * Reads the fragment that the enclosing `gather` is running for, in key order. `bounds` and `filters` only narrow
   * the read: a filter above checks again. It names storage and not a table, so any node can run it as it stands.
   */
  | Operator<
      'fragmentScan',
      {
        label: Readonly<{ table: string; alias: string; index?: string }>;
        storage: StorageId;
        columns: readonly ColumnRef[];
        projection: Projection;
        /** When set, `bounds` are on this index, whose entries lead to the rows. */
        index?: StorageId;
        /** A row is fetched only if these other indexes have it within their bounds too. */
        intersect?: readonly IndexRange[];
        /** Only for speed: each row that the filter above passes is in one of these. */
        union?: readonly IndexRange[];
        /** Only for speed: inverted indexes that may tell which rows are worth fetching. */
        search?: IndexSearch;
        bounds: KeyBounds;
        filters: readonly Readonly<{ column: number; comparison: Comparison; value: Expr }>[];
        reverse: boolean;
        /** Long enough to be read as vectors, from a column copy where there is one. */
        columnar?: boolean;
        /** Which of the table's orders it reads, if it is worth running at the copy that has the rows in that one. */
        copy?: number;
        /** In a plan that threads share: its rows are handed to it, and `storage` only tells it from the others. */
        fed?: true;
      }
    >
  /**
   * Runs `input` once for each fragment that `bounds`, on the distribution's columns, does not rule out, on the
   * fragment's own node. With `order` it merges streams that are so ordered; otherwise rows come as they arrive.
   */
  | Operator<
      'gather',
      {
        input: Plan;
        table: string;
        distribution: Distribution;
        fragments: readonly Fragment[];
        bounds: KeyBounds;
        order: readonly SortKey[];
        /** Inside another site's subplan: it runs only for the fragment at that site's own position. */
        colocated?: true;
        /** Inside a dispatch to so many sites, which take its fragments in turn. */
        sharedBy?: number;
        bits?: Probe;
      }
    >
  /** A gather whose sites are just nodes. `input` gets its rows through exchanges and gathers of its own. */
  | Operator<'dispatch', { input: Plan; nodes: readonly NodeName[]; order: readonly SortKey[]; bits?: Probe }>
  /**
   * Inside a site's subplan: the rows of `input` that `route` sends to that site's position, or without it all rows.
   * `input` runs once for all the sites. It is a gather or dispatch, whose own sites send the rows directly, or with
   * `fromHome` any plan, which runs on the client's node.
   */
  | Operator<
      'exchange',
      {
        id: number;
        input: Plan;
        fromHome: boolean;
        route?: Readonly<{ distribution: Distribution; columns: readonly ColumnRef[]; positions: number }>;
        bits?: Probe;
      }
    >
  /** Emits its input, a hash join's build side, and leaves a summary of `keys` for the probe side. */
  | Operator<'bitVector', { input: Plan; id: number; keys: readonly ColumnRef[] }>
  /** Emits its input, and counts its rows, time and bytes. */
  | Operator<'measure', { input: Plan; id: number }>;

export type PlanOf<Kind extends Plan['kind']> = Extract<Plan, { kind: Kind }>;

export const ONE_ROW: Plan = { kind: 'values', columns: [], rows: [[]] };

/** Without `index`, the bounds are on the table's own key. */
export type IndexRange = Readonly<{ name: string; index?: StorageId; bounds: KeyBounds }>;

export const filter = (input: Plan, conjuncts: readonly Expr[]): Plan =>
  conjuncts.length > 0 ? { kind: 'filter', input, conjuncts } : input;

export const passThrough = (column: ColumnRef): Assignment => ({ column, value: column });

export const passesThrough = ({ column, value }: Assignment): boolean =>
  value.kind === 'column' && value.id === column.id;

export const ascending = (column: ColumnRef): SortKey => ({ column, descending: false, nullsFirst: false });
