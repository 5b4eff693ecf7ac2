// pg_class, and the tables that describe a relation's columns and indexes.
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { SystemRow } from '../../catalog/schema/builtins.ts';
import { type Column, columnAt, type Index, type Table } from '../../catalog/schema/objects.ts';
import { partitionsOf } from '../../catalog/schema/partitions.ts';
import { oid } from '../../catalog/types/integer.ts';
import { tid } from '../../catalog/types/system.ts';
import { vectorOf } from '../../catalog/types/vectors.ts';
import type { Statement } from '../session/statement.ts';
import { tableRows } from '../statistics/row-counts.ts';
import { aclArray, catalogRows, optionsArray, perObject } from './define.ts';
import { partitionBoundText } from './definitions.ts';
import {
  allHere,
  type ClassObject,
  checksOf,
  classesHere,
  defaultOid,
  foreignKeysOf,
  indexesOf,
  isTemporary,
  relkindOf,
  triggersOf,
} from './inventory.ts';
import { operatorClassOf } from './operator-classes.ts';
import { ACCESS_METHODS, collationOf, layoutOf } from './types.ts';

catalogRows('pg_namespace', (env) =>
  allHere(env, 'schema').map(({ oid, name, owner, acl }) => ({
    oid,
    nspname: name,
    nspowner: owner,
    nspacl: aclArray(acl),
  })),
);

export function estimatedRows(env: Env, object: ClassObject): number {
  if (object.kind === 'foreignTable') return object.estimatedRows;
  return object.kind === 'table' ? Math.round(tableRows((env as Statement).node, object)) : -1;
}

/** Tools take this as the sign of a table's foreign keys too, since PostgreSQL enforces those with triggers. */
export const hasTriggers = ({ catalog }: Env, object: ClassObject): boolean =>
  triggersOf(object).length + foreignKeysOf(object).length + catalog.referencesTo(object.oid).length > 0;

function boundText(env: Env, { partitionOf }: Table): string | undefined {
  return (
    partitionOf &&
    partitionBoundText(env, must(env.catalog.get(partitionOf.table, 'table').partitioning), partitionOf.bound)
  );
}

const ROWS_PER_PAGE = 100;

const classRows = perObject((object: ClassObject, env): SystemRow[] => {
  const table = object.kind === 'table' ? object : undefined;
  const relkind = relkindOf(object);
  const stored = 'rm'.includes(relkind);
  const common = {
    relnamespace: object.parent,
    relowner: object.owner,
    relpersistence: isTemporary(env, object) ? 't' : table?.unlogged ? 'u' : 'p',
    reltuples: (reader: Env) => Math.fround(estimatedRows(reader, object)),
    relpages: (reader: Env) => Math.max(0, Math.ceil(estimatedRows(reader, object) / ROWS_PER_PAGE)),
  };
  const own = {
    ...common,
    oid: object.oid,
    relname: object.name,
    reltype: ['table', 'view', 'composite'].includes(object.kind) ? object.oid : 0,
    reloftype: table?.ofType,
    relam: stored ? ACCESS_METHODS.heap : 0,
    relfilenode: stored ? object.oid : 0,
    relrowsecurity: table?.rowSecurity,
    relforcerowsecurity: table?.forcesRowSecurity,
    relhasindex: indexesOf(object).length > 0,
    relkind,
    relnatts: object.columns.length,
    relchecks: checksOf(object).length,
    relhasrules: 'vm'.includes(relkind),
    relhastriggers: (reader: Env) => hasTriggers(reader, object),
    relhassubclass: table?.partitioning && (({ catalog }: Env) => partitionsOf(catalog, object.oid).length > 0),
    relispopulated: table?.materialized?.populated ?? true,
    relreplident: table?.replicaIdentity?.kind ?? ('rmp'.includes(relkind) ? 'd' : 'n'),
    relispartition: table?.partitionOf !== undefined,
    relacl: object.kind === 'composite' ? null : aclArray(object.acl),
    reloptions: object.kind === 'table' || object.kind === 'view' ? optionsArray(object.options) : null,
    relpartbound: table?.partitionOf && ((reader: Env) => boundText(reader, table)),
  };
  const indexRow = (index: Index) => ({
    ...common,
    oid: index.oid,
    relname: index.name,
    relam: ACCESS_METHODS[index.method ?? 'btree'],
    relfilenode: index.oid,
    relkind: table?.partitioning ? 'I' : 'i',
    relnatts: index.keys.length + (index.include?.length ?? 0),
    relispopulated: true,
    relreplident: 'n',
    relispartition: index.inheritedFrom !== undefined,
    reloptions: optionsArray(index.options),
  });
  return [own, ...indexesOf(object).map(indexRow)];
});

