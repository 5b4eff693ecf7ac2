// Aggregate calls. Each becomes a column of the query level that owns it.

import type { FuncCall } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { orderOf } from '../../catalog/types/type.ts';
import { and, type Call, type ColumnRef, type Expr, FALSE, sameExpr, TRUE } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';
import type { OrderKey } from '../algebra/window.ts';
import { allAs, qualifiedName, stringsOf } from './ast.ts';
import { applyFunction } from './calls.ts';
import { coerce, orText, unify } from './coerce.ts';
import { checkCollations } from './collation.ts';
import { bindCondition } from './conditions.ts';
import { bindExpression } from './expression.ts';
import { directionOf } from './order.ts';
import { anonymousRow } from './rows.ts';
import type { Scope } from './scope.ts';
import { bindTemplate } from './template.ts';

const wrongKind = (message: string, location?: number) => new SqlError(SqlState.wrongObjectType, message, { location });

/** The innermost query whose columns the expressions read, or else the one that they are written in. */
export function ownerOf(scope: Scope, exprs: readonly Expr[], what: string, location?: number): Scope {
  const read = new Set<number>();
  for (const expr of exprs) columnsIn(expr, read);
  const among = (calls: readonly { column: ColumnRef }[]) => calls.some(({ column }) => read.has(column.id));
  const misplaced = (message: string) => new SqlError(SqlState.groupingError, message, { location });
  if (among(scope.level.setCalls)) throw unsupported('a set-returning function inside an aggregate', location);
  if (among(scope.level.windowCalls)) throw misplaced('aggregate function calls cannot contain window function calls');
  const nests = ({ level }: Scope) => among(level.aggregates) || among(level.groupingCalls);
  let found: Scope | undefined = scope;
  while (found && !nests(found) && ![...read].some((id) => found?.level.columns.has(id))) found = found.parent;
  const owner = found ?? scope;
  if (!owner.clause.allowsAggregates) throw misplaced(`${what} are not allowed in ${owner.clause.name}`);
  if (nests(owner)) throw misplaced('aggregate function calls cannot be nested');
  return owner;
}

interface Modifiers {
  readonly distinct: boolean;
  readonly filter?: Expr;
  readonly order: readonly OrderKey[];
}

function collect(scope: Scope, { fn, args, type }: Call, modifiers: Modifiers, name?: string): ColumnRef {
  const { binder, level } = scope;
  const call = { fn, args, ...modifiers };
  const known = level.aggregates.find(({ column, ...other }) => sameExpr(other, call));
  if (known && scope.mayShare([...args, modifiers.filter ?? TRUE, ...modifiers.order.map(({ value }) => value)]))
    return known.column;
  const column = binder.newColumn({ type }, name);
  level.aggregates.push({ column, ...call });
  return column;
}

const bindFilter = (scope: Scope, { agg_filter }: FuncCall) =>
  agg_filter && bindCondition(scope.in({ name: 'FILTER' }), agg_filter);

const bindOrder = (scope: Scope, { agg_order }: FuncCall): OrderKey[] =>
  allAs(agg_order, 'SortBy').map((key) => ({ value: bindExpression(scope, must(key.node)), ...directionOf(key) }));

/** `written` are the arguments as the query gives them. */
export function bindAggregate(scope: Scope, node: FuncCall, call: Call, name?: string, written = call.args): ColumnRef {
  const { binder } = scope;
  const { location, agg_distinct: distinct = false } = node;
  const filter = bindFilter(scope, node);
  const order = bindOrder(scope, node).map((key) => ({ ...key, value: orText(binder, key.value) }));
  const values = order.map(({ value }) => value);
  const isArgument = (value: Expr) =>
    written.some((arg) => sameExpr(arg.kind === 'cast' && !arg.explicit ? arg.args[0] : arg, value));
  if (distinct && !values.every(isArgument)) {
    const message = 'in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list';
    throw new SqlError(SqlState.invalidColumnReference, message, { location });
  }
  for (const { type } of distinct ? written : values) orderOf(binder.catalog.type(type));
  const owner = ownerOf(scope, [...call.args, ...values, filter ?? TRUE], 'aggregate functions', location);
  return collect(owner, call, { distinct, filter, order }, name);
}

