// Finds objects by the names that users type.

import { lowerAscii } from '../ascii.ts';
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import type { Settings } from '../settings.ts';
import { BUILTIN_SCHEMAS } from './builtins.ts';
import type { Catalog } from './catalog.ts';
import type { Extension } from './definitions.ts';
import type { CatalogObject, NameSpace, Oid, Schema } from './objects.ts';
import { hasPrivilege } from './privileges.ts';

export interface QualifiedName {
  readonly database?: string;
  readonly schema?: string;
  readonly name: string;
}

export const displayName = ({ schema, name }: QualifiedName): string => (schema ? `${schema}.${name}` : name);

export function findSchema(env: Env, name: string): Schema | undefined {
  const { catalog, database, temporarySchema } = env;
  if (name === 'pg_temp' && temporarySchema) return catalog.find(temporarySchema) as Schema | undefined;
  return (catalog.named('schema', database, name) ?? catalog.named('schema', 0, name)) as Schema | undefined;
}

export function requireSchema(env: Env, name: string, location?: number): Schema {
  const schema = findSchema(env, name);
  if (!schema) throw new SqlError(SqlState.invalidSchemaName, `schema "${name}" does not exist`, { location });
  return schema;
}

/** Splits a list such as `"$user", public`, folding unquoted names to lower case. */
export function splitIdentifiers(list: string): string[] {
  return [...list.matchAll(/"((?:[^"]|"")*)"|([^ \t-\r,]+)/g)].map(
    ([, quoted, bare]) => quoted?.replaceAll('""', '"') ?? lowerAscii(String(bare)),
  );
}

/** The schemas that `search_path` names, that exist and that the role may use. */
export function searchPath(env: Env): Schema[] {
  return splitIdentifiers(env.settings.text('search_path'))
    .flatMap((name) => findSchema(env, name === '$user' ? (env.catalog.find(env.user)?.name ?? name) : name) ?? [])
    .filter((schema) => schema.temporary || hasPrivilege(env, schema, 'USAGE'));
}

/** Binding asks for the path once for each name in a statement. */
const knownPaths = (_: Catalog) => new WeakMap<Settings, { who: string; path: readonly Oid[] }>();

/** The search path with the schemas that PostgreSQL searches first unless it names them. */
export function effectiveSearchPath(env: Env): readonly Oid[] {
  const paths = env.catalog.derive(knownPaths);
  const who = `${env.database} ${env.user} ${env.temporarySchema}`;
  const known = paths.get(env.settings);
  if (known?.who === who) return known.path;
  const named = searchPath(env).map((schema) => schema.oid);
  const implied = [env.temporarySchema ?? [], BUILTIN_SCHEMAS.pg_catalog].flat();
  const path = [...implied.filter((oid) => !named.includes(oid)), ...named];
  paths.set(env.settings, { who, path });
  return path;
}

export function checkDatabase(env: Env, { database, schema, name }: QualifiedName): void {
  if (database !== undefined && database !== env.catalog.find(env.database)?.name)
    throw new SqlError(
      SqlState.featureNotSupported,
      `cross-database references are not implemented: "${database}.${schema}.${name}"`,
    );
}

export function findInSchemas(env: Env, space: NameSpace, written: QualifiedName): CatalogObject | undefined {
  const { schema, name } = written;
  checkDatabase(env, written);
  const schemas = schema === undefined ? effectiveSearchPath(env) : [findSchema(env, schema)?.oid ?? []].flat();
  for (const parent of schemas) {
    const object = env.catalog.named(space, parent, name);
    if (object) return object;
  }
  return undefined;
}

/** Where a new object of this name goes. */
export function creationSchema(env: Env, written: QualifiedName, location?: number): Schema {
  const { schema, name } = written;
  checkDatabase(env, written);
  const target = schema === undefined ? searchPath(env)[0] : requireSchema(env, schema, location);
  if (!target) throw new SqlError(SqlState.invalidSchemaName, 'no schema has been selected to create in', { location });
  if (target.parent === 0) {
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied to create "${target.name}.${name}"`);
  }
  return target;
}

export function isTemporary(catalog: Env['catalog'], object: Pick<CatalogObject, 'parent'> | undefined): boolean {
  const schema = object && catalog.find(object.parent);
  return schema?.kind === 'schema' && schema.temporary !== undefined;
}

/** Undefined unless it has been created in the current database. */
export const extensionNamed = ({ catalog, database }: Env, name: string | undefined): Extension | undefined =>
  name === undefined ? undefined : (catalog.named('extension', database, name) as Extension | undefined);
