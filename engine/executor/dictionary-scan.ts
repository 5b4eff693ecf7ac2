// Scans of the dictionary's tables. Tools look up one table's rows among those of thousands, often once for each row of
// another table, so an equality in the filter above is served from an index. The filter still checks every row.
import type { Env } from '../../catalog/env.ts';
import { groupBy } from '../../catalog/group-by.ts';
import { type Cell, type SystemRow, systemRows } from '../../catalog/schema/builtins.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { type Column, columnAt, type SystemTable } from '../../catalog/schema/objects.ts';
import type { Value } from '../../catalog/types/type.ts';
import { BATCH_ROWS, type Task, wait } from '../../storage/stream.ts';
import { type Expr, someExpr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { compileValue } from './evaluate.ts';
import type { Frame, Runner } from './frame.ts';

type Rows = readonly SystemRow[];

/** Fewer than this are not worth another index. */
const FEW_ROWS = 32;

export const isDictionaryScan = (catalog: Catalog, plan: Plan): plan is PlanOf<'scan'> =>
  plan.kind === 'scan' && catalog.find(plan.relation)?.kind === 'systemTable';

/** A table that has not changed gives the same list again, and so keeps its indexes. */
const indexes = new WeakMap<Rows, Map<string, Map<Cell, SystemRow[]> | null>>();
/** A statement sees one state of each table, however often it scans it. */
const seen = new WeakMap<Env, Map<number, Rows>>();

/** Null if the column's cells are computed for each reader. */
function indexOn(rows: Rows, { name, missing = null }: Column): Map<Cell, SystemRow[]> | null {
  const known = indexes.get(rows) ?? new Map();
  indexes.set(rows, known);
  if (!known.has(name)) {
    const isComputed = rows.some((row) => typeof row[name] === 'function');
    known.set(name, isComputed ? null : groupBy(rows, (row) => row[name] ?? missing));
  }
  return known.get(name);
}

/** Values of these types are equal exactly when a Map finds them so. */
const KEY_TYPES = /^(oid|reg\w+|int[248]|name|text|varchar|char)$/;

function lookupsIn(catalog: Catalog, { columns }: PlanOf<'scan'>, conjuncts: readonly Expr[]) {
  const isKey = ({ type }: Expr) => KEY_TYPES.test(catalog.type(type).name);
  const numberOf = (expr: Expr): number | undefined => {
    const bare =
      expr.kind === 'cast' &&
      catalog.type(expr.type).category === catalog.type(expr.args[0].type).category &&
      expr.typmod === undefined &&
      /^(oid|text)$/.test(catalog.type(expr.type).name)
        ? expr.args[0]
        : expr;
    return bare.kind === 'column' && isKey(bare)
      ? columns.find(({ column }) => column.id === bare.id)?.number
      : undefined;
  };
  const isKnown = (expr: Expr) =>
    isKey(expr) &&
    !someExpr(expr, (part) =>
      part.kind === 'column'
        ? columns.some(({ column }) => column.id === part.id)
        : !['const', 'param', 'cast'].includes(part.kind),
    );
  return conjuncts.flatMap((conjunct) => {
    const isEquality = conjunct.kind === 'compare' && conjunct.op === '=';
    const orders = isEquality
      ? [conjunct.args, conjunct.args.toReversed()]
      : conjunct.kind === 'in'
        ? [conjunct.args]
        : [];
    return orders.flatMap(([key, ...values]) => {
      const number = key && numberOf(key);
      return number && values.every(isKnown)
        ? { number, values: values.map((value) => compileValue(catalog, value)) }
        : [];
    });
  });
}

/** A statement keeps the rows that it first read. */
export function* dictionaryRows(env: Env, table: SystemTable): Task<Rows> {
  const tables = seen.get(env) ?? new Map<number, Rows>();
  seen.set(env, tables);
  const given = tables.get(table.oid) ?? (yield* wait(systemRows(table, env)));
  const all: Rows = Array.isArray(given) ? given : [...given];
  tables.set(table.oid, all);
  return all;
}

export function compileDictionaryScan(catalog: Catalog, scan: PlanOf<'scan'>, conjuncts: readonly Expr[] = []): Runner {
  const table = catalog.get(scan.relation, 'systemTable');
  const columns = scan.columns.map(({ number }) => table.columns[number - 1]);
  const lookups = lookupsIn(catalog, scan, conjuncts);

  function* candidates(frame: Frame): Task<Rows> {
    const all = yield* dictionaryRows(frame.env, table);
    let fewest = all;
    for (const { number, values } of lookups) {
      const index = fewest.length > FEW_ROWS && indexOn(all, columnAt(table, number));
      const found = index
        ? [...new Set(values.map((value) => value(frame)))].map((key) => index.get(key) ?? [])
        : [fewest];
      if (found.reduce((count, rows) => count + rows.length, 0) < fewest.length)
        fewest = found.length === 1 ? (found[0] as Rows) : found.flat();
    }
    return fewest;
  }

  return function* (frame) {
    const rows = yield* candidates(frame);
    for (let start = 0; start < rows.length; start += BATCH_ROWS) {
      yield rows.slice(start, start + BATCH_ROWS).map((row) =>
        columns.map((column): Value => {
          const cell = column && row[column.name];
          return (typeof cell === 'function' ? cell(frame.env) : cell) ?? column?.missing ?? null;
        }),
      );
      const pause = frame.control.pace();
      if (pause) yield pause;
    }
  };
}
