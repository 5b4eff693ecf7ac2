// The schemas and dictionary tables that every database has.
import type { Env, MaybePromise } from '../env.ts';
import type { SqlType, Value } from '../types/type.ts';
import { defaultAcl, PREDEFINED_ROLES, PUBLIC } from './access.ts';
import { type CatalogObject, nameKeysOf, type Oid, type Schema, type SystemTable } from './objects.ts';

export const BOOTSTRAP_ROLE: Oid = 10;
export const BUILTIN_SCHEMAS = { pg_catalog: 11, information_schema: 13000, skerry: 13001 } as const;

const byOid = new Map<Oid, CatalogObject>();
const byName = new Map<string, CatalogObject>();

export const builtinObjects = (): ReadonlyMap<Oid, CatalogObject> => byOid;
export const builtinNamed = (key: string): CatalogObject | undefined => byName.get(key);

function add(object: CatalogObject): void {
  if (byOid.has(object.oid)) throw new Error(`OID ${object.oid} is taken twice`);
  byOid.set(object.oid, object);
  for (const key of nameKeysOf(object)) byName.set(key, object);
}

for (const [name, oid] of Object.entries(BUILTIN_SCHEMAS))
  add({ kind: 'schema', oid, name, parent: 0, owner: BOOTSTRAP_ROLE });

for (const [name, oid] of Object.entries(PREDEFINED_ROLES)) {
  const monitors =
    name === 'pg_monitor' ? [PREDEFINED_ROLES.pg_read_all_settings, PREDEFINED_ROLES.pg_read_all_stats] : [];
  const memberOf = monitors.map((role) => ({ role, grantor: BOOTSTRAP_ROLE, admin: false }));
  add({ kind: 'role', oid, name, parent: 0, owner: BOOTSTRAP_ROLE, superuser: false, noLogin: true, memberOf });
}

/** The schema that a new database has. */
export function publicSchema(oid: Oid, database: Oid): Schema {
  const owner = PREDEFINED_ROLES.pg_database_owner;
  const acl = [...defaultAcl('n', owner), { grantee: PUBLIC, grantor: owner, privileges: 'U', grantable: '' }];
  return { kind: 'schema', oid, name: 'public', parent: database, owner, acl, comment: 'standard public schema' };
}

type Columns = Readonly<Record<string, SqlType>>;
/** A function is called only if a statement reads the cell. */
export type Cell<V = Value> = V | null | undefined | ((env: Env) => V | null | undefined);
/** A column that is left out has its default, or is NULL. */
export type SystemRow<C extends Columns = Columns> = {
  readonly [K in keyof C]?: Cell<C[K] extends SqlType<infer V> ? V : Value>;
};
type RowSource<C extends Columns = Columns> = (env: Env) => MaybePromise<Iterable<SystemRow<C>>>;

const rowSources = new Map<Oid, RowSource>();
let nextOid = 13100;

/** `rows` runs on the client's node, where its `Env` is the statement. */
export function defineSystemTable<C extends Columns>(definition: {
  schema: keyof typeof BUILTIN_SCHEMAS;
  name: string;
  oid?: Oid;
  columns: C;
  defaults?: Readonly<Record<string, Value | undefined>>;
  rows: RowSource<NoInfer<C>>;
}): void {
  const { schema, name, oid = nextOid++ } = definition;
  const columns = Object.entries(definition.columns).map(([name, type], i) => ({
    number: i + 1,
    name,
    type: type.oid,
    typmod: -1,
    notNull: false,
    missing: definition.defaults?.[name],
  }));
  add({ kind: 'systemTable', oid, name, parent: BUILTIN_SCHEMAS[schema], owner: BOOTSTRAP_ROLE, columns });
  rowSources.set(oid, definition.rows as RowSource);
}

export const systemRows = (table: SystemTable, env: Env): MaybePromise<Iterable<SystemRow>> =>
  rowSources.get(table.oid)?.(env) ?? [];
