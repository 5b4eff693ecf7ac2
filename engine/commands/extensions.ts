import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { fn, VOLATILE } from '../../catalog/functions/function.ts';
import { PG_TRGM, SIMILARITY_THRESHOLDS } from '../../catalog/functions/similarity.ts';
import { creationSchema } from '../../catalog/schema/names.ts';
import { float4 } from '../../catalog/types/float.ts';
import type { Statement } from '../session/statement.ts';
import { optionsOf } from '../sql/ast.ts';
import { createObject, newOid } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { findPart } from './object-kinds.ts';
import { setSetting } from './settings.ts';

export const PLPGSQL_COMMENT = 'PL/pgSQL procedural language';

export const EXTENSIONS: ReadonlyMap<string, { readonly version: string; readonly comment: string }> = new Map([
  ['uuid-ossp', { version: '1.1', comment: 'generate universally unique identifiers (UUIDs)' }],
  ['btree_gist', { version: '1.7', comment: 'support for indexing common datatypes in GiST' }],
  ['postgres_fdw', { version: '1.1', comment: 'foreign-data wrapper for remote PostgreSQL servers' }],
  ['pgcrypto', { version: '1.3', comment: 'cryptographic functions' }],
  ['pg_trgm', { version: '1.6', comment: 'text similarity measurement and index searching based on trigrams' }],
  ['citext', { version: '1.6', comment: 'data type for case-insensitive character strings' }],
  ['hstore', { version: '1.8', comment: 'data type for storing sets of (key, value) pairs' }],
  ['unaccent', { version: '1.1', comment: 'text search dictionary that removes accents' }],
  ['btree_gin', { version: '1.3', comment: 'support for indexing common datatypes in GIN' }],
]);

defineDdl(
  'CreateExtensionStmt',
  'CREATE EXTENSION',
  function* (statement, { extname: name = '', if_not_exists, options }) {
    const { database: parent, user: owner } = statement;
    // These two are always there.
    if (name === 'plpgsql' || name === 'skerry' || statement.catalog.named('extension', parent, name)) {
      if (!if_not_exists) throw new SqlError(SqlState.duplicateObject, `extension "${name}" already exists`);
      return statement.notice(`extension "${name}" already exists, skipping`, { code: SqlState.duplicateObject });
    }
    const known = EXTENSIONS.get(name);
    if (!known) {
      const hint = `The extensions are ${[...EXTENSIONS.keys()].join(', ')}.`;
      throw new SqlError(SqlState.featureNotSupported, `extension "${name}" is not available`, { hint });
    }
    const schema = creationSchema(statement, { name, schema: new Map(optionsOf(options)).get('schema') }).oid;
    yield* createObject(statement, {
      kind: 'extension',
      oid: yield* newOid(statement),
      name,
      parent,
      owner,
      schema,
      ...known,
    });
  },
);

// Each has one version, so there is never anything to update.
defineDdl('AlterExtensionStmt', 'ALTER EXTENSION', function* (statement, { extname }) {
  findPart(statement, 'OBJECT_EXTENSION', { String: { sval: must(extname) } });
});

const setLimit = (limit: number, env: Env) => {
  setSetting((env as Statement).session, SIMILARITY_THRESHOLDS.whole, float4.format(limit, env), false);
  return limit;
};
fn('set_limit', [float4], float4, setLimit, { ...PG_TRGM, ...VOLATILE, needsSession: true });
