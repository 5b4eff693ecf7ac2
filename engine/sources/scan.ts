// Runs a query at its source.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Server } from '../../catalog/schema/foreign.ts';
import type { Value } from '../../catalog/types/type.ts';
import { scanPostgres } from '../../storage/sources/postgres/rows.ts';
import { someTerm, type Term } from '../../storage/sources/query.ts';
import { type Stream, type Task, wait } from '../../storage/stream.ts';
import { and, type ColumnRef, type Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { compilePlan } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import type { Frame, Runner } from '../executor/frame.ts';
import { SourceAccess, type SourceFile } from './access.ts';
import { isIndexed } from './costs.ts';
import { FileScan, pieceOf, unavailableFiles } from './file-scan.ts';
import type { ScanStep } from './step.ts';

/** What a step hands down to a `batch` leaf and a keyed scan, in the frame's memo. */
export interface Handed {
  rows(): Stream;
  readonly keys?: readonly Value[];
}

export type FilePruner = (frame: Frame, files: readonly SourceFile[]) => Task<readonly SourceFile[]>;

function compileFilePruner(catalog: Catalog, column: ColumnRef, conjuncts: readonly Expr[]): FilePruner {
  const test = compileExpressions(catalog, [column], [and(conjuncts)]);
  return function* (frame, files) {
    const verdicts = yield* test(
      frame,
      files.map(({ source }) => [source]),
    );
    return files.filter((_, i) => verdicts[i]?.[0] === true);
  };
}

const LARGE_TABLE_ROWS = 100_000;

/** An aggregate that must pass over all of one large table: no index helps, and it is more than a count of rows. */
function isLongAggregate(catalog: Catalog, { tables: [first, second], query }: ScanStep): boolean {
  if (!first || second || query.groups === undefined) return false;
  const table = catalog.get(first.oid, 'foreignTable');
  const reads = (terms: readonly Term[], test: (term: Term) => boolean) => terms.some((term) => someTerm(term, test));
  const mayUseIndex = [...query.where, ...query.select.filter(({ op }) => op !== 'sum' && op !== 'count')];
  return (
    !table.isView &&
    table.estimatedRows >= LARGE_TABLE_ROWS &&
    reads([...query.where, ...query.select], ({ op }) => op === 'column') &&
    !reads(mayUseIndex, isIndexed)
  );
}

export function compileSourceScan(catalog: Catalog, plan: PlanOf<'foreign'>, step: ScanStep): Runner {
  const server = catalog.get(step.server, 'server');
  const { query, pruning, fallback, keysOf } = step;
  const evaluate = compileExpressions(catalog, [], plan.args);
  const prune = pruning && compileFilePruner(catalog, pruning.column, pruning.conjuncts);
  const isMissing = (frame: Frame, piece: string) => frame.statement.missing?.pieces.has(piece);
  const isWorthSharing = !server.files && isLongAggregate(catalog, step);
  let inEngine: Runner | undefined;

  function* readFiles(frame: Frame, server: Server, args: readonly Value[]): Stream {
    const all = yield* wait(SourceAccess.of(frame.statement).files(server));
    const wanted = prune ? yield* prune(frame, all) : all;
    const files = frame.statement.missing ? wanted.filter((file) => !isMissing(frame, pieceOf(file))) : wanted;
    if (files.some(({ problem }) => problem)) throw unavailableFiles(files.filter(({ problem }) => problem));
    const scan = new FileScan(frame.statement, server, query, args);
    yield* files[0] && isWorthSharing ? scan.readInParts(files[0]) : scan.read(files);
    if (!fallback || scan.inexact.length === 0) return;
    const rows = new FileScan(frame.statement, server, fallback.query, args).read(scan.inexact);
    frame.memo.set(fallback.id, { rows: () => rows } satisfies Handed);
    inEngine ??= compilePlan(catalog, fallback.plan);
    yield* inEngine(frame);
  }

  return function* (frame) {
    const [args = []] = yield* evaluate(frame, [[]]);
    const keys = keysOf === undefined ? undefined : (frame.memo.get(keysOf) as Handed).keys;
    if (keys?.length === 0) return;
    if (keys) args.push(keys);
    if (server.wrapper === 'sqlite') yield* readFiles(frame, server, args);
    else if (!isMissing(frame, server.name))
      yield* scanPostgres(SourceAccess.of(frame.statement).session(server), query, args);
  };
}
