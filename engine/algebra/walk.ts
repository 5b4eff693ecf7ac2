// The generic walks over plans. A new kind of operator is taught to `outputOf` and `mapPlan`, and all else follows.

import { unreachable } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { checkDeadline } from './deadline.ts';
import {
  argsOf,
  type ColumnId,
  type ColumnRef,
  type Expr,
  mapArgs,
  mapSame,
  ownVolatility,
  someExpr,
} from './expression.ts';
import type { IndexRange, KeyBounds, Plan } from './plan.ts';
import type { FrameEdge } from './window.ts';

/** The columns of each row that a plan emits, in order. */
export function outputOf(plan: Plan): readonly ColumnRef[] {
  switch (plan.kind) {
    case 'values':
    case 'foreign':
    case 'setOperation':
    case 'cteScan':
    case 'recursive':
    case 'fragmentScan':
      return plan.columns;
    case 'scan':
    case 'project':
      return plan.columns.map(({ column }) => column);
    case 'functionScan':
      return [...plan.calls.flatMap(({ columns }) => columns), ...(plan.ordinality ? [plan.ordinality] : [])];
    case 'filter':
    case 'sort':
    case 'limit':
    case 'lock':
    case 'with':
    case 'gather':
    case 'dispatch':
    case 'exchange':
    case 'bitVector':
    case 'measure':
      return outputOf(plan.input);
    case 'window':
      return [...outputOf(plan.input), ...plan.calls.map(({ column }) => column)];
    case 'join':
      return plan.type === 'semi' || plan.type === 'anti'
        ? outputOf(plan.left)
        : [...outputOf(plan.left), ...outputOf(plan.right)];
    case 'aggregate':
      return [...plan.groups, ...plan.aggregates].map(({ column }) => column);
    case 'modify':
      return [...outputOf(plan.input), ...plan.result];
    default:
      return unreachable(plan);
  }
}

/** `target` itself if `fields` change nothing. */
export function patch<T extends object>(target: T, fields: Partial<T>): T {
  for (const key in fields) if (fields[key] !== target[key]) return { ...target, ...fields };
  return target;
}

