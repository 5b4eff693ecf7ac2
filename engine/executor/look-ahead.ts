// A correlated subquery or a lateral item would call other nodes once for each row. So the operator that runs it reads
// its input in chunks, and fetches what a whole chunk will ask for with one call to each fragment. That only fills a
// cache: the gather still runs by itself for any values that are not there, so answers and errors stay the same.

import { SqlError } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { encode } from '../../storage/codec.ts';
import { BATCH_BYTES, batchBytes } from '../../storage/footprint.ts';
import { BATCH_ROWS, type Batch, nextBatch, type Stream, type Task, type Wait } from '../../storage/stream.ts';
import { type Expr, someExpr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { idsOf, outerColumnsOf, outputOf, partsOf, somePlan } from '../algebra/walk.ts';
import { canBeReadAhead, hasEffects } from '../optimizer/facts.ts';
import { batchLookUp, tagOf } from './batch-join.ts';
import { type Consume, compileRowByRow, produce, readCode } from './compile.ts';
import { exchangesIn } from './exchange-scope.ts';
import type { Frame, Runner } from './frame.ts';
import { isRemote } from './local-gather.ts';
import type { Code, Program } from './program.ts';

type Gather = PlanOf<'gather'>;

/** The first chunk only shows whether the gather is asked at all. */
const FIRST_CHUNK_ROWS = 2;
/** Rough microseconds: for a call, and for one more row's values in it. */
const COST = { call: 150, row: 5 };
/** Errors of these classes come from outside, to stop the statement. */
const STOPS = /^5[37]/;

const keyOf = (values: readonly Value[]): string => encode(values).toString('latin1');

/** What has been fetched for one gather, during one run of the operator above it. */
class Supply {
  /** By the values of the gather's outer columns. The rows still have their tags. */
  readonly groups = new Map<string, Row[]>();
  asked = 0;
  hasFailed = false;

  constructor(readonly view: Frame['view']) {}
}

/** All the frames of one execution share `outer`. */
const supplies = new WeakMap<Frame['outer'], Map<Gather, Supply>>();

/** `run`, but answering from what has been fetched ahead, where it can. */
export function suppliedIfAble(gather: Gather, run: Runner): Runner {
  const columns = [...outerColumnsOf(gather)];
  if (columns.length === 0 || !isRemote(gather)) return run;
  return function* (frame) {
    const supply = supplies.get(frame.outer)?.get(gather);
    if (supply?.view !== frame.view) return yield* run(frame);
    supply.asked++;
    const group = supply.groups.get(keyOf(columns.map((id) => frame.outer[id] ?? null)));
    if (!group) return yield* run(frame);
    for (let from = 0; from < group.length; from += BATCH_ROWS)
      yield group.slice(from, from + BATCH_ROWS).map((row) => row.slice(0, -1));
  };
}

function compileFetch(catalog: Catalog, input: Plan, gather: Gather) {
  const columns = [...outerColumnsOf(gather)];
  const places = columns.map((id) => outputOf(input).findIndex((column) => column.id === id));
  const lookUp = batchLookUp(catalog, gather, columns);
  const perRow = COST.row + (gather.input.estimate?.cost ?? 0);

  function* fetch(frame: Frame, chunk: Batch, groups: Supply['groups']): Task<boolean> {
    const valuesOf = (row: Row) =>
      columns.map((id, i) => (places[i] === -1 ? frame.outer[id] : row[places[i] as number]) ?? null);
    const wanted = new Map(chunk.map(valuesOf).map((values) => [keyOf(values), values]));
    const found = Array.from(wanted, (): Row[] => []);
    const rows = lookUp(frame, [...wanted.values()]);
    try {
      for (let bytes = 0, batch = yield* nextBatch(rows); batch; batch = yield* nextBatch(rows)) {
        bytes += batchBytes(batch);
        if (bytes > BATCH_BYTES) return false;
        for (const row of batch) found[tagOf(row)]?.push(row);
      }
    } catch (error) {
      // It may be that of a row which never asks.
      if (error instanceof SqlError && !STOPS.test(error.code)) return false;
      throw error;
    } finally {
      rows.return();
    }
    for (const [tag, key] of [...wanted.keys()].entries()) groups.set(key, found[tag] as Row[]);
    return true;
  }

  /** `before` is the size of the last chunk. */
  return function* (frame: Frame, supply: Supply, chunk: Batch, before: number): Task<void> {
    const pays = supply.asked * (COST.call + perRow) > before * perRow && chunk.length > 1;
    supply.asked = 0;
    supply.groups.clear();
    if (pays && !supply.hasFailed) supply.hasFailed = !(yield* fetch(frame, chunk, supply.groups));
  };
}

/** Rows in chunks that grow, in case a limit above needs few. An error waits until the rows before it have been used. */
function* inChunks(rows: Stream): Stream {
  let [chunk, size, bytes]: [Row[], number, number] = [[], FIRST_CHUNK_ROWS, 0];
  try {
    for (;;) {
      let item: Batch | Wait | undefined;
      try {
        item = rows.next().value ?? undefined;
      } catch (error) {
        if (chunk.length > 0) yield chunk;
        throw error;
      }
      if (!item) break;
      if (item instanceof Promise) yield item;
      else {
        bytes += batchBytes(item);
        if (chunk.push(...item) < size && bytes < BATCH_BYTES) continue;
        yield chunk;
        [chunk, size, bytes] = [[], Math.min(BATCH_ROWS, 4 * size), 0];
      }
    }
    if (chunk.length > 0) yield chunk;
  } finally {
    rows.return();
  }
}

function compileLookAhead(catalog: Catalog, input: Plan, gathers: readonly Gather[]): Runner {
  const run = compileRowByRow(catalog, input);
  const fetchers = gathers.map((gather) => ({ gather, prepare: compileFetch(catalog, input, gather) }));
  return function* (frame) {
    // A call for many rows cannot be forwarded, so it needs true addresses.
    if (frame.statement.snapshot?.splitsKnownTo !== undefined) return yield* run(frame);
    const known = supplies.get(frame.outer) ?? new Map<Gather, Supply>();
    supplies.set(frame.outer, known);
    const own = fetchers.map(({ gather, prepare }) => {
      const supply = new Supply(frame.view);
      known.set(gather, supply);
      return { supply, prepare };
    });
    let before = 0;
    for (const chunk of inChunks(run(frame))) {
      if (!(chunk instanceof Promise)) {
        for (const { supply, prepare } of own) yield* prepare(frame, supply, chunk, before);
        before = chunk.length;
      }
      yield chunk;
    }
  };
}

const canRunAhead = (catalog: Catalog, { bits, input }: Gather): boolean =>
  !bits && exchangesIn(input).length === 0 && !hasEffects(catalog, input);

/** Those that read other nodes afresh for each row of `input`. */
function repeatedGathers(
  catalog: Catalog,
  input: Plan,
  expressions: readonly Expr[],
  laterals: readonly Plan[],
): Gather[] {
  const readers = [...laterals];
  const addSubquery = (expr: Expr) => {
    if (expr.kind === 'subquery') readers.push(expr.plan);
    return false;
  };
  for (const expr of expressions) someExpr(expr, addSubquery);
  const found: Gather[] = [];
  for (const reader of readers) {
    somePlan(reader, (plan) => {
      if (plan.kind !== 'gather' || !isRemote(plan)) return false;
      const [outer, own] = [[...outerColumnsOf(plan)], idsOf(outputOf(input))];
      const isKnownAhead = outer.every((id) => outerColumnsOf(reader).has(id));
      if (isKnownAhead && outer.some((id) => own.has(id)) && canRunAhead(catalog, plan)) found.push(plan);
      return false;
    });
  }
  return found;
}

/** The first input of an operator, if that runs other plans for each of its rows and gains by looking ahead. */
export function lookingAhead(catalog: Catalog, plan: Plan): Runner | undefined {
  const { inputs, expressions } = partsOf(plan);
  const input = inputs[0] as Plan;
  const gathers = repeatedGathers(catalog, input, expressions, inputs.slice(1));
  return gathers.length > 0 && canBeReadAhead(catalog, input) ? compileLookAhead(catalog, input, gathers) : undefined;
}

/** As `produce`, for the first input of any operator. */
export function produceFor(program: Program, plan: Plan, consume: Consume, conjuncts?: readonly Expr[]): Code {
  const [input, run] = [partsOf(plan).inputs[0] as Plan, lookingAhead(program.catalog, plan)];
  return run ? readCode(program, input, run, consume) : produce(program, input, consume, conjuncts);
}
