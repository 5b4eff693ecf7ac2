import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { SqlArray } from '../../../catalog/types/array.ts';
import { isRowType } from '../../../catalog/types/record.ts';
import { collect, inBatches, type Stream, type Task } from '../../../storage/stream.ts';
import { columnsOfResult, RoutineQuery } from '../routine-query.ts';
import { spread } from '../values.ts';
import { onCursor, openCursor } from './cursors.ts';
import type { Expression, Iteration } from './syntax.ts';
import { BOOL, INTEGER, type Variables } from './variables.ts';

/** Runs a loop's body once, and says whether to go on. */
type Turn = () => boolean | Task<boolean>;
type Over<K extends Iteration['kind']> = Extract<Iteration, { kind: K }>;

function* bound(variables: Variables, expression: Expression, what: string): Task<number> {
  const value = yield* variables.evaluateAs(expression, INTEGER);
  if (value === null) throw new SqlError(SqlState.nullValueNotAllowed, `${what} of FOR loop cannot be null`);
  return value as number;
}

function* overRange(variables: Variables, { slot, from, to, by, reverse }: Over<'range'>, turn: Turn): Task<void> {
  const [first, last] = [yield* bound(variables, from, 'lower bound'), yield* bound(variables, to, 'upper bound')];
  const step = by ? yield* bound(variables, by, 'BY value') : 1;
  if (step <= 0) throw new SqlError(SqlState.invalidParameterValue, 'BY value of FOR loop must be greater than zero');
  variables.reset(slot);
  for (let i = first; reverse ? i >= last : i <= last; i += reverse ? -step : step) {
    variables.activation.values[slot] = i;
    const next = turn();
    if (!(typeof next === 'boolean' ? next : yield* next)) return;
  }
}

function* overRows(variables: Variables, { targets, source }: Over<'rows'>, turn: Turn): Task<void> {
  const result = yield* variables.start(source);
  variables.runningSql = undefined;
  const changes = Number(source instanceof RoutineQuery && source.isQuery && !('SelectStmt' in source.ast));
  variables.changingLoops += changes;
  try {
    const columns = columnsOfResult(result);
    if (!columns)
      throw new SqlError(SqlState.invalidCursorDefinition, 'cannot loop over a statement that gives no rows');
    // Where the body could end the transaction, all rows are read before it first runs.
    const { rows = [] } = result;
    const batches = variables.activation.statement.session.inBatch ? rows : inBatches(yield* collect(rows as Stream));
    let isEmpty = true;
    for (const item of batches) {
      if (item instanceof Promise) yield item;
      else {
        isEmpty = false;
        for (const row of item) {
          variables.assignRow(targets, row, columns);
          const next = turn();
          if (!(typeof next === 'boolean' ? next : yield* next)) return;
        }
      }
    }
    if (isEmpty) variables.assignRow(targets, undefined, columns);
  } finally {
    variables.changingLoops -= changes;
    result.close?.();
  }
}

function* overCursor(variables: Variables, { targets, opening }: Over<'cursor'>, turn: Turn): Task<void> {
  variables.reset(must(targets[0]).slot);
  yield* openCursor(variables, opening);
  for (;;) {
    const { rows, columns = [] } = yield* onCursor(variables, 'FETCH', opening.cursor);
    if (rows.length === 0) break;
    variables.assignRow(targets, rows[0], columns);
    const next = turn();
    if (!(typeof next === 'boolean' ? next : yield* next)) break;
  }
  yield* onCursor(variables, 'CLOSE', opening.cursor);
}

function* overElements(
  variables: Variables,
  { targets, array: expression, slice }: Over<'elements'>,
  turn: Turn,
): Task<void> {
  const { env } = variables;
  const array = (yield* variables.evaluate(expression)) as SqlArray | null;
  const mismatch = (message: string) => new SqlError(SqlState.datatypeMismatch, `FOREACH ${message}`);
  if (array === null) throw new SqlError(SqlState.nullValueNotAllowed, 'FOREACH expression must not be null');
  const type = env.catalog.type(variables.lastType.type);
  const { element } = type;
  if (!element) throw mismatch(`expression must yield an array, not type ${type.displayName}`);
  if (slice > array.dims.length)
    throw new SqlError(
      SqlState.arraySubscriptError,
      `slice dimension (${slice}) is out of the valid range 0..${array.dims.length}`,
    );
  const target = must(targets[0]);
  const takesArray =
    target.field === undefined && env.catalog.type(must(variables.activation.types[target.slot]).type).element;
  if (slice > 0 !== Boolean(takesArray))
    throw mismatch(`loop variable must ${slice > 0 ? '' : 'not '}be of an array type`);
  const [dims, lower] = [array.dims, array.lower].map((list) => list.slice(list.length - slice)) as [
    number[],
    number[],
  ];
  const size = dims.reduce((product, length) => product * length, 1);
  for (let at = 0; at < array.items.length; at += size) {
    const item = array.items[at] ?? null;
    if (slice > 0)
      variables.assign(target, { dims, lower, items: array.items.slice(at, at + size) }, { type: type.oid });
    else if (targets.length === 1) variables.assign(target, item, { type: element.oid });
    else if (!isRowType(element)) throw mismatch('cannot assign a non-composite value to several variables');
    else {
      const row = item === null ? undefined : spread(env, item, element.oid);
      variables.assignRow(targets, row?.values, row?.fields ?? []);
    }
    const next = turn();
    if (!(typeof next === 'boolean' ? next : yield* next)) return;
  }
}

function* whileTrue(variables: Variables, { condition }: Over<'while'>, turn: Turn): Task<void> {
  while (!condition || (variables.holdsNow(condition) ?? (yield* variables.evaluateAs(condition, BOOL)))) {
    const next = turn();
    if (!(typeof next === 'boolean' ? next : yield* next)) return;
  }
}

const LOOPS = { while: whileTrue, range: overRange, rows: overRows, cursor: overCursor, elements: overElements };

export const iterate = (variables: Variables, over: Iteration, turn: Turn): Task<void> =>
  LOOPS[over.kind](variables, over as never, turn);
