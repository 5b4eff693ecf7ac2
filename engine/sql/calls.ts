import type { FuncCall } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { builtinsNamed } from '../../catalog/functions/function.ts';
import { displayName, type QualifiedName } from '../../catalog/schema/names.ts';
import { type Call, type ColumnRef, type Expr, sameExpr } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';
import { returnsSet } from '../executor/function-scan.ts';
import { allAs, qualifiedName, stringsOf } from './ast.ts';
import type { Binder } from './binder.ts';
import { coerce, orText, tryCoerce } from './coerce.ts';
import { bindCondition, bindExpression } from './expression.ts';
import { directionOf } from './order.ts';
import { resolveOverload } from './overloads.ts';
import type { Scope } from './scope.ts';
import { findType } from './type-names.ts';

export function applyFunction(binder: Binder, name: QualifiedName, args: readonly Expr[], location?: number): Expr {
  const candidates = builtinsNamed(name.name).filter(
    ({ kind, schema }) => kind !== 'operator' && schema === (name.schema ?? 'pg_catalog'),
  );
  const found = resolveOverload(
    binder.catalog,
    candidates,
    args.map(({ type }) => type),
  );
  if (typeof found !== 'string') {
    return {
      kind: 'call',
      type: found.returns,
      fn: found.definition.id,
      args: args.map((arg, i) => coerce(binder, arg, must(found.args[i]))),
    };
  }
  const type = args.length === 1 ? findType(binder.env, name) : undefined;
  const cast = type && tryCoerce(binder, must(args[0]), type.oid, 'explicit');
  if (cast) return cast;
  const signature = `function ${displayName(name)}(${args.map((arg) => binder.typeName(arg)).join(', ')})`;
  const fields = { location, hint: 'You might need to add explicit type casts.' };
  if (found === 'ambiguous') throw new SqlError(SqlState.ambiguousFunction, `${signature} is not unique`, fields);
  throw new SqlError(SqlState.undefinedFunction, `${signature} does not exist`, fields);
}

/** A call as it is written, whatever kind of function it turns out to be. */
export function bindPlainCall(scope: Scope, node: FuncCall): Expr {
  if (node.over) throw unsupported('a window function', node.location);
  if (node.agg_within_group || node.func_variadic)
    throw unsupported(node.func_variadic ? 'VARIADIC' : 'WITHIN GROUP', node.location);
  const args = (node.args ?? []).map((arg) => bindExpression(scope, arg));
  return applyFunction(scope.binder, qualifiedName(stringsOf(node.funcname)), args, node.location);
}

/** Aggregates and set-returning calls are evaluated by operators of their own, so each becomes a column. */
export function bindCall(scope: Scope, node: FuncCall): Expr {
  const { binder, level, clause } = scope;
  const { location } = node;
  const call = bindPlainCall(scope, node);
  const name = stringsOf(node.funcname).at(-1);
  if (call.kind === 'call' && binder.catalog.function(call.fn).kind === 'aggregate')
    return bindAggregate(scope, node, call, name);
  if (node.agg_star || node.agg_distinct || node.agg_filter || node.agg_order) {
    throw new SqlError(SqlState.wrongObjectType, `${name} is not an aggregate function`, { location });
  }
  if (!returnsSet(binder.catalog, call)) return call;
  if (!clause.allowsSets)
    throw new SqlError(SqlState.featureNotSupported, `set-returning functions are not allowed in ${clause.name}`, {
      location,
    });
  if (level.setCalls.some(({ column }) => columnsIn(call).has(column.id)))
    throw unsupported('nesting set-returning functions', location);
  const known = level.setCalls.find(({ value }) => sameExpr(value, call));
  if (known) return known.column;
  const column = binder.newColumn(call, name);
  level.setCalls.push({ column, value: call });
  return column;
}

function bindAggregate(scope: Scope, node: FuncCall, { fn, args, type }: Call, name?: string): ColumnRef {
  const { binder } = scope;
  const { location } = node;
  if (args.length === 0 && !node.agg_star) {
    throw new SqlError(SqlState.wrongObjectType, `${name}(*) must be used to call a parameterless aggregate function`, {
      location,
    });
  }
  const filter = node.agg_filter && bindCondition(scope.in({ name: 'FILTER' }), node.agg_filter);
  const order = allAs(node.agg_order, 'SortBy').map((key) => ({
    value: orText(binder, bindExpression(scope, must(key.node))),
    ...directionOf(key),
  }));
  const read = new Set<number>();
  for (const expr of [...args, ...order.map(({ value }) => value), ...(filter ? [filter] : [])]) columnsIn(expr, read);

  // An aggregate belongs to the innermost query whose columns it reads.
  const reads = ({ level }: Scope) =>
    [...read].some((id) => level.columns.has(id) || level.aggregates.some(({ column }) => column.id === id));
  let owner: Scope | undefined = scope;
  while (owner && !reads(owner)) owner = owner.parent;
  const { level, clause } = owner ?? scope;
  const misplaced = (message: string) => new SqlError(SqlState.groupingError, message, { location });
  if (!clause.allowsAggregates) throw misplaced(`aggregate functions are not allowed in ${clause.name}`);
  if (level.aggregates.some(({ column }) => read.has(column.id)))
    throw misplaced('aggregate function calls cannot be nested');
  if (level.setCalls.some(({ column }) => read.has(column.id)))
    throw unsupported('a set-returning function inside an aggregate', location);

  const call = { fn, args, distinct: node.agg_distinct === true, filter, order };
  const known = level.aggregates.find(({ column, ...other }) => sameExpr(other, call));
  if (known) return known.column;
  const column = binder.newColumn({ type }, name);
  level.aggregates.push({ column, ...call });
  return column;
}
