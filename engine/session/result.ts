import type { Oid } from '../../catalog/schema/objects.ts';
import type { SqlType } from '../../catalog/types/type.ts';
import type { Stream } from '../../storage/stream.ts';

export interface ResultColumn {
  readonly name: string;
  readonly type: SqlType;
  readonly typmod?: number;
  readonly origin?: { readonly table: Oid; readonly column: number };
}

/** What running a statement gives. Any writes are done by then, but the rows of a read are yet to be computed. */
export interface Result {
  readonly columns?: readonly ResultColumn[];
  readonly rows?: Stream;
  /** From a binary cursor: a simple query then sends the rows in binary. */
  readonly binary?: boolean;
  /** A function if it depends on how many rows were sent. */
  readonly tag: string | ((rowsSent: number) => string);
  /** Must be called once the rows are no longer wanted. */
  close?(): void;
}
