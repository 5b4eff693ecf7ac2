// What a `foreign` operator does. The generic walks see only its `inputs`, `args` and `columns`.
import type { Oid } from '../../catalog/schema/objects.ts';
import type { SourceQuery } from '../../storage/sources/query.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';

/** Sends `query` to a source, with the operator's `args` as its arguments. */
export interface ScanStep {
  readonly op: 'scan';
  readonly server: Oid;
  readonly tables: readonly Readonly<{ oid: Oid; alias: string }>[];
  readonly query: SourceQuery;
  /** Conditions on `column`, a glob's `_source`, that choose its files. */
  readonly pruning?: Readonly<{ column: ColumnRef; conjuncts: readonly Expr[] }>;
  /** For files whose aggregates SQLite cannot compute exactly: `plan` does, from the rows of `query` as a `batch`. */
  readonly fallback?: Readonly<{ id: number; query: SourceQuery; plan: Plan }>;
  /** The query takes one more argument: the keys of the enclosing `batches` step with this id. */
  readonly keysOf?: number;
  /** The distinct values in each output column, where the source's statistics tell. */
  readonly distinct: readonly (number | undefined)[];
  /** What one run costs before it reads a row. */
  readonly request: number;
}

export type ForeignStep =
  | ScanStep
  /**
   * Runs the second input, a join, for each batch of the first that has `size` keys. `args[0]` gives a row's key.
   * With `distinct`, a row whose key has come before is dropped.
   */
  | Readonly<{ op: 'batches'; id: number; size: number; distinct: boolean }>
  /** The rows that the step with this id hands down. */
  | Readonly<{ op: 'batch'; id: number }>
  /** As `modify`. `args` are the row's identity, and then the new values of the columns that `written` numbers. */
  | Readonly<{
      op: 'modify';
      action: 'insert' | 'update' | 'delete';
      table: Oid;
      written: readonly number[];
      returned: readonly number[];
    }>;
