// What a node asks of a worker process. A worker answers each request in turn.

import type { ForeignColumn, Spelling } from '../../../catalog/schema/foreign.ts';
import type { Row, Value } from '../../../catalog/types/type.ts';
import type { TableDescription } from '../description.ts';
import type { SourceQuery, WriteRequest } from '../query.ts';
import type { Failure } from './failure.ts';

export interface FileRef {
  readonly path: string;
  /** Its `_source`. */
  readonly source: string;
  /** Only this share of its one table is to be read. */
  readonly part?: readonly [index: number, of: number];
}

interface Patience {
  /** How long to wait for another program's lock. */
  readonly timeoutMs: number;
  /** Wait even for a file that was locked last time. */
  readonly patient: boolean;
}

export interface ScanRequest extends Patience {
  readonly cursor: number;
  readonly files: readonly FileRef[];
  /** How many files the whole scan reads, on all workers. */
  readonly total: number;
  /** In a glob, a missing table is empty and a missing column is NULL. Other files keep their snapshot until `end`. */
  readonly isGlob: boolean;
  readonly query: SourceQuery;
  readonly args: readonly Value[];
}

export interface ScanReply {
  readonly rows: readonly Row[];
  /** Files whose aggregates SQLite could not compute exactly. They have given no rows. */
  readonly inexact: readonly FileRef[];
  readonly done: boolean;
}

/** One file as it now is. Its tables are left out if its fingerprint is the one that the caller knows. */
export type Inspection = Readonly<{ fingerprint?: string; tables?: readonly TableDescription[]; problem?: string }>;

export interface Requests {
  scan: [ScanRequest, ScanReply];
  fetch: [cursor: number, ScanReply];
  close: [cursor: number, null];
  inspect: [
    Patience & {
      files: readonly Readonly<{ path: string; known?: string }>[];
      total: number;
      isGlob: boolean;
      describe: boolean;
    },
    Inspection[],
  ];
  spelling: [Patience & { path: string; table: string; column: ForeignColumn }, Spelling | null];
  /** Takes the snapshot that lasts until `end`. Equal marks from one worker mean the same state. Null if it had one. */
  hold: [Patience & { path: string }, mark: string | null];
  begin: [Patience & { path: string }, null];
  savepoint: [number, null];
  rollBackTo: [number, null];
  /** Gives each change's row, or null if the source skipped it. */
  write: [WriteRequest, (Row | null)[]];
  commit: [null, null];
  /** Closes all cursors, rolls back, and lets every snapshot go. */
  end: [null, null];
}

export type RequestName = keyof Requests;

export type Reply = Readonly<{ result?: unknown; failure?: Failure }>;
