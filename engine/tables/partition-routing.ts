// Finds the partition of a row.
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { findColumn, type Table } from '../../catalog/schema/objects.ts';
import { type Router, routerOf } from '../../catalog/schema/partitions.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Evaluator } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { bindOverRow } from '../sql/stored-expression.ts';

const mappings = new WeakMap<Table, WeakMap<Table, readonly (number | undefined)[]>>();

/** For each position of a stored row of `from`, the position in `to` of the column of that name. */
export function columnsIn(from: Table, to: Table): readonly (number | undefined)[] {
  const known = mappings.get(from) ?? new WeakMap();
  if (!known.has(to))
    mappings.set(from, known.set(to, [0, ...from.columns.map(({ name }) => findColumn(to, name)?.number)]));
  return must(known.get(to));
}

const isIdentity = new WeakMap<object, boolean>();

export function sameLayout(a: Table, b: Table): boolean {
  const numbers = columnsIn(a, b);
  if (!isIdentity.has(numbers))
    isIdentity.set(numbers, a.columns.length === b.columns.length && numbers.every((number, i) => (number ?? i) === i));
  return isIdentity.get(numbers) === true;
}

/** The row itself, if the two tables store their rows alike. */
export function rowIn(from: Table, to: Table, row: Row): Value[] {
  return from === to || sameLayout(from, to)
    ? (row as Value[])
    : columnsIn(to, from).map((number) => (number === undefined ? null : (row[number] ?? null)));
}

interface Routing {
  readonly keysOf: Evaluator;
  readonly route: Router;
}

function compileRouting(env: Env, table: Table): Routing {
  const { keys } = must(table.partitioning);
  const texts = keys.map(({ expression }) => expression ?? 'NULL');
  const { row, expressions } = bindOverRow(new Binder(env), table, texts);
  const values = keys.map(({ column }, i) => must(row[column] ?? expressions[i]));
  return { keysOf: compileExpressions(env.catalog, row, values), route: routerOf(env.catalog, table) };
}

const routings = (_: Catalog) => new WeakMap<Table, Routing>();

function* childrenFor(statement: Statement, table: Table, rows: Batch): Task<(Table | undefined)[]> {
  const known = statement.catalog.derive(routings);
  if (!known.has(table)) known.set(table, compileRouting(statement, table));
  const { keysOf, route } = must(known.get(table));
  return (yield* keysOf(Frame.of(statement, []), rows)).map(route);
}

/** For each row, the table that stores it, or undefined if no partition takes it. */
export function* leavesFor(statement: Statement, table: Table, rows: Batch): Task<(Table | undefined)[]> {
  const found = yield* childrenFor(statement, table, rows);
  for (const [child, positions] of groupBy(rows.keys(), (i) => found[i])) {
    if (!child?.partitioning) continue;
    const below = yield* leavesFor(
      statement,
      child,
      positions.map((i) => rowIn(table, child, must(rows[i]))),
    );
    for (const [n, i] of positions.entries()) found[i] = below[n];
  }
  return found;
}

/** The first of a partition's rows that the tables above it would not put there. */
export function* strayAmong(statement: Statement, partition: Table, rows: Batch): Task<Row | undefined> {
  for (let table = partition; table.partitionOf; ) {
    const parent = statement.catalog.get(table.partitionOf.table, 'table');
    const found = yield* childrenFor(
      statement,
      parent,
      rows.map((row) => rowIn(partition, parent, row)),
    );
    const stray = rows[found.findIndex((child) => child?.oid !== table.oid)];
    if (stray) return stray;
    table = parent;
  }
  return undefined;
}
