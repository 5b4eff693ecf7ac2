// Keeps track of the files at one path or glob, and of what each holds. A file is opened only after it has changed.
import fs from 'node:fs';
import path from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TableDescription } from '../description.ts';
import { Glob } from './glob.ts';
import { mergeTables } from './merge.ts';
import { Shares } from './shares.ts';
import { type Lease, PARALLELISM, type Workers } from './workers.ts';

const FILES_PER_REQUEST = 50;
/** A file's time of change says nothing about changes made within the same tick. */
const SETTLED_MS = 50;

interface Known {
  readonly stamp?: string;
  readonly size: number;
  readonly fingerprint?: string;
  readonly tables: readonly TableDescription[];
  readonly problem?: string;
}

export interface Findings {
  readonly files: readonly string[];
  readonly tables: readonly TableDescription[];
  /** Why some files could not be read. */
  readonly problems: readonly string[];
  /** The files that hold no table. */
  readonly empty: readonly string[];
}

export interface SurveyOptions {
  readonly timeoutMs: number;
  /** Only files that are new, or all whose size or time has changed, or all of them from the start. */
  readonly scope: 'new' | 'changed' | 'all';
}

function stampOf(file: string): { stamp?: string; size: number } {
  try {
    const parts = [file, `${file}-wal`].map((name) => fs.statSync(name, { throwIfNoEntry: false }));
    const settled = parts.every((stats) => Date.now() - (stats?.ctimeMs ?? 0) > SETTLED_MS);
    const stamp = parts.map((stats) => (stats?.size ? `${stats.ino}:${stats.size}:${stats.ctimeMs}` : '')).join();
    return { stamp: settled ? stamp : undefined, size: parts.reduce((sum, stats) => sum + (stats?.size ?? 0), 0) };
  } catch {
    return { size: 0 };
  }
}

/** A file that has only grown gives new statistics. Its columns keep their types, unless they had no values before. */
function withOldTypes(tables: readonly TableDescription[], old: readonly TableDescription[]): TableDescription[] {
  return tables.map((table) => {
    const before = old.find(({ name }) => name === table.name)?.columns;
    const columns = table.columns.map((column) => {
      const known = before?.find(({ name, declared }) => name === column.name && declared === column.declared);
      return known && !known.unseen ? { ...known, distinct: column.distinct } : column;
    });
    return { ...table, columns };
  });
}

export class Survey {
  /** Goes up whenever the findings change. */
  version = 0;
  readonly #glob: Glob | undefined;
  readonly #known = new Map<string, Known>();
  #allKnown: readonly string[] | undefined;
  #running: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly pattern: string,
    isGlob: boolean,
    private readonly workers: Workers,
  ) {
    this.#glob = isGlob ? new Glob(pattern) : undefined;
  }

  get size(): number {
    return this.#known.size;
  }

  /** Paths below the prefix. */
  async list(): Promise<readonly string[]> {
    return this.#glob ? this.#glob.list() : [path.basename(this.pattern)];
  }

  async update(options: SurveyOptions): Promise<void> {
    if ((await this.#due(options)).length === 0) return;
    const turn = this.#running.then(async () => this.#inspect(await this.#due(options), options));
    this.#running = turn.catch(() => {});
    await turn;
  }

  async findings(): Promise<Findings> {
    const files = (await this.list()).filter((file) => this.#known.has(file));
    const known = files.map((file) => this.#known.get(file) as Known);
    return {
      files,
      tables: mergeTables(known.flatMap(({ tables }) => tables)),
      problems: files.flatMap((file, i) =>
        known[i]?.problem ? `cannot read ${this.#pathOf(file)}: ${known[i].problem}` : [],
      ),
      empty: files
        .filter((_, i) => !known[i]?.problem && known[i]?.tables.length === 0)
        .map((file) => this.#pathOf(file)),
    };
  }

  #pathOf(file: string): string {
    return this.#glob ? path.join(this.#glob.prefix, file) : this.pattern;
  }

  async #due({ scope }: SurveyOptions): Promise<string[]> {
    const files = await this.list();
    if (scope === 'new' && files === this.#allKnown) return [];
    const due: string[] = [];
    for (const [i, file] of files.entries()) {
      const known = this.#known.get(file);
      if (!known || scope === 'all') due.push(file);
      else if (scope === 'changed') {
        if (!known.stamp || stampOf(this.#pathOf(file)).stamp !== known.stamp) due.push(file);
        if (i % 100 === 99) await nextTurn();
      }
    }
    if (due.length === 0) this.#allKnown = files;
    return due;
  }

  async #inspect(files: readonly string[], { scope, timeoutMs }: SurveyOptions): Promise<void> {
    if (files.length === 0) return;
    const leases = [await this.workers.lease()];
    while (leases.length < Math.min(PARALLELISM, files.length / FILES_PER_REQUEST)) {
      const spare = this.workers.spare();
      if (!spare) break;
      leases.push(spare);
    }
    const shares = new Shares(files, leases.length);
    const work = async (lease: Lease, place: number) => {
      const take = () => shares.take(place, FILES_PER_REQUEST);
      try {
        for (let taken = take(); taken.length > 0; taken = take()) {
          const batch = taken.map((file) => {
            const [known, now] = [this.#known.get(file), stampOf(this.#pathOf(file))];
            const isAlike = scope !== 'all' && known && now.size <= known.size * 2;
            return { file, ...now, path: this.#pathOf(file), known: isAlike ? known.fingerprint : undefined };
          });
          const request = {
            files: batch,
            total: files.length,
            isGlob: !!this.#glob,
            describe: true,
            timeoutMs,
            patient: true,
          };
          for (const [i, { fingerprint, tables, problem }] of (await lease.call('inspect', request)).entries()) {
            const { file, stamp, size } = batch[i] as (typeof batch)[number];
            const old = scope === 'all' ? undefined : this.#known.get(file);
            if (tables || !old) this.version++;
            const kept = { size: 0, tables: [], ...old };
            if (problem) this.#known.set(file, { ...kept, stamp: /locked/.test(problem) ? undefined : stamp, problem });
            else if (!tables) this.#known.set(file, { ...kept, stamp, problem });
            else this.#known.set(file, { stamp, size, fingerprint, tables: withOldTypes(tables, kept.tables) });
          }
        }
      } finally {
        lease.release();
      }
    };
    await Promise.all(leases.map(work));
  }
}
