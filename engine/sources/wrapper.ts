// One kind of source: all that the rest of Skerry needs to know of it.

import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { ForeignColumn, ForeignTable, Options, Server } from '../../catalog/schema/foreign.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import type { parseBoolean } from '../../catalog/settings.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { TableDescription } from '../../storage/sources/description.ts';
import type { ArgTerm, SourceQuery, Term, WriteRequest } from '../../storage/sources/query.ts';
import type { FileRef } from '../../storage/sources/sqlite/protocol.ts';
import type { Stream, Task } from '../../storage/stream.ts';
import type { ColumnId, Expr } from '../algebra/expression.ts';
import type { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import type { ScanStep } from './step.ts';
import type { Translator } from './terms.ts';

export type OptionRules = Readonly<Record<string, RegExp | typeof parseBoolean>>;

/** What `--attach` makes of its target. `name` is the schema's, unless the user gives one. */
export interface Target {
  readonly name: string;
  readonly options: Options;
  readonly credentials?: Options;
  readonly remoteSchema: string;
}

/**
 * - `follow` is Skerry's own doing, and says nothing.
 * - `import` tells the user of all that is odd, and fails if nothing can be read.
 * - `refresh` also samples every file again, and forgets those that have gone.
 */
export type Occasion = 'follow' | 'import' | 'refresh';

export interface Contents {
  tablesIn(remoteSchema: string): readonly TableDescription[];
  readonly files?: Server['files'];
  /** Some of it could not be read, so what it lacks may still exist. */
  readonly isPartial: boolean;
}

/** What it costs to have a source do things, in the optimizer's rough microseconds, and how much it takes on. */
export interface Costs {
  readonly request: number;
  readonly readRow: number;
  readonly lookUp: number;
  readonly shipRow: number;
  readonly keysPerBatch: number;
  /** With more groups than this in a file, importing its rows into a hash table is faster. */
  readonly maxGroups: number;
  readonly hashesJoins: boolean;
}

export interface SourceFile extends FileRef {
  readonly node: NodeName;
  /** Why it is already known not to be readable. */
  readonly problem?: string;
}

export const pieceOf = ({ node, path }: Pick<SourceFile, 'node' | 'path'>): string => `${path} on node ${node}`;

/** A transaction at the source, which takes requests in order. */
export interface Writer {
  readonly begun: Promise<unknown>;
  /** Whether a commit that failed so may yet have happened. */
  leavesDoubt?(error: unknown): boolean;
  /** Before each statement that uses it. */
  enter?(statement: Statement): void;
  write(request: WriteRequest): Promise<(Row | null)[]>;
  savepoint(number: number): Promise<unknown>;
  rollBackTo(savepoint: number): Promise<unknown>;
  commit(): Promise<unknown>;
  release(): void;
}

export interface Wrapper {
  /** As in `FOREIGN DATA WRAPPER name`. */
  readonly name: string;
  readonly oid: Oid;
  readonly options: OptionRules;
  /** The targets of `--attach` that are its own. One wrapper has none, and takes all others. */
  readonly scheme?: RegExp;
  parseTarget(target: string, defaultPassword?: string): Target;
  /** Settles what a server's options leave to the moment. */
  configured?(statement: Statement, server: Server): Server;
  /** Where it is, with no credential. */
  address(server: Server): string;

  /** Set if it has no schemas, and is imported under this name. */
  readonly onlySchema?: string;
  /** The same for names that the source takes for one. */
  foldName(name: string): string;
  /** Its columns hold values of any type, so how they compare does not depend on the type that they are read as. */
  readonly isUntyped: boolean;
  contents(statement: Statement, server: Server, occasion: Occasion, schemas: Iterable<string>): Task<Contents>;
  /** A column whose type a user has chosen, with what follows from that. */
  retyped(statement: Statement, table: ForeignTable, column: ForeignColumn): Task<ForeignColumn>;

  /** Decides what the source computes exactly as PostgreSQL would. */
  readonly Translator: typeof Translator;
  /** Set if it holds a decimal as a whole number at some scale. */
  scaleOf?(column: ForeignColumn): number | undefined;
  costs(server: Server): Costs;
  /** The statement that it is sent, for EXPLAIN. */
  show(query: SourceQuery, args: Row, showArg: (arg: ArgTerm) => string): string;
  /** The scan leaves out whatever is in `statement.missing`, and throws `Unavailable` for anything else that is down. */
  compileScan(catalog: Catalog, server: Server, step: ScanStep): (frame: Frame, args: Row) => Stream;
  begin(statement: Statement, server: Server): Writer;

  /** Set if it is in files, which may be lost one at a time. Otherwise it is one piece, with the server's name. */
  files?(statement: Statement, server: Server): Promise<readonly SourceFile[]>;
  /** Why the server is known to be down, without asking it. */
  knownProblem?(statement: Statement, server: Server): string | undefined;
  /** Asks the server, or these of its files, and gives each piece that cannot be read with the reason. */
  probe(statement: Statement, server: Server, files: readonly SourceFile[]): Promise<[piece: string, reason: string][]>;
}

export const wrappers = new Map<string, Wrapper>();

export const defineWrapper = (wrapper: Wrapper): void => void wrappers.set(wrapper.name, wrapper);

export const wrapperOf = ({ wrapper }: Pick<Server, 'wrapper'>): Wrapper => must(wrappers.get(wrapper));

export function translatorOf(
  env: Env,
  server: Server,
  columns: ReadonlyMap<ColumnId, Term> = new Map(),
  args: Expr[] = [],
): Translator {
  return new (wrapperOf(server).Translator)(env, columns, args);
}
