// A node's measurements as a whole: brought up to date, kept in a file, and told to whichever node asks.

import type { Oid } from '../../catalog/schema/objects.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import { decode, encode } from '../../storage/codec.ts';
import { wait } from '../../storage/stream.ts';
import { askAll } from '../cluster/ask-all.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { onNodeStart, repeat } from '../cluster/upkeep.ts';
import { skerryProcedure } from '../routines/builtin-procedures.ts';
import { Load } from '../statistics/load.ts';
import { withSideFile } from '../statistics/side-file.ts';
import { Statistics } from '../statistics/statistics.ts';
import { type Access, AccessCounts, Accesses } from './accesses.ts';
import { Outages } from './outages.ts';
import { addCounts, type Shape, ShapeCounts, Shapes } from './shapes.ts';

const SAVE_MS = 5000;
const LOOK_MS = 1000;
/** In the advice, a request counts half as much after this long. */
const HALF_LIFE_MS = 86_400_000;
const LOG_ENTRIES = 200;

/** A copy of some counts as of `at`, and the part of them that is still recent. */
interface Settled<C> {
  readonly counts: C;
  readonly recent: C;
  readonly at: number;
  /** Requests made of a table before it had its present indexes say little about those to come. */
  readonly design?: string;
}

export type ShapeRecord = Omit<Shape, 'isDropped'> & Settled<ShapeCounts>;
export type AccessRecord = Access & Settled<AccessCounts>;

/** What `skerry.auto_tune` did, or failed to do. */
export interface Tuning {
  readonly at: number;
  readonly database: Oid;
  readonly statement: string;
  readonly reason: string;
  readonly gainMs: number;
  readonly error?: string;
}

type Totals = ReturnType<Ledger['totals']>;

const fading = (at: number, now: number): number => 2 ** (-Math.max(0, now - at) / HALF_LIFE_MS);

/** Gives `earlier` itself if nothing has been counted since. */
function settled<C extends object>(counts: C, last: Settled<C> | undefined, at: number, design?: string) {
  const names = Object.keys(counts) as (keyof C)[];
  // A count that has fallen was dropped, and has begun again.
  const earlier = last && names.every((name) => counts[name] >= last.counts[name]) ? last : undefined;
  const isSame = earlier && earlier.design === design;
  if (isSame && names.every((name) => counts[name] === earlier.counts[name])) return earlier;
  const recent = earlier ? addCounts({ ...counts }, earlier.counts, -1) : { ...counts };
  if (isSame) addCounts(recent, earlier.recent, fading(earlier.at, at));
  return { counts: { ...counts }, recent, at, design };
}

export class Ledger {
  since: number;
  tunings: readonly Tuning[] = [];
  #shapes = new Map<string, ShapeRecord>();
  #accesses = new Map<string, AccessRecord>();
  /** What the file holds, by key. An entry that has not changed is the same object. */
  #saved = new Map<string, unknown>();
  #savedTotals = '';
  /** What to add to `Load.totals`, which start afresh with the process. */
  #traffic = { rowsSent: 0, bytesSent: 0, rowsReceived: 0, bytesReceived: 0 };

