// What a `foreign` operator does. The generic walks see only its `inputs`, `args` and `columns`.
import type { Oid } from '../../catalog/schema/objects.ts';
import type { SourceQuery } from '../../storage/sources/query.ts';
import type { ColumnRef } from '../algebra/expression.ts';

/** Sends `query` to a source, with the operator's `args` as its arguments. */
export interface ScanStep {
  readonly op: 'scan';
  readonly server: Oid;
  readonly tables: readonly Readonly<{ oid: Oid; alias: string }>[];
  readonly query: SourceQuery;
  /** The last `count` of `args` are conditions on `column`, a glob's `_source`, that choose its files. */
  readonly pruning?: Readonly<{ column: ColumnRef; count: number }>;
  /** The query's last argument is the keys of the enclosing `batches` step with this id. */
  readonly keysOf?: number;
  /** The distinct values in each output column, where the source's statistics tell. */
  readonly distinct: readonly (number | undefined)[];
}

export type ForeignStep =
  | ScanStep
  /** Runs the second input, a join, for each batch of the first. `args[0]` gives each row's key. */
  | Readonly<{ op: 'batches'; id: number }>
  /** The rows of that batch. */
  | Readonly<{ op: 'batch'; id: number }>
  /** As `modify`, whose `values` are the `args`. */
  | Readonly<{ op: 'modify'; action: 'insert' | 'update' | 'delete'; table: Oid; row: readonly ColumnRef[] }>;
