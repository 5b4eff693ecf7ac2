// CREATE SERVER, user mappings, IMPORT FOREIGN SCHEMA, foreign tables and `skerry.refresh`.
import type { ColumnDef, RoleSpec } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { ForeignColumn, Options, Server } from '../../catalog/schema/foreign.ts';
import { creationSchema, requireSchema } from '../../catalog/schema/names.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { requireSuperuser } from '../../catalog/schema/privileges.ts';
import { text } from '../../catalog/types/text.ts';
import { builtinTypes } from '../../catalog/types/type.ts';
import { UNKNOWN_ROWS } from '../../storage/sources/description.ts';
import type { Task } from '../../storage/stream.ts';
import { createObject, newOid, replaceObject } from '../commands/catalog-changes.ts';
import { defineDdl } from '../commands/command.ts';
import { skerryProcedure } from '../routines/builtin-procedures.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, allAs, literalText, nameOfRange } from '../sql/ast.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { bareTable, reconcile, tablesOfServer } from './reconcile.ts';
import { checkOptions, locationsOf, OPTIONS_OF, serversIn } from './servers.ts';
import { wrapperOf, wrappers } from './wrapper.ts';

/** Applies an OPTIONS clause, with its ADD, SET and DROP. */
export function changed(old: Options, clause: readonly Ast[] | undefined): Options {
  const options = new Map(Object.entries(old));
  for (const { defname: name = '', defaction, arg } of allAs(clause, 'DefElem')) {
    const mustExist = defaction === 'DEFELEM_SET' || defaction === 'DEFELEM_DROP';
    if (mustExist && !options.has(name)) throw new SqlError(SqlState.undefinedObject, `option "${name}" not found`);
    if (!mustExist && options.has(name))
      throw new SqlError(SqlState.duplicateObject, `option "${name}" provided more than once`);
    if (defaction === 'DEFELEM_DROP') options.delete(name);
    else options.set(name, literalText(arg) ?? 'true');
  }
  return Object.fromEntries(options);
}

export function configured(statement: Statement, server: Server): Server {
  const wrapper = wrapperOf(server);
  checkOptions(wrapper.options, server.options);
  return wrapper.configured?.(statement, server) ?? server;
}

function findServer(statement: Statement, name = ''): Server | undefined {
  requireSuperuser(statement, 'use a foreign server');
  return statement.catalog.named('server', statement.database, name) as Server | undefined;
}

function requireServer(statement: Statement, name = ''): Server {
  const server = findServer(statement, name);
  if (!server) throw new SqlError(SqlState.undefinedObject, `server "${name}" does not exist`);
  return server;
}

export function* newServer(statement: Statement, name: string, wrapper: string): Task<Server> {
  const place = { parent: statement.database, owner: statement.user };
  return {
    kind: 'server',
    oid: yield* newOid(statement),
    name,
    ...place,
    wrapper,
    options: {},
    mappings: [],
    imports: [],
  };
}

defineDdl(
  'CreateForeignServerStmt',
  'CREATE SERVER',
  function* (statement, { servername = '', fdwname = '', options, if_not_exists }) {
    if (findServer(statement, servername) && if_not_exists)
      return statement.notice(`server "${servername}" already exists, skipping`);
    if (!wrappers.has(fdwname)) {
      const hint = `The wrappers are ${[...wrappers.keys()].join(' and ')}.`;
      throw new SqlError(SqlState.undefinedObject, `foreign-data wrapper "${fdwname}" does not exist`, { hint });
    }
    const server = yield* newServer(statement, servername, fdwname);
    yield* createObject(statement, configured(statement, { ...server, options: changed({}, options) }));
  },
);

defineDdl('AlterForeignServerStmt', 'ALTER SERVER', function* (statement, { servername, options }) {
  const old = requireServer(statement, servername);
  const server = configured(statement, { ...old, options: changed(old.options, options) });
  const moved = JSON.stringify(locationsOf(server)) !== JSON.stringify(locationsOf(old));
  yield* moved && server.imports.length > 0 ? reconcile(statement, server, 'import') : replaceObject(statement, server);
});

function roleOf({ catalog, user }: Statement, { roletype, rolename = '' }: RoleSpec = {}): [oid: Oid, name: string] {
  if (roletype === 'ROLESPEC_PUBLIC') return [0, 'public'];
  const role = roletype === 'ROLESPEC_CSTRING' ? catalog.named('role', 0, rolename) : catalog.find(user);
  if (!role) throw new SqlError(SqlState.undefinedObject, `role "${rolename}" does not exist`);
  return [role.oid, role.name];
}

/** `options` gives the mapping's new options, or undefined to remove it. `lenient` is IF EXISTS or IF NOT EXISTS. */
function* changeMapping(
  statement: Statement,
  node: { user?: RoleSpec; servername?: string },
  { exists, lenient }: { exists: boolean; lenient?: boolean },
  options: (old: Options) => Options | undefined,
): Task<void> {
  if (exists && lenient && !findServer(statement, node.servername))
    return statement.notice(`server "${node.servername}" does not exist, skipping`);
  const server = requireServer(statement, node.servername);
  const [role, name] = roleOf(statement, node.user);
  const old = server.mappings.find((mapping) => mapping.role === role);
  if (!!old !== exists) {
    const message = `user mapping for "${name}" ${old ? 'already exists' : 'does not exist'} for server "${server.name}"`;
    if (lenient) return statement.notice(`${message}, skipping`);
    throw new SqlError(old ? SqlState.duplicateObject : SqlState.undefinedObject, message);
  }
  const now = options(old?.options ?? {});
  checkOptions(OPTIONS_OF.mapping, now ?? {});
  const kept = now ? [{ oid: old?.oid ?? (yield* newOid(statement)), role, options: now }] : [];
  yield* replaceObject(statement, {
    ...server,
    mappings: [...server.mappings.filter((other) => other !== old), ...kept],
  });
}

