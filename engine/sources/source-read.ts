// Tables of one source, joined and filtered there, on the way to becoming a `foreign` leaf.
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { ForeignTable, Server } from '../../catalog/schema/foreign.ts';
import { columnAt, type Oid } from '../../catalog/schema/objects.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { type From, mapTerms, type SourceQuery, type Term } from '../../storage/sources/query.ts';
import type { ColumnId, ColumnRef, Expr, Typed } from '../algebra/expression.ts';
import { type Assignment, filter, type Plan, type PlanOf } from '../algebra/plan.ts';
import { columnsIn, readsAny, replaceIn } from '../algebra/walk.ts';
import { type Costed, canShip } from '../optimizer/cost.ts';
import { costsOf, distinctOf, selectivityOf, usesIndex } from './costs.ts';
import type { ScanStep } from './step.ts';
import type { Translator } from './terms.ts';
import { translatorOf, wrapperOf } from './wrapper.ts';

/** Far above the binder's ids, and within the integers that V8 keeps unboxed. */
const FIRST_ID = 500_000_000;
let made = 0;

export function newId(): number {
  made = (made + 1) % FIRST_ID;
  return FIRST_ID + made;
}

export const newColumn = ({ type }: Typed, name?: string): ColumnRef => ({ kind: 'column', id: newId(), type, name });

/** What one pass over a plan shares. Its terms number their tables and arguments from here. */
export interface Pass {
  readonly env: Env;
  readonly pushes: boolean;
  readonly args: Expr[];
  tables: number;
}

export interface SourceRead {
  readonly pass: Pass;
  readonly server: Server;
  readonly tables: readonly Readonly<{ oid: Oid; alias: string }>[];
  readonly from: From;
  readonly where: readonly Term[];
  /** The tables' own columns. All expressions here read only these, and those of enclosing queries. */
  readonly base: readonly ColumnRef[];
  readonly terms: ReadonlyMap<ColumnId, Term>;
  readonly output: readonly Assignment[];
  /** Conjuncts that the engine must check. */
  readonly residual: readonly Expr[];
  /** For a glob: conjuncts on `source` alone. */
  readonly pruning: readonly Expr[];
  readonly source: ColumnRef;
  /** The share of a glob's files that pruning leaves. */
  readonly share: number;
  readonly rows: number;
  /** The source's own work, over all its files. */
  readonly work: number;
}

export const translatorFor = ({ pass, server, terms }: SourceRead): Translator =>
  translatorOf(pass.env, server, terms, pass.args);

/** An expression over the read's output, as one over its base columns. */
export const overBase = ({ output }: Pick<SourceRead, 'output'>, expr: Expr): Expr =>
  replaceIn(expr, (part) =>
    part.kind === 'column' ? output.find(({ column }) => column.id === part.id)?.value : undefined,
  );

export function readOf(pass: Pass, table: ForeignTable, scan: PlanOf<'scan'>): SourceRead {
  const { catalog } = pass.env;
  if (table.problem) throw new SqlError(SqlState.fdwError, `cannot read "${table.name}": ${table.problem}`);
  const server = catalog.get(table.server, 'server');
  const id = ++pass.tables;
  const termOf = ({ type }: ColumnRef, number: number): Term => {
    if (number === 0) return { op: 'identity', table: id, type };
    const column = columnAt(table, number);
    if (column.remoteName === undefined) return { op: 'source', type };
    const indexed = table.indexes.some(({ keys, predicate }) => !predicate && keys[0]?.column === number);
    return {
      op: 'column',
      table: id,
      column,
      indexed,
      type,
      scale: wrapperOf(server).scaleOf?.(column),
    };
  };
  const label = [catalog.find(table.parent)?.name ?? '', table.name].map(quoteIdentifier).join('.');
  // A write names every column, and so those that the source no longer has.
  const isLive = ({ number }: { number: number }) => number <= 0 || !columnAt(table, number).dropped;
  const live = scan.columns.filter(isLive);
  const nothing = ({ type }: ColumnRef): Expr => ({ kind: 'const', type, value: null });
  return {
    pass,
    server,
    tables: [{ oid: table.oid, alias: scan.alias }],
    from: { id, name: table.remoteName, schema: table.remoteSchema, label },
    where: [],
    base: live.map(({ column }) => column),
    terms: new Map(live.map(({ column, number }) => [column.id, termOf(column, number)])),
    output: scan.columns.map((item) => ({
      column: item.column,
      value: isLive(item) ? item.column : nothing(item.column),
    })),
    residual: [],
    pruning: [],
    source: newColumn({ type: 25 }, '_source'),
    share: 1,
    rows: Math.max(1, table.estimatedRows),
    work: table.estimatedRows * costsOf(server).readRow,
  };
}

