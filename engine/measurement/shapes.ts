// What a node's statements have cost, by shape. Each shape keeps a few samples, for the advisor to plan again.
import type { Oid } from '../../catalog/schema/objects.ts';
import type { Row } from '../../catalog/types/type.ts';
import { encode } from '../../storage/codec.ts';
import type { Stream } from '../../storage/stream.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import type { Node } from '../cluster/node.ts';
import type { Control } from '../executor/control.ts';
import type { QueryPlan } from '../session/query-plan.ts';
import type { Statement } from '../session/statement.ts';
import { textOf } from '../sql/parse.ts';
import { isMeasured } from './setting.ts';
import { READ_CHARACTERS, shapeText } from './shape-text.ts';

export const LIMITS = { shapes: 1000, sampleBytes: 65_536, allSampleBytes: 16 * 2 ** 20, samples: 3 };
/** Samples are taken at calls 1, 2, 4 and so on, and then once in this many. */
const SAMPLE_EVERY = 16_384;

export class ShapeCounts {
  calls = 0;
  errors = 0;
  ms = 0;
  rowsRead = 0;
  /** Returned, or for a write, changed. */
  rows = 0;
  bytesShipped = 0;
}

/** A bound plan needs no names looked up, so any session can plan it again, even if a routine or a constraint ran it. */
export interface Sample {
  readonly text: string;
  readonly plan: Plan;
  readonly output: readonly ColumnRef[];
  readonly params: Row;
}

export interface Shape {
  readonly key: string;
  readonly database: Oid;
  readonly role: Oid;
  readonly query: string;
  readonly counts: ShapeCounts;
  maxMs: number;
  /** Of its first call and its last, in microseconds since 2000-01-01 UTC. */
  readonly firstAt: number;
  lastAt: number;
  /** Encoded, the newest last. */
  samples: readonly Buffer[];
  /** The catalog version that the newest was bound under. */
  sampledUnder: number;
  /** Set once it has been dropped, for the plans that still point to it. */
  isDropped: boolean;
}

export function addCounts<C extends object>(sum: C, more: C, factor = 1): C {
  for (const name in sum) sum[name] = ((sum[name] as number) + factor * (more[name] as number)) as C[typeof name];
  return sum;
}

/** A plan that a command runs, such as COPY or EXECUTE, goes by the command's text. */
function writtenText({ origin, session }: Statement, { bound }: QueryPlan): string {
  if (typeof origin !== 'object') return bound.text ?? bound.tag.replace(' 0', '');
  return ('CopyStmt' in origin ? undefined : bound.text) ?? textOf(origin) ?? session.query;
}

const ENDED = { done: true, value: undefined } as const;

/** Stands for the shape of a plan that is not measured. */
const UNCOUNTED = { isDropped: false } as Shape;

const bytesOf = ({ samples }: Shape): number => samples.reduce((sum, { length }) => sum + length, 0);

export class Shapes {
  /** The one that was planned longest ago comes first. */
  readonly all = new Map<string, Shape>();
  /** Of the shapes that have been dropped for room. */
  dropped = new ShapeCounts();
  #sampleBytes = 0;

  constructor(readonly node: Node) {}

  /** Like `pg_stat_statements`, it tells apart the same text over other tables. */
  of(statement: Statement, plan: QueryPlan): Shape {
    const { database, user, catalog } = statement;
    // Looking at the figures must not change them.
    if (plan.relations.length > 0 && plan.relations.every((oid) => catalog.find(oid)?.kind === 'systemTable'))
      return UNCOUNTED;
    const query = shapeText(writtenText(statement, plan));
    const key = `${database} ${user} ${plan.relations} ${query}`;
    const known = this.all.get(key);
    if (known) {
      this.all.delete(key);
      this.all.set(key, known);
    }
    const firstAt = statement.statementTime;
    const unused = { counts: new ShapeCounts(), maxMs: 0, firstAt, lastAt: firstAt, samples: [], sampledUnder: 0 };
    return known ?? this.add({ key, database, role: user, query, ...unused });
  }

  add(from: Omit<Shape, 'isDropped'>): Shape {
    const { key, database, role, query, counts, maxMs, firstAt, lastAt, samples, sampledUnder } = from;
    this.#makeRoom();
    const shape = {
      key,
      database,
      role,
      query,
      counts,
      maxMs,
      firstAt,
      lastAt,
      samples,
      sampledUnder,
      isDropped: false,
    };
    this.all.set(key, shape);
    this.#sampleBytes += bytesOf(shape);
    return shape;
  }

