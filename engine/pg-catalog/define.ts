// Defines the relations of `pg_catalog` and `information_schema` from their column lists. One that is given no rows
// is empty, since it belongs to a feature that Skerry lacks.
//
// In a list, `name=OID:` starts a table and `name:` a view. A column is `name:type`, or just `name` for type name.
// A `*` in a view's name stands for each of the scopes.
import type { Env, MaybePromise } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { defineSystemTable, type SystemRow } from '../../catalog/schema/builtins.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { arrayOf, type SqlArray } from '../../catalog/types/array.ts';
import '../../catalog/types/vectors.ts';
import { builtinTypeNamed, type Datum, type SqlType } from '../../catalog/types/type.ts';
import type { Statement } from '../session/statement.ts';
import { PG_CATALOG } from './columns.ts';
import { INFORMATION_SCHEMA } from './information-schema/columns.ts';

export type Rows = readonly SystemRow[];
type Source = (statement: Statement) => MaybePromise<Rows>;

const sources = new Map<string, Source>();
const columnLists = new Map<string, Record<string, SqlType>>();
const tableOids = new Map<string, Oid>();

/** What a catalog table's column holds when its row leaves it out. Those of other types, and all of a view's, are NULL. */
const ZEROS: Readonly<Record<string, Datum>> = {
  oid: 0,
  regproc: 0,
  xid: 0,
  int2: 0,
  int4: 0,
  float4: 0,
  bool: false,
  char: '',
};

export const SCOPES = ['all', 'user', 'sys'];

const inEachScope = (entry: string) => (entry.includes('*') ? SCOPES.map((scope) => entry.replace('*', scope)) : entry);

function defineAll(schema: 'pg_catalog' | 'information_schema', lists: string): void {
  for (const entry of lists
    .trim()
    .split(/\n(?=\S)/)
    .flatMap(inEachScope)) {
    const [head = '', ...specs] = entry.split(/\s+/);
    const [name = '', oid] = head.slice(0, -1).split('=');
    const columns: Record<string, SqlType> = {};
    const defaults: Record<string, Datum | undefined> = {};
    for (const spec of specs) {
      const [column = '', type = 'name'] = spec.split(':');
      columns[column] = must(builtinTypeNamed(type), type);
      if (oid) defaults[column] = ZEROS[type];
    }
    columnLists.set(name, columns);
    if (oid) tableOids.set(name, Number(oid));
    const rows = (env: Env) => sources.get(name)?.(env as Statement) ?? [];
    defineSystemTable({ schema, name, oid: oid ? Number(oid) : undefined, columns, defaults, rows });
  }
}

defineAll('pg_catalog', PG_CATALOG);
defineAll('information_schema', INFORMATION_SCHEMA);

export const columnsOfView = (name: string): Record<string, SqlType> => must(columnLists.get(name), name);
export const catalogOid = (table: string): Oid => must(tableOids.get(table), table);
export const isCatalogTable = ({ name, oid }: { name: string; oid: Oid }): boolean => tableOids.get(name) === oid;

/** Keeps what follows from the definitions alone until they change. `keyOf` says what else it depends on. */
export function kept<T>(compute: (env: Env) => T, keyOf = (env: Env): unknown => env.database): (env: Env) => T {
  const results = () => new Map<unknown, T>();
  return (env) => {
    const known = env.catalog.derive(results);
    const key = keyOf(env);
    if (!known.has(key)) known.set(key, compute(env));
    return known.get(key) as T;
  };
}

/** Keeps what follows from one definition, so that a change to another does not compute it again. */
export function perObject<O extends object, T>(compute: (object: O, env: Env) => T): (object: O, env: Env) => T {
  const known = new WeakMap<O, T>();
  return (object, env) => {
    if (!known.has(object)) known.set(object, compute(object, env));
    return known.get(object) as T;
  };
}

/** For rows that change without the catalog. */
export function liveRows(name: string, rows: Source): void {
  sources.set(name, rows);
}

/** For rows that are the same for every role. A cell that depends on more is a function. */
export const catalogRows = (name: string, rows: (env: Env) => Rows): void => liveRows(name, kept(rows));

export const perRole = (env: Env): string => `${env.database} ${env.user} ${env.temporarySchema}`;

/** For rows that depend on who reads them. */
export const roleRows = (name: string, rows: (env: Env) => Rows): void => liveRows(name, kept(rows, perRole));

export const arrayOrNull = <T extends Datum>(items: readonly T[] | undefined): SqlArray<T> | null =>
  items?.length ? arrayOf(items) : null;

export const aclArray = <T extends Datum>(acl: readonly T[] | undefined): SqlArray<T> | null =>
  acl ? arrayOf(acl) : null;

export const optionsArray = (options: Readonly<Record<string, string>> = {}): SqlArray<string> | null =>
  arrayOrNull(Object.entries(options).map(([name, value]) => `${name}=${value}`));
