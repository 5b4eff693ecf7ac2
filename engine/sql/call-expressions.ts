// A call as it is written: a function, an aggregate, a window function or a set in the select list.

import type { FuncCall } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { derivedId } from '../../catalog/functions/derived.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { any, voidType } from '../../catalog/types/pseudo.ts';
import { type Call, constant, type Expr, sameExpr } from '../algebra/expression.ts';
import { columnsIn, returnsSet } from '../algebra/walk.ts';
import { bindAggregate, bindOrderedSet } from './aggregates.ts';
import { type Ast, as, qualifiedName, stringsOf, syntaxError } from './ast.ts';
import { applyFunction, callOf, functionsNamed } from './calls.ts';
import { COLLATION_FOR, checkCollations, collationFor } from './collation.ts';
import { bindExpression } from './expression.ts';
import { type Notation, resolveOverload } from './overloads.ts';
import type { SpelledOut } from './parse.ts';
import { anonymousRow, form } from './rows.ts';
import type { Scope } from './scope.ts';
import { bindWindowCall } from './windows.ts';

const MAX_ARGUMENTS = 100;

/** A stored query's call is pinned to its routine (`views/stored-query.ts`). */
function meaningOf(
  { binder }: Scope,
  { pin, isSpelledOut, args: written = [] }: SpelledOut & { pin?: unknown },
): Notation['mayMean'] {
  if (typeof pin === 'number' && binder.catalog.find(pin)?.kind === 'routine') return ({ routine }) => routine === pin;
  return isSpelledOut
    ? ({ routine, variadic, args }) => !routine || variadic || args.length === written.length
    : undefined;
}

/** A call as it is written, whatever kind of function it turns out to be. */
export function bindPlainCall(scope: Scope, node: FuncCall): Expr {
  const { func_variadic: spreads, location } = node;
  // JDBC passes a function's OUT parameters as arguments of type void.
  const isOut = (arg: Ast) => scope.binder.paramTypes?.[(as(arg, 'ParamRef')?.number ?? 0) - 1] === voidType.oid;
  const written = (node.args ?? []).filter((arg) => !isOut(arg));
  if (written.length > MAX_ARGUMENTS)
    throw new SqlError(SqlState.tooManyArguments, `cannot pass more than ${MAX_ARGUMENTS} arguments to a function`, {
      location,
    });
  checkCollations(written);
  const names = written.map((arg) => as(arg, 'NamedArgExpr')?.name);
  for (const [i, name] of names.entries()) {
    if (name === undefined && names[i - 1] !== undefined)
      throw syntaxError('positional argument cannot follow named argument', location);
    if (name !== undefined && names.indexOf(name) < i)
      throw syntaxError(`argument name "${name}" used more than once`, location);
  }
  const args = written.map((arg) => bindExpression(scope, as(arg, 'NamedArgExpr')?.arg ?? arg));
  const notation = { names: names.at(-1) === undefined ? undefined : names, spreads, mayMean: meaningOf(scope, node) };
  return applyFunction(scope.binder, qualifiedName(stringsOf(node.funcname)), args, location, notation);
}

export const bindCall = (scope: Scope, node: FuncCall): Expr =>
  node.agg_within_group ? bindOrderedSet(scope, node) : placeCall(scope, node, bindPlainCall(scope, node));

/** Aggregates and set-returning calls are evaluated by operators of their own, so each becomes a column. */
function placeCall(scope: Scope, node: FuncCall, call: Expr): Expr {
  const { binder, level, clause } = scope;
  const { location } = node;
  const name = stringsOf(node.funcname).at(-1);
  const definition = call.kind === 'call' ? binder.catalog.function(call.fn) : undefined;
  const misused = (message: string) => new SqlError(SqlState.wrongObjectType, message, { location });
  if (call.kind === 'call' && (definition?.kind === 'aggregate' || definition?.folds)) {
    if ('directArgs' in definition && definition.directArgs !== undefined)
      throw misused(`WITHIN GROUP is required for ordered-set aggregate ${name}`);
    if (call.args.length === 0 && !node.agg_star)
      throw misused(`${name}(*) must be used to call a parameterless aggregate function`);
    if (definition.kind === 'aggregate')
      return node.over ? bindWindowCall(scope, node, call, name) : bindAggregate(scope, node, call, name);
    const rows = applyFunction(binder, { schema: 'pg_catalog', name: 'array_agg' }, [anonymousRow(call.args)]) as Call;
    const column = node.over
      ? bindWindowCall(scope, node, rows, name)
      : bindAggregate(scope, node, rows, name, call.args);
    return {
      ...call,
      fn: derivedId('FOLD', call.fn),
      args: [column, ...call.args.map(({ type }) => constant(type, null))],
    };
  }
  if (call.kind === 'call' && definition?.kind === 'function' && definition.window) {
    if (!node.over) throw misused(`window function ${name} requires an OVER clause`);
    return bindWindowCall(scope, node, call, name);
  }
  if (node.over || node.agg_star || node.agg_distinct || node.agg_filter || node.agg_order)
    throw misused(`${name} is not an aggregate function${node.over ? ' or a window function' : ''}`);
  const callee = call.kind === 'call' ? binder.catalog.function(call.fn) : undefined;
  if (callee?.kind === 'function' && callee.procedure)
    throw new SqlError(SqlState.wrongObjectType, `${name} is a procedure`, {
      location,
      hint: 'To call a procedure, use CALL.',
    });
  if (call.kind === 'call' && call.fn === COLLATION_FOR) return collationFor(scope, must(call.args[0]), node);
  if (!returnsSet(binder.catalog, call)) return asValue(call);
  if (!clause.allowsSets)
    throw new SqlError(SqlState.featureNotSupported, `set-returning functions are not allowed in ${clause.name}`, {
      location,
    });
  const read = columnsIn(call);
  const depth = Math.max(0, ...level.setCalls.map(({ column, depth }) => (read.has(column.id) ? depth + 1 : 0)));
  const known = level.setCalls.find(({ value }) => sameExpr(value, call));
  const column = known?.column ?? binder.newColumn(call, name);
  if (!known) level.setCalls.push({ column, value: call, depth });
  return asValue(call, column);
}

/** For `value.name`, where the value has no such field. */
export function tryUnaryFunction(scope: Scope, name: string, value: Expr, location?: number): Expr | undefined {
  const { binder } = scope;
  const found = resolveOverload(binder.catalog, functionsNamed(binder, { name }), [value.type]);
  if (typeof found === 'string') return undefined;
  return placeCall(scope, { location, funcname: [{ String: { sval: name } }] }, callOf(binder, found, [value]));
}

/** A function with output columns gives a bare row. As a value, that is a record, or its only field. */
function asValue(call: Expr, result: Expr = call): Expr {
  const { fields } = call;
  if (call.kind !== 'call' || !fields || call.fn === FORMS.row || call.fn === FORMS.field) return result;
  if (fields.length > 1) return form(FORMS.described, call, [result, constant(any.oid, fields)]);
  return form(FORMS.field, must(fields[0]), [result, constant(int4.oid, 0), constant(any.oid, '')]);
}
