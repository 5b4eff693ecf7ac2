// A node's statistics. They are not in the catalog, so gathering them takes no lock and changes no catalog version.
// Each node keeps its own copy in a file, and one that lacks a table's statistics gathers them again.

import type { Database } from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { SqlError } from '../../catalog/errors.ts';
import type { Oid, Table } from '../../catalog/schema/objects.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { decode, encode } from '../../storage/codec.ts';
import { runTask, type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { analyzeTable } from './analyze.ts';
import { ByTable } from './by-table.ts';
import type { TableStatistics } from './column-statistics.ts';
import { tableRows } from './row-counts.ts';
import { withSideFile } from './side-file.ts';

/** Plans over smaller tables are cheap whatever they are. */
export const SMALL_TABLE_ROWS = 1000;
const STALE_CHANGE = 0.2;
const AUTO_ANALYZE_DELAY_MS = 2000;
/** After a run, the next waits this many times as long as it took. */
const REST_FACTOR = 10;

/** How a table's conjuncts fared when they last ran over all of it. */
export interface Observation {
  readonly table: Oid;
  readonly predicate: string;
  readonly estimated: number;
  readonly observed: number;
  readonly executions: number;
}

const install = defineProcedure('statistics.install', (node, [table, statistics]: [Oid, TableStatistics]) =>
  node.service(Statistics).install(table, statistics),
);

export class Statistics {
  readonly observations = new LRUCache<string, Observation>({ max: 2000 });
  readonly #tables = new ByTable<TableStatistics>();
  /** By table: moves on whenever plans over it should be made again. */
  readonly #versions = new ByTable<number>();
  readonly #due = new Set<Oid>();

  constructor(private readonly node: Node) {
    this.#withFile((file) => {
      for (const [oid, bytes] of file.prepare('SELECT oid, data FROM tables').raw().all() as [Oid, Buffer][])
        this.#tables.set(oid, decode(bytes));
    });
  }

  of(table: Oid): TableStatistics | undefined {
    return this.#tables.get(table);
  }

  versionOf(table: Oid): number {
    return this.#versions.get(table) ?? 0;
  }

  /** Has the table analyzed in the background if it has grown or shrunk much since it last was. */
  checkFresh(table: Table, rows: number): void {
    const analyzed = this.of(table.oid)?.rows ?? 0;
    if (rows >= SMALL_TABLE_ROWS && Math.abs(rows - analyzed) > analyzed * STALE_CHANGE) this.#schedule(table);
  }

  observationOf(table: Table, predicate: string): Observation | undefined {
    return this.observations.get(`${table.oid} ${predicate}`);
  }

  /** `assumed` is the share of rows that the plan was made for. If it was far off, plans are made again. */
  observe(table: Table, predicate: string, assumed: number, observed: number): void {
    const earlier = this.observationOf(table, predicate);
    const { estimated = assumed, executions = 0 } = earlier ?? {};
    const seen = { table: table.oid, predicate, estimated, observed, executions: executions + 1 };
    this.observations.set(`${table.oid} ${predicate}`, seen);
    const floor = 10 / Math.max(1, tableRows(this.node, table));
    const error = Math.max(seen.observed, floor) / Math.max(assumed, floor);
    if (error < 3 && error > 1 / 3) return;
    this.#outdatePlans(table.oid);
    // The same predicate now keeps another share of the rows, so updates have changed what the table holds.
    if (earlier) this.#schedule(table);
  }

  /** Gives a table's new statistics to every node that is up. */
  *publish(table: Oid, statistics: TableStatistics): Task<void> {
    const { node } = this;
    const peers = node.map.nodeNames().filter((name) => name !== node.name && node.peers.isUp(name));
    this.install(table, statistics);
    yield* wait(Promise.allSettled(peers.map((peer) => node.call(peer, install, [table, statistics]))));
  }

  install(table: Oid, statistics: TableStatistics): void {
    this.#tables.set(table, statistics);
    this.#outdatePlans(table);
    for (const [signature, seen] of [...this.observations])
      if (seen.table === table) this.observations.delete(signature);
    const dropped = this.#tables.sweepDropped(this.node);
    this.#withFile((file) => {
      file.prepare('REPLACE INTO tables VALUES (?, ?)').run(table, encode(statistics));
      file.prepare('DELETE FROM tables WHERE oid IN (SELECT value FROM json_each(?))').run(JSON.stringify(dropped));
    });
  }

  #outdatePlans(table: Oid): void {
    this.#versions.set(table, this.versionOf(table) + 1).sweepDropped(this.node);
  }

  #withFile(use: (file: Database) => void): void {
    withSideFile(this.node.host, 'statistics.sqlite', 'tables (oid INTEGER PRIMARY KEY, data BLOB)', use);
  }

  #schedule({ oid, options }: Table): void {
    if (this.#due.has(oid) || parseBoolean(options.autovacuum_enabled ?? 'on') === false) return;
    const { clock, log } = this.node.host;
    this.#due.add(oid);
    clock.after(AUTO_ANALYZE_DELAY_MS, async () => {
      const start = clock.monotonicMs();
      try {
        if (!this.node.stopped) await runTask(this.#analyze(oid));
      } catch (error) {
        // A node that is down is reported where it is found, and the next plan asks again.
        if (!(error instanceof SqlError || this.node.stopped)) log.error({ err: error }, 'automatic ANALYZE failed');
      }
      clock.after(REST_FACTOR * (clock.monotonicMs() - start), () => this.#due.delete(oid));
    });
  }

  *#analyze(oid: Oid): Task<void> {
    const recent = this.node.host.clock.wallMs() - AUTO_ANALYZE_DELAY_MS;
    if ((this.of(oid)?.analyzedAt ?? 0) >= recent) return;
    const snapshot = yield* wait(this.node.snapshots.take());
    try {
      const table = snapshot.catalog.find(oid);
      const view = { snapshot: snapshot.timestamp, transaction: '', statement: 0 };
      if (table?.kind === 'table')
        yield* this.publish(oid, yield* analyzeTable(this.node, snapshot.catalog, view, table));
    } finally {
      snapshot.release();
    }
  }
}
