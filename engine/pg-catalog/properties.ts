// Small questions that tools ask about indexes, relations, routines and the server.

import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { fn, setFn, VOLATILE } from '../../catalog/functions/function.ts';
import { type SystemRow, systemRows } from '../../catalog/schema/builtins.ts';
import { keyColumns, type Oid, type SystemTable } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { float8 } from '../../catalog/types/float.ts';
import { int2, int4, oid } from '../../catalog/types/integer.ts';
import { lsn } from '../../catalog/types/lsn.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import { record, type SqlRecord } from '../../catalog/types/record.ts';
import { regclass } from '../../catalog/types/reg.ts';
import { xid } from '../../catalog/types/system.ts';
import { text } from '../../catalog/types/text.ts';
import type { Statement } from '../session/statement.ts';
import { columnsOfView } from './define.ts';
import { reads, rowsFn } from './functions.ts';
import { typeFacts } from './information-schema/common.ts';
import { findClass, findIndex, relkindOf } from './inventory.ts';
import { findRoutine } from './routines.ts';
import { expressionText } from './sql-text.ts';
import { ACCESS_METHODS, PG_CATALOG } from './types.ts';

/** The access methods that have each property, as PostgreSQL reports them. */
const METHOD_PROPERTIES: Readonly<Record<string, string>> = {
  can_order: 'btree',
  can_unique: 'btree',
  can_multi_col: 'btree gist gin brin',
  can_exclude: 'btree hash gist spgist',
  can_include: 'btree gist spgist',
};
const INDEX_PROPERTIES: Readonly<Record<string, string>> = {
  clusterable: 'btree gist',
  index_scan: 'btree hash gist spgist',
  bitmap_scan: 'btree hash gist spgist gin brin',
  backward_scan: 'btree hash',
};

const holds = (properties: Readonly<Record<string, string>>, property: string, method: string) =>
  Object.hasOwn(properties, property.toLowerCase())
    ? (properties[property.toLowerCase()] as string).split(' ').includes(method)
    : null;

fn('pg_indexam_has_property', [oid, text], bool, (id, property) => {
  const method = Object.entries(ACCESS_METHODS).find(([name, known]) => known === id && name !== 'heap')?.[0];
  return method ? holds(METHOD_PROPERTIES, property, method) : null;
});

function indexProperty(id: Oid, property: string, { catalog }: Env) {
  const index = findIndex(catalog, id)?.index;
  return index ? holds(INDEX_PROPERTIES, property, index.method ?? 'btree') : null;
}
fn('pg_index_has_property', [regclass, text], bool, indexProperty, reads);

function keyProperty(id: Oid, position: number, property: string, { catalog }: Env) {
  const index = findIndex(catalog, id)?.index;
  const key = index?.keys[position - 1];
  if (!key) return index?.include?.[position - 1 - index.keys.length] && property === 'returnable' ? true : null;
  const ordered = index.method === undefined;
  const answers = new Map(
    Object.entries({
      asc: !key.descending,
      desc: key.descending,
      nulls_first: key.nullsFirst,
      nulls_last: !key.nullsFirst,
      orderable: true,
      distance_orderable: false,
      returnable: true,
      search_array: true,
      search_nulls: true,
    }),
  );
  const answer = answers.get(property.toLowerCase());
  return answer === undefined ? null : ordered && answer;
}
fn('pg_index_column_has_property', [regclass, int4, text], bool, keyProperty, reads);

const ofStandard = { ...reads, schema: 'information_schema' };

function positionInIndex(id: Oid, column: number, { catalog }: Env) {
  const index = findIndex(catalog, id)?.index;
  return (index && [...keyColumns(index), ...(index.include ?? [])].indexOf(column) + 1) || null;
}
fn('_pg_index_position', [oid, int2], int4, positionInIndex, ofStandard);

const intervalType = (type: Oid, typmod: number, env: Env) =>
  typeFacts(env, type, typmod).interval_type as string | null;
fn('_pg_interval_type', [oid, int4], text, intervalType, ofStandard);

/** A relation with rows of its own has its OID for the number of its file, as `pg_class` says too. */
function fileNode(id: Oid, { catalog }: Env) {
  const object = findClass(catalog, id)?.object;
  return object && 'rmS'.includes(relkindOf(object)) ? id : null;
}
fn('pg_relation_filenode', [regclass], oid, fileNode, reads);

const DEFAULT_TABLESPACE = 1663;
const databasesIn = (id: Oid, { catalog }: Env) =>
  id === DEFAULT_TABLESPACE ? catalog.all('database').map((each) => each.oid) : [];
setFn('pg_tablespace_databases', [oid], oid, databasesIn, reads);

function argumentDefault(id: Oid, position: number, env: Env) {
  const stored = findRoutine(env, id)?.parameters[position - 1]?.default;
  return stored === undefined ? null : expressionText(env, stored);
}
fn('pg_get_function_arg_default', [oid, int4], text, argumentDefault, reads);

// Counters are read afresh by each statement, and a notification is sent at once: there is no snapshot and no queue.
for (const name of ['pg_stat_clear_snapshot', 'pg_stat_force_next_flush']) fn(name, [], voidType, () => '');
fn('pg_notification_queue_usage', [], float8, () => 0);

// These have a value only on a standby.
for (const name of ['pg_last_wal_receive_lsn', 'pg_last_wal_replay_lsn']) fn(name, [], lsn, () => null);
fn('pg_last_xact_replay_timestamp', [], timestamptz, () => null);
function refuseOnPrimary(): never {
  throw new SqlError(SqlState.objectNotInPrerequisiteState, 'recovery is not in progress');
}
fn('pg_is_wal_replay_paused', [], bool, refuseOnPrimary, VOLATILE);

const catalogTable = ({ catalog }: Env, name: string) => catalog.named('relation', PG_CATALOG, name) as SystemTable;

/** A column's type or modifier, or if the type is a domain, that of its base. */
const throughDomain = (own: string, ofBase: string) => (attribute: SqlRecord, type: SqlRecord, env: Env) => {
  const cell = ({ values }: SqlRecord, table: string, column: string) =>
    values[catalogTable(env, table).columns.findIndex(({ name }) => name === column)];
  const found =
    cell(type, 'pg_type', 'typtype') === 'd' ? cell(type, 'pg_type', ofBase) : cell(attribute, 'pg_attribute', own);
  return typeof found === 'number' ? found : null;
};
fn('_pg_truetypid', [record, record], oid, throughDomain('atttypid', 'typbasetype'), ofStandard);
fn('_pg_truetypmod', [record, record], int4, throughDomain('atttypmod', 'typtypmod'), ofStandard);

const SETTINGS_COLUMNS = columnsOfView('pg_settings');
rowsFn('pg_show_all_settings', [], SETTINGS_COLUMNS, (env: Env) =>
  Array.from(systemRows(catalogTable(env, 'pg_settings'), env) as Iterable<SystemRow>, (row) =>
    Object.keys(SETTINGS_COLUMNS).map((column) => row[column] ?? null),
  ),
);

/** Ids below this are older than any, as in PostgreSQL. */
const FIRST_XID = 3;
const ageOf = (id: number, env: Env) =>
  id < FIRST_XID ? 2 ** 31 - 1 : ((env as Statement).snapshot.timestamp - id) | 0;
fn('age', [xid], int4, ageOf, reads);
