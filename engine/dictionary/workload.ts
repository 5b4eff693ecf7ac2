// What the cluster's statements have cost: by shape, predicate, sort, index, fragment and node.

import type { Env } from '../../catalog/env.ts';
import { groupBy } from '../../catalog/group-by.ts';
import { toJsonb } from '../../catalog/json/value.ts';
import { defineSystemTable, type SystemRow } from '../../catalog/schema/builtins.ts';
import { columnAt, type Table } from '../../catalog/schema/objects.ts';
import { fragmentNumber } from '../../catalog/schema/placement.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { float8 } from '../../catalog/types/float.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { jsonb } from '../../catalog/types/json.ts';
import { text } from '../../catalog/types/text.ts';
import type { SqlType } from '../../catalog/types/type.ts';
import { deparse } from '../algebra/deparse.ts';
import { and } from '../algebra/expression.ts';
import { AccessCounts } from '../measurement/accesses.ts';
import { type AccessRecord, clusterReports, type NodeReport, type ShapeRecord } from '../measurement/ledger.ts';
import { shapeText } from '../measurement/shape-text.ts';
import { addCounts, ShapeCounts } from '../measurement/shapes.ts';
import { neutralEnv, openSample, type TableColumn, type Usage } from '../measurement/usage.ts';
import type { Statement } from '../session/statement.ts';
import { inThisDatabase, namesOf } from './dsdl.ts';
import { timestampAt } from './optimizer-statistics.ts';

function defineReport<C extends Record<string, SqlType>>(
  name: string,
  columns: C,
  rows: (statement: Statement, reports: NodeReport[]) => SystemRow<NoInfer<C>>[] | Promise<SystemRow<NoInfer<C>>[]>,
  withSamples = false,
): void {
  defineSystemTable({
    schema: 'skerry',
    name,
    columns,
    rows: async (env) =>
      rows(env as Statement, await clusterReports((env as Statement).node, env.database, withSamples)),
  });
}

const names = { schema_name: text, table_name: text };
const grouped = <T>(items: readonly T[], keyOf: (item: T) => unknown) =>
  [...groupBy(items, keyOf).values()] as [T, ...T[]][];

function byNode<T>(items: readonly T[], nodeOf: (item: T) => string, countOf: (item: T) => number) {
  const sums = [...groupBy(items, nodeOf)].map(([node, some]) => [
    node,
    some.reduce((sum, item) => sum + countOf(item), 0),
  ]);
  return toJsonb(Object.fromEntries(sums));
}

type Run = ShapeRecord & { readonly node: string };

const runsIn = (reports: readonly NodeReport[]): Run[] =>
  reports.flatMap(({ node, shapes }) => shapes.map((shape) => ({ ...shape, node })));

const STATEMENT_FIGURES = {
  calls: int8,
  errors: int8,
  total_ms: float8,
  mean_ms: float8,
  max_ms: float8,
  rows_read: int8,
  rows_returned: int8,
  bytes_shipped: int8,
  calls_by_node: jsonb,
};

function figuresOf(runs: readonly Run[]) {
  const sum = runs.reduce((total, { counts }) => addCounts(total, counts), new ShapeCounts());
  return {
    calls: sum.calls,
    errors: sum.errors,
    total_ms: sum.ms,
    mean_ms: sum.ms / Math.max(1, sum.calls),
    max_ms: Math.max(...runs.map(({ maxMs }) => maxMs)),
    rows_read: sum.rowsRead,
    rows_returned: sum.rows,
    bytes_shipped: sum.bytesShipped,
    calls_by_node: byNode(
      runs,
      ({ node }) => node,
      ({ counts }) => counts.calls,
    ),
  };
}

defineReport('statement_statistics', { user_name: text, query: text, ...STATEMENT_FIGURES }, (env, reports) =>
  grouped(runsIn(reports), ({ key }) => key).map((runs) => ({
    user_name: env.catalog.find(runs[0].role)?.name,
    query: runs[0].query,
    ...figuresOf(runs),
  })),
);

/** Each part of a statement that `partsOf` finds on a table, with the statements that have it. */
async function byPart<Part extends { table: Table; text: string }>(
  statement: Statement,
  reports: readonly NodeReport[],
  partsOf: (usage: Usage, env: Env) => Part[],
) {
  const env = neutralEnv(statement);
  const found: { part: Part; run: Run }[] = [];
  for (const run of runsIn(reports)) {
    const usage = run.samples.slice(-1).map((bytes) => openSample(env, bytes))[0]?.usage;
    for (const part of usage ? partsOf(usage, env) : []) found.push({ part, run });
    await statement.session.control.pace();
  }
  return grouped(found, ({ part }) => JSON.stringify({ ...part, table: part.table.oid })).map((same) => ({
    ...same[0].part,
    ...namesOf(env, same[0].part.table),
    ...figuresOf([...new Set(same.map(({ run }) => run))]),
  }));
}

const nameOf = ({ table, number }: TableColumn): string => quoteIdentifier(columnAt(table, number).name);
const fullNameOf = (column: TableColumn): string => `${quoteIdentifier(column.table.name)}.${nameOf(column)}`;