  constructor(private readonly node: Node) {
    this.since = node.host.clock.wallMs();
    this.#withFile((file) => {
      const rows = file.prepare('SELECT key, data FROM entries').raw().all() as [string, Buffer][];
      this.#saved = new Map(rows.map(([key, bytes]) => [key, decode(bytes)]));
      for (const [key, entry] of this.#saved) this.#restore(key, entry);
    });
  }

  #restore(key: string, entry: unknown): void {
    const { node } = this;
    if (key.startsWith('shape ')) {
      const record = entry as ShapeRecord;
      const samples = (this.#saved.get(`samples ${record.key}`) ?? []) as Buffer[];
      node.service(Shapes).add({ ...record, samples, counts: addCounts(new ShapeCounts(), record.counts) });
      this.#shapes.set(key, record);
    } else if (key.startsWith('access ')) {
      const record = entry as AccessRecord;
      addCounts(node.service(Accesses).countsOf(record.storage, record.fragment, record.origin), record.counts);
      this.#accesses.set(key, record);
    } else if (key === 'tunings') this.tunings = entry as Tuning[];
    else if (key === 'totals') {
      const { since, traffic, droppedShapes, droppedAccesses, outages, watchedMs } = entry as Totals;
      [this.since, this.#traffic] = [since, traffic];
      addCounts(node.service(Shapes).dropped, droppedShapes);
      addCounts(node.service(Accesses).dropped, droppedAccesses);
      Object.assign(node.service(Outages), { byNode: { ...outages }, watchedMs });
    }
  }

  totals() {
    const { node } = this;
    const { byNode, watchedMs } = node.service(Outages);
    return {
      since: this.since,
      traffic: addCounts({ ...node.service(Load).totals }, this.#traffic),
      droppedShapes: { ...node.service(Shapes).dropped },
      droppedAccesses: { ...node.service(Accesses).dropped },
      outages: { ...byNode },
      watchedMs,
    };
  }

  log(tuning: Tuning): void {
    this.tunings = [...this.tunings.slice(1 - LOG_ENTRIES), tuning];
    this.save();
  }

  #settle(): void {
    const { node } = this;
    const now = node.host.clock.wallMs();
    const { catalog } = node.snapshots;
    if (catalog.version > 0)
      node.service(Accesses).keepOnly((storage) => ownerOfStorage(catalog, storage) !== undefined);
    const entry = <C extends object, Item extends { counts: C }>(
      known: Map<string, Settled<C>>,
      key: string,
      item: Item,
      design?: string,
    ) => {
      const earlier = known.get(key);
      const next = settled(item.counts, earlier, now, design ?? earlier?.design);
      return [key, (next === earlier ? earlier : { ...item, ...next }) as Item & Settled<C>] as const;
    };
    const shapes = [...node.service(Shapes).all.values()];
    this.#shapes = new Map(shapes.map((shape) => entry(this.#shapes, `shape ${shape.key}`, { ...shape, samples: [] })));
    this.#accesses = new Map(
      node
        .service(Accesses)
        .all()
        .map((access) => {
          const design = ownerOfStorage(catalog, access.storage)?.table.indexes.map(({ oid }) => oid);
          return entry(
            this.#accesses,
            `access ${access.storage} ${access.fragment} ${access.origin}`,
            access,
            design?.join(),
          );
        }),
    );
  }

  /** Writes only what has changed. An idle node writes nothing, and so may forget for how long it has watched. */
  save(isLast = false): void {
    this.#settle();
    const entries = new Map<string, unknown>([...this.#shapes, ...this.#accesses]);
    for (const { key, samples } of this.node.service(Shapes).all.values()) entries.set(`samples ${key}`, samples);
    if (this.tunings.length > 0) entries.set('tunings', this.tunings);
    const changed = [...entries].filter(([key, entry]) => this.#saved.get(key) !== entry);
    const gone = [...this.#saved.keys()].filter((key) => key !== 'totals' && !entries.has(key));
    const totals = this.totals();
    const summary = JSON.stringify({ ...totals, watchedMs: Math.floor(totals.watchedMs / 3_600_000) });
    if (changed.length + gone.length === 0 && summary === this.#savedTotals && !isLast) return;
    const isSaved = this.#withFile((file) => {
      const [put, remove] = ['REPLACE INTO entries VALUES (?, ?)', 'DELETE FROM entries WHERE key = ?'].map((sql) =>
        file.prepare(sql),
      );
      file.transaction(() => {
        for (const key of gone) remove?.run(key);
        for (const [key, entry] of [...changed, ['totals', totals]]) put?.run(key, encode(entry));
      })();
    });
    [this.#saved, this.#savedTotals] = isSaved ? [entries, summary] : [new Map(), ''];
  }

  reset(): void {
    const { node } = this;
    const shapes = node.service(Shapes);
    for (const shape of shapes.all.values()) shapes.drop(shape);
    node.service(Accesses).keepOnly(() => false);
    shapes.dropped = new ShapeCounts();
    node.service(Accesses).dropped = new AccessCounts();
    Object.assign(node.service(Outages), { byNode: {}, watchedMs: 0 });
    const { totals } = node.service(Load);
    this.#traffic = addCounts({ ...totals }, totals, -2);
    this.since = node.host.clock.wallMs();
    this.save();
  }

  report({ database, withSamples }: Request) {
    this.#settle();
    const { node } = this;
    const now = node.host.clock.wallMs();
    const asOfNow = <C extends object>({ recent, at }: Settled<C>) =>
      addCounts({ ...recent }, recent, fading(at, now) - 1);
    const { all, total } = node.service(Shapes);
    return {
      ...this.totals(),
      node: node.name,
      /** In every database. */
      statements: total,
      shapes: [...this.#shapes.values()]
        .filter((shape) => shape.database === database)
        .map((shape) => ({
          ...shape,
          recent: asOfNow(shape),
          samples: (withSamples && all.get(shape.key)?.samples) || [],
        })),
      accesses: [...this.#accesses.values()].map((access) => ({ ...access, recent: asOfNow(access) })),
      observations: withSamples ? [...node.service(Statistics).observations.values()] : [],
      tunings: this.tunings.filter((tuning) => tuning.database === database),
    };
  }

  #withFile(use: Parameters<typeof withSideFile>[3]): boolean {
    return withSideFile(this.node.host, 'measurements.sqlite', 'entries (key TEXT PRIMARY KEY, data BLOB)', use);
  }
}

interface Request {
  readonly database: Oid;
  readonly withSamples: boolean;
}

export type NodeReport = ReturnType<Ledger['report']>;

const report = defineProcedure('measurement.report', (node, request: Request) => node.service(Ledger).report(request));
const reset = defineProcedure('measurement.reset', (node, _: null) => node.service(Ledger).reset());

/** From each node that is up. */
export const clusterReports = (node: Node, database: Oid, withSamples = false): Promise<NodeReport[]> =>
  askAll(node, report, { database, withSamples });

skerryProcedure('reset_statistics', [], function* ({ node }) {
  yield* wait(askAll(node, reset, null));
});

onNodeStart((node) => {
  const ledger = node.service(Ledger);
  repeat(node, SAVE_MS, () => ledger.save());
  if (node.lease) repeat(node, LOOK_MS, () => node.service(Outages).look());
  node.beforeStop.push(async () => ledger.save(true));
});
