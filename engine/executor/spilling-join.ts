// The hybrid hash join. Each key's right rows are either all in memory or all on disk. A left row whose key is in
// memory joins at once, and the rest go to the partition that has their key, to be joined the same way in turn.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import { hashKey } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import { rowBytes } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, type Stream, type Task } from '../../storage/stream.ts';
import { and, type Expr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { ordersOf, textKeyOf } from '../tables/keys.ts';
import { filtersBuiltIn } from './bit-vector.ts';
import { compilePlan, type Evaluator } from './compile.ts';
import { compileExpressions } from './evaluate.ts';
import type { Frame, Runner } from './frame.ts';
import { hashBudget } from './group-table.ts';
import { SpillFile, type SpillRun } from './spill.ts';

/** A row's key, or null if it can join nothing, and the row. */
type Keyed = readonly [key: string | null, row: Row];
type Table = Map<string | null, Row[]>;

const PARTITIONS = 32;

class SpillingJoin {
  readonly #file: SpillFile;
  readonly #budget: number;
  #out: Row[] = [];

  constructor(
    private readonly frame: Frame,
    private readonly plan: PlanOf<'join'>,
    private readonly condition: Evaluator | undefined,
    private readonly nulls: readonly [left: Row, right: Row],
  ) {
    this.#file = new SpillFile(frame.node.host.disk, frame.control);
    this.#budget = hashBudget(frame.env);
  }

  *run(left: Stream, right: Stream): Stream {
    try {
      yield* this.#join(left, right, 0);
    } finally {
      this.#file.close();
    }
  }

  *#join(left: Stream, right: Stream, depth: number): Stream {
    const table: Table = new Map();
    const partitions: [left: SpillRun, right: SpillRun][] = [];
    const partitionOf = (key: string | null) => hashKey(`${depth}${key}`) % PARTITIONS;
    let [bytes, count] = [0, 0];
    for (const item of right) {
      if (item instanceof Promise) yield item;
      else {
        for (const [key, row] of item as readonly Keyed[]) {
          count++;
          if (bytes <= this.#budget) {
            bytes += keep(table, key, row);
            continue;
          }
          const at = partitionOf(key);
          partitions[at] ??= [this.#file.newRun(128), this.#file.newRun(128)];
          for (const moved of [...(table.get(key) ?? []), row]) partitions[at][1].add([key, moved]);
          table.delete(key);
        }
      }
    }
    const matched = new Set<Row>();
    for (const item of left) {
      if (item instanceof Promise) yield item;
      else {
        const here = (item as readonly Keyed[]).filter((keyed) => {
          const partition =
            partitions.length > 0 && keyed[0] !== null && !table.has(keyed[0])
              ? partitions[partitionOf(keyed[0])]
              : undefined;
          partition?.[0].add(keyed);
          return !partition;
        });
        const found = new Uint8Array(here.length);
        yield* this.#probe(table, here, found, matched);
        yield* this.#finishLeft(here, found);
      }
    }
    yield* this.#finishRight(table, matched);
    for (const partition of partitions) {
      if (!partition) continue;
      const [lefts, rights] = partition;
      // Hashing again cannot split one key.
      yield* rights.rows === count
        ? this.#joinInPieces(lefts, rights)
        : this.#join(lefts.read(), rights.read(), depth + 1);
    }
  }

  /** For skew: reads all the left rows once for each piece of the right that fits. */
  *#joinInPieces(lefts: SpillRun, rights: SpillRun): Stream {
    const found = new Uint8Array(lefts.rows);
    const table: Table = new Map();
    let [bytes, seen] = [0, 0];
    for (const piece of rights.read()) {
      if (piece instanceof Promise) {
        yield piece;
        continue;
      }
      for (const [key, row] of piece as readonly Keyed[]) bytes += keep(table, key, row);
      seen += piece.length;
      if (bytes <= this.#budget && seen < rights.rows) continue;
      const matched = new Set<Row>();
      let position = 0;
      for (const item of lefts.read()) {
        if (item instanceof Promise) yield item;
        else {
          const flags = found.subarray(position, position + item.length);
          position += item.length;
          yield* this.#probe(table, item as readonly Keyed[], flags, matched);
          if (seen === rights.rows) yield* this.#finishLeft(item as readonly Keyed[], flags);
        }
      }
      yield* this.#finishRight(table, matched);
      bytes = 0;
    }
  }

  *#probe(table: Table, lefts: readonly Keyed[], found: Uint8Array, matched: Set<Row>): Stream {
    const { type } = this.plan;
    const onlyAsks = type === 'semi' || type === 'anti';
    let pairs: [position: number, right: Row, both: Row][] = [];
    for (let position = 0; position <= lefts.length; position++) {
      const [key = null, left = []] = lefts[position] ?? [];
      const rights = (key !== null && table.get(key)) || [];
      for (let next = 0; ; ) {
        for (; next < rights.length && pairs.length < BATCH_ROWS && !(onlyAsks && found[position]); next++) {
          if (onlyAsks && !this.condition) found[position] = 1;
          else pairs.push([position, rights[next] as Row, left.concat(rights[next] as Row)]);
        }
        if (pairs.length < BATCH_ROWS && position < lefts.length) break;
        for (const [at, right, both] of yield* this.#passing(pairs)) {
          found[at] = 1;
          if (type === 'full') matched.add(right);
          if (!onlyAsks) this.#out.push(both);
        }
        pairs = [];
        yield* this.#flush();
        if (position === lefts.length) break;
      }
    }
  }

  *#passing<T extends readonly [number, Row, Row]>(pairs: T[]): Task<T[]> {
    const pause = this.frame.control.pace();
    if (pause) yield pause;
    if (!this.condition) return pairs;
    const verdicts = yield* this.condition(
      this.frame,
      pairs.map((pair) => pair[2]),
    );
    return pairs.filter((_, i) => verdicts[i]?.[0] === true);
  }

  *#finishLeft(lefts: readonly Keyed[], found: Uint8Array): Stream {
    const { type } = this.plan;
    for (const [i, [, row]] of lefts.entries()) {
      if (type === (found[i] ? 'semi' : 'anti')) this.#out.push(row);
      else if (!found[i] && (type === 'left' || type === 'full')) this.#out.push(row.concat(this.nulls[1]));
    }
    yield* this.#flush();
  }

  /** Also empties the table. */
  *#finishRight(table: Table, matched: Set<Row>): Stream {
    for (const rows of this.plan.type === 'full' ? table.values() : []) {
      for (const row of rows)
        if (!matched.has(row) && this.#out.push(this.nulls[0].concat(row)) >= BATCH_ROWS) yield* this.#flush();
    }
    yield* this.#flush();
    table.clear();
    matched.clear();
  }

  /** Nothing waits for a later batch of input, since long rows would pile up. */
  *#flush(): Stream {
    while (this.#out.length > 0) yield this.#out.splice(0, BATCH_ROWS);
  }
}