defineReport(
  'predicate_statistics',
  { ...names, predicate: text, ...STATEMENT_FIGURES, estimated_hit_rate: float8, observed_hit_rate: float8 },
  async (statement, reports) => {
    const observed = groupBy(
      reports.flatMap(({ observations }) => observations),
      ({ table, predicate }) => `${table} ${shapeText(predicate)}`,
    );
    const rows = await byPart(statement, reports, ({ reads, joins }, env) => [
      ...reads.flatMap(({ table, conjuncts }) =>
        conjuncts.length > 0 ? { table, text: shapeText(deparse(env, and(conjuncts))) } : [],
      ),
      ...joins.map(([own, other]) => ({ table: own.table, text: `(${nameOf(own)} = ${fullNameOf(other)})` })),
    ]);
    return rows.map(({ table, text: predicate, ...row }) => {
      const seen = observed.get(`${table.oid} ${predicate}`);
      const mean = (rate: 'estimated' | 'observed') =>
        seen && seen.reduce((sum, one) => sum + one[rate], 0) / seen.length;
      return { ...row, predicate, estimated_hit_rate: mean('estimated'), observed_hit_rate: mean('observed') };
    });
  },
  true,
);

defineReport(
  'sort_statistics',
  { ...names, kind: text, keys: text, ...STATEMENT_FIGURES },
  async (statement, reports) => {
    const rows = await byPart(statement, reports, ({ sorts, reads }) =>
      sorts.flatMap(({ kind, keys }) => {
        const table = keys.find(({ source }) => source)?.source?.table ?? reads[0]?.table;
        const shown = keys.map(({ source, descending }) => {
          const name = !source ? '(expression)' : source.table === table ? nameOf(source) : fullNameOf(source);
          return descending ? `${name} DESC` : name;
        });
        return table ? { table, kind, text: shown.join(', ') } : [];
      }),
    );
    return rows.map(({ table: _, text: keys, ...row }) => ({ ...row, keys }));
  },
  true,
);

const ACCESS_FIGURES = {
  lookups: int8,
  scans: int8,
  scan_ms: float8,
  rows_read: int8,
  rows_returned: int8,
  rows_written: int8,
  bytes_shipped: int8,
};

const sumOf = (accesses: readonly AccessRecord[], start = new AccessCounts()): AccessCounts =>
  accesses.reduce((sum, { counts }) => addCounts(sum, counts), start);

function accessFiguresOf(accesses: readonly AccessRecord[]) {
  const { lookups, scans, scanMs, rowsRead, rowsReturned, rowsWritten, bytesShipped } = sumOf(accesses);
  return {
    lookups,
    scans,
    scan_ms: scanMs,
    rows_read: rowsRead,
    rows_returned: rowsReturned,
    rows_written: rowsWritten,
    bytes_shipped: bytesShipped,
  };
}

const ownedAccesses = (env: Env, reports: readonly NodeReport[]) =>
  reports.flatMap(({ accesses }) =>
    accesses.flatMap((access) => {
      const owner = ownerOfStorage(env.catalog, access.storage);
      return owner && inThisDatabase(env, [owner.table]).length > 0 ? { ...access, ...owner } : [];
    }),
  );

defineReport(
  'access_statistics',
  { ...names, index_name: text, fragment: int4, node: text, origin_node: text, ...ACCESS_FIGURES },
  (env, reports) =>
    grouped(ownedAccesses(env, reports), (one) => `${(one.index ?? one.table).oid} ${one.fragment} ${one.origin}`).map(
      (same) => {
        const [{ table, index, fragment, origin }] = same;
        const store = table.placement.fragments.find((other) => fragmentNumber(other) === fragment)?.store;
        const node = store && env.node.map.primaryOf(store);
        return {
          ...namesOf(env, table),
          index_name: index?.name,
          fragment,
          node,
          origin_node: origin,
          ...accessFiguresOf(same),
        };
      },
    ),
);

defineReport(
  'index_statistics',
  { ...names, index_name: text, ...ACCESS_FIGURES, calls_by_node: jsonb },
  (env, reports) => {
    const byOwner = groupBy(ownedAccesses(env, reports), ({ table, index }) => (index ?? table).oid);
    return inThisDatabase(env, env.catalog.all('table')).flatMap((table) =>
      table.indexes.map(({ oid, name }) => {
        // The rows themselves may be kept in its order.
        const accesses = byOwner.get(table.placement.indexes[oid]?.entries === undefined ? table.oid : oid) ?? [];
        return {
          ...namesOf(env, table),
          index_name: name,
          ...accessFiguresOf(accesses),
          calls_by_node: byNode(
            accesses,
            ({ origin }) => origin,
            ({ counts }) => counts.lookups + counts.scans,
          ),
        };
      }),
    );
  },
);

defineReport(
  'node_statistics',
  {
    node: text,
    calls: int8,
    errors: int8,
    total_ms: float8,
    rows_returned: int8,
    rows_written: int8,
    rows_read: int8,
    reads_by_node: jsonb,
    bytes_sent: int8,
    bytes_received: int8,
    failures: int8,
    down_ms: float8,
    since: timestamptz,
  },
  ({ node: { map } }, reports) =>
    map.nodeNames().map((node) => {
      const most = (figure: 'failures' | 'downMs') =>
        Math.max(...reports.map(({ outages }) => outages[node]?.[figure] ?? 0));
      const seen = { node, failures: most('failures'), down_ms: most('downMs') };
      const own = reports.find((report) => report.node === node);
      if (!own) return seen;
      const { statements, accesses, droppedAccesses, traffic, since } = own;
      const { rowsRead, rowsWritten } = sumOf(accesses, droppedAccesses);
      const served = accesses.filter(({ counts }) => counts.lookups + counts.scans > 0);
      return {
        ...seen,
        calls: statements.calls,
        errors: statements.errors,
        total_ms: statements.ms,
        rows_returned: statements.rows,
        rows_written: rowsWritten,
        rows_read: rowsRead,
        reads_by_node: byNode(
          served,
          ({ origin }) => origin,
          ({ counts }) => counts.lookups + counts.scans,
        ),
        bytes_sent: traffic.bytesSent,
        bytes_received: traffic.bytesReceived,
        since: timestampAt(since),
      };
    }),
);