  sample(shape: Shape, statement: Statement, query: QueryPlan, params: Row): void {
    const { text = '', plan, columns } = query.bound;
    shape.sampledUnder = Math.max(shape.sampledUnder, statement.snapshot.catalog.version);
    if (writtenText(statement, query).length > READ_CHARACTERS) return;
    const bytes = encode({ text, plan, output: columns.map(({ column }) => column), params } satisfies Sample);
    if (bytes.length > LIMITS.sampleBytes) return;
    this.#sampleBytes -= bytesOf(shape);
    // A copy, since the encoder's buffer is large and shared.
    shape.samples = [...shape.samples.slice(1 - LIMITS.samples), Buffer.from(Uint8Array.from(bytes).buffer)];
    this.#sampleBytes += bytesOf(shape);
    if (this.#sampleBytes > LIMITS.allSampleBytes) this.#makeRoom();
  }

  get total(): ShapeCounts {
    return [...this.all.values()].reduce((sum, { counts }) => addCounts(sum, counts), { ...this.dropped });
  }

  drop(shape: Shape): void {
    shape.isDropped = true;
    this.all.delete(shape.key);
    this.#sampleBytes -= bytesOf(shape);
    addCounts(this.dropped, shape.counts);
  }

  /** Drops the tenth that has cost least. The newest quarter is spared, to give a new shape time to prove itself. */
  #makeRoom(): void {
    while (this.all.size >= LIMITS.shapes || this.#sampleBytes > LIMITS.allSampleBytes) {
      const { size } = this.all;
      const older = [...this.all.values()].slice(0, Math.ceil(size * 0.75));
      for (const shape of older.sort((a, b) => a.counts.ms - b.counts.ms).slice(0, Math.ceil(size / 10)))
        this.drop(shape);
    }
  }
}

/** Reading the clock twice is a hundredth of a key lookup. So of a shape that is common and quick, few calls are timed. */
const QUICK = { calls: 1024, ms: 0.1, timedEvery: 16 };

/**
 * One execution, and its rows. It takes its part of the session's counters at each step, since portals take turns.
 * It is an iterator by hand, which costs a short statement far less than one more generator.
 */
export class Meter {
  #rows: Stream | undefined;
  #start = 0;
  #isWaiting = false;
  /** How many calls its time stands for. From its first wait on, every call is timed and stands for itself. */
  #weight: number;

  private constructor(
    private readonly shape: Shape,
    private readonly control: Control,
  ) {
    const { calls, ms } = shape.counts;
    const isQuick = calls > QUICK.calls && ms < QUICK.ms * calls;
    this.#weight = !isQuick ? 1 : calls % QUICK.timedEvery === 1 ? QUICK.timedEvery : 0;
    if (this.#weight > 0) this.#start = control.clock.monotonicMs();
  }

  static start(statement: Statement, plan: QueryPlan, params: Row): Meter | undefined {
    if (!isMeasured(statement)) return undefined;
    const { node, session, snapshot } = statement;
    if (!plan.shape || plan.shape.isDropped) plan.shape = node.service(Shapes).of(statement, plan);
    const { shape } = plan;
    if (shape === UNCOUNTED) return undefined;
    const calls = ++shape.counts.calls;
    shape.lastAt = statement.statementTime;
    const isDue = calls < SAMPLE_EVERY ? (calls & (calls - 1)) === 0 : calls % SAMPLE_EVERY === 0;
    if (isDue || shape.sampledUnder < snapshot.catalog.version)
      node.service(Shapes).sample(shape, statement, plan, params);
    return new Meter(shape, session.control);
  }

  watch(rows: Stream): Stream {
    this.#rows = rows;
    return this as unknown as Stream;
  }

  [Symbol.iterator](): this {
    return this;
  }

  next(): ReturnType<Stream['next']> {
    if (!this.#rows) return ENDED;
    const { control } = this;
    const { counts } = this.shape;
    const { rowsRead, shippedBytes } = control;
    let step: ReturnType<Stream['next']> = ENDED;
    try {
      step = this.#rows.next();
    } catch (error) {
      counts.errors++;
      throw error;
    } finally {
      counts.rowsRead += control.rowsRead - rowsRead;
      counts.bytesShipped += control.shippedBytes - shippedBytes;
      if (step.done) this.#end();
    }
    this.#isWaiting = step.value instanceof Promise;
    if (Array.isArray(step.value)) counts.rows += step.value.length;
    else if (this.#isWaiting && this.#weight !== 1) {
      this.#start = this.#addTime();
      this.#weight = 1;
    }
    return step;
  }

  return(): typeof ENDED {
    const rows = this.#rows;
    // Only a statement that is cancelled is left in the middle of a wait.
    if (rows && this.#isWaiting) this.shape.counts.errors++;
    if (rows) this.#end();
    rows?.return();
    return ENDED;
  }

  /** As for a generator that is delegated to, when its task is stopped. */
  throw(error: unknown): never {
    this.return();
    throw error;
  }

  #end(): void {
    this.#rows = undefined;
    if (this.#weight > 0) this.#addTime();
  }

  /** Gives the time now. */
  #addTime(): number {
    const { shape } = this;
    const now = this.control.clock.monotonicMs();
    const ms = this.#weight > 0 ? now - this.#start : 0;
    shape.counts.ms += ms * this.#weight;
    if (ms > shape.maxMs) shape.maxMs = ms;
    return now;
  }
}
