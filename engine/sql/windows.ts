// Calls with OVER, and the operators that compute them.
import type { FuncCall, WindowDef } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { orderOf } from '../../catalog/types/type.ts';
import { type Call, type ColumnRef, type Expr, sameExpr } from '../algebra/expression.ts';
import { ONE_ROW, type Plan, type PlanOf } from '../algebra/plan.ts';
import { mapPlan } from '../algebra/walk.ts';
import type { OrderKey, WindowSpec } from '../algebra/window.ts';
import { type Ast, allAs } from './ast.ts';
import type { Binder } from './binder.ts';
import { orText } from './coerce.ts';
import { bindCondition } from './conditions.ts';
import { bindExpression } from './expression.ts';
import { directionOf, sortedBy } from './order.ts';
import type { Scope } from './scope.ts';
import { bindFrame, hasFrame } from './window-frames.ts';

const invalid = (message: string, location?: number) => new SqlError(SqlState.windowingError, message, { location });

function namedWindow({ level }: Scope, name: string, location?: number): WindowDef {
  const found = level.namedWindows.find((window) => window.name === name);
  if (!found) throw new SqlError(SqlState.undefinedObject, `window "${name}" does not exist`, { location });
  return found;
}

function bindSpec(outer: Scope, node: WindowDef): WindowSpec {
  const { binder, level } = outer;
  const { refname, partitionClause, orderClause, location } = node;
  const scope = outer.in({ name: 'window definitions', allowsAggregates: true, allowsSets: true });
  const parent = refname === undefined ? undefined : namedWindow(scope, refname, location);
  if (parent) {
    const position = level.namedWindows.indexOf(node);
    if (position >= 0 && position <= level.namedWindows.indexOf(parent))
      throw new SqlError(SqlState.undefinedObject, `window "${refname}" does not exist`, { location });
    if (partitionClause) throw invalid(`cannot override PARTITION BY clause of window "${refname}"`, location);
    if (hasFrame(parent)) throw invalid(`cannot copy window "${refname}" because it has a frame clause`, location);
  }
  const base = parent && bindSpec(scope, parent);
  if (orderClause && base?.order.length)
    throw invalid(`cannot override ORDER BY clause of window "${refname}"`, location);
  const key = (item: Ast) => {
    const value = orText(binder, bindExpression(scope, item));
    orderOf(binder.catalog.type(value.type));
    return value;
  };
  const partition = base?.partition ?? (partitionClause ?? []).map(key);
  const order = orderClause
    ? allAs(orderClause, 'SortBy').map((item) => ({ value: key(must(item.node)), ...directionOf(item) }))
    : (base?.order ?? []);
  return { partition, order, frame: bindFrame(scope, node, order) };
}

/** A window that no call uses must still be valid. */
export function checkNamedWindows(scope: Scope): void {
  for (const window of scope.level.namedWindows) {
    if (namedWindow(scope, must(window.name)) !== window)
      throw invalid(`window "${window.name}" is already defined`, window.location);
    bindSpec(scope, window);
  }
}

export function bindWindowCall(scope: Scope, node: FuncCall, call: Call, name?: string): ColumnRef {
  const { binder, level, clause } = scope;
  const { location } = node;
  const over = must(node.over);
  if (node.agg_distinct) throw unsupported('DISTINCT for a window function', location);
  if (node.agg_order) throw unsupported('aggregate ORDER BY for a window function', location);
  if (node.agg_filter && binder.catalog.function(call.fn).kind !== 'aggregate')
    throw unsupported('FILTER for a window function that is not an aggregate', location);
  if (level.readsAny(call, level.setCalls))
    throw unsupported('a set-returning function inside a window function', location);
  if (level.readsAny(call, level.windowCalls)) throw invalid('window function calls cannot be nested', location);
  if (!clause.allowsWindows) throw invalid(`window functions are not allowed in ${clause.name}`, location);
  const filter = node.agg_filter && bindCondition(scope.in({ name: 'FILTER' }), node.agg_filter);
  const spec = bindSpec(scope, over.name === undefined ? over : namedWindow(scope, over.name, location));
  const use = { fn: call.fn, args: call.args, filter, spec };
  const known = level.windowCalls.find(({ column, ...other }) => sameExpr(other, use));
  if (known && scope.mayShare(filter ? [call, filter] : [call])) return known.column;
  const column = binder.newColumn({ type: call.type }, name);
  level.windowCalls.push({ column, ...use });
  return column;
}

const sortKeysOf = ({ partition, order }: WindowSpec): OrderKey[] => [
  ...partition.map((value) => ({ value, descending: false, nullsFirst: false })),
  ...order,
];

export function windowsOf(scope: Scope, lift: (expr: Expr) => Expr): PlanOf<'window'>[] {
  const pending: PlanOf<'window'>[] = [];
  for (const { spec, ...call } of scope.level.windowCalls) {
    const at = pending.findIndex(({ partition, order, frame }) => sameExpr({ partition, order, frame }, spec));
    const calls = [...(pending[at]?.calls ?? []), call];
    pending[at < 0 ? pending.length : at] = { kind: 'window', input: ONE_ROW, ...spec, calls };
  }
  return pending.map((window) => mapPlan(window, (same) => same, lift) as PlanOf<'window'>);
}

/** A window whose order is the start of another's shares its sort. */
export function addWindows(binder: Binder, input: Plan, all: readonly PlanOf<'window'>[]): Plan {
  const windows = all.toSorted((a, b) => sortKeysOf(b).length - sortKeysOf(a).length);
  let plan = input;
  while (windows[0]) {
    const wanted = sortKeysOf(windows[0]);
    const sorted = sortedBy(binder, plan, wanted);
    plan = sorted.plan;
    for (const window of windows.filter((other) =>
      sameExpr(sortKeysOf(other), wanted.slice(0, sortKeysOf(other).length)),
    )) {
      windows.splice(windows.indexOf(window), 1);
      const keys = sorted.keys
        .slice(0, sortKeysOf(window).length)
        .map(({ column, ...direction }) => ({ value: column, ...direction }));
      const partition = keys.splice(0, window.partition.length).map(({ value }) => value);
      plan = { ...window, input: plan, partition, order: keys };
    }
  }
  return plan;
}
