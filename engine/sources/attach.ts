// `--attach`: a server and the import of its tables, into a schema on the default search path.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Options, Server } from '../../catalog/schema/foreign.ts';
import { splitIdentifiers } from '../../catalog/schema/names.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { Settings } from '../../catalog/settings.ts';
import { freeName } from '../../storage/sources/description.ts';
import type { Task } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { createObject, newOid, replaceObject } from '../commands/catalog-changes.ts';
import { isReservedSchema } from '../commands/schemas.ts';
import { changeCatalog, FIRST_DATABASE } from '../session/bootstrap.ts';
import type { Statement } from '../session/statement.ts';
import { configured, newServer } from './commands.ts';
import { reconcile } from './reconcile.ts';
import { givenOptions, nodesOf } from './servers.ts';
import { type Target, wrappers } from './wrapper.ts';

export interface Attachment extends Omit<Target, 'name'> {
  readonly schema: string;
  readonly wrapper: string;
}

/** Reads `[SCHEMA=]TARGET`. */
export function parseAttachment(argument: string, defaultPassword?: string): Attachment {
  const [, given, target = ''] = /^(?:([\p{L}\d_-]+)=)?(.*)$/su.exec(argument) ?? [];
  const all = [...wrappers.values()];
  const wrapper = must(all.find(({ scheme }) => scheme?.test(target)) ?? all.find(({ scheme }) => !scheme));
  const { name, ...found } = wrapper.parseTarget(target, defaultPassword);
  return {
    schema: freeName((given ?? name).toLowerCase() || 'attached', () => false),
    wrapper: wrapper.name,
    ...found,
  };
}

/** Nodes that attach a glob under one name each add their own files to its tables. */
function optionsFor(node: string, old: Server, { options }: Attachment): Options {
  const kept = givenOptions({ writable: old.options.writable });
  const nodes = new Set([...nodesOf(old.options), node]);
  if (!old.files || nodes.size === 1) return { ...kept, ...options };
  return { ...old.options, node: [...nodes].join(','), [`path.${node}`]: options.path ?? '' };
}

function* attachIn(statement: Statement, attachment: Attachment): Task<void> {
  const { catalog, database: parent, user: owner, node } = statement;
  const { schema: name, wrapper, credentials, remoteSchema } = attachment;
  if (isReservedSchema(statement, name))
    throw new SqlError(
      SqlState.reservedName,
      `the schema name "${name}" is reserved: give another, as --attach SCHEMA=TARGET`,
    );
  const old =
    (catalog.named('server', parent, name) as Server | undefined) ?? (yield* newServer(statement, name, wrapper));
  if (old.wrapper !== wrapper)
    throw new SqlError(SqlState.duplicateObject, `"${name}" is already attached as another kind of source`);
  const schema = catalog.named('schema', parent, name)?.oid ?? (yield* newOid(statement));
  if (!catalog.find(schema)) yield* createObject(statement, { kind: 'schema', oid: schema, name, parent, owner });
  const everyone = old.mappings.find(({ role }) => role === 0)?.oid ?? (yield* newOid(statement));
  const mappings = credentials
    ? [...old.mappings.filter(({ role }) => role !== 0), { oid: everyone, role: 0, options: credentials }]
    : [];
  const isImported = old.imports.some((entry) => entry.schema === schema && entry.remoteSchema === remoteSchema);
  const imports = isImported ? old.imports : [...old.imports, { schema, remoteSchema, seen: [], attached: true }];
  const server = configured(statement, { ...old, options: optionsFor(node.name, old, attachment), mappings, imports });
  statement.notice = (message) => node.host.log.warn(`attaching ${name}: ${message}`);
  try {
    yield* reconcile(statement, server, 'import');
  } catch (error) {
    // A source that is down for now must not keep the node from starting.
    if (!isImported || !(error instanceof SqlError) || error.code !== SqlState.systemError) throw error;
    statement.notice(error.message);
    yield* replaceObject(statement, server);
  }

  const database = catalog.get(parent, 'database');
  const current = new Settings(database.settings).text('search_path');
  if (splitIdentifiers(current).includes(name)) return;
  const settings = { ...database.settings, search_path: `${current}, ${quoteIdentifier(name)}` };
  yield* replaceObject(statement, { ...database, settings });
}

/** Repeating it is harmless, and takes the source as it now is. */
export async function attachAll(node: Node, attachments: readonly Attachment[]): Promise<void> {
  for (const [i, attachment] of attachments.entries()) {
    const twin = attachments.slice(0, i).find(({ schema }) => schema === attachment.schema);
    if (twin && JSON.stringify(twin) !== JSON.stringify(attachment))
      throw new SqlError(
        SqlState.duplicateSchema,
        `two sources would be the schema "${twin.schema}": give each its own, as --attach SCHEMA=TARGET`,
      );
    await changeCatalog(node, FIRST_DATABASE, (statement) => attachIn(statement, attachment));
  }
}
