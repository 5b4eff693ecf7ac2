// Every change to the catalog goes through here. Objects are rows of the system store, so DDL commits or rolls
// back with the data. A change locks its object, and is `StaleCatalog` if that has changed since it was read.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { dependentsOf, edgesOf, partKey, whole } from '../../catalog/schema/dependencies.ts';
import { type CatalogObject, nameKeysOf, type Oid } from '../../catalog/schema/objects.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { textKey } from '../../catalog/types/key.ts';
import { RowLock, TableLock } from '../../storage/store/lock-modes.ts';
import type { TreeWrite } from '../../storage/store/write.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { checkChange, checkPlacing, withPrivileges } from '../access/changes.ts';
import { CATALOG_TREE, NAMES_TREE } from '../cluster/authority.ts';
import { checkNotInUse } from '../routines/callers.ts';
import type { Statement } from '../session/statement.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import { lockWhole } from '../transactions/whole-table-locks.ts';

export const newOid = (statement: Statement): Task<Oid> => wait(statement.node.oids.take());

function* sendTo(statement: Statement, store: string, oid: Oid, mode: TableLock, writes: TreeWrite[] = []) {
  const { number, snapshot, transaction } = statement;
  const lock = { table: oid, mode, asOf: snapshot.timestamp, alters: mode === TableLock.accessExclusive };
  return yield* wait(transaction.write(store, { statement: number, snapshot: Infinity, lock, writes }));
}

/** Keeps an object as it is until this transaction ends, while others may do the same. */
export function* dependOn(statement: Statement, oid: Oid): Task<void> {
  if (statement.snapshot.catalog.objects.has(oid)) yield* sendTo(statement, SYSTEM_STORE, oid, TableLock.accessShare);
}

/** Waits for a table's open writers, at each of its fragments. Later ones wait, and then plan again. */
export function* lockForChange(statement: Statement, oid: Oid): Task<void> {
  checkChange(statement, oid);
  const committed = statement.snapshot.catalog.objects.get(oid);
  const stores = committed?.kind === 'table' ? committed.placement.fragments.map(({ store }) => store) : [];
  const { number, snapshot, transaction } = statement;
  const lock = { mode: TableLock.accessExclusive, asOf: snapshot.timestamp, alters: true };
  yield* lockWhole(transaction, { ...lock, statement: number, tables: [[oid, stores]] });
}

const DUPLICATES: Readonly<Record<string, string>> = {
  relation: SqlState.duplicateTable,
  schema: SqlState.duplicateSchema,
  database: SqlState.duplicateDatabase,
};

function* change(statement: Statement, oid: Oid, given: CatalogObject | null, isLocked = false): Task<void> {
  const previous = statement.catalog.find(oid);
  const object = given && withPrivileges(statement, given, previous);
  checkChange(statement, oid);
  if (object && object.parent !== previous?.parent) checkPlacing(statement, object);
  const [before, after] = [previous ? nameKeysOf(previous) : [], object ? nameKeysOf(object) : []];
  const added = after.filter((key, i) => !before.includes(key) || after.indexOf(key) < i);
  for (const key of added) {
    if (!statement.catalog.hasName(key) && after.indexOf(key) === after.lastIndexOf(key)) continue;
    const [, space = '', name] = /^(\w+):\d+:(.*)$/s.exec(key) ?? [];
    throw new SqlError(DUPLICATES[space] ?? SqlState.duplicateObject, `${space} "${name}" already exists`);
  }
  const reshapes =
    previous?.kind === 'table' &&
    (object?.kind !== 'table' ||
      object.placement !== previous.placement ||
      object.columns !== previous.columns ||
      object.foreignKeys !== previous.foreignKeys);
  if (reshapes && statement.transaction.hasDeferredWork)
    statement.transaction.deferred.checkNoneFor(oid, previous.name);
  if (previous?.kind === 'table') checkNotInUse(statement, previous);
  if (previous && !isLocked) yield* lockForChange(statement, oid);
  const needs = (of: CatalogObject | null | undefined) => new Set(of ? edgesOf(of).map(({ on }) => on.oid) : []);
  const held = needs(previous);
  for (const needed of needs(object)) if (!held.has(needed) && needed !== oid) yield* dependOn(statement, needed);
  const mode = RowLock.update;
  const refused = yield* sendTo(statement, SYSTEM_STORE, oid, TableLock.accessExclusive, [
    { tree: NAMES_TREE, action: 'put', mode, keys: before.filter((key) => !after.includes(key)).map(textKey) },
    { tree: NAMES_TREE, action: 'insert', mode, keys: added.map(textKey), rows: added.map(() => [oid]) },
    { tree: CATALOG_TREE, action: 'put', mode, keys: [oid], rows: [object && [object.kind, object.name, object]] },
  ]);
  // Another transaction took the name. Starting again reports that in the usual way, or obeys IF NOT EXISTS.
  if (refused.length > 0) throw new StaleCatalog();
  statement.transaction.noteCatalogChange([oid, object]);
}

export const createObject = (statement: Statement, object: CatalogObject): Task<void> =>
  change(statement, object.oid, object);

export const replaceObject = createObject;

/** The caller has locked it at the stores where the change matters. */
export const replaceLockedObject = (statement: Statement, object: CatalogObject): Task<void> =>
  change(statement, object.oid, object, true);

/** The caller has dealt with all that lies in it or depends on it. */
export function* removeObject(statement: Statement, oid: Oid): Task<void> {
  const removed = whole(must(statement.catalog.find(oid)));
  yield* change(statement, oid, null);
  // Something may have come to depend on it while this waited for the lock.
  const latest = yield* wait(statement.node.snapshots.take());
  latest.release();
  if (latest.catalog === statement.snapshot.catalog) return;
  const known = new Set(dependentsOf(statement.catalog, removed).map(({ part }) => partKey(part)));
  const now = dependentsOf(statement.transaction.catalogOver(latest.catalog), removed);
  if (now.some(({ part }) => !known.has(partKey(part)))) throw new StaleCatalog();
}