/** Each in terms of how many rows sort `before` the hypothetical one, come `upTo` it, and are there in `total`. */
const HYPOTHETICAL: Readonly<Record<string, string>> = {
  rank: 'before + 1',
  dense_rank: 'before + 1',
  percent_rank: 'before::float8 / greatest(total, 1)',
  cume_dist: '(upto + 1)::float8 / (total + 1)',
};

function hypotheticalRank(
  owner: Scope,
  name: string,
  direct: readonly Expr[],
  order: readonly OrderKey[],
  filter: Expr | undefined,
): Expr {
  const { binder } = owner;
  const pairs = order.map((key, i) => ({
    ...key,
    args: unify(binder, [key.value, must(direct[i])], 'WITHIN GROUP').args,
  }));
  const precedes = (tied: Expr) =>
    pairs.reduceRight((rest, { args: [k, h], descending, nullsFirst }) => {
      const text = `CASE WHEN k IS NOT DISTINCT FROM h THEN rest ELSE coalesce(k ${descending ? '>' : '<'} h, ${nullsFirst ? 'k' : 'h'} IS NULL) END`;
      return bindTemplate(binder, text, { k: must(k), h: must(h), rest });
    }, tied);
  const count = (condition: Expr) => {
    const args = name === 'dense_rank' ? [anonymousRow(pairs.map(({ args }) => must(args[0])))] : [];
    const call = applyFunction(binder, { schema: 'pg_catalog', name: 'count' }, args) as Call;
    return collect(owner, call, { distinct: args.length > 0, filter: and([filter ?? TRUE, condition]), order: [] });
  };
  return bindTemplate(binder, must(HYPOTHETICAL[name]), {
    before: count(precedes(FALSE)),
    upto: count(precedes(TRUE)),
    total: count(TRUE),
  });
}

/** `f(direct) WITHIN GROUP (ORDER BY values)` runs as `f(direct, values ORDER BY values)`. */
export function bindOrderedSet(scope: Scope, node: FuncCall): Expr {
  const { binder } = scope;
  const { location } = node;
  const name = qualifiedName(stringsOf(node.funcname));
  // Copies, so that grouping sets can tell them from other uses of the same columns.
  const direct = (node.args ?? []).map((arg) => ({ ...bindExpression(scope, arg) }));
  const order = bindOrder(scope, node);
  const filter = bindFilter(scope, node);
  const values = order.map(({ value }) => value);
  for (const [i, key] of allAs(node.agg_order, 'SortBy').entries()) checkCollations([key.node, node.args?.[i]]);
  const isHypothetical = Object.hasOwn(HYPOTHETICAL, name.name) && direct.length === values.length;
  const call = isHypothetical ? undefined : applyFunction(binder, name, [...direct, ...values], location);
  const definition = call?.kind === 'call' ? binder.catalog.function(call.fn) : undefined;
  if (call && (definition?.kind !== 'aggregate' || definition.directArgs === undefined))
    throw wrongKind(`${name.name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP`, location);
  if (definition?.kind === 'aggregate' && definition.directArgs !== direct.length)
    throw new SqlError(
      SqlState.undefinedFunction,
      `function ${name.name} does not take ${direct.length} direct arguments`,
      { location },
    );
  if (node.over) throw unsupported(`OVER for ordered-set aggregate ${name.name}`, location);

  const owner = ownerOf(scope, [...values, filter ?? TRUE], 'aggregate functions', location);
  const { level } = owner;
  if (
    direct.some(
      (arg) =>
        level.readsAny(arg, level.aggregates) ||
        (level !== scope.level && [...columnsIn(arg)].some((id) => scope.level.columns.has(id))),
    )
  )
    throw new SqlError(
      SqlState.groupingError,
      'a direct argument cannot contain an aggregate or a lower-level variable',
      { location },
    );
  level.directArgs.push(...direct);
  if (call?.kind !== 'call') return hypotheticalRank(owner, name.name, direct, order, filter);
  const sorted = order.map((key, i) => ({
    ...key,
    value: coerce(binder, key.value, must(call.args[direct.length + i]).type),
  }));
  return collect(owner, call, { distinct: false, filter, order: sorted }, name.name);
}
