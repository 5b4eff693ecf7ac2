// A child row locks its parent's unique key in KEY SHARE mode. Removing that key needs a stronger lock, so by the
// time a parent's change looks for children, every transaction that added one has ended.

import { must } from '../../catalog/errors.ts';
import { findCast } from '../../catalog/functions/cast.ts';
import { type Catalog, groupBy, type Reference } from '../../catalog/schema/catalog.ts';
import { columnAt, type ForeignKey, type Table } from '../../catalog/schema/objects.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { pick, TableLayout } from './layout.ts';
import { columnsIn, leavesFor, rowIn } from './partition-routing.ts';
import { concurrentUpdate, keyText, missingParent, stillReferenced } from './violations.ts';
import { WriteSet } from './write-set.ts';

/** A foreign key into a partitioned table, as one into a partition below it. */
function keyInto(catalog: Catalog, key: ForeignKey, table: Table): ForeignKey {
  if (table.oid === key.referenced.table) return key;
  const parent = catalog.get(must(table.partitionOf).table, 'table');
  const above = keyInto(catalog, key, parent).referenced;
  const index = must(table.indexes.find(({ inheritedFrom }) => inheritedFrom === above.index)).oid;
  const columns = above.columns.map((number) => must(columnsIn(parent, table)[number]));
  return { ...key, referenced: { table: table.oid, index, columns } };
}

/** The foreign keys that a table's rows can be parents for. A partitioned child's are those of its partitions. */
export function referencesInto(catalog: Catalog, table: Table): readonly Reference[] {
  const own = catalog.referencesTo(table.oid);
  if (!table.partitionOf) return own;
  const above = referencesInto(catalog, catalog.get(table.partitionOf.table, 'table'));
  return [...own, ...above.map(({ from, key }) => ({ from, key: keyInto(catalog, key, table) }))];
}

function* lockInPartitions(statement: Statement, parent: Table, key: ForeignKey, rows: Batch): Task<number[]> {
  const whole = rows.map((row) => [null, ...parent.columns.map(({ number }) => row[number] ?? null)]);
  const leaves = yield* leavesFor(statement, parent, whole);
  const missing: number[] = [];
  for (const [leaf, positions] of groupBy(rows.keys(), (i) => leaves[i])) {
    const own = leaf && positions.map((i) => rowIn(parent, leaf, must(whole[i])));
    const absent = own ? yield* lockParents(statement, keyInto(statement.catalog, key, leaf), own) : positions.keys();
    for (const i of absent) missing.push(must(positions[i]));
  }
  return missing.sort((a, b) => a - b);
}

/** Locks the parent rows that have these keys, and gives the positions of the keys that no row has. */
function* lockParents(statement: Statement, key: ForeignKey, parentRows: Batch): Task<number[]> {
  const parent = statement.catalog.get(key.referenced.table, 'table');
  if (parent.partitioning) return yield* lockInPartitions(statement, parent, key, parentRows);
  const layout = TableLayout.of(statement.catalog, parent);
  const index = must(parent.indexes.find(({ oid }) => oid === key.referenced.index));
  const locks = new WriteSet<number>(parent);
  for (const [i, row] of parentRows.entries())
    locks.add(i, layout.uniqueAddressOf(index, row), 'lock', RowLock.keyShare);
  const { transaction } = statement;
  const snapshot = transaction.isolation === 'read committed' ? Infinity : statement.snapshot.timestamp;
  // Under a later number, the statement's own rows count as parents.
  const refused = yield* locks.send(statement, { snapshot, statement: transaction.nextStatement() });
  if (refused.some(([, refusal]) => refusal.kind === 'changed' && refusal.row === null)) throw concurrentUpdate();
  return refused.flatMap(([i, refusal]) => (refusal.kind === 'missing' ? i : [])).sort((a, b) => a - b);
}