/** Replaces one operator's inputs and expressions. Gives the same object if none changed. */
export function mapPlan(
  plan: Plan,
  onInput: (input: Plan) => Plan,
  onExpr: (expr: Expr) => Expr = (expr) => expr,
): Plan {
  checkDeadline();
  const all = (exprs: readonly Expr[]) => mapSame(exprs, onExpr);
  const valueIn = <T extends { readonly value: Expr }>(item: T) =>
    patch(item, { value: onExpr(item.value) } as Partial<T>);
  const inBounds = (bounds: KeyBounds) =>
    patch(bounds, {
      equal: mapSame(bounds.equal, all),
      lower: bounds.lower && valueIn(bounds.lower),
      upper: bounds.upper && valueIn(bounds.upper),
    });
  // An input's own columns come back unchanged, and are shown so that every walk sees that they are read.
  const byPosition = <T extends { readonly plan: Plan; readonly columns: readonly ColumnRef[] }>(item: T) =>
    patch(item, { plan: onInput(item.plan), columns: all(item.columns) } as Partial<T>);
  switch (plan.kind) {
    case 'scan':
      return plan;
    case 'with':
      return patch(plan, { input: onInput(plan.input), queries: mapSame(plan.queries, byPosition) });
    case 'cteScan':
      return patch(plan, { outer: all(plan.outer) });
    case 'recursive':
      return patch(plan, { inputs: mapSame(plan.inputs, byPosition) });
    case 'window': {
      const inEdge = (edge: FrameEdge) => patch(edge, { args: all(edge.args) });
      return patch(plan, {
        input: onInput(plan.input),
        partition: all(plan.partition),
        order: mapSame(plan.order, valueIn),
        frame: patch(plan.frame, { start: inEdge(plan.frame.start), end: inEdge(plan.frame.end) }),
        calls: mapSame(plan.calls, (call) =>
          patch(call, { args: all(call.args), filter: call.filter && onExpr(call.filter) }),
        ),
      });
    }
    case 'foreign':
      return patch(plan, { inputs: mapSame(plan.inputs, onInput), args: all(plan.args) });
    case 'values':
      return patch(plan, { rows: mapSame(plan.rows, all) });
    case 'functionScan':
      return patch(plan, {
        calls: mapSame(plan.calls, (item) => patch(item, { call: onExpr(item.call) })),
        follows: plan.follows && all(plan.follows),
      });
    case 'filter':
      return patch(plan, { input: onInput(plan.input), conjuncts: all(plan.conjuncts) });
    case 'project':
      return patch(plan, { input: onInput(plan.input), columns: mapSame(plan.columns, valueIn) });
    case 'join':
      return patch(plan, {
        left: onInput(plan.left),
        right: onInput(plan.right),
        conjuncts: all(plan.conjuncts),
        keys:
          plan.keys && mapSame(plan.keys, (key) => patch(key, { left: onExpr(key.left), right: onExpr(key.right) })),
      });
    case 'aggregate':
      return patch(plan, {
        input: onInput(plan.input),
        groups: mapSame(plan.groups, valueIn),
        // The arguments were evaluated by the partial step, and are kept in the final one only for their types.
        aggregates:
          plan.step === 'final'
            ? plan.aggregates
            : mapSame(plan.aggregates, (call) =>
                patch(call, {
                  args: all(call.args),
                  filter: call.filter && onExpr(call.filter),
                  order: mapSame(call.order, valueIn),
                }),
              ),
      });
    case 'sort':
    case 'dispatch':
    case 'exchange':
    case 'bitVector':
    case 'measure':
      return patch(plan, { input: onInput(plan.input) });
    case 'limit':
      return patch(plan, {
        input: onInput(plan.input),
        count: plan.count && onExpr(plan.count),
        offset: plan.offset && onExpr(plan.offset),
        peers: plan.peers && patch(plan.peers, { columns: all(plan.peers.columns) as readonly ColumnRef[] }),
      });
    case 'setOperation':
      return patch(plan, {
        inputs: mapSame(plan.inputs, (input) => patch(input, { plan: onInput(input.plan) })),
        lookup: plan.lookup && patch(plan.lookup, { key: all(plan.lookup.key) }),
      });
    case 'lock':
      return patch(plan, { input: onInput(plan.input), recheck: all(plan.recheck) });
    case 'modify':
      return patch(plan, {
        input: onInput(plan.input),
        values: all(plan.values),
        recheck: all(plan.recheck),
        cases:
          plan.cases &&
          mapSame(plan.cases, (item) => patch(item, { when: onExpr(item.when), values: all(item.values) })),
        admits:
          plan.admits && patch(plan.admits, { insert: onExpr(plan.admits.insert), update: onExpr(plan.admits.update) }),
        conflict:
          plan.conflict &&
          patch(plan.conflict, {
            arbiters: mapSame(plan.conflict.arbiters, (item) => patch(item, { rival: onExpr(item.rival) })),
          }),
      });
    case 'fragmentScan': {
      const inRanges = (ranges: readonly IndexRange[] | undefined) =>
        ranges && mapSame(ranges, (range) => patch(range, { bounds: inBounds(range.bounds) }));
      return patch(plan, {
        bounds: inBounds(plan.bounds),
        filters: mapSame(plan.filters, valueIn),
        search: plan.search && patch(plan.search, { operands: mapSame(plan.search.operands, onExpr) }),
        intersect: inRanges(plan.intersect),
        union: inRanges(plan.union),
      });
    }
    case 'gather':
      return patch(plan, { input: onInput(plan.input), bounds: inBounds(plan.bounds) });
    default:
      return unreachable(plan);
  }
}

/** As `mapPlan`, but replaces the plans of the operator's own subqueries. */
export function mapInputsAndSubqueries(
  plan: Plan,
  onInput: (input: Plan) => Plan,
  onSubquery: (subquery: Extract<Expr, { kind: 'subquery' }>) => Plan,
): Plan {
  const inExpression = (expr: Expr): Expr => {
    const mapped = mapArgs(expr, inExpression);
    return mapped.kind === 'subquery' ? patch(mapped, { plan: onSubquery(mapped) }) : mapped;
  };
  return mapPlan(plan, onInput, inExpression);
}

export function partsOf(plan: Plan): { inputs: Plan[]; expressions: Expr[] } {
  const inputs: Plan[] = [];
  const expressions: Expr[] = [];
  const into =
    <T>(list: T[]) =>
    (item: T) => {
      list.push(item);
      return item;
    };
  mapPlan(plan, into(inputs), into(expressions));
  return { inputs, expressions };
}