defineDdl('CreateUserMappingStmt', 'CREATE USER MAPPING', (statement, node) =>
  changeMapping(statement, node, { exists: false, lenient: node.if_not_exists }, (old) => changed(old, node.options)),
);
defineDdl('AlterUserMappingStmt', 'ALTER USER MAPPING', (statement, node) =>
  changeMapping(statement, node, { exists: true }, (old) => changed(old, node.options)),
);
defineDdl('DropUserMappingStmt', 'DROP USER MAPPING', (statement, node) =>
  changeMapping(statement, node, { exists: true, lenient: node.missing_ok }, () => undefined),
);

defineDdl('ImportForeignSchemaStmt', 'IMPORT FOREIGN SCHEMA', function* (statement, node) {
  const server = requireServer(statement, node.server_name);
  const { remote_schema: remoteSchema = '', list_type: listType } = node;
  const { onlySchema } = wrapperOf(server);
  if (onlySchema && remoteSchema !== onlySchema && remoteSchema !== 'public') {
    const message = `schema "${remoteSchema}" is not present on foreign server "${server.name}"`;
    throw new SqlError(SqlState.fdwSchemaNotFound, message, { hint: `Its only schema is "${onlySchema}".` });
  }
  const schema = creationSchema(statement, { schema: must(node.local_schema), name: '' }).oid;
  const listed = allAs(node.table_list, 'RangeVar').map(({ relname = '' }) => relname);
  const only = listType === 'FDW_IMPORT_SCHEMA_LIMIT_TO' ? listed : undefined;
  const entry = { schema, remoteSchema, only, seen: only ? [] : listed, attached: false };
  yield* reconcile(statement, { ...server, imports: [...server.imports, entry] }, 'import');
});

export function declaredType(statement: Statement, { typeName }: ColumnDef): Pick<ForeignColumn, 'type' | 'typmod'> {
  const { type, typmod } = resolveTypeName(statement, must(typeName));
  if (!builtinTypes().has(type) || statement.catalog.type(type).category === 'P')
    throw unsupported(`type ${statement.catalog.type(type).displayName} in a foreign table`);
  return { type, typmod };
}

defineDdl(
  'CreateForeignTableStmt',
  'CREATE FOREIGN TABLE',
  function* (statement, { base, servername, options: clause }) {
    const server = requireServer(statement, servername);
    const { relation, tableElts, if_not_exists, inhRelations } = must(base);
    const written = nameOfRange(must(relation));
    const { name } = written;
    const parent = creationSchema(statement, written).oid;
    if (if_not_exists && statement.catalog.named('relation', parent, name))
      return statement.notice(`relation "${name}" already exists, skipping`);
    const definitions = allAs(tableElts, 'ColumnDef');
    if (inhRelations || definitions.length !== (tableElts?.length ?? 0))
      throw unsupported('inheritance or a constraint on a foreign table');
    const options = changed({}, clause);
    checkOptions(OPTIONS_OF.table, options);
    const remoteSchema = wrapperOf(server).onlySchema
      ? undefined
      : (options.schema_name ?? statement.catalog.find(parent)?.name);
    const place = { oid: yield* newOid(statement), name, parent, owner: statement.user, server: server.oid };
    const table = bareTable({ ...place, remoteName: options.table_name ?? name, remoteSchema, origin: 'declared' });
    const columns: ForeignColumn[] = [];
    for (const definition of definitions) {
      const { colname = '', fdwoptions, constraints } = definition;
      if (columns.some((other) => other.name === colname))
        throw new SqlError(SqlState.duplicateColumn, `column "${colname}" specified more than once`);
      if (
        allAs(constraints, 'Constraint').some(
          ({ contype }) => contype !== 'CONSTR_NULL' && contype !== 'CONSTR_NOTNULL',
        )
      )
        throw unsupported('a default or a constraint on a foreign table');
      const own = changed({}, fdwoptions);
      checkOptions(OPTIONS_OF.column, own);
      const remoteName = server.files && colname === '_source' ? undefined : (own.column_name ?? colname);
      const column = {
        number: columns.length + 1,
        name: colname,
        remoteName,
        notNull: false,
        ...declaredType(statement, definition),
      };
      // Until the source has been asked, its text may be in any order.
      columns.push({ compares: 'equality', ...(yield* wrapperOf(server).retyped(statement, table, column)) });
    }
    yield* createObject(statement, { ...table, columns, options, estimatedRows: UNKNOWN_ROWS });
    try {
      yield* reconcile(statement, server, 'follow');
    } catch (error) {
      // As in PostgreSQL, a table can be declared before its source can be reached.
      if (!(error instanceof SqlError) || !/^(58|08|HV|42704)/.test(error.code)) throw error;
    }
  },
);

skerryProcedure('refresh', [text], function* (name, statement) {
  const schema = requireSchema(statement, name).oid;
  const servers = serversIn(statement).filter(
    ({ oid, imports }) =>
      imports.some((entry) => entry.schema === schema) ||
      tablesOfServer(statement, oid).some(({ parent }) => parent === schema),
  );
  if (servers.length === 0) throw new SqlError(SqlState.wrongObjectType, `schema "${name}" has no attached source`);
  for (const server of servers) yield* reconcile(statement, server, 'refresh');
});
