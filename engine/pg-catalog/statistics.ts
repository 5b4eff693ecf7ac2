// PostgreSQL's views of statistics, as far as Skerry keeps the like. Schema `skerry` has its own.

import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { SystemRow } from '../../catalog/schema/builtins.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import { arrayOf } from '../../catalog/types/array.ts';
import { int8, oid } from '../../catalog/types/integer.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { analyzedColumns, timestampAt } from '../dictionary/optimizer-statistics.ts';
import { AccessCounts } from '../measurement/accesses.ts';
import { clusterReports } from '../measurement/ledger.ts';
import { addCounts } from '../measurement/shapes.ts';
import { type Statement, statementFn } from '../session/statement.ts';
import { Statistics } from '../statistics/statistics.ts';
import { arrayOrNull, catalogRows, liveRows, SCOPES } from './define.ts';
import { type ClassObject, classesHere, findClass, indexesOf, isUsers, nameOf, relkindOf } from './inventory.ts';
import { estimatedRows } from './relations.ts';

/** PostgreSQL gives a count of distinct values that seems to grow with the table as a share, and negative. */
const GROWING_SHARE = 0.1;

liveRows('pg_stats', (env) =>
  Array.from(analyzedColumns(env), ({ table, column, all, own, shown }) => ({
    schemaname: nameOf(env, table.parent),
    tablename: table.name,
    attname: column.name,
    inherited: false,
    null_frac: Math.fround(own.nullFraction),
    avg_width: Math.max(env.catalog.type(column.type).byteLength, 0) || Math.round(own.bytes),
    n_distinct: Math.fround(
      own.distinct > GROWING_SHARE * all.rows ? -own.distinct / all.rows : Math.round(own.distinct),
    ),
    most_common_vals: arrayOrNull(own.common.map(([value]) => shown(value))),
    most_common_freqs: arrayOrNull(own.common.map(([, share]) => Math.fround(share))),
    histogram_bounds: own.histogram.length > 1 ? arrayOf(own.histogram.map(shown)) : null,
  })),
);

type Usage = (storage: StorageId | undefined) => AccessCounts;

/** Summed over all fragments and nodes. */
async function usageOf({ node, database }: Statement): Promise<Usage> {
  const sums = new Map<StorageId | undefined, AccessCounts>();
  for (const { accesses } of await clusterReports(node, database))
    for (const { storage, counts } of accesses)
      sums.set(storage, addCounts(sums.get(storage) ?? new AccessCounts(), counts));
  return (storage) => sums.get(storage) ?? new AccessCounts();
}

/** The index that the rows are in the order of counts the lookups of whole keys. */
function indexRows(object: ClassObject, usage?: Usage): SystemRow[] {
  return indexesOf(object).map(({ oid, name }) => {
    const row = { indexrelid: oid, indexrelname: name };
    if (object.kind !== 'table' || !usage) return row;
    const { entries } = object.placement.indexes[oid] ?? {};
    const { scans, rowsRead, rowsReturned } = usage(entries);
    const { lookups } = usage(entries === undefined ? object.placement.rows : undefined);
    return {
      ...row,
      idx_scan: scans + lookups,
      idx_tup_read: rowsRead + lookups,
      idx_tup_fetch: rowsReturned + lookups,
    };
  });
}

function tableCounters(statement: Statement, object: ClassObject, usage: Usage): SystemRow {
  const row = {
    n_live_tup: Math.max(estimatedRows(statement, object), 0),
    n_dead_tup: 0,
    vacuum_count: 0,
    autovacuum_count: 0,
  };
  if (object.kind !== 'table') return row;
  const { scans, rowsRead, lookups } = usage(object.placement.rows);
  const indexes = indexRows(object, usage);
  const total = (counter: string) =>
    indexes.length === 0 ? null : indexes.reduce((sum, index) => sum + (index[counter] as number), 0);
  const statistics = statement.node.service(Statistics).of(object.oid);
  return {
    ...row,
    seq_scan: scans,
    seq_tup_read: rowsRead - lookups,
    idx_scan: total('idx_scan'),
    idx_tup_fetch: total('idx_tup_fetch'),
    last_analyze: statistics && timestampAt(statistics.analyzedAt),
  };
}

for (const scope of SCOPES) {
  const listed = (env: Env, kinds: string, describe: (object: ClassObject) => SystemRow[] = () => [{}]) =>
    classesHere(env)
      .filter(
        (object) =>
          kinds.includes(relkindOf(object)) && (scope === 'all' || isUsers(env, object) === (scope === 'user')),
      )
      .flatMap((object) =>
        describe(object).map((row) => ({
          relid: object.oid,
          schemaname: nameOf(env, object.parent),
          relname: object.name,
          ...row,
        })),
      );
  liveRows(`pg_stat_${scope}_tables`, async (statement) => {
    const usage = await usageOf(statement);
    return listed(statement, 'rmp', (object) => [tableCounters(statement, object, usage)]);
  });
  liveRows(`pg_stat_${scope}_indexes`, async (statement) => {
    const usage = await usageOf(statement);
    return listed(statement, 'rm', (object) => indexRows(object, usage));
  });
  catalogRows(`pg_stat_xact_${scope}_tables`, (env) => listed(env, 'rmp'));
  catalogRows(`pg_statio_${scope}_tables`, (env) => listed(env, 'rmp'));
  catalogRows(`pg_statio_${scope}_indexes`, (env) => listed(env, 'rm', (object) => indexRows(object)));
  catalogRows(`pg_statio_${scope}_sequences`, (env) => listed(env, 'S'));
}

// These have one row in PostgreSQL, which monitoring tools count on.
for (const view of ['pg_stat_archiver', 'pg_stat_bgwriter', 'pg_stat_wal']) catalogRows(view, () => [{}]);

const usages = new WeakMap<Statement, Promise<Usage>>();

function* countersOf(id: Oid, statement: Statement): Task<SystemRow> {
  const object = findClass(statement.catalog, id)?.object;
  if (!object) return {};
  if (!usages.has(statement)) usages.set(statement, usageOf(statement));
  const usage = yield* wait(must(usages.get(statement)));
  if (object.oid === id) return tableCounters(statement, object, usage);
  return indexRows(object, usage).find(({ indexrelid }) => indexrelid === id) ?? {};
}

for (const [name, read] of Object.entries<(row: SystemRow) => unknown>({
  numscans: (row) => row.seq_scan ?? row.idx_scan,
  live_tuples: (row) => row.n_live_tup,
  dead_tuples: (row) => row.n_dead_tup,
})) {
  statementFn(`pg_stat_get_${name}`, [oid], int8, function* (id, statement) {
    return Number(read(yield* countersOf(id, statement)) ?? 0);
  });
}
