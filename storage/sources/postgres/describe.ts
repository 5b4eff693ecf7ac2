// A PostgreSQL schema's tables and views, with the statistics that its last ANALYZE left.

import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { REFERENTIAL_ACTIONS } from '../../../catalog/schema/objects.ts';
import { quoteLiteral } from '../../../catalog/schema/quote.ts';
import { builtinTypes, extensionOfType } from '../../../catalog/types/type.ts';
import { type ColumnDescription, type TableDescription, UNKNOWN_ROWS } from '../description.ts';
import { TYPE } from '../types.ts';
import type { PostgresSession } from './connection.ts';

const namesAt = (relation: string, numbers: string) => `(
  SELECT json_agg(attname ORDER BY n) FROM unnest(${numbers}) WITH ORDINALITY k(number, n)
  JOIN pg_attribute ON attrelid = ${relation} AND attnum = number)`;

const tablesIn = (schema: string) => `
  WITH RECURSIVE base(oid, type, typmod) AS (
    SELECT oid, oid, -1 FROM pg_type WHERE typtype <> 'd'
    UNION ALL SELECT t.oid, type, greatest(typtypmod, typmod) FROM pg_type t JOIN base ON typbasetype = base.oid)
  SELECT json_build_object(
    'name', relname, 'kind', relkind,
    'rows', CASE WHEN reltuples > 0 THEN reltuples WHEN relkind IN ('r', 'm') THEN pg_relation_size(c.oid) / 64 END,
    'columns', (
      SELECT json_agg(json_build_object(
        'name', a.attname, 'type', type::int8, 'typmod', greatest(atttypmod, typmod), 'notNull', attnotnull,
        'declared', format_type(atttypid, atttypmod), 'computed', attgenerated <> '',
        'collation', nullif(collname, 'default'), 'deterministic', collisdeterministic,
        'bytewise', CASE collname WHEN 'default' THEN datcollate IN ('C', 'POSIX')
          AND datctype IN ('C', 'POSIX') AND coalesce(to_json(d)->>'datlocprovider', 'c') = 'c'
          ELSE collname IN ('C', 'POSIX') END,
        'distinct', (SELECT max(n_distinct) FROM pg_stats s
          WHERE schemaname = nspname AND tablename = relname AND s.attname = a.attname)) ORDER BY attnum)
      FROM pg_attribute a JOIN base ON base.oid = atttypid LEFT JOIN pg_collation l ON l.oid = attcollation
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
    'indexes', (
      SELECT json_agg(json_build_object(
        'name', (SELECT relname FROM pg_class WHERE oid = indexrelid), 'unique', indisunique,
        'constraint', (SELECT min(contype::text) FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u')),
        'predicate', pg_get_expr(indpred, indrelid),
        'keys', (SELECT json_agg(json_build_object('column', attname, 'descending', indoption[n] & 1 = 1,
            'expression', CASE WHEN attname IS NULL THEN pg_get_indexdef(indexrelid, n + 1, true) END) ORDER BY n)
          FROM generate_series(0, indnkeyatts - 1) n LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = indkey[n]))
        ORDER BY indexrelid)
      FROM pg_index WHERE indrelid = c.oid AND indisvalid
        AND (SELECT amname FROM pg_class i JOIN pg_am m ON m.oid = i.relam WHERE i.oid = indexrelid) = 'btree'),
    'references', (
      SELECT json_agg(json_build_object('table', r.relname, 'onDelete', confdeltype, 'onUpdate', confupdtype,
        'columns', ${namesAt('conrelid', 'conkey')}, 'referenced', ${namesAt('confrelid', 'confkey')}) ORDER BY conname)
      FROM pg_constraint JOIN pg_class r ON r.oid = confrelid AND r.relnamespace = c.relnamespace WHERE conrelid = c.oid),
    'checks', (
      SELECT json_agg(json_build_object('name', conname, 'expression', pg_get_expr(conbin, conrelid)) ORDER BY conname)
      FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c')),
    getdatabaseencoding() IN ('UTF8', 'SQL_ASCII')
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_database d ON datname = current_database()
  WHERE nspname = ${quoteLiteral(schema)} AND relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
  ORDER BY relname`;

interface RemoteColumn
  extends Pick<ColumnDescription, 'name' | 'type' | 'typmod' | 'notNull' | 'declared' | 'computed'> {
  collation?: string;
  deterministic?: boolean;
  bytewise?: boolean;
  distinct?: number;
}

interface RemoteTable extends Partial<Pick<TableDescription, 'indexes' | 'references' | 'checks' | 'rows'>> {
  name: string;
  kind: string;
  columns?: RemoteColumn[];
}

function describeColumn(column: RemoteColumn, rows: number, inUtf8: boolean): ColumnDescription {
  const { name, notNull, declared, collation, deterministic, bytewise, distinct } = column;
  const known = builtinTypes().get(column.type);
  // An OID means nothing on another server, so the reg* types come as text too.
  const isKnown =
    known && !extensionOfType(known.oid) && !/^_?reg|^_?aclitem/.test(known.name) && known.category !== 'P';
  const collates = !isKnown || deterministic !== undefined;
  const compares = !isKnown || deterministic === false ? 'until cast' : collates && !bytewise ? 'equality' : undefined;
  return {
    name,
    remoteName: name,
    notNull,
    declared,
    type: isKnown ? column.type : TYPE.text,
    typmod: isKnown ? column.typmod : -1,
    computed: column.computed || undefined,
    compares: collates && !inUtf8 ? 'never' : compares,
    remoteCollation: collation,
    note: isKnown ? undefined : `its type is ${declared}, which is not built in`,
    distinct: distinct ? Math.round(distinct < 0 ? -distinct * rows : distinct) : undefined,
  };
}

export async function describeSchema(
  session: PostgresSession,
  server: string,
  schema: string,
): Promise<TableDescription[]> {
  const [exists] = await session.query(`SELECT 1 FROM pg_namespace WHERE nspname = ${quoteLiteral(schema)}`);
  if (!exists)
    throw new SqlError(SqlState.fdwSchemaNotFound, `schema "${schema}" is not present on foreign server "${server}"`);
  return (await session.query(tablesIn(schema))).map(([json, inUtf8]) => {
    const table: RemoteTable = JSON.parse(json as string, (_, value) => value ?? undefined);
    const rows = table.rows ?? UNKNOWN_ROWS;
    return {
      name: table.name,
      remoteName: table.name,
      isView: table.kind === 'v',
      rows,
      columns: (table.columns ?? []).map((column) => describeColumn(column, rows, inUtf8 === 't')),
      indexes: (table.indexes ?? []).map((index) => ({
        ...index,
        constraint: index.constraint && ((index.constraint as string) === 'p' ? 'primary' : 'unique'),
      })),
      references: (table.references ?? []).map((key) => ({
        ...key,
        onDelete: REFERENTIAL_ACTIONS[key.onDelete] ?? 'no action',
        onUpdate: REFERENTIAL_ACTIONS[key.onUpdate] ?? 'no action',
      })),
      checks: table.checks ?? [],
    };
  });
}
