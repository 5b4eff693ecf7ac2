// A session's temporary objects are ordinary ones, in a schema that is dropped when the session ends.

import type { RangeVar } from 'libpg-query';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import { whole } from '../../catalog/schema/dependencies.ts';
import { creationSchema, type QualifiedName, splitIdentifiers } from '../../catalog/schema/names.ts';
import type { Oid, Schema, Table } from '../../catalog/schema/objects.ts';
import { sqlNameOf } from '../../catalog/schema/quote.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import { defineDiscard } from '../session/discard.ts';
import { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';
import { beginStatement } from '../session/statement.ts';
import { nameOfRange } from '../sql/ast.ts';
import { createObject, newOid } from './catalog-changes.ts';
import { dropParts } from './drop.ts';
import { emptyTable } from './truncate.ts';

function* temporarySchema(statement: Statement): Task<Schema> {
  const { session, node } = statement;
  if (session.temporarySchema === undefined) {
    session.temporarySchema = yield* newOid(statement);
    const own = session.temporarySchema;
    session.applyOnCommit = applyOnCommit;
    session.whenClosed(() => dropLater(session, [own]));
    // Those of this node's earlier lives were never dropped.
    const orphans = statement.catalog
      .all('schema')
      .filter(({ temporary }) => temporary?.node === node.name && temporary.incarnation !== node.incarnation);
    dropLater(
      session,
      orphans.map(({ oid }) => oid),
    );
  }
  const oid = session.temporarySchema;
  // The transaction that made it may have rolled back.
  if (!statement.catalog.find(oid)) {
    const temporary = { node: node.name, incarnation: node.incarnation };
    const { database: parent, user: owner } = statement;
    yield* createObject(statement, { kind: 'schema', oid, name: `pg_temp_${oid}`, parent, owner, temporary });
  }
  return statement.catalog.get(oid, 'schema');
}

/** Where a new object of this name goes. */
export function* schemaFor(statement: Statement, name: QualifiedName, location?: number): Task<Schema> {
  const wanted = name.schema ?? splitIdentifiers(statement.settings.text('search_path'))[0];
  const schema = wanted === 'pg_temp' ? yield* temporarySchema(statement) : creationSchema(statement, name, location);
  if (schema.temporary && schema.oid !== statement.temporarySchema)
    throw new SqlError(
      SqlState.invalidTableDefinition,
      'cannot create relations in temporary schemas of other sessions',
    );
  return schema;
}

export function* schemaForRelation(statement: Statement, range: RangeVar): Task<Schema> {
  const { name, schema: written } = nameOfRange(range);
  const isTemporary = range.relpersistence === 't';
  const schema = yield* schemaFor(
    statement,
    { name, schema: written ?? (isTemporary ? 'pg_temp' : undefined) },
    range.location,
  );
  const refuse = (message: string) =>
    new SqlError(SqlState.invalidTableDefinition, message, { location: range.location });
  if (isTemporary && !schema.temporary) throw refuse('cannot create temporary relation in non-temporary schema');
  if (range.relpersistence === 'u' && schema.temporary)
    throw refuse('only temporary relations may be created in temporary schemas');
  return schema;
}

function* inStatement(session: Session, work: (statement: Statement) => Task<void>): Task<void> {
  const statement = yield* beginStatement(session, 'latest');
  try {
    yield* work(statement);
  } finally {
    statement.close();
  }
}

function* applyOnCommit(session: Session): Task<void> {
  const tables = session.catalog
    .childrenOf(session.temporarySchema ?? -1)
    .filter((object): object is Table => object.kind === 'table' && object.onCommit !== undefined);
  if (tables.length > 0) yield* inStatement(session, (statement) => clearTables(statement, tables));
}

function* clearTables(statement: Statement, tables: readonly Table[]): Task<void> {
  for (const table of tables.filter(({ onCommit }) => onCommit === 'delete rows')) {
    if (statement.catalog.referencesTo(table.oid).some(({ from }) => from.onCommit !== 'delete rows'))
      throw new SqlError(SqlState.featureNotSupported, 'unsupported ON COMMIT and foreign key combination');
    const rows = yield* statement.query(`SELECT FROM ${sqlNameOf(statement, table)} LIMIT 1`, [], [], 'latest');
    if (rows.length > 0 && !table.partitioning) yield* emptyTable(statement, table);
  }
  yield* dropParts(statement, tables.filter(({ onCommit }) => onCommit === 'drop').map(whole), true, true);
}

defineDiscard('TEMP', function* (statement) {
  const objects = statement.catalog.childrenOf(statement.temporarySchema ?? -1);
  if (objects.length > 0) yield* dropParts(statement, objects.map(whole), true, true);
});

function* dropSchemas(cleaner: Session, schemas: readonly Oid[]): Task<void> {
  try {
    yield* inStatement(cleaner, (statement) =>
      dropParts(statement, schemas.flatMap((oid) => statement.catalog.find(oid) ?? []).map(whole), true, true),
    );
    yield* cleaner.commit();
  } finally {
    cleaner.close();
  }
}

/** If it fails, as when the node is stopping, the node's next life tries again. */
function dropLater({ node, database, initialSettings }: Session, schemas: readonly Oid[]): void {
  if (schemas.length === 0) return;
  const drop = async () => runTask(dropSchemas(new Session(node, database, BOOTSTRAP_ROLE, initialSettings), schemas));
  drop().catch(() => {});
}
