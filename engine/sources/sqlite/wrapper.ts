// SQLite files, alone or as a glob, as sources.

import path from 'node:path';
import { SqlError, SqlState } from '../../../catalog/errors.ts';
import type { Server } from '../../../catalog/schema/foreign.ts';
import { parseBoolean } from '../../../catalog/settings.ts';
import { scaleOf } from '../../../storage/sources/sqlite/forms.ts';
import { isGlob, resolveTarget, splitPattern } from '../../../storage/sources/sqlite/glob.ts';
import { fold } from '../../../storage/sources/sqlite/shape.ts';
import { SqliteStatement } from '../../../storage/sources/sqlite/statement.ts';
import type { Statement } from '../../session/statement.ts';
import { fileCount } from '../costs.ts';
import { tablesOfServer } from '../reconcile.ts';
import { locationsOf, nodesOf } from '../servers.ts';
import { defineWrapper } from '../wrapper.ts';
import { contentsOfFiles, withSpelling } from './contents.ts';
import { filesOf, probeFiles } from './files.ts';
import { compileFilesScan } from './scan.ts';
import { SqliteTranslator } from './translator.ts';
import { FileWriter } from './writer.ts';

/** Settles the node, and what a relative path is below. */
function configured(statement: Statement, server: Server): Server {
  if (!server.options.path)
    throw new SqlError(SqlState.fdwOptionNameNotFound, 'a sqlite server needs the option "path"');
  const before = statement.catalog.find(server.oid) as Server | undefined;
  const entries = Object.entries({ node: statement.node.name, ...server.options });
  const options = Object.fromEntries(
    entries.map(([name, value]) => [
      name,
      name.startsWith('path') ? resolveTarget(value, before?.options[name]) : value,
    ]),
  );
  const nodes = nodesOf(options);
  for (const node of nodes.filter((name, i) => !statement.node.map.nodes.has(name) || nodes.indexOf(name) < i))
    throw new SqlError(SqlState.invalidParameterValue, `node "${node}" is not in this cluster, or is named twice`);
  const places = locationsOf({ ...server, options });
  const stays = (node: string, pattern: string) =>
    before && locationsOf(before).some((old) => old.node === node && old.pattern === pattern);
  const isMany =
    places.length > 1 || places.some(({ node, pattern }) => (stays(node, pattern) ? before?.files : isGlob(pattern)));
  if (isMany !== !!server.files && tablesOfServer(statement, server.oid).length > 0)
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      `server "${server.name}" has tables, so it cannot change between one file and a glob`,
    );
  const files = Object.fromEntries(
    places.map(({ node, pattern }) => [node, (stays(node, pattern) && server.files?.[node]) || []]),
  );
  return { ...server, options, files: isMany ? files : undefined };
}

defineWrapper({
  name: 'sqlite',
  oid: 13_005,
  options: { path: /./, node: /./, writable: parseBoolean },
  parseTarget(target) {
    const file = resolveTarget(target);
    const name = isGlob(file) ? path.basename(splitPattern(file).prefix) : path.parse(file).name;
    return { name, options: { path: file }, remoteSchema: 'main' };
  },
  configured,
  address: (server) => [...new Set(locationsOf(server).map(({ pattern }) => pattern))].join(', '),

  onlySchema: 'main',
  foldName: fold,
  isUntyped: true,
  contents: contentsOfFiles,
  retyped: withSpelling,

  Translator: SqliteTranslator,
  scaleOf,
  costs: (server) => ({
    request: 100 + 100 * fileCount(server),
    readRow: 0.08,
    lookUp: 1.5,
    shipRow: 1,
    keysPerBatch: 2000,
    // SQLite groups by sorting.
    maxGroups: 50_000,
    hashesJoins: false,
  }),
  show: (query, args, showArg) => new SqliteStatement(query, args, undefined, showArg).sql,
  compileScan: compileFilesScan,
  begin: (statement, server) => new FileWriter(statement, server),

  files: filesOf,
  probe: probeFiles,
});
