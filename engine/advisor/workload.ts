// The recorded workload of one database, in the form that the advisor works on.
import type { Env } from '../../catalog/env.ts';
import { SqlError } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import { isTemporary } from '../../catalog/schema/names.ts';
import type { Oid, Table } from '../../catalog/schema/objects.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { inThisDatabase } from '../dictionary/dsdl.ts';
import type { Control } from '../executor/control.ts';
import { refreshRowCounts } from '../growth/groups.ts';
import { clusterReports, type NodeReport } from '../measurement/ledger.ts';
import { neutralEnv, openSample } from '../measurement/usage.ts';
import type { Statement } from '../session/statement.ts';
import { analyzeTable } from '../statistics/analyze.ts';
import { tableRows } from '../statistics/row-counts.ts';
import { SMALL_TABLE_ROWS, Statistics } from '../statistics/statistics.ts';

/** The costliest shapes are planned again, and all that write, since those bear the cost of an index. */
const MAX_READS = 200;

type OpenSample = NonNullable<ReturnType<typeof openSample>>;

/** One statement shape, as one node's clients have run it. */
export interface Job {
  readonly key: string;
  readonly role: Oid;
  readonly origin: NodeName;
  /** Older ones count for less. */
  readonly calls: number;
  /** Returned or changed, by one call. */
  readonly rows: number;
  readonly ms: number;
  readonly firstAt: number;
  readonly lastAt: number;
  readonly samples: readonly OpenSample[];
  /** The newest of them. */
  readonly sample: OpenSample;
  readonly tables: readonly Oid[];
}

export interface Workload {
  readonly env: Env;
  readonly node: Node;
  readonly control: Control;
  readonly reports: readonly NodeReport[];
  readonly jobs: readonly Job[];
  /** Those that advice may be about. */
  readonly tables: readonly Table[];
  /** Every node is up, so nothing that was recorded is missing. */
  readonly isWhole: boolean;
  jobsOn(table: Oid): readonly Job[];
}

/** Rows that went in all at once, or before some statements began, were a load, and say nothing of the work to come. */
export function callsBeside({ origin, calls, firstAt, lastAt, sample }: Job, others: readonly Job[]): number {
  if (!sample.usage.writes.some(({ plan }) => plan.action === 'insert')) return calls;
  if (calls <= 1) return 0;
  // Times from one node's clock are compared, where there are some.
  const near = others.filter((other) => other.origin === origin);
  const start = Math.min(...(near.length > 0 ? near : others).map((other) => other.firstAt));
  if (firstAt > start) return calls;
  return lastAt > start ? (calls * (lastAt - start)) / (lastAt - firstAt) : 0;
}

export function* paced({ control }: Pick<Workload, 'control'>): Task<void> {
  const pause = control.pace();
  if (pause) yield pause;
}

/** Estimates for a table that has never been sampled would be guesses. */
function* analyzeIfNew({ node, catalog, view }: Statement, table: Table): Task<void> {
  const statistics = node.service(Statistics);
  const rows = tableRows(node, table);
  const isNew = rows >= SMALL_TABLE_ROWS && rows > 2 * (statistics.of(table.oid)?.rows ?? 0);
  if (!isNew || parseBoolean(table.options.autovacuum_enabled ?? 'on') === false) return;
  try {
    yield* statistics.publish(table.oid, yield* analyzeTable(node, catalog, view, table));
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
  }
}

export function* recordedWorkload(statement: Statement, control: Control): Task<Workload> {
  const { node, database } = statement;
  const env = neutralEnv(statement);
  const [reports] = yield* wait(Promise.all([clusterReports(node, database, true), refreshRowCounts(node)]));
  const all: Job[] = [];
  for (const { node: origin, shapes } of reports) {
    for (const { key, role, recent, counts, firstAt, lastAt, samples: encoded } of shapes) {
      yield* paced({ control });
      const samples = encoded.flatMap((bytes) => openSample(env, bytes) ?? []);
      const sample = samples.at(-1);
      const used = sample ? [...sample.usage.reads, ...sample.usage.writes] : [];
      const calls = recent.calls - recent.errors;
      if (!sample || used.length === 0 || calls < 0.1) continue;
      const tables = [...new Set(used.map(({ table }) => table.oid))];
      all.push({
        key,
        role,
        origin,
        calls,
        rows: counts.rows / counts.calls,
        ms: recent.ms,
        firstAt,
        lastAt,
        samples,
        sample,
        tables,
      });
    }
  }
  const jobs = all
    .sort((a, b) => b.ms - a.ms)
    .filter(({ sample }, i) => i < MAX_READS || sample.usage.writes.length > 0);
  const byTable = groupBy(
    jobs.flatMap((job) => job.tables.map((table) => ({ table, job }))),
    ({ table }) => table,
  );
  const tables = inThisDatabase(env, env.catalog.all('table')).filter(
    (table) => !table.partitioning && !isTemporary(env.catalog, table),
  );
  const isWhole = node.map.workingNodes().every((name) => reports.some((report) => report.node === name));
  for (const table of tables) if (isWhole && byTable.has(table.oid)) yield* analyzeIfNew(statement, table);
  const jobsOn = (table: Oid) => byTable.get(table)?.map(({ job }) => job) ?? [];
  return { env, node, control, reports, jobs, tables, isWhole, jobsOn };
}
