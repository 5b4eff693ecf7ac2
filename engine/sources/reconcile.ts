// Brings the catalog's tables for one server in line with what the source now holds.

import { isDeepStrictEqual } from 'node:util';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { ForeignTable, SchemaImport, Server } from '../../catalog/schema/foreign.ts';
import { nameKey, type Oid } from '../../catalog/schema/objects.ts';
import type { Task } from '../../storage/stream.ts';
import { newOid, replaceObject } from '../commands/catalog-changes.ts';
import { dropObjects } from '../commands/drop.ts';
import type { Statement } from '../session/statement.ts';
import { type Context, defineTable, withForeignKeys } from './definitions.ts';
import { widenedColumns } from './freshness.ts';
import { withPortableExpressions } from './portable.ts';
import { type Occasion, wrapperOf } from './wrapper.ts';

const asStored = <T>(value: T): T => JSON.parse(JSON.stringify(value));

export const tablesOfServer = ({ catalog }: Pick<Statement, 'catalog'>, server: Oid): ForeignTable[] =>
  catalog.all('foreignTable').filter((table) => table.server === server);

export const bareTable = (
  fields: Pick<ForeignTable, 'oid' | 'name' | 'parent' | 'owner' | 'server' | 'remoteName' | 'remoteSchema' | 'origin'>,
): ForeignTable => ({
  kind: 'foreignTable',
  ...fields,
  dependsOn: [{ oid: fields.server }],
  isView: false,
  columns: [],
  indexes: [],
  foreignKeys: [],
  checks: [],
  options: {},
  estimatedRows: 0,
});

/** A table that views depend on stays, and says why it cannot be read. */
function* retire(statement: Statement, table: ForeignTable): Task<void> {
  try {
    yield* dropObjects(statement, [table], false);
  } catch (error) {
    if (!(error instanceof SqlError) || error.code !== SqlState.dependentObjectsStillExist) throw error;
    const problem = 'the source no longer has it';
    if (table.problem !== problem) yield* replaceObject(statement, { ...table, problem });
  }
}

/** `server` may differ from the catalog's, and then replaces it. */
export function* reconcile(statement: Statement, server: Server, occasion: Occasion): Task<void> {
  const wrapper = wrapperOf(server);
  const imports = server.imports.filter(({ schema }) => statement.catalog.find(schema));
  const existing = tablesOfServer(statement, server.oid);
  const schemaOf = ({ remoteSchema = 'public' }: { remoteSchema?: string }) => remoteSchema;
  const schemas = new Set([...imports, ...existing].map(schemaOf));
  const contents = yield* wrapper.contents(statement, server, occasion, schemas);
  const keyOf = wrapper.foldName;
  const describe = (table: ForeignTable) =>
    contents.tablesIn(schemaOf(table)).find(({ remoteName }) => keyOf(remoteName) === keyOf(table.remoteName));

  const tables = [...existing];
  const followed: SchemaImport[] = [];
  for (const entry of imports) {
    const offered = contents.tablesIn(entry.remoteSchema).filter(({ name }) => entry.only?.includes(name) ?? true);
    for (const { name, remoteName } of offered.filter(({ name }) => !entry.seen.includes(name))) {
      const isHere = (table: ForeignTable) =>
        table.parent === entry.schema && keyOf(table.remoteName) === keyOf(remoteName);
      if (tables.some(isHere)) continue;
      const isTaken = (space: 'relation' | 'type') => statement.catalog.hasName(nameKey(space, entry.schema, name));
      if (isTaken('relation') || isTaken('type')) {
        statement.notice(`relation "${name}" already exists, so the source's table of that name is left out`);
        continue;
      }
      const place = {
        parent: entry.schema,
        owner: server.owner,
        server: server.oid,
        remoteSchema: wrapper.onlySchema ? undefined : entry.remoteSchema,
      };
      const origin = entry.attached ? 'attached' : 'imported';
      tables.push(bareTable({ oid: yield* newOid(statement), name, remoteName, origin, ...place }));
    }
    const seen = [...new Set([...(contents.isPartial ? entry.seen : []), ...offered.map(({ name }) => name)])].sort();
    followed.push({ ...entry, seen });
  }
  const changed = asStored({ ...server, imports: followed, files: contents.files });
  if (!isDeepStrictEqual(changed, statement.catalog.find(server.oid))) yield* replaceObject(statement, changed);

  // The definitions are made twice: first to count the new OIDs that they need.
  const spare: Oid[] = [];
  const define = (newOid: () => Oid) => {
    const context: Context = { wrapper, isGlob: !!server.files, isPartial: contents.isPartial, newOid };
    const defined = tables.flatMap((table) => {
      const described = describe(table);
      return described
        ? { described, table: withPortableExpressions(statement, defineTable(table, described, context)) }
        : [];
    });
    return defined.map(({ table, described }) => {
      const sibling = (name: string) =>
        defined.find((other) => other.table.parent === table.parent && keyOf(other.table.remoteName) === keyOf(name))
          ?.table;
      return table.origin === 'declared' ? table : withForeignKeys(table, described, sibling, context);
    });
  };
  let needed = 0;
  define(() => ++needed);
  while (spare.length < needed) spare.push(yield* newOid(statement));
  for (const table of define(() => must(spare.pop())).map(asStored)) {
    const before = statement.catalog.find(table.oid);
    if (!isDeepStrictEqual(table, before)) yield* replaceObject(statement, table);
    if (occasion === 'follow' || (before && occasion === 'import' && table.origin !== 'attached')) continue;
    if (table.problem) statement.notice(`"${table.name}" cannot be read: ${table.problem}`);
    for (const remark of widenedColumns(statement, table)) statement.notice(remark);
  }
  if (contents.isPartial) return;
  for (const table of existing) if (table.origin !== 'declared' && !describe(table)) yield* retire(statement, table);
}
