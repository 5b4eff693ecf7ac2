// How much space a relation's primary copies take in their stores' files. Commits that are still only in the log do not count.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid, Table } from '../../catalog/schema/objects.ts';
import type { StorageId, StoreId } from '../../catalog/schema/placement.ts';
import { rowStorages } from '../../catalog/schema/placement.ts';
import { int8, oid } from '../../catalog/types/integer.ts';
import { regclass } from '../../catalog/types/reg.ts';
import { name, text } from '../../catalog/types/text.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { type Statement, statementFn } from '../session/statement.ts';
import { treeName } from '../tables/layout.ts';
import { findClass } from './inventory.ts';
import { TABLESPACES } from './roles.ts';

const bytesOfTrees = defineProcedure('store.bytes', (node, [store, trees]: [StoreId, string[]]) =>
  trees.reduce((sum, tree) => sum + node.store(store).trees.base.bytesOf(tree), 0),
);

const indexStorage = ({ placement }: Table, only?: Oid): StorageId[] =>
  Object.entries(placement.indexes)
    .filter(([index]) => (only ?? Number(index)) === Number(index))
    .flatMap(([, { entries, guard }]) => [entries ?? [], guard ?? []].flat());

const allStorage = (table: Table) => [...rowStorages(table.placement), ...indexStorage(table)];

function* bytesOf({ node, session }: Statement, table: Table, storage: readonly StorageId[]): Task<number> {
  let sum = 0;
  for (const { id, store } of table.placement.fragments) {
    sum += yield* wait(node.callStore(store, bytesOfTrees, [store, storage.map((each) => treeName(each, id))]));
    const pause = session.control.pace();
    if (pause) yield pause;
  }
  return sum;
}

function* relationSize(statement: Statement, id: Oid, storageOf: (table: Table) => StorageId[]): Task<number | null> {
  const object = findClass(statement.catalog, id)?.object;
  if (object?.kind !== 'table') return object ? 0 : null;
  if (object.oid === id) return yield* bytesOf(statement, object, storageOf(object));
  return storageOf === indexStorage ? 0 : yield* bytesOf(statement, object, indexStorage(object, id));
}

const rowStorage = (table: Table) => rowStorages(table.placement);

statementFn('pg_table_size', [regclass], int8, (id, statement) => relationSize(statement, id, rowStorage));
statementFn('pg_indexes_size', [regclass], int8, (id, statement) => relationSize(statement, id, indexStorage));
statementFn('pg_total_relation_size', [regclass], int8, (id, statement) => relationSize(statement, id, allStorage));
statementFn(
  'pg_relation_size',
  [regclass, text],
  int8,
  function* (id, fork, statement) {
    if (!['main', 'fsm', 'vm', 'init'].includes(fork))
      throw new SqlError(SqlState.invalidParameterValue, 'invalid fork name');
    return fork === 'main' ? yield* relationSize(statement, id, rowStorage) : 0;
  },
  { defaults: ["'main'"] },
);

function* databaseSize(database: Oid | string, statement: Statement): Task<number> {
  const { catalog } = statement;
  const found = typeof database === 'string' ? catalog.named('database', 0, database) : catalog.find(database);
  if (found?.kind !== 'database')
    throw new SqlError(SqlState.invalidCatalogName, `database "${database}" does not exist`);
  let sum = 0;
  for (const table of catalog.all('table'))
    if (catalog.find(table.parent)?.parent === found.oid) sum += yield* bytesOf(statement, table, allStorage(table));
  return sum;
}

statementFn('pg_database_size', [name], int8, databaseSize);
statementFn('pg_database_size', [oid], int8, databaseSize);

/** Everything is in the default tablespace. */
function* tablespaceSize(tablespace: Oid | string, statement: Statement): Task<number> {
  const isDefault = tablespace === 'pg_default' || tablespace === TABLESPACES.pg_default;
  let sum = 0;
  for (const database of isDefault ? statement.catalog.all('database') : [])
    sum += yield* databaseSize(database.oid, statement);
  return sum;
}

statementFn('pg_tablespace_size', [name], int8, tablespaceSize);
statementFn('pg_tablespace_size', [oid], int8, tablespaceSize);
