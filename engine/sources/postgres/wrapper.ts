// PostgreSQL servers as sources.

import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { parseBoolean } from '../../../catalog/settings.ts';
import type { TableDescription } from '../../../storage/sources/description.ts';
import { describeSchema } from '../../../storage/sources/postgres/describe.ts';
import { scanPostgres } from '../../../storage/sources/postgres/rows.ts';
import { postgresStatement } from '../../../storage/sources/postgres/statement.ts';
import { Unavailable } from '../../../storage/sources/unavailable.ts';
import { wait } from '../../../storage/stream.ts';
import { ANY, givenOptions, TLS_KEYS, TUNING } from '../servers.ts';
import { Translator } from '../terms.ts';
import { defineWrapper, type Target } from '../wrapper.ts';
import { poolFor, ServerWriter, sessionFor } from './sessions.ts';

/** No message repeats the URL, which may hold a password. */
function parseUrl(target: string, defaultPassword?: string): Target {
  try {
    const url = new URL(target);
    const [host, user, password, dbname] = [
      url.hostname.replace(/^\[|\]$/g, ''),
      url.username,
      url.password,
      url.pathname.slice(1),
    ].map(decodeURIComponent);
    const given = givenOptions({
      host,
      port: url.port,
      dbname,
      user,
      password: password || defaultPassword,
      ...Object.fromEntries(url.searchParams),
    });
    const { user: name, password: secret, sslpassword, schema: remoteSchema = 'public', ...options } = given;
    const credentials = givenOptions({ user: name, password: secret, sslpassword });
    return { name: options.dbname ?? '', options, credentials, remoteSchema };
  } catch {
    throw new SqlError(SqlState.invalidParameterValue, 'the address given to --attach is not a valid URL');
  }
}

defineWrapper({
  name: 'postgres_fdw',
  oid: 13_006,
  options: {
    host: ANY,
    port: /^\d{1,5}$/,
    dbname: ANY,
    application_name: ANY,
    options: ANY,
    sslmode: /^(disable|allow|prefer|require|verify-ca|verify-full)$/,
    sslrootcert: ANY,
    writable: parseBoolean,
    ...TLS_KEYS,
    ...TUNING,
  },
  scheme: /^postgres(ql)?:\/\//,
  parseTarget: parseUrl,
  address: ({ options: { host = 'localhost', port = '5432', dbname = '' } }) => `postgres://${host}:${port}/${dbname}`,

  foldName: (name) => name,
  isUntyped: false,
  *contents(statement, server, _, schemas) {
    const session = sessionFor(statement, server);
    const found = new Map<string, TableDescription[]>();
    for (const schema of schemas) found.set(schema, yield* wait(describeSchema(session, server.name, schema)));
    return { tablesIn: (schema) => found.get(schema) ?? [], isPartial: false };
  },
  retyped: (_statement, _table, column) =>
    wait({ ...column, compares: column.compares === 'never' ? 'never' : 'until cast' }),

  Translator,
  costs: () => ({
    request: 400,
    readRow: 0.08,
    lookUp: 4,
    shipRow: 1.5,
    keysPerBatch: 10_000,
    maxGroups: Infinity,
    hashesJoins: true,
  }),
  show: postgresStatement,
  compileScan: (_, server, { query }) =>
    function* ({ statement }, args) {
      if (!statement.missing?.pieces.has(server.name)) yield* scanPostgres(sessionFor(statement, server), query, args);
    },
  begin: (statement, server) => new ServerWriter(statement, server),

  knownProblem: (statement, server) => (poolFor(statement, server).isSilent ? 'it has stopped answering' : undefined),
  async probe(statement, server) {
    const error = await sessionFor(statement, server)
      .query('SELECT')
      .catch((thrown: unknown) => thrown);
    return error instanceof Unavailable ? [[error.piece, error.reason]] : [];
  },
});
