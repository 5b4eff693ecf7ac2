// A child row locks its parent's unique key in KEY SHARE mode. Removing that key needs a stronger lock, so by the
// time a parent's change looks for children, every transaction that added one has ended.

import { must } from '../../catalog/errors.ts';
import { findCast } from '../../catalog/functions/cast.ts';
import { groupBy } from '../../catalog/group-by.ts';
import type { Catalog, Reference } from '../../catalog/schema/catalog.ts';
import { columnAt, type ForeignKey, type Oid, type Table } from '../../catalog/schema/objects.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import type { Row, TypeId, Value } from '../../catalog/types/type.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { constraintQuery, sqlNames } from './constraint-queries.ts';
import { pick, TableLayout } from './layout.ts';
import { columnsIn, leavesFor, rowIn } from './partition-routing.ts';
import type { RowChange } from './table-writer.ts';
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
  // Their parents may yet be inserted.
  const { deferred } = statement.transaction;
  const parked = deferred.park(statement, orphans);
  deferred.add(statement, key, table.oid, checkingAgain(table.oid, key, parked));
}

const checkingAgain = (oid: Oid, key: ForeignKey, parked: () => Batch) => (statement: Statement) =>
  refuseOrphans(statement, statement.catalog.get(oid, 'table'), key, parked());

function* refuseOrphans(statement: Statement, table: Table, key: ForeignKey, rows: Batch): Task<void> {
  if (key.deferrable && !stillHolds(statement, { from: table, key })) return;
  const types = key.columns.map((number) => columnAt(table, number).type);
  for (const orphan of yield* orphansAmong(statement, table, key, rows)) {
    // By the time of a deferred check, the row may be gone or mended.
    if (key.deferrable && !(yield* new Children(statement, table, key, pick(orphan, key.columns), types).exist()))
      continue;
    const parent = statement.catalog.get(key.referenced.table, 'table');
    const detail = `${keyText(statement, table, key.columns, orphan)} is not present in table "${parent.name}".`;
    throw missingParent(statement, table, key, detail);
  }
}

function stillHolds({ catalog }: Statement, { from, key }: Reference): boolean {
  const table = catalog.find(from.oid);
  return table?.kind === 'table' && table.foreignKeys.some(({ oid }) => oid === key.oid);
}

/** The rows that refer to one key. */
class Children {
  readonly #name: string;
  readonly #columns: string[];
  readonly #where: string;