/** The rows whose parents do not exist. */
function* orphansAmong(statement: Statement, table: Table, key: ForeignKey, rows: Batch): Task<Row[]> {
  const { catalog } = statement;
  const parent = catalog.get(key.referenced.table, 'table');
  const converters = key.columns.map((number, i) => {
    const types = [columnAt(table, number).type, columnAt(parent, key.referenced.columns[i] as number).type];
    const [from, to] = types.map((type) => catalog.type(type).base?.oid ?? type) as [number, number];
    const sameKeys = from === to || (isIntegerType(from) && isIntegerType(to));
    return sameKeys ? undefined : findCast(catalog.type(from), catalog.type(to))?.convert;
  });
  const children = rows.filter((row) => {
    const nulls = key.columns.filter((number) => row[number] === null).length;
    if (key.matchFull && nulls > 0 && nulls < key.columns.length) {
      throw missingParent(statement, table, key, 'MATCH FULL does not allow mixing of null and nonnull key values.');
    }
    return nulls === 0;
  });
  const parentRows = children.map((row) => {
    const parentRow: Value[] = [];
    for (const [i, value] of pick(row, key.columns).entries()) {
      parentRow[key.referenced.columns[i] as number] = converters[i]?.(must(value), statement) ?? value;
    }
    return parentRow;
  });
  return (yield* lockParents(statement, key, parentRows)).map((i) => children[i] as Row);
}

export function* checkParents(statement: Statement, table: Table, key: ForeignKey, rows: Batch): Task<void> {
  const orphans = yield* orphansAmong(statement, table, key, rows);
  if (orphans.length === 0) return;
  // The statement may yet insert their parents.
  statement.atEnd(function* () {
    const [orphan] = yield* orphansAmong(statement, table, key, orphans);
    if (!orphan) return;
    const parent = statement.catalog.get(key.referenced.table, 'table');
    throw missingParent(
      statement,
      table,
      key,
      `${keyText(statement, table, key.columns, orphan)} is not present in table "${parent.name}".`,
    );
  });
}

/** Applies a foreign key's action for a parent row whose key was changed, or that was deleted if `now` is null. */
export function* followParentChange(
  statement: Statement,
  parent: Table,
  { from, key }: Reference,
  old: Row,
  now: Row | null,
): Task<void> {
  const values = pick(old, key.referenced.columns);
  if (values.includes(null) || from.partitioning) return;
  const types = key.referenced.columns.map((number) => columnAt(parent, number).type);
  const names = key.columns.map((number) => quoteIdentifier(columnAt(from, number).name));
  const child = `${quoteIdentifier(must(statement.catalog.find(from.parent)).name)}.${quoteIdentifier(from.name)}`;
  const where = `WHERE ${names.map((name, i) => `${name} = $${i + 1}`).join(' AND ')}`;
  // Children that committed after this transaction's snapshot count too.
  const run = (sql: string, more: Value[] = []) =>
    statement.query(sql, [...values, ...more], more.length > 0 ? [...types, ...types] : types, 'latest');
  const isSet = (_: string, i: number) => now !== null || (key.deleteSets?.includes(must(key.columns[i])) ?? true);
  const assign = (value: (i: number) => string) =>
    `UPDATE ${child} SET ${names.map((name, i) => `${name} = ${value(i)}`).filter(isSet)} ${where}`;

  const action = now ? key.onUpdate : key.onDelete;
  if (action === 'cascade') {
    if (now)
      yield* run(
        assign((i) => `$${names.length + i + 1}`),
        pick(now, key.referenced.columns),
      );
    else yield* run(`DELETE FROM ${child} ${where}`);
    return;
  }
  if (action === 'set null' || action === 'set default')
    yield* run(assign(() => (action === 'set null' ? 'NULL' : 'DEFAULT')));
  if (action === 'set null' || (yield* run(`SELECT FROM ${child} ${where} LIMIT 1 FOR KEY SHARE`)).length === 0) return;
  const replaced = action !== 'restrict' && (yield* lockParents(statement, key, [old])).length === 0;
  if (!replaced) throw stillReferenced(statement, parent, from, key, old);
}