catalogRows('pg_class', (env) => classesHere(env).flatMap((object) => classRows(object, env)));

function attributeRow(env: Env, attrelid: number, column: Column, inherited = false): SystemRow {
  const { dropped = false, tuning } = column;
  const type = env.catalog.type(dropped ? 23 : column.type);
  const { byValue, align, storage } = layoutOf(type);
  return {
    attrelid,
    attname: dropped ? `........pg.dropped.${column.number}........` : column.name,
    atttypid: dropped ? 0 : column.type,
    attstattarget: tuning?.statistics ?? -1,
    attlen: type.byteLength,
    attnum: column.number,
    attndims: Number(type.element !== undefined),
    attcacheoff: -1,
    atttypmod: column.typmod,
    attbyval: byValue,
    attalign: align,
    attstorage: tuning?.storage ?? storage,
    attcompression: tuning?.compression,
    attoptions: optionsArray(tuning?.options),

    attnotnull: column.notNull && !dropped,
    atthasdef: defaultText(column) !== undefined,
    attidentity: column.identity ? (column.identity.always ? 'a' : 'd') : '',
    attgenerated: column.generated === undefined ? '' : 's',
    attisdropped: dropped,
    attislocal: !inherited,
    attinhcount: Number(inherited),
    attcollation: collationOf(type, column),
    attacl: column.acl?.length ? aclArray(column.acl) : null,
  };
}

/** What `pg_attrdef` has for a column. */
export const defaultText = (column: Column): string | undefined =>
  column.dropped || column.identity ? undefined : (column.generated ?? column.default);

function indexColumns(table: ClassObject, { keys, include = [] }: Index): Column[] {
  return [...keys, ...include.map((column) => ({ column, expression: undefined }))].map(({ column, expression }, i) => {
    const { name, type, typmod } = expression ? { ...expression, typmod: -1 } : columnAt<Column>(table, column);
    return { number: i + 1, name, type, typmod, notNull: false };
  });
}

const SYSTEM_COLUMNS: readonly Column[] = [
  { number: -6, name: 'tableoid', type: oid.oid, typmod: -1, notNull: true },
  { number: -1, name: 'ctid', type: tid.oid, typmod: -1, notNull: true },
];

const attributeRows = perObject((object: ClassObject, env) => {
  const isPartition = object.kind === 'table' && object.partitionOf !== undefined;
  return [
    ...(object.kind === 'table' ? SYSTEM_COLUMNS : []).map((column) => attributeRow(env, object.oid, column)),
    ...object.columns.map((column) => attributeRow(env, object.oid, column, isPartition)),
    ...indexesOf(object).flatMap((index) =>
      indexColumns(object, index).map((column) => attributeRow(env, index.oid, column)),
    ),
  ];
});

catalogRows('pg_attribute', (env) => classesHere(env).flatMap((object) => attributeRows(object, env)));