  constructor(
    private readonly statement: Statement,
    private readonly table: Table,
    private readonly key: ForeignKey,
    private readonly values: Row,
    private readonly types: readonly TypeId[],
  ) {
    [this.#name, this.#columns] = sqlNames(statement, statement.catalog.get(table.oid, 'table'), key.columns);
    // More values than columns are many parents' keys of one column.
    this.#where =
      values.length > key.columns.length
        ? `WHERE ${this.#columns} IN (${values.map((_, i) => `$${i + 1}`)})`
        : `WHERE ${this.#columns.map((name, i) => `${name} = $${i + 1}`).join(' AND ')}`;
  }

  *exist(): Task<boolean> {
    return (yield* this.#run(`SELECT FROM ${this.#name} ${this.#where} LIMIT 1 FOR KEY SHARE`)).length > 0;
  }

  delete(): Task<Batch> {
    return this.#run(`DELETE FROM ${this.#name} ${this.#where}`);
  }

  moveTo(values: Row): Task<Batch> {
    const assignments = this.#columns.map((name, i) => `${name} = $${values.length + i + 1}`);
    return this.#run(`UPDATE ${this.#name} SET ${assignments} ${this.#where}`, values);
  }

  reset(to: 'NULL' | 'DEFAULT', only = this.key.columns): Task<Batch> {
    const columns = this.#columns.filter((_, i) => only.includes(must(this.key.columns[i])));
    return this.#run(`UPDATE ${this.#name} SET ${columns.map((name) => `${name} = ${to}`)} ${this.#where}`);
  }

  #run(sql: string, more?: Row): Task<Batch> {
    const { statement, table, values, types } = this;
    return constraintQuery(
      statement,
      table,
      sql,
      more ? [...values, ...more] : values,
      more ? [...types, ...types] : types,
    );
  }
}

/** A row that moves to another partition is deleted from its own, and `movesTo` is what it becomes. */
export type Departure = RowChange & { readonly movesTo?: Row };

/** Queues a foreign key's action for parent rows whose keys were changed, or that were deleted. */
export function followParentChanges(
  statement: Statement,
  parent: Table,
  reference: Reference,
  changes: readonly Departure[],
): void {
  const { from, key } = reference;
  const [first] = changes;
  if (!first || from.partitioning) return;
  // To a key into the partitioned table, a move is an update.
  if (changes.some(({ movesTo }) => movesTo) && !statement.catalog.referencesTo(parent.oid).includes(reference)) {
    const asUpdates = changes.map(({ old, movesTo }) => ({ old, now: movesTo ?? null }));
    for (const alike of groupBy(asUpdates, ({ now }) => now === null).values())
      followParentChanges(statement, parent, reference, alike);
    return;
  }
  const { deferred } = statement.transaction;
  const action = first.now ? key.onUpdate : key.onDelete;
  const parked = deferred.park(
    statement,
    changes.flatMap(({ old, now }) => [old, now ?? []]),
  );
  // Only a check can be deferred, and never an action.
  deferred.add(
    statement,
    action === 'no action' ? key : { oid: key.oid },
    parent.oid,
    following(parent, reference, parked),
  );
}

const following = (parent: Table, reference: Reference, parked: () => Batch) => (statement: Statement) =>
  followAll(statement, parent, reference, parked());

/** `rows` are each old row and then its new one, which is empty for a delete. */
function* followAll(statement: Statement, parent: Table, reference: Reference, rows: Batch): Task<void> {
  if (!stillHolds(statement, reference) || (yield* followTogether(statement, parent, reference, rows))) return;
  for (let i = 0; i < rows.length; i += 2) {
    yield* followParentChange(
      statement,
      parent,
      reference,
      must(rows[i]),
      rows[i + 1]?.length ? rows[i + 1] : undefined,
    );
    const pause = statement.session.control.pace();
    if (pause) yield pause;
  }
}

/** Fewer parents are followed sooner by a cached plan each than by one new plan for all. */
const MIN_TOGETHER = 16;

/** Deals with many deleted parents in one query, which also reads a child table that has no index only once. */
function* followTogether(statement: Statement, parent: Table, { from, key }: Reference, rows: Batch): Task<boolean> {
  const [column = 0, another] = key.referenced.columns;
  if (another !== undefined || rows[1]?.length || key.onDelete.startsWith('set')) return false;
  const values = rows.map((row) => row[column] ?? null).filter((value) => value !== null);
  if (values.length < MIN_TOGETHER) return false;
  const children = new Children(
    statement,
    from,
    key,
    values,
    values.map(() => columnAt(parent, column).type),
  );
  if (key.onDelete !== 'cascade') return !(yield* children.exist());
  yield* children.delete();
  return true;
}

function* followParentChange(
  statement: Statement,
  parent: Table,
  { from, key }: Reference,
  old: Row,
  now?: Row,
): Task<void> {
  const values = pick(old, key.referenced.columns);
  if (values.includes(null)) return;
  const types = key.referenced.columns.map((number) => columnAt(parent, number).type);
  const children = new Children(statement, from, key, values, types);
  const action = now ? key.onUpdate : key.onDelete;
  if (action === 'cascade') yield* now ? children.moveTo(pick(now, key.referenced.columns)) : children.delete();
  else if (action === 'set null' || action === 'set default')
    yield* children.reset(action === 'set null' ? 'NULL' : 'DEFAULT', now ? undefined : key.deleteSets);
  if (action === 'cascade' || action === 'set null' || !(yield* children.exist())) return;
  const replaced = action !== 'restrict' && (yield* lockParents(statement, key, [old])).length === 0;
  if (!replaced) throw stillReferenced(statement, parent, from, key, old);
}
