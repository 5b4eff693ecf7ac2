import { splitIdentifiers } from '../../catalog/schema/names.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { Settings } from '../../catalog/settings.ts';
import { describeSqliteFile } from '../../storage/sources/sqlite-schema.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { createObject, newOid, removeObject, replaceObject } from './catalog-changes.ts';

/** Makes a SQLite file's tables a schema on the default search path. Repeating it takes the file as it now is. */
export function* attachSqliteFile(statement: Statement, name: string, path: string): Task<void> {
  const tables = describeSqliteFile(path);
  const { catalog, database: parent, user: owner } = statement;
  const server = catalog.named('server', parent, name)?.oid ?? (yield* newOid(statement));
  yield* replaceObject(statement, {
    kind: 'server',
    oid: server,
    name,
    parent,
    owner,
    wrapper: 'sqlite',
    options: { path },
    mappings: [],
    imports: [],
  });
  const schema = catalog.named('schema', parent, name)?.oid ?? (yield* newOid(statement));
  if (!catalog.find(schema)) yield* createObject(statement, { kind: 'schema', oid: schema, name, parent, owner });

  for (const old of catalog.all('foreignTable')) if (old.server === server) yield* removeObject(statement, old.oid);
  for (const table of tables) {
    yield* createObject(statement, {
      ...table,
      kind: 'foreignTable',
      oid: yield* newOid(statement),
      parent: schema,
      owner,
      server,
      origin: 'attached',
      isView: false,
      indexes: [],
      foreignKeys: [],
      checks: [],
      options: {},
    });
  }

  const database = catalog.get(parent, 'database');
  const current = new Settings(database.settings).text('search_path');
  if (splitIdentifiers(current).includes(name)) return;
  yield* replaceObject(statement, {
    ...database,
    settings: { ...database.settings, search_path: `${current}, ${quoteIdentifier(name)}` },
  });
}