/** Looks at every operator, those of subqueries too. */
export function somePlan(plan: Plan, test: (plan: Plan) => boolean): boolean {
  if (test(plan)) return true;
  const { inputs, expressions } = partsOf(plan);
  const inSubquery = (expr: Expr) => expr.kind === 'subquery' && somePlan(expr.plan, test);
  return inputs.some((input) => somePlan(input, test)) || expressions.some((expr) => someExpr(expr, inSubquery));
}

/** Replaces expressions from the top down, in subqueries too. `replace` gives undefined to look further in. */
export function replaceIn(expr: Expr, replace: (expr: Expr) => Expr | undefined): Expr {
  const replaced = replace(expr);
  if (replaced) return replaced;
  const mapped = mapArgs(expr, (arg) => replaceIn(arg, replace));
  return mapped.kind === 'subquery' ? patch(mapped, { plan: replaceInPlan(mapped.plan, replace) }) : mapped;
}

export function replaceInPlan(plan: Plan, replace: (expr: Expr) => Expr | undefined): Plan {
  return mapPlan(
    plan,
    (input) => replaceInPlan(input, replace),
    (expr) => replaceIn(expr, replace),
  );
}

export const idsOf = (columns: readonly ColumnRef[]): Set<ColumnId> => new Set(columns.map(({ id }) => id));

/** Adds the columns that an expression reads from outside itself. */
export function columnsIn(expr: Expr, found = new Set<ColumnId>()): Set<ColumnId> {
  if (expr.kind === 'column') return found.add(expr.id);
  for (const arg of argsOf(expr)) columnsIn(arg, found);
  if (expr.kind === 'let') found.delete(expr.column.id);
  if (expr.kind === 'subquery') {
    for (const { id } of expr.columns) found.delete(id);
    for (const id of outerColumnsOf(expr.plan)) found.add(id);
  }
  return found;
}

export function readsOnly(expr: Expr, available: ReadonlySet<ColumnId>): boolean {
  for (const id of columnsIn(expr)) if (!available.has(id)) return false;
  return true;
}

export function readsAny(expr: Expr, columns: ReadonlySet<ColumnId>): boolean {
  for (const id of columnsIn(expr)) if (columns.has(id)) return true;
  return false;
}

const outerColumns = new WeakMap<Plan, ReadonlySet<ColumnId>>();

/** The columns that a plan reads from an enclosing query or a lateral join. */
export function outerColumnsOf(plan: Plan): ReadonlySet<ColumnId> {
  const known = outerColumns.get(plan);
  if (known) return known;
  const found = new Set<ColumnId>();
  const { inputs, expressions } = partsOf(plan);
  for (const expr of expressions) columnsIn(expr, found);
  for (const input of inputs) for (const id of outerColumnsOf(input)) found.add(id);
  if (found.size > 0) for (const input of inputs) for (const { id } of outputOf(input)) found.delete(id);
  if (plan.kind === 'modify' && plan.conflict)
    for (const { id } of [...plan.result, ...plan.conflict.excluded]) found.delete(id);
  if (plan.kind === 'modify') for (const { id } of plan.admits?.row ?? []) found.delete(id);
  outerColumns.set(plan, found);
  return found;
}

export function outerReferencesOf(plan: Plan): ColumnRef[] {
  const outer = outerColumnsOf(plan);
  const found = new Map<ColumnId, ColumnRef>();
  if (outer.size > 0)
    replaceInPlan(plan, (part) => void (part.kind === 'column' && outer.has(part.id) && found.set(part.id, part)));
  return [...found.values()];
}

export function isLateral(left: Plan, right: Plan): boolean {
  const outer = outerColumnsOf(right);
  return outer.size > 0 && outputOf(left).some(({ id }) => outer.has(id));
}

/** Whether evaluating it more or fewer times, or in another order, could show. */
export function isVolatile(catalog: Catalog, expr: Expr): boolean {
  const inPlan = (plan: Plan) =>
    somePlan(plan, (part) => partsOf(part).expressions.some((inner) => isVolatile(catalog, inner)));
  return someExpr(
    expr,
    (part) => ownVolatility(catalog, part) === 'volatile' || (part.kind === 'subquery' && inPlan(part.plan)),
  );
}

export function returnsSet(catalog: Catalog, expr: Expr): boolean {
  if (expr.kind !== 'call') return false;
  const definition = catalog.function(expr.fn);
  return definition.kind !== 'aggregate' && definition.returnsSet === true;
}
