// Joins two reads of one source there, where that costs less than importing both into a hash table.
import type { From, SourceTable, Term } from '../../storage/sources/query.ts';
import type { Expr } from '../algebra/expression.ts';
import { replaceIn } from '../algebra/walk.ts';
import { costsOf, isIndexed, selectivityOf } from './costs.ts';
import { filtered, overBase, type SourceRead, translatorFor } from './source-read.ts';

type JoinType = Extract<From, { join: unknown }>['join'];

/** SQLite's own limit is 64. */
const MAX_TABLES = 20;

const isOf = (term: Term, { id }: SourceTable): boolean => term.op === 'column' && term.table === id;

/** `shipsRows` is false below an aggregate, whose input never leaves the source. */
export function joinedAtSource(
  type: JoinType,
  left: SourceRead,
  right: SourceRead,
  conjuncts: readonly Expr[],
  shipsRows: boolean,
): SourceRead | undefined {
  const { server, pass } = left;
  const table = right.from;
  if (!pass.pushes || right.server !== server || left.tables.length >= MAX_TABLES) return undefined;
  if ('join' in table)
    return type === 'inner' && !('join' in left.from)
      ? joinedAtSource(type, right, left, conjuncts, shipsRows)
      : undefined;
  const terms = new Map([...left.terms, ...right.terms]);
  if ([...terms.values()].some(({ op }) => op === 'identity')) return undefined;
  // What the right side computes, or its `_source`, would not be NULL in a row that has no match.
  const isStored = (value: Expr) => value.kind === 'column' && right.terms.get(value.id)?.op === 'column';
  const isBare = right.residual.length + right.pruning.length === 0;
  if (type !== 'inner' && !isBare) return undefined;
  if (type === 'left' && !right.output.every(({ value }) => isStored(value))) return undefined;

  const output = [...left.output, ...right.output];
  const both = { ...left, terms };
  const translator = translatorFor(both);
  const exprs = conjuncts.map((conjunct) => overBase({ output }, conjunct));
  const translated = exprs.map((expr) => translator.term(expr));
  const equalities = translated.flatMap((term) => (term?.op === '=' ? [term.args] : []));
  const isByFile = (sides: readonly Term[]) => sides.every(({ op }) => op === 'source');
  // Each file of a glob is joined by itself, which is the whole join only if the rows must come from the same one.
  const pairsFiles = ({ kind, ...expr }: Expr) =>
    kind === 'compare' &&
    'args' in expr &&
    new Set(expr.args.map((arg) => arg.kind === 'column' && left.terms.has(arg.id))).size === 2;
  if (
    server.files &&
    !translated.some((term, i) => term?.op === '=' && isByFile(term.args) && pairsFiles(exprs[i] as Expr))
  )
    return undefined;
  const keys = equalities.filter(
    (sides) => sides.every(({ op }) => op === 'column') && sides.filter((side) => isOf(side, table)).length === 1,
  );
  if (keys.length === 0 || (type !== 'inner' && translated.includes(undefined))) return undefined;

  const { lookUp, shipRow, hashesJoins } = costsOf(server);
  const on = translated.filter((term) => term !== undefined);
  const pairs = on.reduce((rows, term) => rows * selectivityOf(server, term), left.rows * right.rows);
  const rows = {
    inner: pairs,
    left: Math.max(pairs, left.rows),
    semi: Math.min(pairs, left.rows),
    anti: left.rows / 2,
  }[type];
  const indexed = (inRight: boolean) => keys.flat().some((side) => isIndexed(side) && isOf(side, table) === inRight);
  const work = Math.min(
    indexed(true) ? left.work + Math.max(left.rows, pairs) * lookUp : Infinity,
    indexed(false) && type === 'inner' ? right.work + Math.max(right.rows, pairs) * lookUp : Infinity,
    hashesJoins ? 2 * (left.work + right.work) : Infinity,
  );
  const importing = left.work + right.work + (left.rows + right.rows) * shipRow + costsOf(server).request;
  if (work + (shipsRows ? rows * shipRow : 0) > 3 * importing) return undefined;

  const keepsRight = type === 'inner' || type === 'left';
  const onOwnSource = (expr: Expr) => replaceIn(expr, (part) => (part === right.source ? left.source : undefined));
  const joined: SourceRead = {
    ...both,
    tables: [...left.tables, ...right.tables],
    from: { join: type, left: left.from, right: table, on: [...on, ...right.where] },
    base: keepsRight ? [...left.base, ...right.base] : left.base,
    output: keepsRight ? output : left.output,
    residual: [...left.residual, ...right.residual],
    pruning: [...left.pruning, ...right.pruning.map(onOwnSource)],
    share: Math.min(left.share, right.share),
    rows,
    work,
  };
  return filtered(
    joined,
    exprs.filter((_, i) => !translated[i]),
  );
}
