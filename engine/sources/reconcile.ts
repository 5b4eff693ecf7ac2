// Brings the catalog's tables for one server in line with what the source now holds.

import { isDeepStrictEqual } from 'node:util';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { ForeignTable, SchemaImport, Server } from '../../catalog/schema/foreign.ts';
import { nameKey, type Oid } from '../../catalog/schema/objects.ts';
import type { TableDescription } from '../../storage/sources/description.ts';
import { describeSchema } from '../../storage/sources/postgres/describe.ts';
import { mergeTables } from '../../storage/sources/sqlite/merge.ts';
import { fold } from '../../storage/sources/sqlite/shape.ts';
import type { Findings, SurveyOptions } from '../../storage/sources/sqlite/survey.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { Unreachable } from '../cluster/channel.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { newOid, replaceObject } from '../commands/catalog-changes.ts';
import { dropObjects } from '../commands/drop.ts';
import type { Statement } from '../session/statement.ts';
import { SourceAccess } from './access.ts';
import { type Context, defineTable, withForeignKeys } from './definitions.ts';
import { widenedColumns } from './freshness.ts';
import { withPortableExpressions } from './portable.ts';
import { type Location, locationsOf, lockTimeout } from './servers.ts';
import { Site } from './site.ts';

/**
 * - `follow` is Skerry's own doing, and says nothing.
 * - `import` tells the user of all that is odd, and fails if nothing can be read.
 * - `refresh` also samples every file again, and forgets those that have gone.
 */
export type Occasion = 'follow' | 'import' | 'refresh';

const MAX_FILE_NOTICES = 20;

const surveyFiles = defineProcedure('source.survey', async (node, [location, options]: [Location, SurveyOptions]) => {
  const survey = node.service(Site).survey(location);
  await survey.update(options);
  return survey.findings();
});

interface Contents {
  tablesIn(remoteSchema: string): readonly TableDescription[];
  readonly files?: Server['files'];
  readonly isPartial: boolean;
}

function* sqliteContents(statement: Statement, server: Server, occasion: Occasion): Task<Contents> {
  const scope = ({ follow: 'new', import: 'changed', refresh: 'all' } as const)[occasion];
  const files = { ...server.files };
  const found: Findings[] = [];
  let isPartial = false;
  for (const location of locationsOf(server)) {
    const known = files[location.node] ?? [];
    try {
      const findings = yield* wait(
        statement.node.call(location.node, surveyFiles, [location, { scope, timeoutMs: lockTimeout(statement) }]),
      );
      files[location.node] = [...new Set([...findings.files, ...(occasion === 'refresh' ? [] : known)])].sort();
      isPartial ||= findings.problems.length > 0 || files[location.node]?.length !== findings.files.length;
      found.push(findings);
    } catch (error) {
      if (!(error instanceof Unreachable) || occasion !== 'follow') throw error;
      isPartial = true;
    }
  }
  const problems = found.flatMap(({ problems }) => problems);
  if (occasion !== 'follow') {
    if (problems[0] && !server.files) throw new SqlError(SqlState.systemError, problems[0]);
    const remarks = [...problems, ...found.flatMap(({ empty }) => empty.map((file) => `${file} has no tables`))];
    if (found.every(({ files }) => files.length === 0))
      remarks.push(`no file matches ${locationsOf(server)[0]?.pattern}`);
    for (const remark of remarks.slice(0, MAX_FILE_NOTICES)) statement.notice(remark);
    if (remarks.length > MAX_FILE_NOTICES)
      statement.notice(`and so for ${remarks.length - MAX_FILE_NOTICES} more files`);
  }
  const tables = mergeTables(found.flatMap(({ tables }) => tables));
  return { tablesIn: () => tables, files: server.files && files, isPartial };
}

function* postgresContents(statement: Statement, server: Server, schemas: Iterable<string>): Task<Contents> {
  const session = SourceAccess.of(statement).session(server);
  const found = new Map<string, TableDescription[]>();
  for (const schema of schemas) found.set(schema, yield* wait(describeSchema(session, server.name, schema)));
  return { tablesIn: (schema) => found.get(schema) ?? [], isPartial: false };
}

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
  const isSqlite = server.wrapper === 'sqlite';
  const imports = server.imports.filter(({ schema }) => statement.catalog.find(schema));
  const existing = tablesOfServer(statement, server.oid);
  const schemaOf = ({ remoteSchema = 'public' }: { remoteSchema?: string }) => remoteSchema;
  const contents = yield* isSqlite
    ? sqliteContents(statement, server, occasion)
    : postgresContents(statement, server, new Set([...imports, ...existing].map(schemaOf)));
  const keyOf = (name: string) => (isSqlite ? fold(name) : name);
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
        remoteSchema: isSqlite ? undefined : entry.remoteSchema,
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
    const context: Context = { isSqlite, isGlob: !!server.files, isPartial: contents.isPartial, newOid };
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