/** Gives the bytes that it took. */
function keep(table: Table, key: string | null, row: Row): number {
  const rows = table.get(key);
  if (rows) rows.push(row);
  else table.set(key, [row]);
  return rowBytes(row) + (rows ? 8 : 128);
}

function compileKeyed(catalog: Catalog, input: Plan, keys: readonly Expr[], types: readonly number[]): Runner {
  const run = compilePlan(catalog, input);
  const evaluate = compileExpressions(catalog, outputOf(input), keys);
  const orders = ordersOf(catalog, types);
  const keyed = (rows: Batch, values: Batch) =>
    values.map((key, i): Keyed => [key.includes(null) ? null : textKeyOf(orders, key), rows[i] as Row]);
  return function* (frame) {
    for (const item of run(frame)) yield item instanceof Promise ? item : keyed(item, yield* evaluate(frame, item));
  };
}

export function compileSpillingJoin(catalog: Catalog, plan: PlanOf<'join'>): Runner {
  const { keys = [], conjuncts } = plan;
  const types = keys.map(({ left }) => left.type);
  const left = compileKeyed(
    catalog,
    plan.left,
    keys.map((key) => key.left),
    types,
  );
  const right = compileKeyed(
    catalog,
    plan.right,
    keys.map((key) => key.right),
    types,
  );
  const [leftColumns, rightColumns] = [outputOf(plan.left), outputOf(plan.right)];
  const condition =
    conjuncts.length > 0 ? compileExpressions(catalog, [...leftColumns, ...rightColumns], [and(conjuncts)]) : undefined;
  const nulls = [leftColumns.map(() => null), rightColumns.map(() => null)] as const;
  // It reads the right side first whichever was to build, and that must not get what the left made in an earlier run.
  const filters = filtersBuiltIn(plan.left);
  return (frame) => {
    for (const slot of filters) frame.memo.delete(slot);
    return new SpillingJoin(frame, plan, condition, nulls).run(left(frame), right(frame));
  };
}