catalogRows('pg_attrdef', (env) =>
  classesHere(env).flatMap(({ oid, columns }) =>
    (columns as readonly Column[])
      .filter((column) => defaultText(column) !== undefined)
      .map((column) => ({
        oid: defaultOid(oid, column.number),
        adrelid: oid,
        adnum: column.number,
        adbin: defaultText(column),
      })),
  ),
);

const indexRows = perObject((table: ClassObject, env) =>
  indexesOf(table).map((index): SystemRow => {
    const { keys, include = [], constraint } = index;
    const types = indexColumns(table, index).map(({ type }) => env.catalog.type(type));
    return {
      indexrelid: index.oid,
      indrelid: table.oid,
      indnatts: types.length,
      indnkeyatts: keys.length,
      indisunique: index.unique,
      indnullsnotdistinct: index.nullsNotDistinct,
      indisprimary: constraint?.kind === 'primary',
      indisexclusion: index.excludes !== undefined,
      indimmediate: !(constraint && 'deferrable' in constraint && constraint.deferrable),
      indisclustered: index.clustered,
      indisreplident: table.kind === 'table' && table.replicaIdentity?.index === index.oid,
      indisvalid: true,
      indisready: true,
      indislive: true,
      indkey: vectorOf([...keys.map(({ column }) => Math.max(column, 0)), ...include]),
      indcollation: vectorOf(keys.map((_, i) => collationOf(must(types[i])))),
      indclass: vectorOf(keys.map((key, i) => operatorClassOf(must(types[i]), key.operatorClass, index.method))),
      indoption: vectorOf(keys.map((key) => Number(key.descending) + 2 * Number(key.nullsFirst))),
      indexprs: keys.flatMap(({ expression }) => expression?.text ?? []).join(', ') || null,
      indpred: index.predicate,
    };
  }),
);

catalogRows('pg_index', (env) => classesHere(env).flatMap((object) => indexRows(object, env)));

catalogRows('pg_inherits', (env) =>
  allHere(env, 'table').flatMap(({ oid, partitionOf, indexes }) =>
    [{ oid, inheritedFrom: partitionOf?.table }, ...indexes].flatMap(({ oid: inhrelid, inheritedFrom }) =>
      inheritedFrom ? { inhrelid, inhparent: inheritedFrom, inhseqno: 1 } : [],
    ),
  ),
);

catalogRows('pg_partitioned_table', (env) =>
  allHere(env, 'table').flatMap(({ oid, partitioning }) => {
    if (!partitioning) return [];
    const { strategy, keys } = partitioning;
    const types = keys.map(({ type }) => env.catalog.type(type));
    return {
      partrelid: oid,
      partstrat: strategy[0],
      partnatts: keys.length,
      partdefid: partitionsOf(env.catalog, oid).find(({ partitionOf }) => partitionOf?.bound.kind === 'default')?.oid,
      partattrs: vectorOf(keys.map(({ column }) => Math.max(column, 0))),
      partclass: vectorOf(types.map((type) => operatorClassOf(type))),
      partcollation: vectorOf(types.map((type) => collationOf(type))),
      partexprs: keys.flatMap(({ expression }) => expression ?? []).join(', ') || null,
    };
  }),
);

catalogRows('pg_sequence', (env) =>
  allHere(env, 'sequence').map(({ oid, type, start, increment, max, min, cache, cycle }) => ({
    seqrelid: oid,
    seqtypid: type,
    seqstart: start,
    seqincrement: increment,
    seqmax: max,
    seqmin: min,
    seqcache: cache,
    seqcycle: cycle,
  })),
);

// A view's one rule has the view's own OID.
catalogRows('pg_rewrite', (env) =>
  allHere(env, 'view', 'table')
    .filter((object) => 'vm'.includes(relkindOf(object)))
    .map(({ oid }) => ({
      oid,
      rulename: '_RETURN',
      ev_class: oid,
      ev_type: '1',
      ev_enabled: 'O',
      is_instead: true,
      ev_qual: '<>',
      ev_action: '<>',
    })),
);
