// Values never change, so `a[i] := x` and `a := a || x` would copy the array, and a loop of them take quadratic time.
// A routine changes one in place instead, for as long as nothing but its variable has had hold of it.
import { must } from '../../catalog/errors.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import { builtinFunctions } from '../../catalog/functions/function.ts';
import { offsetOf } from '../../catalog/functions/subscripts.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { SqlArray } from '../../catalog/types/array.ts';
import { MAX_SUBSCRIPT } from '../../catalog/types/array-shape.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { argsOf, type Call, type Expr, type Typed } from '../algebra/expression.ts';
import { compileExpressions, compileValue } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { Activation } from './activation.ts';

/** A shorter array is as quickly copied. */
const LONG_ARRAY = 64;
/** Each time that an array has grown by this much it takes the usual way, which checks its size and the memory. */
const ITEMS_PER_CHECK = 2 ** 16;

const GLANCES = /^(array_(length|lower|upper|ndims|dims)|cardinality)$/;
const APPENDS = /^(array_append|array_cat|\|\|)$/;

const builtinName = ({ fn }: Call) => builtinFunctions().get(fn)?.name ?? '';

export const isLongArray = (value: Value | undefined): boolean =>
  typeof value === 'object' && ((value as Partial<SqlArray> | null)?.items?.length ?? 0) >= LONG_ARRAY;

/** The variables that an expression with no subquery may keep or pass on, where it does more than glance at them. */
export function slotsShared(expr: Expr): number[] {
  if (expr.kind === 'param') return [expr.index];
  const args = argsOf(expr);
  const glances =
    expr.kind === 'isNull' || (expr.kind === 'call' && (expr.fn === FORMS.element || GLANCES.test(builtinName(expr))));
  return (glances && args[0]?.kind === 'param' ? args.slice(1) : args).flatMap(slotsShared);
}

/** Where some items go among an array's, which may be past its end. Undefined leaves it to the usual way. */
type Placing = (array: SqlArray, operands: Row) => [offset: number, items: Row] | undefined;

const placeElement: Placing = (array, [value = null, ...subscripts]) => {
  if (subscripts.includes(null)) return undefined;
  const mayGrow = array.dims.length === 1 && subscripts.length === 1;
  const offset = mayGrow ? (subscripts[0] as number) - must(array.lower[0]) : offsetOf(array, subscripts as number[]);
  return offset < 0 ? undefined : [offset, [value]];
};

const placeItem: Placing = ({ dims, items }, added) => (dims.length === 1 ? [items.length, added] : undefined);

const placeItems: Placing = (array, operands) => {
  const added = operands[0] as SqlArray | null;
  return added?.dims.length === 1 ? placeItem(array, added.items) : undefined;
};

function placingOf(call: Call): Placing | undefined {
  if (call.fn === FORMS.setElement) return placeElement;
  if (!APPENDS.test(builtinName(call))) return undefined;
  return call.args[1]?.type === call.type ? placeItems : placeItem;
}

/** An expression whose value is the array in variable `slot`, with a few items changed or added. */
export interface ArrayEdit {
  readonly slot: number;
  /** Assigns that value to the same variable, which holds an array. */
  run(activation: Activation): Task<void>;
}

/** `types` are the variables' own, which may be domains. */
export function compileArrayEdit(catalog: Catalog, expr: Expr, types: readonly Typed[]): ArrayEdit | undefined {
  const [whole, ...operands] = argsOf(expr);
  if (expr.kind !== 'call' || whole?.kind !== 'param') return undefined;
  const [slot, place] = [whole.index, placingOf(expr)];
  const { type, typmod = -1 } = must(types[slot]);
  // Otherwise the assignment has to check or convert the whole array.
  const isFitted = expr.type === type && (expr.typmod ?? -1) === typmod;
  if (!place || !isFitted || !catalog.type(type).element) return undefined;
  const shared = operands.flatMap(slotsShared);
  const evaluate = compileExpressions(catalog, [], operands);
  const args = expr.args.map((arg, index): Expr => ({ kind: 'param', index, type: arg.type }));
  const byCopying = compileValue(catalog, { ...expr, args });
  return {
    slot,
    *run(activation) {
      activation.share(shared);
      const given = must((yield* evaluate(activation.frame, [[]]))[0]);
      const array = activation.values[slot] as SqlArray;
      const placed = place(array, given);
      if (placed && fits(array, placed[0] + placed[1].length)) put(activation, slot, ...placed);
      else activation.values[slot] = byCopying(Frame.of(activation.statement, [array, ...given]));
    },
  };
}

const fits = ({ items, lower }: SqlArray, count: number): boolean =>
  count <= items.length ||
  (Math.floor(count / ITEMS_PER_CHECK) === Math.floor(items.length / ITEMS_PER_CHECK) &&
    must(lower[0]) + count <= MAX_SUBSCRIPT);

function put(activation: Activation, slot: number, offset: number, added: Row): void {
  const old = activation.values[slot] as SqlArray;
  const items = activation.ownArrays?.get(slot) === old ? (old.items as Value[]) : [...old.items];
  while (items.length < offset) items.push(null);
  for (const [i, item] of added.entries()) items[offset + i] = item;
  const array = { dims: old.dims.length === 1 ? [items.length] : old.dims, lower: old.lower, items };
  activation.values[slot] = array;
  activation.ownArrays = (activation.ownArrays ?? new Map()).set(slot, array);
}
