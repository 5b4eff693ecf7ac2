// Chooses the files that a query reads, and has the engine compute what SQLite could not.

import type { Catalog } from '../../../catalog/schema/catalog.ts';
import type { Server } from '../../../catalog/schema/foreign.ts';
import type { Row } from '../../../catalog/types/type.ts';
import { someTerm, type Term } from '../../../storage/sources/query.ts';
import { type Stream, type Task, wait } from '../../../storage/stream.ts';
import { and, type ColumnRef, type Expr } from '../../algebra/expression.ts';
import { compilePlan } from '../../executor/compile.ts';
import { compileExpressions } from '../../executor/evaluate.ts';
import type { Frame, Runner } from '../../executor/frame.ts';
import { isIndexed } from '../costs.ts';
import type { Handed } from '../scan.ts';
import type { ScanStep } from '../step.ts';
import { pieceOf, type SourceFile } from '../wrapper.ts';
import { FileScan, unavailableFiles } from './file-scan.ts';
import { filesOf } from './files.ts';

type FilePruner = (frame: Frame, files: readonly SourceFile[]) => Task<readonly SourceFile[]>;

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

export function compileFilesScan(catalog: Catalog, server: Server, step: ScanStep) {
  const { query, pruning, fallback } = step;
  const prune = pruning && compileFilePruner(catalog, pruning.column, pruning.conjuncts);
  const isWorthSharing = !server.files && isLongAggregate(catalog, step);
  let inEngine: Runner | undefined;

  return function* (frame: Frame, args: Row): Stream {
    const { statement } = frame;
    const all = yield* wait(filesOf(statement, server));
    const wanted = prune ? yield* prune(frame, all) : all;
    const { missing } = statement;
    const files = missing ? wanted.filter((file) => !missing.pieces.has(pieceOf(file))) : wanted;
    if (files.some(({ problem }) => problem)) throw unavailableFiles(files.filter(({ problem }) => problem));
    const scan = new FileScan(statement, server, query, args);
    yield* files[0] && isWorthSharing ? scan.readInParts(files[0]) : scan.read(files);
    if (!fallback || scan.inexact.length === 0) return;
    const rows = new FileScan(statement, server, fallback.query, args).read(scan.inexact);
    frame.memo.set(fallback.id, { rows: () => rows } satisfies Handed);
    inEngine ??= compilePlan(catalog, fallback.plan);
    yield* inEngine(frame);
  };
}