/** `conjuncts` read the base columns. Files are pruned even with pushdown off, since that decides what must be readable. */
export function filtered(read: SourceRead, conjuncts: readonly Expr[]): SourceRead {
  const { pass, server, terms } = read;
  const translator = translatorFor(read);
  const isSource = (id: ColumnId) => terms.get(id)?.op === 'source';
  const [where, residual, pruning] = [[...read.where], [...read.residual], [...read.pruning]];
  let { rows, work, share } = read;
  for (const conjunct of conjuncts) {
    const own = [...columnsIn(conjunct)].filter((id) => terms.has(id));
    const term = translator.term(conjunct);
    const selectivity = term ? selectivityOf(server, term) : 1 / 4;
    if (own.length > 0 && own.every(isSource) && canShip(pass.env.catalog, conjunct)) {
      pruning.push(
        replaceIn(conjunct, (part) => (part.kind === 'column' && isSource(part.id) ? read.source : undefined)),
      );
      share *= selectivity;
    } else if (term && pass.pushes) {
      where.push(term);
      rows *= selectivity;
      if (usesIndex(term) && !('join' in read.from))
        work = Math.min(work, read.rows * selectivity * costsOf(server).lookUp);
    } else residual.push(conjunct);
  }
  return { ...read, where, residual, pruning, rows, work, share };
}

/** Numbers the arguments that the queries use from 0, and gives those. */
function withOwnArguments(all: readonly Expr[], queries: readonly SourceQuery[]): [Expr[], SourceQuery[]] {
  const used: number[] = [];
  const renumber = (term: Term): Term => {
    if ('args' in term) return { ...term, args: term.args.map(renumber) };
    if (term.op !== 'arg') return term;
    return { ...term, index: used.includes(term.index) ? used.indexOf(term.index) : used.push(term.index) - 1 };
  };
  const renumbered = queries.map((query) => mapTerms(query, renumber));
  return [used.map((index) => must(all[index])), renumbered];
}

export type LeafParts = Pick<SourceQuery, 'select' | 'groups' | 'limit'> & {
  readonly columns: readonly ColumnRef[];
  readonly rows: number;
  readonly order?: SourceQuery['order'];
  readonly fallback?: Omit<NonNullable<ScanStep['fallback']>, 'query'> & { select: readonly Term[] };
};

export function leafOf(read: SourceRead, { columns, rows, fallback, order = [], ...shape }: LeafParts): Costed {
  const { server, from, where, pruning, share } = read;
  const queries = [
    { from, where, order, ...shape },
    ...(fallback ? [{ from, where, order, select: fallback.select }] : []),
  ];
  const [args, [query, unaggregated]] = withOwnArguments(read.pass.args, queries);
  const { request, shipRow } = costsOf(server);
  const step: ScanStep = {
    op: 'scan',
    server: server.oid,
    tables: read.tables,
    query: must(query),
    pruning: pruning.length > 0 ? { column: read.source, conjuncts: pruning } : undefined,
    fallback: fallback && { id: fallback.id, plan: fallback.plan, query: must(unaggregated) },
    distinct: shape.select.map((term) => distinctOf(server, term)),
    request: request * share,
  };
  // What pruning reads from enclosing queries is listed, so that the generic walks see it.
  const outer: Expr[] = [];
  for (const conjunct of pruning)
    replaceIn(conjunct, (part) => void (part.kind === 'column' && part.id !== read.source.id && outer.push(part)));
  const startup = step.request + (shape.groups === undefined ? 0 : read.work * share);
  const estimate = { rows: Math.max(1, rows), startup, cost: step.request + read.work * share + rows * shipRow };
  return { kind: 'foreign', step, columns, inputs: [], args: [...args, ...outer], estimate };
}

export function baseColumnsOf(read: SourceRead, exprs: readonly Expr[]): { columns: ColumnRef[]; select: Term[] } {
  const columns = read.base.filter(({ id }) => exprs.some((expr) => readsAny(expr, new Set([id]))));
  return { columns, select: columns.map(({ id }) => must(read.terms.get(id))) };
}

/** The leaf that gives the read's rows, under whatever the engine must do to them. */
export function planOf(read: SourceRead, topN?: Pick<LeafParts, 'order' | 'limit'>): Plan {
  const { output, residual } = read;
  const needed = baseColumnsOf(read, [...output.map(({ value }) => value), ...residual]);
  const rows = Math.min(read.rows * read.share, topN?.limit ?? Infinity);
  const plan = filter(leafOf(read, { ...needed, ...topN, rows }), residual);
  const isAsRead = ({ column, value }: Assignment, i: number) => column === needed.columns[i] && value === column;
  if (output.length === needed.columns.length && output.every(isAsRead)) return plan;
  return { kind: 'project', input: plan, columns: output };
}
